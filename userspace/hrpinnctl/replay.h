/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recorded inputs and measurements, as samples for a loop and as a test of its observer. */
#ifndef HRPINN_REPLAY_H
#define HRPINN_REPLAY_H

#include "hrpinnctl/scenario.h"
#include "runtime/hrpinn_loop.h"

struct replay {
	const struct runner *runner;
	const struct hrpinn_loop_observer *observer;
	struct scenario scenario;
	float *measurements; /* a row for each of the scenario's; NULL without a recording */
};

/* The state or output that a measurement of @column is of. */
static inline const struct plant_signal *measured_signal(const struct runner *runner,
							 unsigned int column)
{
	return &runner->signal[column < runner->info.states ? column :
							      column + runner->info.inputs];
}

/*
 * Reads inputs and measurements from @path or, if that is NULL, only the scenario of
 * @options. Release it after a failure too.
 */
int replay_read(struct replay *replay, const struct runner *runner,
		const struct hrpinn_loop_observer *observer, const struct scenario_options *options,
		const char *path);
void replay_release(struct replay *replay);

/* Starts the measured states where the recording does. */
void replay_start_at_first_row(struct replay *replay);

#endif /* HRPINN_REPLAY_H */
