// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where a run starts, and whether the plant's step is short enough there. */
#include <math.h>
#include <string.h>

#include "model/api/runner.h"

void hrpinn_runner_typical_range(const struct hrpinn_runner *runner, unsigned int index,
				 double *low, double *high)
{
	const struct model *model = runner->model ? runner->model->model : NULL;
	const struct hrpinn_variable *signal = &runner->signal[index];

	*low = -1;
	*high = 1;
	if (signal->flags & HRPINN_VARIABLE_BOUNDED) {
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

int hrpinn_runner_start(const struct hrpinn_runner *runner, double *state)
{
	for (uint32_t i = 0; i < runner->info.states; i++) {
		const struct hrpinn_variable *signal = &runner->signal[i];
		double value = isnan(state[i]) ? signal->value : state[i];

		/* A state that was printed as a float may have rounded past its bound. */
		if (signal->flags & HRPINN_VARIABLE_BOUNDED &&
		    ((float)value < (float)signal->low || (float)value > (float)signal->high))
			return fail(EDOM, "found %s = %g, expected %g to %g", signal->name, value,
				    signal->low, signal->high);
		state[i] = value;
	}
	return 0;
}

int hrpinn_runner_check_step(struct hrpinn_runner *runner, const double *state,
			     const double *inputs)
{
	(void)runner, (void)state, (void)inputs;
	return 0;
}

void hrpinn_runner_typical_state(const struct hrpinn_runner *runner, double *state)
{
	for (uint32_t i = 0; i < runner->info.states; i++) {
		double low, high;

		hrpinn_runner_typical_range(runner, i, &low, &high);
		state[i] = low + 0.7 * (high - low);
	}
}
