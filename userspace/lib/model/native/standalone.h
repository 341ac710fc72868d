/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model as C that stands alone. */
#ifndef HRPINN_NATIVE_STANDALONE_H
#define HRPINN_NATIVE_STANDALONE_H

#include "model/hrpinn_model.h"
#include "module/engine/engine.h"

/**
 * struct standalone - the two texts
 * @prefix: of its names: the file's, as far as that is an identifier
 * @program: that it computes
 * @header: the declarations
 * @source: the code, which repeats them and so includes no file of its own
 */
struct standalone {
	char *prefix;
	struct hrpinn_header *program;
	char *header, *source;
};

enum standalone_flags {
	STANDALONE_SINGLE = 1, /* all in floats */
	STANDALONE_JACOBIANS = 2, /* where the model has them */
};

int standalone_create(struct standalone *standalone, const struct hrpinn_model *model,
		      const char *path, const struct hrpinn_compile_options *options,
		      unsigned int flags);
void standalone_release(struct standalone *standalone);

#endif /* HRPINN_NATIVE_STANDALONE_H */
