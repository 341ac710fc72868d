/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Estimates the state from which a window's simulation best follows its measurements. */
#ifndef HRPINN_TRAIN_START_H
#define HRPINN_TRAIN_START_H

#include "train/identify/window.h"

/* The least, which keeps states that the measurements cannot tell apart solvable. */
#define START_DAMPING 1e-8

/* An initial-state estimator: one window, and room to work on it. */
struct start_estimator {
	const struct simulator *simulator;
	const struct window *window;
	uint64_t seed;
	const double *precision; /* [states]: of a prior around the present start; or NULL */
	double *r, *by_start; /* as in struct window_result */
	double *trial, *scratch;
};

size_t start_space(const struct simulator *simulator, size_t samples);
struct start_estimator start_estimator(const struct simulator *simulator,
				       const struct window *window, uint64_t seed, double *space);

/* Fails unless each value of @guess, which may be NULL, is NaN or within its state's bounds. */
int start_check(const struct plant *plant, const double *guess);
/* @guess where that is not NULL or NaN; else the declared value, the bounds' middle or zero. */
void start_guess(const struct plant *plant, const double *guess, double *start);
/* Sets each state that is measured to its first measurement, if that comes early in the window. */
void start_measure(const struct simulator *simulator, const struct window *window, double *start);

/*
 * A state that hardly shows in a window would leap to explain its errors. This sets @precision so
 * that a move by a state's spread over @visit[@count][@states] has the @cost of a squared residual.
 */
void start_precision(const double *visit, size_t count, int states, double cost, double *precision);

/*
 * From by_start = B, sets @factor[states][states] to the Cholesky factor of B'B plus the prior's
 * precision, with its diagonal raised by the share @damping.
 */
bool start_factorise(const struct start_estimator *estimator, double damping, double *factor);
/*
 * One Gauss-Newton step from @start, where r and by_start were taken and the squares summed to
 * @squares. If it gains it moves @start and updates r. Gives the new sum.
 */
double start_step(const struct start_estimator *estimator, double damping, double squares,
		  double *start);
/* Up to @steps of them. */
double start_refine(const struct start_estimator *estimator, int steps, double *start);
/* For a @start that may be far off: fits ever longer parts of the window. */
double start_estimate(const struct start_estimator *estimator, double *start);

#endif /* HRPINN_TRAIN_START_H */
