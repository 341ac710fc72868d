// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/shooting.h"
#include "train/optimise/matrix.h"
#include "train/optimise/optimise.h"

#define SPREAD_SAMPLES 256
#define LEEWAY 0.1
#define OUTLIER 16
#define RETRIES 3
#define MAX_REDUNDANCY 100
#define BLOCK 32 /* residuals, whose mean tells noise from a misfit */
#define EXACT 1e-7 /* an error that leaves nothing to explain */
#define LEAST_ERROR 1e-3 /* that a channel is taken to have, relative to the largest */
#define PRIOR_ERRORS 2 /* usual ones that join a channel's own, in case it has few */

static bool is_complete(const struct simulator *simulator, const struct window *window, size_t t)
{
	size_t first = (window->first + t) * simulator->channels;

	for (size_t i = first; i < first + simulator->channels; i++)
		if (isnan(window->take->measured[i]) ||
		    (window->take->late && window->take->late[i]))
			return false;
	return true;
}

static void cut(struct shooting *shooting, const struct take *take,
		const struct shooting_plan *plan)
{
	size_t steps = take->samples - 1, length = MIN(steps, plan->steps);
	size_t pieces = plan->overlap ? steps - length + 1 : howmany(steps, length);

	for (size_t k = 0; k < pieces; k++) {
		size_t first = plan->overlap ? k : k * steps / pieces;
		size_t last = plan->overlap ? k + length : (k + 1) * steps / pieces;

		/* A measured start needs its measurements. */
		while (!plan->estimate && first < last &&
		       !is_complete(shooting->simulator, &(struct window){ .take = take }, first))
			first++;
		if (first < last)
			*APPEND(shooting->window, shooting->windows) =
				(struct window){ take, first, last - first + 1, !plan->estimate };
	}
}

/* The golden ratio spreads the choice evenly and never falls in step with a periodic input. */
static void thin(struct shooting *shooting, double share)
{
	size_t kept = 0;

	for (size_t k = 0; k < shooting->windows; k++)
		if (fmod((double)k * 0.6180339887498949, 1) < share)
			shooting->window[kept++] = shooting->window[k];
	shooting->windows = kept;
}

static double *start_of(const struct shooting *shooting, size_t k)
{
	return shooting->start + k * shooting->simulator->states;
}

static struct start_estimator estimator_of(const struct shooting *shooting, size_t k, uint64_t seed,
					   double *space)
{
	struct start_estimator estimator =
		start_estimator(shooting->simulator, &shooting->window[k], seed, space);

	estimator.window = &shooting->head[k];
	estimator.precision = shooting->precision;
	return estimator;
}

/* A move by a part of the state's spread costs as much as a usual residual. */
static void set_precision(struct shooting *shooting, double noise)
{
	size_t count;
	double *visit __autofree = shooting_visits(shooting, VISIT_STATES, SPREAD_SAMPLES, &count);

	start_precision(visit, count, shooting->simulator->states,
			fmin(noise, 1) / (LEEWAY * LEEWAY), shooting->precision);
}

/* A window that fits far worse than most may have started badly, so it tries others' starts. */
static void retry_outliers(struct shooting *shooting, const double *squares, double *space)
{
	size_t size = shooting->simulator->states * sizeof(double);
	double usual = median(squares, shooting->windows), trial[PLANT_MAX_STATES];

	for (size_t k = 0; k < shooting->windows; k++) {
		struct start_estimator estimator = estimator_of(shooting, k, k, space);
		double least = squares[k];

		for (size_t n = 1; n <= RETRIES && least > OUTLIER * usual; n++) {
			size_t other = (k + n * shooting->windows / (RETRIES + 1)) %
				       shooting->windows;
			double reached;

			memcpy(trial, start_of(shooting, other), size);
			start_measure(shooting->simulator, estimator.window, trial);
			reached = start_estimate(&estimator, trial);
			if (reached < least)
				memcpy(start_of(shooting, k), trial, size);
			least = fmin(least, reached);
		}
	}
}

