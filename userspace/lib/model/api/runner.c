// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens a runner: finds out what its source names, and compiles or attaches that. */
#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/api/runner.h"
#include "model/hrpinn_native.h"
#include "model/reference.h"
#include "model/step_check.h"
#include "runtime/handle.h"

static struct hrpinn_runner *runner_new(const char *origin,
					const struct hrpinn_runner_options *options)
{
	struct hrpinn_runner *runner = NEW(struct hrpinn_runner, 1);

	runner->origin = xstrdup(origin);
	if (options)
		runner->options = *options;
	return runner;
}

void hrpinn_runner_close(struct hrpinn_runner *runner)
{
	if (!runner)
		return;
	hrpinn_close(runner->handle);
	if (runner->options.native && runner->options.backend == HRPINN_RUN_KERNEL)
		hrpinn_native_tidy();
	reference_free(runner->reference);
	step_checker_free(runner->checker);
	program_release(&runner->program);
	hrpinn_model_free(runner->model);
	free(runner->origin);
	free(runner->signal);
	free(runner->tape);
	free(runner->state);
	free(runner->scratch);
	free(runner->checked);
	free(runner);
}

static struct hrpinn_runner *unless_failed(struct hrpinn_runner *runner, int ret)
{
	if (!ret)
		return runner;
	hrpinn_runner_close(runner);
	errno = -ret;
	return NULL;
}

static void add_signals(struct hrpinn_runner *runner, enum hrpinn_variable_kind kind,
			uint32_t *count)
{
	struct hrpinn_info *info = &runner->info;
	size_t before = info->states + info->inputs + info->outputs;
	struct hrpinn_variable *more __autofree =
		hrpinn_model_variables(runner->model, kind, count);

	runner->signal = xreallocarray(runner->signal, before + *count + 1, sizeof(*more));
	memcpy(runner->signal + before, more, *count * sizeof(*more));
}

static bool steps_plant(const struct hrpinn_runner *runner)
{
	return runner->model->model->plant && runner->options.compile.target == HRPINN_TARGET_MODEL;
}

static void describe_model(struct hrpinn_runner *runner)
{
	struct hrpinn_info *info = &runner->info;
	bool plant = steps_plant(runner);

	if (plant)
		add_signals(runner, HRPINN_STATES, &info->states);
	add_signals(runner, plant ? HRPINN_INPUTS : HRPINN_NETWORK_INPUTS, &info->inputs);
	add_signals(runner, plant ? HRPINN_OUTPUTS : HRPINN_NETWORK_OUTPUTS, &info->outputs);
}

static int attach_handle(struct hrpinn_runner *runner, struct hrpinn *handle)
{
	size_t count;

	if (!handle)
		return -errno;
	runner->handle = handle;
	runner->info = *hrpinn_info(handle);
	if (runner->model)
		return 0;
	count = runner->info.inputs + runner_row_width(runner);
	runner->signal = NEW(struct hrpinn_variable, count);
	for (size_t i = 0; i < count; i++)
		runner->signal[i] = variable_of_program(handle, i);
	return 0;
}

static int attach_image(struct hrpinn_runner *runner, const struct hrpinn_header *image)
{
	int backend = runner->options.backend;

	return attach_handle(runner, runner->options.native ?
					     hrpinn_native_open(image, image->size, backend, NULL) :
					     hrpinn_open_image(image, image->size, backend));
}

static int attach_reference(struct hrpinn_runner *runner)
{
	const struct model *model = runner->model->model;
	const struct plant *plant = model->plant;

	if (!steps_plant(runner)) {
		runner->tape = NEW(double, net_tape_size(model->net));
		runner->scratch = NEW(double, model->net->out);
		return 0;
	}
	runner->info.interpolates = plant->interpolate;
	runner->info.outputs_first = plant->outputs_first;
	runner->info.step = plant->step;
	runner->info.hidden = plant->states - runner->info.states;
	runner->reference = reference_create(model);
	runner->state = NEW(double, plant->states + plant->memory + 1);
	runner->scratch = NEW(double, plant->states + plant->outputs + plant->features);
	reference_use_memory(runner->reference, runner->state + plant->states);
	return hrpinn_runner_reset(runner);
}

