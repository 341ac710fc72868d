/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats that come from the C generator. @options may be NULL. */
#ifndef HRPINN_NATIVE_EXPORT_H
#define HRPINN_NATIVE_EXPORT_H

#include "model/hrpinn_model.h"

#define EXPORTER(name)                                                        \
	int export_##name(const struct hrpinn_model *model, const char *path, \
			  const struct hrpinn_compile_options *options)

/* These two put a header beside @path. */
EXPORTER(c);
EXPORTER(c_float);
EXPORTER(fmu);
EXPORTER(object);
EXPORTER(module);

#endif /* HRPINN_NATIVE_EXPORT_H */