/* What is not measured is first guessed to be where the window before ended. */
static void find_starts(struct shooting *shooting, const double *guess)
{
	const struct simulator *simulator = shooting->simulator;
	size_t n = simulator->states;
	double *space __autofree = NEW(double, shooting->space);
	double *states __autofree = NEW(double, shooting->samples *n);
	double *squares __autofree = NEW(double, shooting->windows);
	double rows = (double)(shooting->head->samples * simulator->channels);
	double carried[PLANT_MAX_STATES];

	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];
		struct start_estimator estimator = estimator_of(shooting, k, k, space);
		double *start = start_of(shooting, k);

		start_guess(simulator->model->plant,
			    k && window->take == window[-1].take ? carried :
			    window->take->carried		 ?:
								   guess,
			    start);
		start_measure(simulator, window, start);
		start_guess(simulator->model->plant, guess, carried);
		if (!shooting->estimate || watch_stopped(simulator->watch))
			continue;
		squares[k] = start_estimate(&estimator, start);
		/* A window that fits worse than a constant would has nothing to pass on. */
		if (k + 1 == shooting->windows || squares[k] > rows ||
		    (simulator->all_measured && is_complete(simulator, window + 1, 0)))
			continue;
		if (window_predict(simulator, window, start, NULL, states, estimator.scratch))
			memcpy(carried, states + (window->samples - 1) * n, n * sizeof(double));
	}
	if (watch_stopped(simulator->watch))
		return;
	if (!simulator->all_measured)
		retry_outliers(shooting, squares, space);
	if (shooting->estimate)
		set_precision(shooting, median(squares, shooting->windows) / rows);
}

void shooting_init(struct shooting *shooting, const struct simulator *simulator,
		   const struct dataset *data, const struct shooting_plan *plan)
{
	size_t samples = dataset_samples(data);

	*shooting = (struct shooting){ .simulator = simulator,
				       .estimate = plan->estimate,
				       .noisy = plan->noisy };
	for (size_t k = 0; k < data->trajectories; k++)
		cut(shooting, &data->trajectory[k], plan);
	if (!shooting->windows)
		return;
	if (plan->budget && samples > plan->budget)
		thin(shooting, (double)plan->budget / (double)samples);
	shooting->head = xmemdup(shooting->window, shooting->windows * sizeof(*shooting->head));
	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];

		shooting->head[k].samples = MIN(window->samples, plan->head ?: SIZE_MAX);
		shooting->samples = MAX(shooting->samples, window->samples);
		shooting->rows = MAX(shooting->rows, window_rows(simulator, window));
		for (size_t t = window->skip; t < window->samples; t++)
			for (int c = 0; c < data->channels; c++)
				shooting->count[c] +=
					!isnan(window_measured(simulator, window, t)[c]);
	}
	for (int c = 0; c < data->channels; c++)
		shooting->measurements += shooting->count[c];
	shooting->space = start_space(simulator, shooting->samples);
	shooting->start = NEW(double, shooting->windows * simulator->states + 1);
	shooting->squares = NEW(double, shooting->windows * data->channels);
	find_starts(shooting, plan->guess);
}

void shooting_release(struct shooting *shooting)
{
	free(shooting->window);
	free(shooting->head);
	free(shooting->start);
	free(shooting->follow);
	free(shooting->squares);
}

/* Sums over a window's residuals. */
struct moments {
	double squares, lagged; /* r[t] r[t] and r[t] r[t - 1] */
	double block_squares, blocks; /* the squares of the blocks' sums, each over BLOCK */
};

static struct moments note_errors(struct shooting *shooting, size_t k, const double *r)
{
	const struct simulator *simulator = shooting->simulator;
	const struct window *window = &shooting->window[k];
	const double *measured = window_measured(simulator, window, window->skip);
	size_t rows = window_rows(simulator, window), channels = simulator->channels;
	struct moments m = {};

	for (size_t c = 0; c < channels; c++) {
		double squares = 0, before = 0, block = 0;
		size_t count = 0;

		for (size_t i = c; i < rows; i += channels) {
			if (isnan(measured[i]))
				continue;
			squares += r[i] * r[i];
			m.lagged += r[i] * before;
			before = r[i];
			block += r[i];
			if (++count % BLOCK)
				continue;
			m.block_squares += block * block / BLOCK;
			m.blocks++;
			block = 0;
		}
		m.squares += squares;
		shooting->squares[k * channels + c] =
			squares / pow(simulator->gain[c] * simulator->deviation[c], 2);
	}
	return m;
}

