// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/optimise/matrix.h"
#include "train/identify/start.h"

#define FIRST_DAMPING 1e-2
#define MAX_DAMPING 30
#define MIN_GAIN 1e-3
#define ESTIMATE_STEPS 8
#define SCAN_POINTS 6

size_t starter_space(const struct simulator *simulator, size_t samples)
{
	return samples * simulator->channels * (2 + simulator->cell.states) +
	       window_space(simulator, samples, false);
}

static size_t count_rows(const struct starter *starter)
{
	return (starter->window->samples - starter->window->skip) * starter->simulator->channels;
}

struct starter starter_attach(const struct simulator *simulator, const struct window *window,
			      uint64_t seed, double *space)
{
	size_t rows = window->samples * simulator->channels;

	return (struct starter){ .simulator = simulator,
				 .window = window,
				 .seed = seed,
				 .r = space,
				 .trial = space + rows,
				 .by_start = space + 2 * rows,
				 .scratch = space + (2 + simulator->cell.states) * rows };
}

void start_guess(const struct plant *plant, const double *guess, double *start)
{
	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];
		double middle = (state->low + state->high) / 2;

		if (guess)
			start[i] = guess[i];
		else if (state->limit != LIMIT_BOUNDS)
			start[i] = 0;
		else if (isfinite(middle))
			start[i] = middle;
		else /* Off the one bound, where a state has no slope to follow. */
			start[i] = fmin(fmax(0, state->low + 1), state->high - 1);
	}
}

void start_measure(const struct simulator *simulator, const struct window *window, double *start)
{
	for (int c = simulator->channels - 1; c >= 0; c--)
		if (simulator->state[c] >= 0)
			start[simulator->state[c]] = window->measured[c];
	plant_confine(simulator->cell.model->plant, start);
}

bool start_factorise(const struct starter *starter, double damping, double *factor)
{
	int n = starter->simulator->cell.states, rows = (int)count_rows(starter);

	for (int i = 0; i < n; i++) {
		for (int j = i; j < n; j++)
			factor[i * n + j] = cblas_ddot(rows, starter->by_start + i, n,
						       starter->by_start + j, n);
		factor[i * n + i] += starter->firmness ? starter->firmness[i] : 0;
		factor[i * n + i] = factor[i * n + i] * (1 + damping) ?: 1;
	}
	return matrix_cholesky(factor, n);
}

double start_step(const struct starter *starter, double damping, double squares, double *start)
{
	int n = starter->simulator->cell.states, rows = (int)count_rows(starter);
	double slope[HRPINN_MAX_STATES], moved[HRPINN_MAX_STATES], trial;
	double factor[HRPINN_MAX_STATES * HRPINN_MAX_STATES];

	for (int i = 0; i < n; i++)
		slope[i] = cblas_ddot(rows, starter->by_start + i, n, starter->r, 1);
	while (damping < MAX_DAMPING) {
		if (!start_factorise(starter, damping, factor))
			break;
		memcpy(moved, slope, n * sizeof(double));
		matrix_solve(factor, n, moved);
		if (!(cblas_ddot(n, slope, 1, moved, 1) > MIN_GAIN * MIN_GAIN * squares))
			break;
		for (int i = 0; i < n; i++)
			moved[i] = start[i] - moved[i];
		plant_confine(starter->simulator->cell.model->plant, moved);
		trial = window_run(starter->simulator, starter->window, moved, starter->seed,
				   &(struct window_result){ .r = starter->trial },
				   starter->scratch);
		if (trial < squares) {
			memcpy(start, moved, n * sizeof(double));
			memcpy(starter->r, starter->trial, rows * sizeof(double));
			return trial;
		}
		damping = fmax(30 * damping, 1e-3);
	}
	return squares;
}

/* The damping falls from step to step, so that states that look alike part only near the end. */
static double descend(const struct starter *starter, int steps, double damping, double *start)
{
	struct window_result result = { .r = starter->r, .by_start = starter->by_start };

	for (;; damping = fmax(damping / 100, START_DAMPING)) {
		double before = window_run(starter->simulator, starter->window, start,
					   starter->seed, &result, starter->scratch);
		double after = start_step(starter, damping, before, start);

		if (!--steps || (damping <= START_DAMPING && after > (1 - MIN_GAIN) * before))
			return after;
	}
}

double start_refine(const struct starter *starter, int steps, double *start)
{
	return descend(starter, steps, START_DAMPING, start);
}

static double squares_from(const struct starter *starter, const double *start)
{
	return window_run(starter->simulator, starter->window, start, starter->seed,
			  &(struct window_result){}, starter->scratch);
}

static bool is_measured(const struct simulator *simulator, int state)
{
	for (int c = 0; c < simulator->channels; c++)
		if (simulator->state[c] == state)
			return true;
	return false;
}

/* Where a bound holds a state, or an angle is half a turn off, no slope leads the way. */
static void scan(const struct starter *starter, double *start)
{
	const struct plant *plant = starter->simulator->cell.model->plant;

	for (int i = 0; i < plant->states; i++) {
		double low = plant->state[i].low, span = plant->state[i].high - low,
		       best = start[i];
		double least;

		if (plant->state[i].limit == LIMIT_NONE || !isfinite(span) ||
		    is_measured(starter->simulator, i))
			continue;
		least = squares_from(starter, start);
		for (int k = 0; k < SCAN_POINTS; k++) {
			double squares;

			start[i] = low + span * (k + 0.5) / SCAN_POINTS;
			squares = squares_from(starter, start);
			best = squares < least ? start[i] : best;
			least = fmin(least, squares);
		}
		start[i] = best;
	}
}

double start_estimate(const struct starter *starter, double *start)
{
	size_t n = starter->simulator->cell.states;
	struct window part = *starter->window;
	struct starter shorter = *starter;
	double near[HRPINN_MAX_STATES];

	scan(starter, start);
	shorter.window = &part;
	memcpy(near, start, n * sizeof(double));
	for (part.samples = 8 * n; 2 * part.samples <= starter->window->samples; part.samples *= 8)
		descend(&shorter, ESTIMATE_STEPS, FIRST_DAMPING, near);

	/* Noise can mislead a short part about a state that shows slowly. */
	if (part.samples == 8 * n || squares_from(starter, start) < squares_from(starter, near))
		return descend(starter, ESTIMATE_STEPS, FIRST_DAMPING, start);
	memcpy(start, near, n * sizeof(double));
	return start_refine(starter, ESTIMATE_STEPS, start);
}
