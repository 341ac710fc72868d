// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/start.h"
#include "train/optimise/gauss_newton.h"
#include "train/optimise/matrix.h"

#define FIRST_DAMPING 1e-2
#define MAX_DAMPING 30
#define MIN_GAIN 1e-3
#define RESOLUTION 0.02 /* of one squared residual: a smaller gain is not worth a simulation */
#define ESTIMATE_STEPS 8
#define SCAN_POINTS 6
#define EARLY 16 /* samples */

size_t start_space(const struct simulator *simulator, size_t samples)
{
	return samples * simulator->channels * (2 + simulator->states) +
	       window_space(simulator, samples, false);
}

struct start_estimator start_estimator(const struct simulator *simulator,
				       const struct window *window, uint64_t seed, double *space)
{
	size_t rows = window->samples * simulator->channels;

	return (struct start_estimator){ .simulator = simulator,
					 .window = window,
					 .seed = seed,
					 .r = space,
					 .trial = space + rows,
					 .by_start = space + 2 * rows,
					 .scratch = space + (2 + simulator->states) * rows };
}

int start_check(const struct plant *plant, const double *guess)
{
	for (int i = 0; guess && i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];

		if (isinf(guess[i]) || (state->limit == LIMIT_BOUNDS &&
					(guess[i] < state->low || guess[i] > state->high)))
			return fail(EINVAL, "found %g for the state %s, which is out of its bounds",
				    guess[i], state->name);
	}
	return 0;
}

void start_guess(const struct plant *plant, const double *guess, double *start)
{
	plant_start(plant, start);
	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];
		double middle = (state->low + state->high) / 2;

		if (guess && !isnan(guess[i]))
			start[i] = guess[i];
		else if (state->has_start)
			continue;
		else if (state->limit != LIMIT_BOUNDS)
			start[i] = state->quaternion == 1;
		else if (isfinite(middle))
			start[i] = middle;
		else /* Off the one bound, where a state has no slope to follow. */
			start[i] = fmin(fmax(0, state->low + 1), state->high - 1);
	}
}

void start_measure(const struct simulator *simulator, const struct window *window, double *start)
{
	for (int c = simulator->channels - 1; c >= 0; c--) {
		for (size_t t = 0; simulator->state[c] >= 0 && t < MIN(window->samples, EARLY);
		     t++) {
			double measured = window_measured(simulator, window, t)[c];

			if (isnan(measured))
				continue;
			start[simulator->state[c]] = measured;
			break;
		}
	}
	plant_confine(simulator->model->plant, start);
}

void start_precision(const double *visit, size_t count, int states, double cost, double *precision)
{
	double *value __autofree = NEW(double, count);

	for (int i = 0; i < states; i++) {
		double spread;

		for (size_t k = 0; k < count; k++)
			value[k] = visit[k * states + i];
		sort_doubles(value, count);
		spread = sorted_quantile(value, count, 0.9) - sorted_quantile(value, count, 0.1);
		precision[i] = spread > 0 ? cost / (spread * spread) : 0;
	}
}

bool start_factorise(const struct start_estimator *estimator, double damping, double *factor)
{
	int n = estimator->simulator->states;
	int rows = (int)window_rows(estimator->simulator, estimator->window);

	for (int i = 0; i < n; i++) {
		for (int j = i; j < n; j++)
			factor[i * n + j] = cblas_ddot(rows, estimator->by_start + i, n,
						       estimator->by_start + j, n);
		factor[i * n + i] += estimator->precision ? estimator->precision[i] : 0;
		factor[i * n + i] = factor[i * n + i] * (1 + damping) ?: 1;
	}
	return !n || matrix_cholesky(factor, n, NULL);
}

static double squares_from(const struct start_estimator *estimator, const double *start, double *r)
{
	return window_run(estimator->simulator, estimator->window, start, estimator->seed,
			  &(struct window_result){ .r = r }, estimator->scratch);
}

struct start_step {
	const struct start_estimator *estimator;
	const double *start;
	double least_gain, gradient[PLANT_MAX_STATES], moved[PLANT_MAX_STATES];
};

