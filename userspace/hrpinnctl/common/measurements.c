// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/common/measurements.h"

int measurements_read(struct scenario *scenario, const struct hrpinn_runner *runner,
		      const struct scenario_options *options,
		      const struct hrpinn_loop_observer *observer)
{
	unsigned int signals[HRPINN_LOOP_MAX_MEASUREMENTS];

	for (unsigned int j = 0; j < observer->measurements; j++)
		signals[j] = measured_signal(runner, observer->column[j]);
	return scenario_read_measured(scenario, runner, options, signals, observer->measurements);
}

void measurements_start(struct scenario *scenario, const struct hrpinn_runner *runner,
			const struct hrpinn_loop_observer *observer)
{
	for (unsigned int j = 0; j < observer->measurements; j++) {
		unsigned int column = observer->column[j];
		const struct hrpinn_variable *signal = &hrpinn_runner_signals(runner)[column];

		if (column >= hrpinn_runner_info(runner)->states)
			continue;
		scenario->state[column] = scenario->measured[j];
		if (signal->flags & HRPINN_VARIABLE_BOUNDED)
			scenario->state[column] =
				fmin(fmax(scenario->measured[j], signal->low), signal->high);
	}
}
