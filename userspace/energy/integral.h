/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Adds up a meter's samples, one at a time, whatever their clock does. */
#ifndef HRPINN_ENERGY_INTEGRAL_H
#define HRPINN_ENERGY_INTEGRAL_H

#include "energy/trace.h"
#include "support/gap.h"

/* @value times @volts is in W or, from a counter, in J. @volts is 1 where @value is so already. */
struct sample {
	double time, value, volts;
};

/* How often something went wrong, and on which line first. */
struct flaw {
	size_t count, line;
};

static inline void flaw_add(struct flaw *flaw, size_t line)
{
	if (!flaw->count++)
		flaw->line = line;
}

/* The rows of one time stamp. The values are a counter's, or the power before and after it. */
struct instant {
	double time, before, after, volts;
	size_t line;
};

/* The caller sets the first four, and zeroes the rest. */
struct integral {
	bool counter;
	double step; /* the usual one between samples, in seconds */
	double max_gap; /* a longer step is left out; 0 for a limit that suits @step */
	struct trace *trace; /* gets the running totals, unless it is NULL */

	size_t samples;
	double energy, duration; /* of what was not left out */
	double gap_time;
	struct flaw repeats, jitter; /* rows that share a stamp and short steps back, which count */
	struct flaw gaps, restarts, resets; /* long steps, long ones back, a counter that fell */

	struct instant open; /* more rows may yet share its stamp */
	size_t open_rows;
	double open_sum;
	struct instant doubtful[SLOWER_RATE_STEPS]; /* each after a gap, or at a slower rate */
	int doubtfuls;
	struct instant last; /* the totals reach to this one */
	bool started;
	double last_step, slow_step; /* the second is the slowest rate so far */
	double run_start, splice;
};

/* A counter's totals are up to date after each sample, and the others' once finished. */
void integral_add(struct integral *integral, struct sample sample, size_t line);
void integral_finish(struct integral *integral);

/*
 * The smallest step of a meter that gave @values, or 0 if they do not show it. For a counter
 * that is the least by which two of its increments differ.
 */
double series_resolution(const double *values, size_t count, bool counter);

#endif /* HRPINN_ENERGY_INTEGRAL_H */
