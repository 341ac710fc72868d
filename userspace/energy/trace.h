/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Power against time, in a bounded amount of memory however long the log is. */
#ifndef HRPINN_ENERGY_TRACE_H
#define HRPINN_ENERGY_TRACE_H

#include <stdbool.h>
#include <stddef.h>

#define TRACE_MAX_POINTS (1 << 20)

/* @energy and @covered, the seconds that were measured, count from the start. */
struct trace_point {
	double time, energy, covered;
};

/* All zeros is an empty one. */
struct trace {
	struct trace_point *point;
	size_t count;
	double spacing; /* points are at least this far apart */
	double step; /* few points are further apart, gaps aside; see trace_finish() */
	double resolution; /* the meter's: in W or, for a counter, in J */
	bool counter;
};

void trace_add(struct trace *trace, struct trace_point point);
void trace_finish(struct trace *trace);
void trace_release(struct trace *trace);

/* The mean power, or NaN unless at least @share of the time was measured. */
double trace_mean(const struct trace *trace, double from, double to, double share);

#endif /* HRPINN_ENERGY_TRACE_H */
