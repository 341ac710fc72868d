// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sums over a problem's items, taken in lanes that depend on the problem and not on the threads. */
#include <math.h>
#include <omp.h>
#include <string.h>

#include "train/optimise/optimise.h"

#define MAX_LANES 64
#define MAX_LANE_DOUBLES (16 << 20) /* for the gradients of all lanes */
#define CACHE_LINE 8 /* doubles */
/* Residuals times weights that make a lane worth a thread's waking. */
#define LANE_WORK 20000

double *thread_spaces(size_t doubles)
{
	return NEW(double, (size_t)(omp_get_max_threads()) * (doubles + CACHE_LINE));
}

double *thread_space(double *spaces, size_t doubles)
{
	return spaces + omp_get_thread_num() * (doubles + CACHE_LINE);
}

static size_t count_lanes(const struct problem *problem, size_t items)
{
	size_t worth = items * problem->rows * problem->weights / LANE_WORK;

	worth = MIN(worth, MAX_LANE_DOUBLES / MAX(problem->weights, 1));
	return MAX(1, MIN(MIN(worth, items * problem->rows / 8), MIN(items, MAX_LANES)));
}

/* @space is the problem's scratch, then room for an item's residuals and their Jacobian. */
static double add_item(const struct problem *problem, size_t item, double *gradient, double *space)
{
	double *r = space + problem->scratch, *jacobian = gradient ? r + problem->rows : NULL;
	size_t n = problem->weights;
	double squares = 0;

	if (gradient && problem->gradient)
		return problem->gradient(problem->context, item, gradient, space);
	if (gradient)
		memset(jacobian, 0, problem->rows * n * sizeof(double));
	problem->residuals(problem->context, item, r, jacobian, space);
	for (size_t row = 0; row < problem->rows; row++) {
		squares += r[row] * r[row];
		for (size_t i = 0; gradient && i < n; i++)
			gradient[i] += r[row] * jacobian[row * n + i];
	}
	return squares;
}

double problem_gradient(const struct problem *problem, const size_t *item, size_t count,
			double *gradient)
{
	size_t lanes = count_lanes(problem, count), n = gradient ? problem->weights : 0;
	size_t room = problem->scratch + problem->rows * (problem->gradient ? 1 : 1 + n);
	double *sum __autofree = NEW(double, lanes *(n + 1));
	double *spaces __autofree = thread_spaces(room);
	double residuals = (double)(count * problem->rows);

#pragma omp parallel if (lanes > 1)
	{
		double *space = thread_space(spaces, room);

#pragma omp for schedule(dynamic)
		for (size_t lane = 0; lane < lanes; lane++) {
			double *own = sum + lane * (n + 1), squares = 0;

			for (size_t k = lane * count / lanes; k < (lane + 1) * count / lanes; k++) {
				squares += add_item(problem, item ? item[k] : k, n ? own : NULL,
						    space);
				if (k % 16 == 15 && watch_stopped(problem->watch)) {
					squares = NAN;
					break;
				}
			}
			own[n] = squares;
		}
	}
	for (size_t lane = 1; lane < lanes; lane++)
		for (size_t i = 0; i <= n; i++)
			sum[i] += sum[lane * (n + 1) + i];
	for (size_t i = 0; i < n; i++)
		gradient[i] = sum[i] / residuals;
	return sum[n] / residuals;
}

double problem_error(const struct problem *problem)
{
	return problem_gradient(problem, NULL, problem->items, NULL);
}

double problem_penalty(const struct problem *problem, double *gradient, double *curvature)
{
	double sum = problem->penalty ? problem->penalty(problem->context, gradient, curvature) : 0;

	for (size_t i = 0; problem->decay && i < problem->weights; i++) {
		sum += problem->decay[i] * problem->weight[i] * problem->weight[i];
		if (gradient)
			gradient[i] += problem->decay[i] * problem->weight[i];
		if (curvature)
			curvature[i] += problem->decay[i];
	}
	return sum;
}
