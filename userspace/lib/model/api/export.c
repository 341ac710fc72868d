// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Compiles a model, and writes it in each format that can be exported. */
#include <string.h>

#include "support/output.h"
#include "model/api/runner.h"
#include "model/format/format.h"
#include "runtime/handle.h"

int model_compile(const struct hrpinn_model *model, const struct hrpinn_compile_options *options,
		  struct program *program)
{
	static const enum compile_target targets[] = {
		[HRPINN_TARGET_MODEL] = COMPILE_MODEL,
		[HRPINN_TARGET_NETWORK] = COMPILE_NETWORK,
		[HRPINN_TARGET_NORMALIZED] = COMPILE_NORMALIZED,
	};
	struct compile_options how = {};
	int ret;

	if (options) {
		if (options->target >= ARRAY_SIZE(targets) || options->budget < 0)
			return fail(EINVAL, "found an unknown target or a negative budget");
		how.target = targets[options->target];
		how.layers_only = options->layers_only;
		how.budget = options->budget;
	}
	ret = compile(model->model, &how, program);
	return ret ? fail_in(ret, "%s", model->origin) : 0;
}

void *hrpinn_model_compile(const struct hrpinn_model *model,
			   const struct hrpinn_compile_options *options, size_t *size)
{
	LIBRARY_ENTRY(NULL);
	struct program program;

	if (model_compile(model, options, &program))
		return NULL;
	*size = program.image->size;
	return program.image;
}

const char *hrpinn_export_format(unsigned int index, const char **extension)
{
	const struct file_format *format = file_format_written(index);

	if (format && extension)
		*extension = format->extension;
	return format ? format->name : NULL;
}

/* What is compiled has lost its equations, so this is the last chance. */
static int check_step(const struct hrpinn_model *model)
{
	const struct hrpinn_runner_options options = { .backend = HRPINN_RUN_REFERENCE };
	struct hrpinn_runner *runner __close_runner = NULL;

	if (!model || !model->model->plant)
		return 0;
	runner = hrpinn_runner_create(model, &options);
	return runner ? hrpinn_runner_check_step(runner, NULL, NULL) : -errno;
}

static int export_as(const struct file_format *format, const struct hrpinn_model *model,
		     const char *path, const struct hrpinn_compile_options *options)
{
	if (!format->compiles && options && (options->layers_only || options->budget))
		return fail(EINVAL,
			    "the format %s is not compiled, so it takes no layers or budget",
			    format->name);
	if (!format->compiles && model->model->plant && model_need_text(model))
		return -EINVAL;
	if (format->compiles && check_step(model))
		return -EDOM;
	return output_guard(path, format->kind) ?: format->write(model, path, options);
}

int hrpinn_model_export(const struct hrpinn_model *model, const char *path, const char *format,
			const struct hrpinn_compile_options *options)
{
	LIBRARY_ENTRY(-ENOMEM);
	const char *wanted = format ?: strrchr(path, '.') ?: "";
	char known[128], *end = known;
	const struct file_format *e;

	for (unsigned int i = 0; (e = file_format_written(i)); i++) {
		const char *word = format ? e->name : e->extension;

		if (!strcasecmp(wanted, word))
			return export_as(e, model, path, options);
		end = stpcpy(stpcpy(end, i ? ", " : ""), word);
	}
	return fail(EINVAL, "cannot write %s: found the %s \"%s\", expected one of %s", path,
		    format ? "format" : "extension", wanted, known);
}

int hrpinn_model_save(const struct hrpinn_model *model, const char *path)
{
	return hrpinn_model_export(model, path, model_path_is_khrp(path) ? "khrp" : "native", NULL);
}

static int refuse_tuned(const struct hrpinn_runner *runner)
{
	return fail(EINVAL,
		    "%s is already compiled; storing other parameters needs the model's file",
		    runner->origin);
}

int hrpinn_runner_save(const struct hrpinn_runner *runner, const char *path)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct hrpinn_runner *copy __close_runner = NULL;
	int ret = output_guard(path, OUTPUT_PROGRAM) ?: check_step(runner->model);

	if (ret)
		return ret;
	if (runner->tuned)
		return runner->model ? hrpinn_model_export(runner->model, path, "program",
							   &runner->options.compile) :
				       refuse_tuned(runner);
	/* A handle of the kernel backend has only the start of its image. */
	if (runner->options.backend != HRPINN_RUN_USER) {
		runner = copy = hrpinn_runner_reopen(runner, HRPINN_RUN_USER);
		if (!copy)
			return -errno;
	}
	return file_write(path, runner->handle->header, runner->info.size);
}

int hrpinn_runner_keep(struct hrpinn_runner *runner, const char *name, bool replace)
{
	LIBRARY_ENTRY(-ENOMEM);
	int ret = 0;

	if (runner->options.backend != HRPINN_RUN_KERNEL)
		return fail(EINVAL, "only a model on the kernel backend can be kept");
	if (runner->tuned)
		ret = runner->model ? runner_rebuild(runner, hrpinn_model_copy(runner->model)) :
				      refuse_tuned(runner);
	ret = ret ?: hrpinn_runner_check_step(runner, NULL, NULL);
	return ret ?: hrpinn_keep(runner->handle, name, replace);
}