static double solve(void *context, double damping)
{
	struct start_step *step = context;
	const struct simulator *simulator = step->estimator->simulator;
	double factor[PLANT_MAX_STATES * PLANT_MAX_STATES], gain;
	int n = simulator->states;

	if (!n || damping >= MAX_DAMPING || !start_factorise(step->estimator, damping, factor))
		return 0;
	memcpy(step->moved, step->gradient, n * sizeof(double));
	matrix_solve(factor, n, step->moved);
	gain = cblas_ddot(n, step->gradient, 1, step->moved, 1);
	for (int i = 0; i < n; i++)
		step->moved[i] = step->start[i] - step->moved[i];
	plant_confine(simulator->model->plant, step->moved);
	return gain > step->least_gain ? gain : 0;
}

static double attempt(void *context)
{
	const struct start_step *step = context;

	return squares_from(step->estimator, step->moved, step->estimator->trial);
}

double start_step(const struct start_estimator *estimator, double damping, double squares,
		  double *start)
{
	int n = estimator->simulator->states;
	int rows = (int)window_rows(estimator->simulator, estimator->window);
	struct start_step step = { estimator, start, .least_gain = RESOLUTION * squares / rows };
	struct gauss_newton method = { &step, solve, attempt, damping, .least_retry = 1e-3 };
	double after;

	for (int i = 0; i < n; i++)
		step.gradient[i] = cblas_ddot(rows, estimator->by_start + i, n, estimator->r, 1);
	after = gauss_newton_step(&method, squares);
	if (after < squares) {
		memcpy(start, step.moved, n * sizeof(double));
		memcpy(estimator->r, estimator->trial, rows * sizeof(double));
	}
	return after;
}

/* The damping falls from step to step, so that states that look alike part only near the end. */
static double descend(const struct start_estimator *estimator, int steps, double damping,
		      double *start)
{
	struct window_result result = { .r = estimator->r, .by_start = estimator->by_start };

	if (estimator->simulator->all_measured)
		damping = START_DAMPING;
	for (;; damping = fmax(damping / 100, START_DAMPING)) {
		double before = window_run(estimator->simulator, estimator->window, start,
					   estimator->seed, &result, estimator->scratch);
		double after = start_step(estimator, damping, before, start);
		bool settled = after > (1 - MIN_GAIN) * before;

		if (!--steps || (damping <= START_DAMPING && settled))
			return after;
		if (settled)
			damping = 0;
	}
}

double start_refine(const struct start_estimator *estimator, int steps, double *start)
{
	return descend(estimator, steps, START_DAMPING, start);
}

/* Where a bound holds a state, or an angle is half a turn off, no slope leads the way. */
static void scan(const struct start_estimator *estimator, double *start)
{
	const struct plant *plant = estimator->simulator->model->plant;

	for (int i = 0; i < plant->states; i++) {
		double low = plant->state[i].low, span = plant->state[i].high - low,
		       best = start[i];
		double least;

		if (plant->state[i].limit == LIMIT_NONE || !isfinite(span) ||
		    estimator->simulator->measured >> i & 1)
			continue;
		least = squares_from(estimator, start, NULL);
		for (int k = 0; k < SCAN_POINTS; k++) {
			double squares;

			start[i] = low + span * (k + 0.5) / SCAN_POINTS;
			squares = squares_from(estimator, start, NULL);
			best = squares < least ? start[i] : best;
			least = fmin(least, squares);
		}
		start[i] = best;
	}
}

double start_estimate(const struct start_estimator *estimator, double *start)
{
	size_t n = estimator->simulator->states, shortest = 8 * MAX(n, 1);
	struct window part = *estimator->window;
	struct start_estimator shorter = *estimator;
	double near[PLANT_MAX_STATES];

	scan(estimator, start);
	shorter.window = &part;
	memcpy(near, start, n * sizeof(double));
	for (part.samples = shortest; 4 * part.samples <= estimator->window->samples;
	     part.samples *= 8)
		descend(&shorter, ESTIMATE_STEPS, FIRST_DAMPING, near);

	/* Noise can mislead a short part about a state that shows slowly. */
	if (part.samples == shortest ||
	    squares_from(estimator, start, NULL) < squares_from(estimator, near, NULL))
		return descend(estimator, ESTIMATE_STEPS, FIRST_DAMPING, start);
	memcpy(start, near, n * sizeof(double));
	return start_refine(estimator, ESTIMATE_STEPS, start);
}