/* Sets each channel's mean square error, and gives their mean as shooting_error() takes it. */
static double channel_errors(const struct shooting *shooting, double *error)
{
	size_t channels = shooting->simulator->channels;
	double total = 0, largest = 0, logs = 0;

	for (size_t c = 0; c < channels; c++) {
		error[c] = 0;
		for (size_t k = 0; k < shooting->windows; k++)
			error[c] += shooting->squares[k * channels + c];
		total += error[c];
		error[c] /= (double)MAX(shooting->count[c], 1);
		largest = fmax(largest, error[c]);
	}
	if (!shooting->noisy || !largest)
		return total / (double)shooting->measurements;
	for (size_t c = 0; c < channels; c++) {
		error[c] = fmax(error[c], LEAST_ERROR * LEAST_ERROR * largest);
		logs += (double)shooting->count[c] * log(error[c]);
	}
	return exp(logs / (double)shooting->measurements);
}

void shooting_balance(const struct shooting *shooting, double *gain)
{
	const struct simulator *simulator = shooting->simulator;
	double error[DATA_MAX_CHANNELS], usual = channel_errors(shooting, error);

	for (int c = 0; shooting->noisy && usual > 0 && c < simulator->channels; c++) {
		double count = (double)shooting->count[c];
		double own = (count * error[c] + PRIOR_ERRORS * usual) / (count + PRIOR_ERRORS);

		/* Errors that are as large as the signal say nothing of its sensor. */
		gain[c] = (usual < 1 ? sqrt(usual / own) : 1) / simulator->deviation[c];
	}
}

double shooting_error(struct shooting *shooting, int steps)
{
	struct moments *each __autofree = NEW(struct moments, shooting->windows + 1), all = {};
	double *spaces __autofree = thread_spaces(shooting->space);
	double error[DATA_MAX_CHANNELS], rho, mean;

#pragma omp parallel for schedule(guided) if (shooting->windows > 1)
	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];
		struct start_estimator estimator =
			estimator_of(shooting, k, k, thread_space(spaces, shooting->space));
		bool refines = shooting->estimate && steps;

		if (watch_stopped(shooting->simulator->watch))
			continue;
		if (refines)
			start_refine(&estimator, steps, start_of(shooting, k));
		if (!refines || estimator.window->samples < window->samples)
			window_run(shooting->simulator, window, start_of(shooting, k), k,
				   &(struct window_result){ .r = estimator.r }, estimator.scratch);
		each[k] = note_errors(shooting, k, estimator.r);
	}
	if (watch_stopped(shooting->simulator->watch))
		return NAN;
	for (size_t k = 0; k < shooting->windows; k++) {
		all.squares += each[k].squares;
		all.lagged += each[k].lagged;
		all.block_squares += each[k].block_squares;
		all.blocks += each[k].blocks;
	}
	mean = channel_errors(shooting, error);
	rho = fmax(all.lagged / all.squares, 0);
	shooting->redundancy = fmin((1 + rho) / (1 - rho), MAX_REDUNDANCY);
	/* For white noise the blocks' squares are chi-squared, and this is four deviations. */
	shooting->white = mean < EXACT * EXACT ||
			  (all.blocks >= 4 &&
			   rho < 0.03 + 3 / sqrt((double)shooting->measurements) &&
			   all.block_squares * (double)shooting->measurements <
				   all.squares * (all.blocks + 4 * sqrt(2 * all.blocks)));
	return sqrt(mean);
}

/* The states of window @k: the measured ones as measured, and the others as simulated. */
static void retrace(const struct shooting *shooting, size_t k, double *states, double *space)
{
	const struct simulator *simulator = shooting->simulator;
	const struct window *window = &shooting->window[k];
	size_t n = simulator->states;
	bool known = simulator->all_measured;

	for (size_t t = 0; t < window->samples; t++) {
		memcpy(states + t * n, start_of(shooting, k), n * sizeof(double));
		known = known && is_complete(simulator, window, t);
	}
	/* A simulation that is far from the measurements tells nothing of where the plant was. */
	if (!known && window_run(simulator, window, start_of(shooting, k), k,
				 &(struct window_result){}, space) < WINDOW_LOST * WINDOW_LOST)
		window_predict(simulator, window, start_of(shooting, k), NULL, states, space);
	for (size_t t = 0; t < window->samples; t++)
		start_measure(simulator, &(struct window){ window->take, window->first + t, 1, 0 },
			      states + t * n);
}

