/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recorded inputs and measurements, for an observer with a fixed gain. */
#ifndef HRPINN_MEASUREMENTS_H
#define HRPINN_MEASUREMENTS_H

#include "hrpinnctl/common/scenario.h"
#include "runtime/hrpinn_loop.h"

/* The place among hrpinn_runner_signals() of what a measurement of @column is of. */
static inline unsigned int measured_signal(const struct hrpinn_runner *runner, unsigned int column)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);

	return column < info->states ? column : column + info->inputs;
}

/* As scenario_read(), with @observer's measurements from the file of inputs. */
int measurements_read(struct scenario *scenario, const struct hrpinn_runner *runner,
		      const struct scenario_options *options,
		      const struct hrpinn_loop_observer *observer);
/* Starts the measured states where the recording does. */
void measurements_start(struct scenario *scenario, const struct hrpinn_runner *runner,
			const struct hrpinn_loop_observer *observer);

#endif /* HRPINN_MEASUREMENTS_H */
