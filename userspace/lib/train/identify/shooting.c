// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/optimise/matrix.h"
#include "train/identify/shooting.h"

#define SPREAD_SAMPLES 256
#define LEEWAY 0.1
#define OUTLIER 16
#define RETRIES 3
#define MAX_REDUNDANCY 100

static void cut(struct shooting *shooting, const struct dataset *data,
		const struct take *trajectory, const struct shooting_plan *plan)
{
	size_t steps = trajectory->samples - 1, length = MIN(steps, plan->steps);
	size_t pieces = plan->overlap ? steps - length + 1 : howmany(steps, length);

	for (size_t k = 0; k < pieces; k++) {
		size_t first = plan->overlap ? k : k * steps / pieces;
		size_t last = plan->overlap ? k + length : (k + 1) * steps / pieces;

		*APPEND(shooting->window, shooting->windows) = (struct window){
			.input = trajectory->input + first * data->inputs,
			.measured = trajectory->measured + first * data->channels,
			.samples = last - first + 1,
			.skip = !plan->estimate,
			.first = !k,
		};
	}
}

/* The golden ratio spreads the choice evenly and never falls in step with a periodic input. */
static void thin(struct shooting *shooting, double share)
{
	size_t kept = 0;
	bool first = false;

	for (size_t k = 0; k < shooting->windows; k++) {
		first |= shooting->window[k].first;
		if (fmod((double)k * 0.6180339887498949, 1) >= share)
			continue;
		shooting->window[kept] = shooting->window[k];
		shooting->window[kept++].first = first;
		first = false;
	}
	shooting->windows = kept;
}

static double *start_of(const struct shooting *shooting, size_t k)
{
	return shooting->start + k * shooting->simulator->cell.states;
}

static struct starter starter_of(const struct shooting *shooting, size_t k, uint64_t seed,
				 double *space)
{
	struct starter starter =
		starter_attach(shooting->simulator, &shooting->window[k], seed, space);

	starter.window = &shooting->head[k];
	starter.firmness = shooting->firmness;
	return starter;
}

/*
 * A state that hardly shows in a window would leap to explain its errors. So a move by a part of
 * the state's spread costs as much as a usual residual, whose square is @noise.
 */
static void set_firmness(struct shooting *shooting, double noise)
{
	const struct plant *plant = shooting->simulator->cell.model->plant;
	size_t count, width = plant->states + plant->inputs;
	double *visit __autofree = shooting_visits(shooting, SPREAD_SAMPLES, &count);
	double *value __autofree = NEW(double, count);

	for (int i = 0; i < plant->states; i++) {
		double spread;

		for (size_t k = 0; k < count; k++)
			value[k] = visit[k * width + i];
		sort_doubles(value, count);
		spread = sorted_quantile(value, count, 0.9) - sorted_quantile(value, count, 0.1);
		shooting->firmness[i] = spread > 0 ? fmin(noise, 1) / pow(LEEWAY * spread, 2) : 0;
	}
}