static int check_backend(const struct hrpinn_runner_options *options)
{
	int backend = options->backend;

	if (backend == HRPINN_RUN_REFERENCE && options->native)
		return fail(EINVAL, "native code needs the kernel or the user backend");
	if (backend < HRPINN_RUN_KERNEL || backend > HRPINN_RUN_REFERENCE)
		return fail(EINVAL, "found the unknown backend %d", backend);
	return 0;
}

static int attach_model(struct hrpinn_runner *runner)
{
	const struct hrpinn_runner_options *options = &runner->options;
	struct program *program = &runner->program;
	int ret = check_backend(options);

	if (ret)
		return ret;
	if (!steps_plant(runner) && !runner->model->model->net)
		return fail(EINVAL, "%s: found physics alone, expected a model with a network",
			    runner->origin);
	describe_model(runner);
	if (options->backend == HRPINN_RUN_REFERENCE)
		return attach_reference(runner);
	ret = program->image ? 0 : model_compile(runner->model, &options->compile, program);
	if (ret)
		return ret;
	return attach_image(runner, program->image);
}

struct hrpinn_runner *runner_take_model(struct hrpinn_model *model,
					const struct hrpinn_runner_options *options)
{
	struct hrpinn_runner *runner;

	if (!model)
		return NULL;
	runner = runner_new(model->origin, options);
	runner->model = model;
	return unless_failed(runner, attach_model(runner));
}

struct hrpinn_runner *hrpinn_runner_create(const struct hrpinn_model *model,
					   const struct hrpinn_runner_options *options)
{
	LIBRARY_ENTRY(NULL);
	return runner_take_model(hrpinn_model_copy(model), options);
}

struct hrpinn_runner *hrpinn_runner_adopt(struct hrpinn *program, const char *origin)
{
	LIBRARY_ENTRY(NULL);
	struct hrpinn_runner *runner;

	if (!program)
		return NULL;
	runner = runner_new(origin, NULL);
	runner->options.backend = hrpinn_info(program)->id ? HRPINN_RUN_KERNEL : HRPINN_RUN_USER;
	return unless_failed(runner, attach_handle(runner, program));
}

/* Only a regular file can be looked into and then read again. */
static uint32_t magic_of(const char *path)
{
	struct stat status;
	uint32_t magic = 0;
	FILE *file;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return 0;
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fread(&magic, sizeof(magic), 1, file) != 1)
		magic = 0;
	fclose(file);
	return magic;
}

static bool is_object_file(const char *path)
{
	uint32_t magic = magic_of(path);

	return !memcmp(&magic, ELFMAG, SELFMAG);
}

static bool is_name(const char *source)
{
	return !strchr(source, '/') && access(source, F_OK) && errno == ENOENT;
}

static struct hrpinn *open_name(const char *source, enum hrpinn_backend backend)
{
	struct hrpinn *handle = hrpinn_open_name(source, backend);
	int error = errno;

	if (handle)
		return handle;
	if (access(HRPINN_DEVICE, F_OK))
		hrpinn_error_set(ENOENT,
				 "%s: no such file, and no module is loaded to keep that name",
				 source);
	else if (error == ENOENT)
		hrpinn_error_set(ENOENT,
				 "%s: no such file, and no program is loaded under that name",
				 source);
	else
		hrpinn_error_set(error, "%s: no such file, and as a loaded name: %s", source,
				 hrpinn_error());
	return NULL;
}

static struct hrpinn *open_program(const char *source, enum hrpinn_backend backend)
{
	return is_name(source) ? open_name(source, backend) : hrpinn_open_file(source, backend);
}

static int open_compiled(struct hrpinn_runner *runner)
{
	bool in_kernel = runner->options.backend == HRPINN_RUN_KERNEL;
	const char *source = runner->origin;
	bool object = is_object_file(source);
	struct hrpinn *handle;
	int ret;

	if (object && !runner->options.native)
		return fail(
			EINVAL,
			"%s is machine code, which is opened only when native code is asked for",
			source);
	if (!runner->options.native)
		return attach_handle(runner,
				     open_program(source, in_kernel ? HRPINN_BACKEND_KERNEL :
								      HRPINN_BACKEND_USER));
	/* Only a handle in this process holds the whole image. */
	handle = object ? hrpinn_open_native(source) : open_program(source, HRPINN_BACKEND_USER);
	if (!handle || (object && !in_kernel))
		return attach_handle(runner, handle);
	ret = attach_image(runner, handle->header);
	hrpinn_close(handle);
	return ret;
}

