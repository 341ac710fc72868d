// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One call to a runner's backend. The reference is made to answer as libhrpinn does. */
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "model/api/runner.h"
#include "model/reference.h"

/* As in the engine, signals keep to the range of a float. */
static bool is_finite(const double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!isfinite((float)values[i]))
			return false;
	return true;
}

static bool are_inputs(const struct hrpinn_runner *runner, const double *values)
{
	const struct hrpinn_variable *input = runner->signal + runner->info.states;

	for (uint32_t i = 0; i < runner->info.inputs; i++)
		if (!is_finite(&values[i], 1) &&
		    !(isnan(values[i]) && input[i].flags & HRPINN_VARIABLE_OPTIONAL))
			return false;
	return true;
}

static size_t carried(const struct hrpinn_runner *runner)
{
	return runner->info.states + runner->info.hidden;
}

static bool reference_row(struct hrpinn_runner *runner, const double *input, double *row)
{
	const struct model *model = runner->model->model;
	double *output = row + runner->info.states;

	if (runner->reference) {
		memcpy(row, runner->state, runner->info.states * sizeof(*row));
		reference_output(runner->reference, runner->state, input, output);
	} else if (runner->options.compile.target == HRPINN_TARGET_NORMALIZED) {
		net_forward(model->net, input, output, runner->tape);
	} else {
		model_network(model, input, output, runner->tape);
	}
	return is_finite(output, runner->info.outputs);
}

static bool is_out_of_range(struct hrpinn_runner *runner, const double *input)
{
	bool normalized = runner->options.compile.target == HRPINN_TARGET_NORMALIZED;
	const struct model *model = runner->model->model;

	if (model->net && runner->reference) {
		double *features = runner->scratch + runner_row_width(runner);

		reference_features(runner->reference, runner->state, input, features);
		input = features;
	}
	for (int i = 0; model->net && i < model->net->in; i++) {
		const struct port *port = &model->in[i];
		double value = normalized ? port_restore(port, input[i]) : input[i];

		if (value < port->low || value > port->high)
			return true;
	}
	return false;
}

/* Gives 0 or a positive errno. */
static int reference_run(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			 struct hrpinn_result *result)
{
	size_t size = runner->info.states * sizeof(double), width = runner_row_width(runner);
	bool watch = run->flags & HRPINN_CHECK_RANGE;
	const double *input = run->inputs;

	if (!is_finite(run->state, runner->info.states) || !are_inputs(runner, input))
		return EDOM;
	if (size)
		memcpy(runner->state, run->state, size);
	result->out_of_range = watch && is_out_of_range(runner, input);
	if (run->flags & HRPINN_FIRST_ROW) {
		if (!reference_row(runner, input, run->rows))
			return ERANGE;
		result->rows++;
	}
	for (uint64_t step = 1; step <= run->steps; result->steps = step++) {
		const double *next = step < run->input_rows ? input + runner->info.inputs : input;

		if (!are_inputs(runner, next))
			return EDOM;
		if (runner->reference)
			reference_step(runner->reference, runner->state, input, next);
		if (!is_finite(runner->state, carried(runner)))
			return ERANGE;
		if (run->every && step % run->every == 0) {
			if (!reference_row(runner, next, run->rows + result->rows * width))
				return ERANGE;
			result->rows++;
		}
		if (size)
			memcpy(run->state, runner->state, size);
		input = next;
		if (watch && !result->out_of_range)
			result->out_of_range = is_out_of_range(runner, input);
	}
	return 0;
}

static int reference_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			     struct hrpinn_result *result)
{
	int error;

	if (!(run->flags & HRPINN_CONTINUE))
		hrpinn_runner_reset(runner);
	*result = (struct hrpinn_result){ .start_ns = host_clock_ns(CLOCK_MONOTONIC) };
	error = reference_run(runner, run, result);
	result->end_ns = host_clock_ns(CLOCK_MONOTONIC);
	result->busy_ns = result->end_ns - result->start_ns;
	if (error)
		return fail(error, "%s is not finite",
			    error == EDOM ? "a state or an input" : "the next state or an output");
	return 0;
}

int backend_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
		    struct hrpinn_result *result)
{
	const struct hrpinn_rollout_double rollout = {
		.state = run->state,
		.steps = run->steps,
		.inputs = run->inputs,
		.input_rows = run->input_rows,
		.rows = run->rows,
		.every = run->every,
		.flags = run->flags,
	};

	return runner->handle ? hrpinn_rollout_double(runner->handle, &rollout, result) :
				reference_rollout(runner, run, result);
}

int backend_batch(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run, uint64_t count,
		  double *finals, struct hrpinn_outcome *outcomes)
{
	const struct hrpinn_batch_double batch = {
		.state = run->state,
		.count = count,
		.steps = run->steps,
		.inputs = run->inputs,
		.input_rows = run->input_rows,
		.rows = run->rows,
		.every = run->every,
		.finals = finals,
		.outcomes = outcomes,
		.flags = run->flags,
	};

	return hrpinn_batch_double(runner->handle, &batch, NULL);
}

void backend_copy_memory(struct hrpinn_runner *to, const struct hrpinn_runner *from)
{
	if (!from->reference)
		return;
	memcpy(to->state, from->state,
	       (carried(from) + from->model->model->plant->memory) * sizeof(*to->state));
}

int hrpinn_runner_reset(struct hrpinn_runner *runner)
{
	if (runner->handle)
		return hrpinn_reset(runner->handle);
	if (runner->reference)
		reference_reset(runner->reference);
	if (runner->info.hidden)
		plant_start(runner->model->model->plant, runner->state);
	return 0;
}

int hrpinn_runner_step(struct hrpinn_runner *runner, double *state, const double *inputs,
		       double *outputs)
{
	struct hrpinn_trajectory run;
	struct hrpinn_result result;
	bool first;
	int ret;

	if (runner->handle)
		return hrpinn_step_double(runner->handle, state, inputs, outputs);
	first = runner->info.outputs_first;
	run = (struct hrpinn_trajectory){
		.state = state,
		.steps = 1,
		.inputs = inputs,
		.input_rows = 1,
		.every = !first,
		.rows = runner->scratch,
		.flags = HRPINN_CONTINUE | (first ? HRPINN_FIRST_ROW : 0),
	};
	ret = reference_rollout(runner, &run, &result);
	if (!ret && outputs)
		memcpy(outputs, run.rows + runner->info.states,
		       runner->info.outputs * sizeof(*outputs));
	return ret;
}