/* A window that fits far worse than most may have started badly, so it tries others' starts. */
static void retry_outliers(struct shooting *shooting, const double *squares, double *space)
{
	size_t size = shooting->simulator->cell.states * sizeof(double);
	double usual = median(squares, shooting->windows), trial[HRPINN_MAX_STATES];

	for (size_t k = 0; k < shooting->windows; k++) {
		struct starter starter = starter_of(shooting, k, k, space);
		double least = squares[k];

		for (size_t n = 1; n <= RETRIES && least > OUTLIER * usual; n++) {
			size_t other = (k + n * shooting->windows / (RETRIES + 1)) %
				       shooting->windows;
			double reached;

			memcpy(trial, start_of(shooting, other), size);
			start_measure(shooting->simulator, starter.window, trial);
			reached = start_estimate(&starter, trial);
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
	size_t n = simulator->cell.states;
	double *space __autofree = NEW(double, shooting->space);
	double *states __autofree = NEW(double, shooting->samples *n);
	double *squares __autofree = NEW(double, shooting->windows);
	double rows = (double)(shooting->head->samples * simulator->channels);
	double carried[HRPINN_MAX_STATES];

	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];
		struct starter starter = starter_of(shooting, k, k, space);
		double *start = start_of(shooting, k);

		start_guess(simulator->cell.model->plant, window->first ? guess : carried, start);
		start_measure(simulator, window, start);
		if (!shooting->estimate)
			continue;
		squares[k] = start_estimate(&starter, start);
		/* A window that fits worse than a constant would has nothing to pass on. */
		if (simulator->all_measured || squares[k] > rows) {
			start_guess(simulator->cell.model->plant, guess, carried);
			continue;
		}
		window_run(simulator, window, start, k, &(struct window_result){ .states = states },
			   starter.scratch);
		memcpy(carried, states + (window->samples - 1) * n, n * sizeof(double));
	}
	if (!simulator->all_measured)
		retry_outliers(shooting, squares, space);
	if (shooting->estimate)
		set_firmness(shooting, median(squares, shooting->windows) / rows);
}

void shooting_init(struct shooting *shooting, const struct simulator *simulator,
		   const struct dataset *data, const struct shooting_plan *plan)
{
	size_t samples = dataset_samples(data);

	*shooting = (struct shooting){ .simulator = simulator, .estimate = plan->estimate };
	for (size_t k = 0; k < data->trajectories; k++)
		cut(shooting, data, &data->trajectory[k], plan);
	if (plan->budget && samples > plan->budget)
		thin(shooting, (double)plan->budget / (double)samples);
	shooting->head = xmemdup(shooting->window, shooting->windows * sizeof(*shooting->head));
	for (size_t k = 0; k < shooting->windows; k++) {
		const struct window *window = &shooting->window[k];
		size_t rows = (window->samples - window->skip) * data->channels;

		shooting->head[k].samples = MIN(window->samples, plan->head ?: SIZE_MAX);
		shooting->samples = MAX(shooting->samples, window->samples);
		shooting->rows = MAX(shooting->rows, rows);
		shooting->residuals += rows;
	}
	shooting->space = starter_space(simulator, shooting->samples);
	shooting->start = NEW(double, shooting->windows * simulator->cell.states);
	find_starts(shooting, plan->guess);
}

void shooting_release(struct shooting *shooting)
{
	free(shooting->window);
	free(shooting->head);
	free(shooting->start);
	free(shooting->follow);
}

double shooting_error(struct shooting *shooting, int steps)
{
	double *squares __autofree = NEW(double, 2 * shooting->windows), sum = 0, lagged_sum = 0;
	double *lagged = squares + shooting->windows, rho;
	size_t channels = shooting->simulator->channels;

#pragma omp parallel
	{
		double *space __autofree = NEW(double, shooting->space);

#pragma omp for schedule(guided)
		for (size_t k = 0; k < shooting->windows; k++) {
			const struct window *window = &shooting->window[k];
			struct starter starter = starter_of(shooting, k, k, space);
			struct window_result result = { .r = starter.r };

			if (shooting->estimate && steps)
				squares[k] = start_refine(&starter, steps, start_of(shooting, k));
			if (!shooting->estimate || !steps ||
			    starter.window->samples < window->samples)
				squares[k] = window_run(shooting->simulator, window,
							start_of(shooting, k), k, &result,
							starter.scratch);
			for (size_t i = channels; i < (window->samples - window->skip) * channels;
			     i++)
				lagged[k] += starter.r[i] * starter.r[i - channels];
		}
	}
	for (size_t k = 0; k < shooting->windows; k++) {
		sum += squares[k];
		lagged_sum += lagged[k];
	}
	rho = fmax(lagged_sum / sum, 0);
	shooting->redundancy = fmin((1 + rho) / (1 - rho), MAX_REDUNDANCY);
	return sqrt(sum / (double)shooting->residuals);
}

