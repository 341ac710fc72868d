/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What tells a logger's slower rate from a gap, in recordings and in meters' logs. */
#ifndef HRPINN_GAP_H
#define HRPINN_GAP_H

#include <stdbool.h>

/* So many long steps of time in a row, if they are alike, are a rate. */
#define SLOWER_RATE_STEPS 3

static inline bool steps_are_alike(double a, double b)
{
	return a < 3 * b && b < 3 * a;
}

#endif /* HRPINN_GAP_H */
