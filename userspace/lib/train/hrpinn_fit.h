/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libhrpinn-train: bare networks, fitted to samples or to a differential equation. */
#ifndef HRPINN_FIT_PUBLIC_H
#define HRPINN_FIT_PUBLIC_H

#include "hrpinn_train.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HRPINN_FIT_MIN_ROWS 5
#define HRPINN_FIT_MAX_ROWS 1000000
#define HRPINN_FIT_MAX_INPUTS 64
#define HRPINN_PINN_MAX_POINTS 100000

enum hrpinn_recipe {
	HRPINN_RECIPE_DEFAULT, /* Levenberg-Marquardt, with priors that the data choose */
	HRPINN_RECIPE_PAPER, /* Adam, as in the ER-KAN paper */
};

struct hrpinn_samples {
	size_t rows;
	uint32_t inputs;
	const double *x; /* [rows][inputs] */
	const double *y; /* [rows] */
	const char *const *names; /* of the inputs and then the target; it or any may be NULL */
};

/**
 * struct hrpinn_fit_options - how to fit
 * @network: what it leaves out is the recipe's
 * @recipe: enum hrpinn_recipe
 * @iterations: at most this many steps, or epochs of the paper's recipe
 * @seed: of the first weights
 * @curriculum: fading noise on the scaled inputs; by default the recipe's, and negative for none
 * @entropy: the entropy-weighted penalty, likewise
 * @fixed_widths: an ER-KAN's widths are not trained
 * @per_edge: each of its edges has its own centres and widths
 * @unscaled: the paper's recipe trains on the samples as they are
 */
struct hrpinn_fit_options {
	struct hrpinn_network_options network;
	uint32_t recipe, iterations, seed;
	double curriculum, entropy;
	bool fixed_widths, per_edge, unscaled;
};

/* Fits a network with one output. @options may be NULL. */
int hrpinn_fit(const struct hrpinn_samples *samples, const struct hrpinn_fit_options *options,
	       const struct hrpinn_progress *progress, struct hrpinn_trained *trained);

/* As for a fit; @points are the collocation points. */
struct hrpinn_pinn_options {
	struct hrpinn_network_options network;
	uint32_t recipe, iterations, seed, points;
};

/* x'' + 2 zeta omega x' + omega^2 x = 0 from x(0) = @position and x'(0) = @velocity. */
struct hrpinn_oscillator {
	double zeta, omega, position, velocity, duration;
};

/*
 * u_t + u u_x = viscosity u_xx for @left < x < @right, with u = 0 at both ends. At
 * t = 0, u = -amplitude sin(pi s), where s runs from -1 to 1 over the domain.
 */
struct hrpinn_burgers {
	double viscosity, amplitude, left, right, duration;
};

/* Initialisers: the cases of section 4.3 of the ER-KAN paper. */
#define HRPINN_PAPER_OSCILLATOR { 0.15, 2, 1, 0, 10 }
#define HRPINN_PAPER_BURGERS { 0.01 / 3.14159265358979323846, 1, -1, 1, 1 }

/*
 * Physics-informed networks, x of t and u of x and t. The report compares them with the exact
 * solution. If the default recipe ends more than 5% off, that fails with -ERANGE and a report.
 */
int hrpinn_pinn_oscillator(const struct hrpinn_oscillator *equation,
			   const struct hrpinn_pinn_options *options,
			   const struct hrpinn_progress *progress, struct hrpinn_trained *trained);
int hrpinn_pinn_burgers(const struct hrpinn_burgers *equation,
			const struct hrpinn_pinn_options *options,
			const struct hrpinn_progress *progress, struct hrpinn_trained *trained);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_FIT_PUBLIC_H */
