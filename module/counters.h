/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The hardware's cycle and instruction counters, for the calling task. */
#ifndef HRPINN_COUNTERS_H
#define HRPINN_COUNTERS_H

#include <linux/types.h>

enum {
	HRPINN_CYCLES,
	HRPINN_INSTRUCTIONS,
	HRPINN_COUNTERS
};

/* Starts zeroed. Creating a counter can take milliseconds, so they are kept between calls. */
struct hrpinn_counters {
	struct pid *task;
	struct perf_event *events[HRPINN_COUNTERS];
};

/* These three may sleep. Where there are no counters, nothing fails but the reading. */
void hrpinn_counters_start(struct hrpinn_counters *counters);
void hrpinn_counters_stop(struct hrpinn_counters *counters);
void hrpinn_counters_release(struct hrpinn_counters *counters);

/* For use inside a section. False unless both are counting. */
bool hrpinn_counters_read(struct hrpinn_counters *counters, u64 values[HRPINN_COUNTERS]);

#endif /* HRPINN_COUNTERS_H */
