// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where a run starts, and whether the plant's step is short enough there. */
#include <math.h>
#include <string.h>

#include "model/api/runner.h"
#include "model/step_check.h"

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

static bool has_start(const struct hrpinn_runner *runner, unsigned int i)
{
	struct hrpinn_signal_info info;

	if (runner->model)
		return runner->model->model->plant->state[i].has_start;
	return !hrpinn_signal_info(runner->handle, i, &info) && info.flags & HRPINN_IS_STARTED;
}

/* A declared start, such as a charged cell or a unit quaternion, is where the equations make sense. */
void hrpinn_runner_typical_state(const struct hrpinn_runner *runner, double *state)
{
	for (uint32_t i = 0; i < runner->info.states; i++) {
		double low, high;

		hrpinn_runner_typical_range(runner, i, &low, &high);
		state[i] = has_start(runner, i) ? runner->signal[i].value :
						  low + 0.7 * (high - low);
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

/* @point is the named states, then the inputs. */
static int check_step_at(struct hrpinn_runner *runner, const double *point, size_t count)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct model *model = runner->model->model;
	double *state __autofree = NEW(double, model->plant->states);
	int ret;

	plant_start(model->plant, state);
	memcpy(state, point, runner->info.states * sizeof(*state));
	if (!runner->checker)
		runner->checker = step_checker_create(model);
	ret = step_check(runner->checker, state, point + runner->info.states, NULL);
	if (ret)
		return fail(ret == -ERANGE ? EDOM : -ret, "%s: %s", runner->origin, hrpinn_error());
	free(runner->checked);
	runner->checked = xmemdup(point, count * sizeof(*point));
	return 0;
}

int hrpinn_runner_check_step(struct hrpinn_runner *runner, const double *state,
			     const double *inputs)
{
	size_t states = runner->info.states, count = states + runner->info.inputs;
	double point[count + 1];

	if (!runner->model || !states)
		return 0;
	for (size_t i = 0; i < count; i++) {
		if (i < states)
			point[i] = state ? state[i] : runner->signal[i].value;
		else
			point[i] = inputs ? inputs[i - states] : 0;
	}
	if (runner->checked && !memcmp((void *)runner->checked, point, count * sizeof(*point)))
		return 0;
	return check_step_at(runner, point, count);
}
