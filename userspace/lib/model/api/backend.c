// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One call to a runner's backend. The reference is made to answer as libhrpinn does. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "model/api/runner.h"
#include "model/reference.h"

static bool is_finite(const double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!isfinite((float)values[i]))
			return false;
	return true;
}

static bool reference_row(struct hrpinn_runner *runner, const double *state, const double *input,
			  double *row)
{
	const struct model *model = runner->model->model;
	double *output = mempcpy(row, state, runner->info.states * sizeof(*row));

	if (runner->reference)
		reference_output(runner->reference, state, input, output);
	else if (runner->options.compile.target == HRPINN_TARGET_NORMALIZED)
		net_forward(model->net, input, output, runner->tape);
	else
		model_network(model, input, output, runner->tape);
	return is_finite(output, runner->info.outputs);
}

/* Gives 0 or a positive errno. */
static int reference_run(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			 struct hrpinn_result *result)
{
	size_t size = runner->info.states * sizeof(double), width = runner_row_width(runner);
	double *state = memcpy(runner->scratch, run->state, size);
	const double *input = run->inputs;

	if (!is_finite(state, runner->info.states))
		return EDOM;
	if (run->flags & HRPINN_FIRST_ROW) {
		if (!reference_row(runner, state, input, run->rows))
			return ERANGE;
		result->rows++;
	}
	for (uint64_t step = 1; step <= run->steps; result->steps = step++) {
		const double *next = step < run->input_rows ? input + runner->info.inputs : input;

		if (runner->reference)
			reference_step(runner->reference, state, input, next);
		if (!is_finite(state, runner->info.states))
			return ERANGE;
		if (run->every && step % run->every == 0) {
			if (!reference_row(runner, state, next, run->rows + result->rows * width))
				return ERANGE;
			result->rows++;
		}
		memcpy(run->state, state, size);
		input = next;
	}
	return 0;
}

static int reference_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			     struct hrpinn_result *result)
{
	int error;

	*result = (struct hrpinn_result){ .start_ns = host_clock_ns(CLOCK_MONOTONIC) };
	error = reference_run(runner, run, result);
	result->end_ns = host_clock_ns(CLOCK_MONOTONIC);
	result->busy_ns = result->end_ns - result->start_ns;
	return error ? fail(error, "the reference met a number that is not finite") : 0;
}

int backend_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
		    struct hrpinn_result *result)
{
	size_t width = runner_row_width(runner), count = run->input_rows * runner->info.inputs;
	float *inputs __autofree = NULL, *rows __autofree = NULL;
	int ret;

	if (!runner->handle)
		return reference_rollout(runner, run, result);
	inputs = NEW(float, count + 1);
	rows = NEW(float, ((run->every ? run->steps / run->every : 0) + 1) * width);
	for (size_t i = 0; i < count; i++)
		inputs[i] = (float)run->inputs[i];
	ret = hrpinn_rollout(runner->handle,
			     &(struct hrpinn_rollout){ run->state, run->steps, inputs,
						       run->input_rows, rows, run->every,
						       run->flags },
			     result);
	for (size_t i = 0; i < result->rows * width; i++)
		run->rows[i] = rows[i];
	return ret;
}

int backend_batch(struct hrpinn_runner *, const struct hrpinn_trajectory *, uint64_t, double *,
		  struct hrpinn_outcome *)
{
	return -EOPNOTSUPP;
}

int hrpinn_runner_step(struct hrpinn_runner *runner, double *state, const double *inputs,
		       double *outputs)
{
	double *row __autofree = NEW(double, runner_row_width(runner));
	struct hrpinn_trajectory run = { .state = state,
					 .steps = 1,
					 .inputs = inputs,
					 .input_rows = 1,
					 .every = 1,
					 .rows = row };
	struct hrpinn_result result;
	int ret = backend_rollout(runner, &run, &result);

	if (!ret && outputs)
		memcpy(outputs, row + runner->info.states, runner->info.outputs * sizeof(*row));
	return ret;
}
