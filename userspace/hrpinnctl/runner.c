// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens a runner: finds out what MODEL names, and compiles or attaches it. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hrpinnctl/runner.h"
#include "runtime/handle.h"
#include "model/reference.h"

const char *const backend_names[] = { "kernel", "user", "reference", NULL };
const char *const engine_names[] = { "kernel", "user", NULL };

static struct runner *runner_new(const char *source, const struct runner_options *options)
{
	struct runner *runner = NEW(struct runner, 1);

	runner->source = source;
	runner->options = *options;
	return runner;
}

void runner_close(struct runner *runner)
{
	if (!runner)
		return;
	hrpinn_close(runner->handle);
	reference_free(runner->reference);
	program_release(&runner->program);
	model_free(runner->model);
	free(runner->signal);
	free(runner->tape);
	free(runner);
}

static struct runner *unless_failed(struct runner *runner, int ret)
{
	if (!ret)
		return runner;
	runner_close(runner);
	errno = -ret;
	return NULL;
}

static int adopt_handle(struct runner *runner, struct hrpinn *handle)
{
	const struct hrpinn_signal *stored;
	size_t count;

	if (!handle)
		return -errno;
	runner->handle = handle;
	runner->info = *hrpinn_info(handle);
	count = runner->info.states + runner->info.inputs + runner->info.outputs;
	runner->signal = NEW(struct plant_signal, count);
	stored = hrpinn_signals(handle->header);
	for (struct plant_signal *s = runner->signal; s < runner->signal + count; s++, stored++) {
		memcpy(s->name, stored->name, sizeof(s->name));
		memcpy(&s->low, &stored->low, sizeof(s->low));
		memcpy(&s->high, &stored->high, sizeof(s->high));
		if (stored->flags)
			s->limit = stored->flags & HRPINN_SIGNAL_WRAPS ? LIMIT_WRAP : LIMIT_BOUNDS;
	}
	return 0;
}

static void refer_to_plant(struct runner *runner, const struct plant *plant)
{
	struct plant_signal *next;

	runner->info = (struct hrpinn_info){ .states = plant->states,
					     .inputs = plant->inputs,
					     .outputs = plant->outputs,
					     .interpolates = plant->interpolate,
					     .step = plant->step };
	runner->signal = NEW(struct plant_signal, plant->states + plant->inputs + plant->outputs);
	next = mempcpy(runner->signal, plant->state, plant->states * sizeof(*next));
	for (int i = 0; i < plant->inputs; i++)
		*next++ = plant->input[i];
	for (int i = 0; i < plant->outputs; i++)
		*next++ = plant->output[i];
	runner->reference = reference_create(runner->model);
}

static void refer_to_network(struct runner *runner, const struct model *model)
{
	const struct net *net = model->net;

	runner->info = (struct hrpinn_info){ .inputs = net->in, .outputs = net->out };
	runner->signal = NEW(struct plant_signal, net->in + net->out);
	for (int i = 0; i < net->in + net->out; i++)
		memcpy(runner->signal[i].name,
		       i < net->in ? model->in[i].name : model->out[i - net->in].name,
		       HRPINN_SIGNAL_NAME_SIZE);
	runner->tape = NEW(double, net_tape_size(net));
}

static int attach_model(struct runner *runner)
{
	const struct runner_options *options = &runner->options;
	const struct compile_options how = { options->target, options->layers_only,
					     options->budget };
	const struct model *model = runner->model;
	struct program *program = &runner->program;
	int ret;

	if (options->target != COMPILE_MODEL && !model->net)
		return fail(EINVAL, "%s: found physics alone, expected a model with a network",
			    runner->source);
	if (options->backend == BACKEND_REFERENCE) {
		if (model->plant && options->target == COMPILE_MODEL)
			refer_to_plant(runner, model->plant);
		else
			refer_to_network(runner, model);
		return 0;
	}
	ret = program->image ? 0 : compile(model, &how, program);
	if (ret)
		return fail_in(ret, "%s", runner->source);
	return adopt_handle(runner, hrpinn_open_image(program->image, program->image->size,
						      options->backend));
}

struct runner *runner_create(struct model *model, const char *source,
			     const struct runner_options *options)
{
	struct runner *runner = runner_new(source, options);

	runner->model = model;
	return unless_failed(runner, attach_model(runner));
}

