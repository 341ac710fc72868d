/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The power that each load adds to the idle board's, and how well it is known. */
#ifndef HRPINN_ENERGY_ESTIMATE_H
#define HRPINN_ENERGY_ESTIMATE_H

#include "energy/align.h"

#define NORMAL_95 1.959964

/* Half the width of a 95% interval, by cause, in W. The causes are independent. */
struct doubt {
	double noise, resolution, idle, alignment;
};

/* One load, over those of its windows that the meter covers. All but @first are 0 without any. */
struct estimate {
	const struct window *first;
	int windows;
	double time, steps, busy;
	double board, added; /* W */
	double resolution; /* the W that one step of the meter stands for */
	struct doubt doubt;
};

struct estimates {
	struct estimate *load;
	size_t count;
	int *load_of; /* for each window; -1 if it is idle or a marker */
	double idle; /* W */
};

/* Groups the recording's windows by load. */
void estimates_init(struct estimates *estimates, const struct recording *recording);
void estimates_release(struct estimates *estimates);

/* plateau.c: from a meter that gives many values in each window. */
int estimates_from_trace(struct estimates *estimates, const struct recording *recording,
			 const struct trace *trace, const struct alignment *alignment);
/* readings.c: from a counter that was read at both ends of each idle window. */
int estimates_from_readings(struct estimates *estimates, const struct recording *recording);

/* Counts @window into @load, with the board's mean power and the part above idle. */
void estimate_add(struct estimate *load, const struct window *window, double board, double added);
double estimate_doubt(const struct estimate *load);
/* Whether the added power is at least a step of the meter, and its interval is above zero. */
bool estimate_is_resolved(const struct estimate *load);
/* What the added power is below, resolved or not. */
double estimate_ceiling(const struct estimate *load);

/* The factor from a standard deviation with @freedom degrees to a 95% interval. */
double student_95(double freedom);

#endif /* HRPINN_ENERGY_ESTIMATE_H */
