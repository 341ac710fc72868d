// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Steps a runner. The reference is made to answer as the library does. */
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "hrpinnctl/runner.h"
#include "model/reference.h"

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
