/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The hardware's cycle and instruction counters, for the calling task. */
#ifndef HRPINN_CYCLES_H
#define HRPINN_CYCLES_H

#include <linux/types.h>

enum {
	HRPINN_CYCLES,
	HRPINN_INSTRUCTIONS,
	HRPINN_COUNTERS
};

/* Starts zeroed. Creating a counter can take milliseconds, so they are kept between calls. */
struct hrpinn_cycles {
	struct pid *task;
	struct perf_event *events[HRPINN_COUNTERS];
};

/* These three may sleep. Where there are no counters, nothing fails but the reading. */
void hrpinn_cycles_start(struct hrpinn_cycles *cycles);
void hrpinn_cycles_stop(struct hrpinn_cycles *cycles);
void hrpinn_cycles_release(struct hrpinn_cycles *cycles);

/* For use inside a section. False unless both are counting. */
bool hrpinn_cycles_read(struct hrpinn_cycles *cycles, u64 values[HRPINN_COUNTERS]);

#endif /* HRPINN_CYCLES_H */