/* Only a regular file can be looked into and then read again. */
static bool is_program_file(const char *path)
{
	struct stat status;
	uint32_t magic = 0;
	FILE *file;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	file = fopen(path, "re");
	if (!file)
		return false;
	if (fread(&magic, sizeof(magic), 1, file) != 1)
		magic = 0;
	fclose(file);
	return magic == HRPINN_PROGRAM_MAGIC;
}

static bool is_name(const char *source)
{
	return !strchr(source, '/') && access(source, F_OK) && errno == ENOENT;
}

static int attach_compiled(struct runner *runner)
{
	const struct runner_options *options = &runner->options;
	enum hrpinn_backend backend = options->backend == BACKEND_KERNEL ? HRPINN_BACKEND_KERNEL :
									   HRPINN_BACKEND_USER;
	const char *source = runner->source;
	bool named = is_name(source);
	int ret = adopt_handle(runner, named ? hrpinn_open_name(source, backend) :
					       hrpinn_open_file(source, backend));

	if (ret && named && access(HRPINN_DEVICE, F_OK))
		return fail(ENOENT, "%s: no such file, and no module is loaded to keep that name",
			    source);
	if (ret == -ENOENT && named)
		return fail(ENOENT, "%s: no such file, and no program is loaded under that name",
			    source);
	if (ret)
		return named ? fail_in(ret, "%s: no such file, and as a loaded name", source) : ret;
	if (options->backend == BACKEND_REFERENCE)
		return fail(EINVAL,
			    "%s is a compiled program; the reference needs the model's file",
			    source);
	if (options->layers_only || options->budget || options->target == COMPILE_NORMALIZED)
		return fail(EINVAL, "%s is already compiled; these options need the model's file",
			    source);
	if (options->target == COMPILE_NETWORK && runner->info.states)
		return fail(
			EINVAL,
			"%s is compiled with its plant; the network alone needs the model's file",
			source);
	return 0;
}

static struct runner *open_source(const char *source, const struct runner_options *options)
{
	struct model *model;

	if (is_name(source) || is_program_file(source)) {
		struct runner *runner = runner_new(source, options);

		return unless_failed(runner, attach_compiled(runner));
	}
	model = model_read(source);
	if (!model)
		return NULL;
	if (model->plant && model->plant->untrained)
		cli_note("%s has no trained network, so its residual is taken as zero", source);
	return runner_create(model, source, options);
}

struct runner *runner_open(const char *source, const struct runner_options *options)
{
	struct runner *runner = open_source(source, options);

	if (!runner && errno == ENODEV && !options->kernel_only) {
		char *cure __autofree = xstrdup(hrpinn_error());

		hrpinn_error_set(ENODEV, "%s, or step in-process with \"--backend user\"", cure);
	}
	return runner;
}

struct runner *runner_reopen(const struct runner *runner, enum backend backend)
{
	struct runner *copy = runner_new(runner->source, &runner->options);
	const struct hrpinn_header *image = runner->program.image;

	copy->options.backend = backend;
	if (!runner->model)
		return unless_failed(copy, attach_compiled(copy));
	copy->model = model_copy(runner->model);
	if (image && backend != BACKEND_REFERENCE) {
		copy->program = runner->program;
		copy->program.image = xmemdup(image, image->size);
	}
	return unless_failed(copy, attach_model(copy));
}

bool runner_lacks_device(void)
{
	return access(HRPINN_DEVICE, R_OK | W_OK);
}

int runner_need_states(const struct runner *runner)
{
	if (runner->info.states)
		return 0;
	return fail(EINVAL,
		    "%s is a bare network, with no plant to step; \"hrpinnctl eval\" evaluates it",
		    runner->source);
}

void runner_typical_range(const struct runner *runner, unsigned int i, double *low, double *high)
{
	const struct plant_signal *signal = &runner->signal[i];
	const struct model *model = runner->model;

	*low = -1;
	*high = 1;
	if (signal->limit == LIMIT_BOUNDS) {
		*low = isfinite(signal->low) ? signal->low : fmin(-1, signal->high - 2);
		*high = isfinite(signal->high) ? signal->high : fmax(1, signal->low + 2);
	}
	for (int k = 0; model && model->net && k < model->net->in; k++) {
		const struct port *port = &model->in[k];

		if (!strcmp(port->name, signal->name) && isfinite(port->high - port->low)) {
			*low = port->low;
			*high = port->high;
		}
	}
}
