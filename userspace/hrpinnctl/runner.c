// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/host.h"
#include "hrpinnctl/runner.h"
#include "lib/handle.h"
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

static void widen_inputs(const struct runner *runner, const struct hrpinn_rollout *rollout,
			 uint64_t step, double *input)
{
	uint64_t row = MIN(step, rollout->input_rows - 1);

	for (unsigned int i = 0; i < runner->info.inputs; i++)
		input[i] = rollout->inputs[row * runner->info.inputs + i];
}

static bool fits_float(const double *values, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (!isfinite((float)values[i]))
			return false;
	return true;
}

static bool reference_row(struct runner *runner, const double *state, const double *input,
			  float *rows, uint64_t index)
{
	unsigned int states = runner->info.states, outputs = runner->info.outputs;
	float *row = rows + index * (states + outputs);
	double output[HRPINN_MAX_OUTPUTS];

	if (runner->reference)
		reference_output(runner->reference, state, input, output);
	else if (runner->options.target == COMPILE_NORMALIZED)
		net_forward(runner->model->net, input, output, runner->tape);
	else
		model_network(runner->model, input, output, runner->tape);
	for (unsigned int i = 0; i < states + outputs; i++)
		row[i] = (float)(i < states ? state[i] : output[i - states]);
	return fits_float(output, outputs);
}

static bool reference_rollout(struct runner *runner, const struct hrpinn_rollout *rollout,
			      struct hrpinn_result *result)
{
	double state[HRPINN_MAX_STATES], input[2][HRPINN_MAX_INPUTS];
	size_t size = runner->info.states * sizeof(*state);

	memcpy(state, rollout->state, size);
	widen_inputs(runner, rollout, 0, input[0]);
	if (rollout->flags & HRPINN_FIRST_ROW) {
		if (!reference_row(runner, state, input[0], rollout->rows, 0))
			return false;
		result->rows++;
	}
	for (uint64_t step = 1; step <= rollout->steps; result->steps = step++) {
		double *next = input[step % 2];

		widen_inputs(runner, rollout, step, next);
		if (runner->reference)
			reference_step(runner->reference, state, input[(step - 1) % 2], next);
		if (!fits_float(state, runner->info.states))
			return false;
		if (rollout->every && step % rollout->every == 0) {
			if (!reference_row(runner, state, next, rollout->rows, result->rows))
				return false;
			result->rows++;
		}
		memcpy(rollout->state, state, size);
	}
	return true;
}

static int reference_overflow(void)
{
	return fail(ERANGE, "the reference left the finite numbers");
}

int runner_rollout(struct runner *runner, const struct hrpinn_rollout *rollout,
		   struct hrpinn_result *result)
{
	bool finite;

	if (runner->handle)
		return hrpinn_rollout(runner->handle, rollout, result);
	*result = (struct hrpinn_result){ .start_ns = host_clock_ns(CLOCK_MONOTONIC) };
	finite = reference_rollout(runner, rollout, result);
	result->end_ns = host_clock_ns(CLOCK_MONOTONIC);
	result->busy_ns = result->end_ns - result->start_ns;
	return finite ? 0 : reference_overflow();
}

int runner_step(struct runner *runner, double *state, const float *inputs, float *outputs)
{
	unsigned int states = runner->info.states;
	float row[HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS];
	struct hrpinn_rollout rollout;
	struct hrpinn_result result;

	if (runner->handle)
		return hrpinn_step(runner->handle, state, inputs, outputs);
	rollout = (struct hrpinn_rollout){ state, 1, inputs, 1, row, 1, 0 };
	result.rows = 0;
	if (!reference_rollout(runner, &rollout, &result))
		return reference_overflow();
	if (outputs)
		memcpy(outputs, row + states, runner->info.outputs * sizeof(*row));
	return 0;
}
