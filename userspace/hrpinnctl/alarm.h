/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sets an observer's alarm from a recording of the healthy plant. */
#ifndef HRPINN_ALARM_H
#define HRPINN_ALARM_H

#include "hrpinnctl/replay.h"

struct alarm_evidence {
	size_t rows; /* measurements replayed */
	size_t settling; /* the first of them, which the starting state's error spoils */
	double sustained; /* the highest level that the others held for the persistence */
	double threshold; /* suggested */
};

/*
 * Replays the recording through @observer, whose errors shrink by @decay in a step, and
 * sets each of its scales to the innovation's root mean square.
 */
int alarm_calibrate(const struct replay *replay, struct hrpinn_loop_observer *observer,
		    double decay, struct alarm_evidence *evidence);

#endif /* HRPINN_ALARM_H */
