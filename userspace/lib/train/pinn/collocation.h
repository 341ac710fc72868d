/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Solves an equation in one or two coordinates, p and q, that each run from -1 to 1. */
#ifndef HRPINN_COLLOCATION_H
#define HRPINN_COLLOCATION_H

#include "train/fit/modes.h"
#include "train/pinn/pinn.h"

/* Of B-splines: a cubic's second derivative has corners, which the equation would see. */
#define SMOOTH_ORDER 5

enum point_kind {
	POINT_EQUATION,
	POINT_VALUE,
	POINT_SLOPE
};

/* Adds weight (found - target)^2 to the loss. A slope is along p. */
struct point {
	enum point_kind kind;
	double at[2], target, weight;
};

struct coordinate {
	const char *name;
	double low, high;
};

struct equation {
	int coordinates;
	struct coordinate coordinate[2];
	const char *name; /* of the solution, which is @scale times u */
	double scale;

	/* The coefficients of u, u_p, u_pp, u_q and u u_p, whose sum is to be zero. */
	double u, up, upp, uq, uup;
	/* The initial and boundary conditions. The equation's own points weigh 1 together. */
	const struct point *condition;
	size_t conditions;

	/* For the default recipe */
	double ease; /* upp starts this many times larger, if above 1 */
	struct layout layout;
	struct kernel kernel, hidden;
	int hidden_modes;
};

struct model *collocate(const struct equation *equation, const struct pinn_options *options,
			struct pinn_report *report);

#endif /* HRPINN_COLLOCATION_H */