static int attach_compiled(struct hrpinn_runner *runner)
{
	const struct hrpinn_compile_options *compile = &runner->options.compile;
	int ret = check_backend(&runner->options) ?: open_compiled(runner);
	const char *source = runner->origin;

	if (ret)
		return ret;
	if (runner->options.backend == HRPINN_RUN_REFERENCE)
		return fail(EINVAL,
			    "%s is a compiled program; the reference needs the model's file",
			    source);
	if (compile->layers_only || compile->budget || compile->target == HRPINN_TARGET_NORMALIZED)
		return fail(EINVAL, "%s is already compiled; these options need the model's file",
			    source);
	if (compile->target == HRPINN_TARGET_NETWORK && runner->info.states)
		return fail(
			EINVAL,
			"%s is compiled with its plant; the network alone needs the model's file",
			source);
	return 0;
}

struct hrpinn_runner *hrpinn_runner_open(const char *source,
					 const struct hrpinn_runner_options *options)
{
	LIBRARY_ENTRY(NULL);
	struct hrpinn_runner *runner;

	if (!is_name(source) && magic_of(source) != HRPINN_PROGRAM_MAGIC && !is_object_file(source))
		return runner_take_model(hrpinn_model_read(source), options);
	runner = runner_new(source, options);
	return unless_failed(runner, attach_compiled(runner));
}

struct hrpinn_runner *hrpinn_runner_reopen(const struct hrpinn_runner *runner,
					   enum hrpinn_runner_backend backend)
{
	LIBRARY_ENTRY(NULL);
	struct hrpinn_runner *copy = runner_new(runner->origin, &runner->options);
	const struct hrpinn_header *image = runner->program.image;

	copy->options.backend = backend;
	copy->options.native &= backend != HRPINN_RUN_REFERENCE;
	if (!runner->model)
		return unless_failed(copy,
				     attach_compiled(copy) ?: runner_copy_tunables(copy, runner));
	copy->model = hrpinn_model_copy(runner->model);
	if (image && backend != HRPINN_RUN_REFERENCE) {
		copy->program = runner->program;
		copy->program.image = xmemdup(image, image->size);
	}
	return unless_failed(copy, attach_model(copy) ?: runner_copy_tunables(copy, runner));
}

int runner_rebuild(struct hrpinn_runner *runner, struct hrpinn_model *model)
{
	struct hrpinn_runner *rebuilt = runner_take_model(model, &runner->options), old = *runner;

	if (!rebuilt)
		return -errno;
	*runner = *rebuilt;
	*rebuilt = old;
	hrpinn_runner_close(rebuilt);
	return 0;
}

bool hrpinn_kernel_available(void)
{
	return !access(HRPINN_DEVICE, R_OK | W_OK);
}

const char *hrpinn_runner_origin(const struct hrpinn_runner *runner)
{
	return runner->origin;
}

enum hrpinn_runner_backend hrpinn_runner_backend(const struct hrpinn_runner *runner)
{
	return runner->options.backend;
}

const struct hrpinn_model *hrpinn_runner_model(const struct hrpinn_runner *runner)
{
	return runner->model;
}

struct hrpinn *hrpinn_runner_program(const struct hrpinn_runner *runner)
{
	return runner->handle;
}

const struct hrpinn_info *hrpinn_runner_info(const struct hrpinn_runner *runner)
{
	return &runner->info;
}

const struct hrpinn_variable *hrpinn_runner_signals(const struct hrpinn_runner *runner)
{
	return runner->signal;
}

const char *hrpinn_runner_method(const struct hrpinn_runner *runner, double *tolerance)
{
	if (tolerance)
		*tolerance = runner->program.tolerance;
	return runner->program.method;
}
