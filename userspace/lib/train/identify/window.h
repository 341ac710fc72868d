/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A stretch of one trajectory, simulated from a starting state and compared with what was measured. */
#ifndef HRPINN_TRAIN_WINDOW_H
#define HRPINN_TRAIN_WINDOW_H

#include "train/identify/simulator.h"

/* The residual of every measurement from where a simulation has run away. */
#define WINDOW_LOST 1e3

/* A window from sample 0 obeys its trajectory's origin. */
struct window {
	const struct take *take;
	size_t first, samples;
	size_t skip; /* first samples that give no residual */
};

/* Row @t of the window's inputs, and of its measurements. */
const double *window_input(const struct simulator *simulator, const struct window *window,
			   size_t t);
const double *window_measured(const struct simulator *simulator, const struct window *window,
			      size_t t);
/* Its residuals, counting the zeros that stand for missing measurements. */
size_t window_rows(const struct simulator *simulator, const struct window *window);

/* Doubles of scratch for windows of up to @samples; more if window_gradient() is to be called. */
size_t window_space(const struct simulator *simulator, size_t samples, bool gradient);

/* What window_run() is to give. Any may be NULL, but @by_unknown needs @by_start. */
struct window_result {
	double *r; /* [samples - skip][channels] */
	double *by_start; /* [those][states] */
	double *by_unknown; /* [those][unknowns], added to */
};

/* Gives the sum of the squared residuals. @seed fixes the simulator's noise. */
double window_run(const struct simulator *simulator, const struct window *window,
		  const double *start, uint64_t seed, const struct window_result *result,
		  double *scratch);
/* The same sum. Adds half its gradient by the unknowns, by backpropagation through time. */
double window_gradient(const struct simulator *simulator, const struct window *window,
		       const double *start, uint64_t seed, double *gradient, double *scratch);
/*
 * Simulates without comparing. Sets @predicted[samples][channels], each at its measurement's time,
 * and @states[samples][states], unless NULL. False if it runs away; the rest are then left alone.
 */
bool window_predict(const struct simulator *simulator, const struct window *window,
		    const double *start, double *predicted, double *states, double *scratch);
/* Replaces @start by the state that the window really starts from. */
void window_resolve_start(const struct simulator *simulator, const struct window *window,
			  double *start, double *scratch);

#endif /* HRPINN_TRAIN_WINDOW_H */
