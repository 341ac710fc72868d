/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model's exact first derivatives at a point, and the Kalman gain that goes with them. */
#ifndef HRPINN_LINEAR_H
#define HRPINN_LINEAR_H

#include "model/model.h"

#define LINEAR_MAX 64

/* Entries beyond @rows and @columns are zero. */
struct matrix {
	int rows, columns;
	double at[LINEAR_MAX][LINEAR_MAX];
};

/* In deviations from the point. An interpolated input moves alike at both ends of the step. */
struct linear {
	struct matrix a, b; /* one step: x[k + 1] = a x[k] + b u[k] */
	struct matrix rate_a, rate_b; /* dx/dt = rate_a x + rate_b u */
	struct matrix c, d; /* the measured signals: y = c x + d u */
	double rate[LINEAR_MAX]; /* dx/dt at the point itself */
};

/* Each of @count @columns is a state, or the number of states plus the index of an output. */
int linearize(const struct model *model, const double *state, const double *input,
	      const unsigned int *columns, int count, struct linear *linear);

struct kalman {
	struct matrix gain; /* x += gain (y - c x), before the step */
	double spread[LINEAR_MAX]; /* the standard deviation of each innovation */
	double decay; /* what a step leaves of the slowest error; 1 if it stays */
};

/*
 * @process is the standard deviation of what disturbs each state in a step, and @noise
 * that of each measurement, which is positive. Fails if no gain keeps the error bounded.
 */
int kalman_gain(const struct linear *linear, const double *process, const double *noise,
		struct kalman *kalman);

#endif /* HRPINN_LINEAR_H */
