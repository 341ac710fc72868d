// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/alarm.h"

static double *widened(const float *values, size_t count)
{
	double *wide = NEW(double, count + 1);

	for (size_t i = 0; i < count; i++)
		wide[i] = values[i];
	return wide;
}

int alarm_calibrate(const struct replay *replay, struct hrpinn_loop_observer *observer,
		    double decay, struct alarm_evidence *evidence)
{
	size_t rows = replay->scenario.rows;
	double *inputs __autofree =
		widened(replay->scenario.inputs, rows * replay->runner->info.inputs);
	double *measured __autofree = widened(replay->measurements, rows * observer->measurements);
	struct hrpinn_loop_recording recording = { replay->scenario.state, inputs, measured, rows };
	struct hrpinn_loop_alarm alarm;
	int ret = hrpinn_loop_calibrate_alarm(replay->runner->handle, observer, &recording, decay,
					      &alarm);

	*evidence = (struct alarm_evidence){ alarm.rows, alarm.settling, alarm.sustained,
					     alarm.threshold };
	if (alarm.raised_while_settling)
		cli_note(
			"the alarm was up while the observer settled: start a loop from a better --state, or ignore its first %zu rows",
			evidence->settling + observer->persistence);
	return ret;
}
