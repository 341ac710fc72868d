/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Physics-informed networks: solutions of an equation, found without any samples of them. */
#ifndef HRPINN_PINN_H
#define HRPINN_PINN_H

#include "train/fit/fit.h"
#include "train/pinn/exact.h"

#define PINN_MAX_RADIANS 200 /* omega times the duration */
#define PINN_MAX_REYNOLDS 1000

struct pinn_options {
	enum hrpinn_recipe recipe;
	struct net_shape shape;
	size_t points; /* inside the domain */
	int iterations; /* epochs of Adam, or steps of Levenberg-Marquardt */
	uint64_t seed;
	struct watch *watch; /* or NULL */
};

struct pinn_report {
	int iterations;
	double loss;
	bool stopped;
};

struct pinn_options oscillator_defaults(const struct hrpinn_oscillator *oscillator,
					enum hrpinn_recipe recipe, enum architecture architecture);
struct pinn_options burgers_defaults(enum hrpinn_recipe recipe, enum architecture architecture);

/* Bare networks, x of t and u of x and t, with weights rounded as their files will hold them. */
struct model *oscillator_solve(const struct hrpinn_oscillator *oscillator,
			       const struct pinn_options *options, struct pinn_report *report);
struct model *burgers_solve(const struct hrpinn_burgers *burgers,
			    const struct pinn_options *options, struct pinn_report *report);

/* The exact solutions on even grids, of 2,000 and of 512 x 201 points, for scoring alone. */
struct samples oscillator_grid(const struct hrpinn_oscillator *oscillator);
struct samples burgers_grid(const struct hrpinn_burgers *burgers);

#endif /* HRPINN_PINN_H */
