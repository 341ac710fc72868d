// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "model/hrpinn_native.h"
#include "model/native/export.h"
#include "model/native/standalone.h"
#include "support/output.h"

#define MOST_BYTES (1 << 30)

static int write_c(const struct hrpinn_model *model, const char *path,
		   const struct hrpinn_compile_options *options, unsigned int flags)
{
	const char *dot = strrchr(basename(path), '.');
	char *header __autofree =
		xasprintf("%.*s.h", (int)(dot ? dot - path : (long)strlen(path)), path);
	struct standalone code __attribute__((cleanup(standalone_release))) = {};
	int ret;

	if (!strcmp(path, header))
		return fail(EINVAL,
			    "%s is where the header goes; name the source, which ends in .c", path);
	ret = output_guard(header, OUTPUT_SOURCE) ?:
		      standalone_create(&code, model, path, options, flags | STANDALONE_JACOBIANS);
	ret = ret ?: file_write(header, code.header, strlen(code.header));
	return ret ?: file_write(path, code.source, strlen(code.source));
}

EXPORTER(c)
{
	return write_c(model, path, options, 0);
}

/* A microcontroller has no room for a table of patches, unless the user names a budget. */
EXPORTER(c_float)
{
	struct hrpinn_compile_options how = options ? *options : (struct hrpinn_compile_options){};

	how.layers_only |= !how.budget;
	return write_c(model, path, &how, STANDALONE_SINGLE);
}

static int write_built(const struct hrpinn_model *model, const char *path,
		       const struct hrpinn_compile_options *options, enum hrpinn_backend backend)
{
	size_t size;
	void *image __autofree = hrpinn_model_compile(model, options, &size);
	char *built __autofree = image ? hrpinn_native_build(image, size, backend, NULL) : NULL;
	void *code __autofree = built ? file_read(built, MOST_BYTES, &size) : NULL;

	return code ? file_write(path, code, size) : -errno;
}

EXPORTER(object)
{
	return write_built(model, path, options, HRPINN_BACKEND_USER);
}

EXPORTER(module)
{
	return write_built(model, path, options, HRPINN_BACKEND_KERNEL);
}
