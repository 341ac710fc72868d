/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Estimates the state from which a window's simulation best follows its measurements. */
#ifndef HRPINN_TRAIN_START_H
#define HRPINN_TRAIN_START_H

#include "train/identify/window.h"

/* The least, which keeps states that the measurements cannot tell apart solvable. */
#define START_DAMPING 1e-8

/* One window and room to work on it. */
struct starter {
	const struct simulator *simulator;
	const struct window *window;
	uint64_t seed;
	const double *firmness; /* [states], added to B'B's diagonal; or NULL */
	double *r, *by_start; /* as in struct window_result */
	double *trial, *scratch;
};

size_t starter_space(const struct simulator *simulator, size_t samples);
struct starter starter_attach(const struct simulator *simulator, const struct window *window,
			      uint64_t seed, double *space);

/* @guess, or if NULL the middle of the bounds or else zero. */
void start_guess(const struct plant *plant, const double *guess, double *start);
/* Sets the states that are measured to the window's first sample. */
void start_measure(const struct simulator *simulator, const struct window *window, double *start);

/*
 * From starter->by_start = B, sets @factor[states][states] to the Cholesky factor of B'B with its
 * diagonal raised by the share @damping.
 */
bool start_factorise(const struct starter *starter, double damping, double *factor);
/*
 * One Gauss-Newton step from @start, where starter->r and ->by_start were taken and the squares
 * summed to @squares. If it gains it moves @start and updates starter->r. Gives the new sum.
 */
double start_step(const struct starter *starter, double damping, double squares, double *start);
/* Up to @steps of them. */
double start_refine(const struct starter *starter, int steps, double *start);
/* For a @start that may be far off: fits ever longer parts of the window. */
double start_estimate(const struct starter *starter, double *start);

#endif /* HRPINN_TRAIN_START_H */
