/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The order and the lengths of a recording's windows. */
#ifndef HRPINN_ENERGY_SCHEDULE_H
#define HRPINN_ENERGY_SCHEDULE_H

#include "support/base.h"

#define SLOT_IDLE (-1)
#define SLOT_MARKER (-2)

struct slot {
	int load; /* from 0, or one of the above */
	double length;
};

struct schedule {
	int loads, rounds;
	double window, idle; /* seconds */
	bool recognisable; /* the windows must be found again in another clock's log */
};

size_t schedule_count(const struct schedule *schedule);
/* The caller frees the slots. */
struct slot *schedule_make(const struct schedule *schedule, struct rng *rng);

#endif /* HRPINN_ENERGY_SCHEDULE_H */