double *shooting_visits(const struct shooting *shooting, size_t limit, size_t *count)
{
	const struct plant *plant = shooting->simulator->cell.model->plant;
	size_t n = plant->states, width = n + plant->inputs, total = 0, seen = 0;
	double *space __autofree = NEW(double, shooting->space);
	double *states __autofree = NEW(double, shooting->samples *n);
	double *visit;

	for (size_t k = 0; k < shooting->windows; k++)
		total += shooting->window[k].samples;
	limit = MIN(limit, total);
	visit = NEW(double, limit *width);
	*count = 0;
	for (size_t k = 0; k < shooting->windows; k++) {
		struct window window = shooting->window[k];

		for (size_t t = 0; t < window.samples; t++)
			memcpy(states + t * n, start_of(shooting, k), n * sizeof(double));
		if (!shooting->simulator->all_measured)
			window_run(shooting->simulator, &window, start_of(shooting, k), k,
				   &(struct window_result){ .states = states }, space);
		for (size_t t = 0; t < window.samples; t++, seen++) {
			double *row = visit + *count * width;

			if (seen * limit >= *count * total && *count < limit) {
				memcpy(row, states + t * n, n * sizeof(double));
				start_measure(shooting->simulator, &window, row);
				memcpy(row + n, window.input, plant->inputs * sizeof(double));
				++*count;
			}
			window.input += plant->inputs;
			window.measured += shooting->simulator->channels;
		}
	}
	return visit;
}

static void follow(const struct shooting *shooting, size_t k, const double *moved, double *start)
{
	size_t n = shooting->simulator->cell.states, unknowns = shooting->simulator->unknowns;

	if (!shooting->estimate || !shooting->follow)
		return;
	for (size_t i = 0; i < n; i++)
		start[i] -= cblas_ddot((int)unknowns, shooting->follow + (k * n + i) * unknowns, 1,
				       moved, 1);
	plant_confine(shooting->simulator->cell.model->plant, start);
}

void shooting_settle(struct shooting *shooting, const double *moved)
{
	const struct simulator *simulator = shooting->simulator;

	if (shooting->estimate && !shooting->follow)
		shooting->follow = NEW(double, shooting->windows * simulator->cell.states *
						       simulator->unknowns);
	for (size_t k = 0; k < shooting->windows; k++)
		follow(shooting, k, moved, start_of(shooting, k));
}

void shooting_residuals(struct shooting *shooting, size_t k, const double *moved, uint64_t seed,
			double *r, double *scratch)
{
	double start[HRPINN_MAX_STATES];

	memcpy(start, start_of(shooting, k), shooting->simulator->cell.states * sizeof(double));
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
	struct starter starter = starter_of(shooting, k, seed, scratch);
	struct window_result result = { r, starter.by_start, jacobian, NULL };
	int n = simulator->cell.states, unknowns = (int)simulator->unknowns;
	int rows = (int)window->samples * simulator->channels;
	int head = (int)starter.window->samples * simulator->channels;
	double factor[HRPINN_MAX_STATES * HRPINN_MAX_STATES], squares, *f;

	memset(r, 0, shooting->rows * sizeof(double));
	if (shooting->estimate && head < rows)
		start_refine(&starter, 1, start_of(shooting, k));
	squares = window_run(simulator, window, start_of(shooting, k), seed, &result,
			     starter.scratch);
	if (!shooting->estimate)
		return;

	/* With B = by_start: F = (B'B)^-1 B'J over the head, and J becomes J - B F. */
	f = shooting->follow + k * n * unknowns;
	memset(f, 0, sizeof(double) * n * unknowns);
	if (!start_factorise(&starter, START_DAMPING, factor))
		return;
	cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, unknowns, head, 1, starter.by_start,
		    n, jacobian, unknowns, 0, f, unknowns);
	matrix_solve_columns(factor, n, f, unknowns);
	cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, unknowns, n, -1,
		    starter.by_start, n, f, unknowns, 1, jacobian, unknowns);
	starter.r = r;
	if (head == rows)
		start_step(&starter, START_DAMPING, squares, start_of(shooting, k));
}
