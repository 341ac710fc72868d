// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "energy/schedule.h"

#define MARKER_SHARE 0.7

size_t schedule_count(const struct schedule *schedule)
{
	return 2 * (size_t)schedule->loads * schedule->rounds + (schedule->recognisable ? 5 : 1);
}

/*
 * Evenly spaced windows would fit a log equally well one load further on, and give each model
 * its neighbour's energy. So idle windows vary in length, and a marker stands at each end.
 */
struct slot *schedule_make(const struct schedule *schedule, struct rng *rng)
{
	size_t count = schedule_count(schedule);
	struct slot *slots = NEW(struct slot, count);
	int next = 0;

	for (size_t i = 0; i < count; i++) {
		bool outer = schedule->recognisable && (i < 2 || i + 2 >= count);

		if (i % 2 == 0)
			slots[i] = (struct slot){ SLOT_IDLE, schedule->idle };
		else if (outer)
			slots[i] = (struct slot){ SLOT_MARKER, MARKER_SHARE * schedule->window };
		else
			slots[i] = (struct slot){ next++ % schedule->loads, schedule->window };
		if (i % 2 == 0 && schedule->recognisable && !outer)
			slots[i].length *= rng_uniform(rng, 1, 1.5);
	}
	return slots;
}