double *shooting_visits(const struct shooting *shooting, enum visit_kind kind, size_t limit,
			size_t *count)
{
	const struct simulator *simulator = shooting->simulator;
	size_t n = simulator->states, total = 0, seen = 0;
	size_t width = kind == VISIT_STATES ? n : (size_t)simulator->model->plant->features;
	double *space __autofree = NEW(double, shooting->space);
	double *states __autofree = NEW(double, shooting->samples *n + 1);
	double *visit;

	for (size_t k = 0; k < shooting->windows; k++)
		total += shooting->window[k].samples;
	limit = MIN(limit, total);
	visit = NEW(double, limit *width + 1);
	*count = 0;
	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];
		struct propagator p;

		if (k && watch_stopped(simulator->watch))
			break;
		retrace(shooting, k, states, space);
		propagator_init(&p, simulator, PROPAGATE_VALUES, states, k, space);
		for (size_t t = 0; t < window->samples; t++, seen++) {
			double *row = visit + *count * width;

			if (seen * limit < *count * total || *count == limit)
				continue;
			p.evaluation.earlier = window->take->earlier + window->first + t;
			if (kind == VISIT_STATES)
				memcpy(row, states + t * n, n * sizeof(double));
			else
				propagator_evaluate(&p, EVALUATE_FEATURES, states + t * n,
						    window_input(simulator, window, t), NULL, row);
			++*count;
		}
	}
	return visit;
}

static void follow(const struct shooting *shooting, size_t k, const double *moved, double *start)
{
	size_t n = shooting->simulator->states, unknowns = shooting->simulator->unknowns;

	if (!shooting->estimate || !shooting->follow)
		return;
	for (size_t i = 0; i < n; i++)
		start[i] -= cblas_ddot((int)unknowns, shooting->follow + (k * n + i) * unknowns, 1,
				       moved, 1);
	plant_confine(shooting->simulator->model->plant, start);
}

void shooting_settle(struct shooting *shooting, const double *moved)
{
	const struct simulator *simulator = shooting->simulator;

	if (shooting->estimate && !shooting->follow)
		shooting->follow = NEW(
			double, shooting->windows * simulator->states * simulator->unknowns + 1);
	for (size_t k = 0; k < shooting->windows; k++)
		follow(shooting, k, moved, start_of(shooting, k));
}

void shooting_residuals(struct shooting *shooting, size_t k, const double *moved, uint64_t seed,
			double *r, double *scratch)
{
	double start[PLANT_MAX_STATES];

	memcpy(start, start_of(shooting, k), shooting->simulator->states * sizeof(double));
	follow(shooting, k, moved, start);
	memset(r, 0, shooting->rows * sizeof(double));
	window_run(shooting->simulator, &shooting->window[k], start, seed,
		   &(struct window_result){ .r = r }, scratch);
}

void shooting_jacobian(struct shooting *shooting, size_t k, uint64_t seed, double *r,
		       double *jacobian, double *scratch)
{
	const struct simulator *simulator = shooting->simulator;
	const struct window *window = &shooting->window[k];
	struct start_estimator estimator = estimator_of(shooting, k, seed, scratch);
	struct window_result result = { .r = r,
					.by_start = estimator.by_start,
					.by_unknown = jacobian };
	int n = simulator->states, unknowns = (int)simulator->unknowns;
	int rows = (int)window->samples * simulator->channels;
	int head = (int)estimator.window->samples * simulator->channels;
	double factor[PLANT_MAX_STATES * PLANT_MAX_STATES], squares, *f;

	memset(r, 0, shooting->rows * sizeof(double));
	if (shooting->estimate && head < rows)
		start_refine(&estimator, 1, start_of(shooting, k));
	squares = window_run(simulator, window, start_of(shooting, k), seed, &result,
			     estimator.scratch);
	note_errors(shooting, k, r);
	if (!shooting->estimate || !n)
		return;

	/* With B = by_start: F = (B'B)^-1 B'J over the head, and J becomes J - B F. */
	f = shooting->follow + k * n * unknowns;
	memset(f, 0, sizeof(double) * n * unknowns);
	if (!unknowns || !start_factorise(&estimator, START_DAMPING, factor))
		return;
	cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, unknowns, head, 1,
		    estimator.by_start, n, jacobian, unknowns, 0, f, unknowns);
	matrix_solve_columns(factor, n, f, unknowns);
	cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, unknowns, n, -1,
		    estimator.by_start, n, f, unknowns, 1, jacobian, unknowns);
	estimator.r = r;
	if (head == rows)
		start_step(&estimator, START_DAMPING, squares, start_of(shooting, k));
}
