/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A regulator's design, as lqr.c works it out and lqr_text.c writes it down. */
#ifndef HRPINN_CONTROL_LQR_H
#define HRPINN_CONTROL_LQR_H

#include "model/control/linear.h"

#define LQR_MAX_TRACKED PLANT_MAX_INPUTS

struct regulator {
	struct hrpinn_lqr lqr;
	struct arena arena;
	const struct plant *plant;
	struct selection commanded, tracked;
	double weight[PLANT_MAX_STATES], low[PLANT_MAX_INPUTS], high[PLANT_MAX_INPUTS];
	struct selection
		kept; /* the entry of the linearisation's x that each deviation belongs to */
	struct selection integrated; /* places in @tracked */
	struct matrix projection; /* from that x to the deviations */
	struct matrix feedthrough; /* from the commands to the tracked signals */
	struct matrix gain;
	struct matrix
		steady; /* how far the deviations, then the commands, move with each set point */
};

/*
 * Sets @matters for the states that have a weight or are tracked, and for those that move them. The
 * rest, such as the position of a vehicle whose speed is regulated, are left to themselves.
 */
void find_what_matters(const struct regulator *regulator, struct matrix a, struct matrix c,
		       bool *matters);

/* a' (a a')^-1 b, the least x with a x = b; where there is none, one that comes close. */
struct matrix least_solution(struct matrix a, struct matrix b);

/* equilibrium.c: fills in what @options leaves out. */
int find_equilibrium(const struct regulator *regulator, const struct model *model,
		     const struct hrpinn_lqr_options *options, double *state, double *input);

/* lqr_text.c: the caller frees it. */
char *regulator_text(const struct regulator *regulator);

#endif /* HRPINN_CONTROL_LQR_H */
