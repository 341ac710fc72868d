// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Levenberg-Marquardt, with steps projected onto the weights' bounds. */
#include <math.h>
#include <string.h>

#include "train/optimise/gauss_newton.h"
#include "train/optimise/normal.h"
#include "train/optimise/search.h"

#define STALL_STEPS 5
#define LEAST_DAMPING 1e-15 /* of the mean curvature */

struct lm {
	struct search *search;
	struct normal *normal;
	double *start, *step;
};

static double solve(void *context, double damping)
{
	const struct lm *lm = context;
	const struct problem *problem = lm->search->problem;
	double predicted;

	if (search_stopped(lm->search))
		return 0;
	predicted = normal_solve(lm->normal, damping, lm->step);
	if (problem->too_far && problem->too_far(problem->context, lm->start, lm->step))
		return NAN;
	return predicted;
}

static double attempt(void *context)
{
	const struct lm *lm = context;
	const struct problem *problem = lm->search->problem;
	double loss;

	for (size_t i = 0; i < problem->weights; i++)
		problem->weight[i] = lm->start[i] + lm->step[i];
	search_changed(lm->search);
	loss = problem_error(problem) + problem_penalty(problem, NULL, NULL);
	return search_stopped(lm->search) ? NAN : loss;
}

static bool has_converged(const struct lm *lm, double loss)
{
	double resolution = lm->search->options->resolution;

	return resolution && normal_solve(lm->normal, 1e-12 * normal_curvature(lm->normal),
					  lm->step) < resolution * loss;
}

void lm_run(struct search *search)
{
	const struct optimise_options *options = search->options;
	const struct problem *problem = search->problem;
	size_t n = problem->weights;
	double *space __autofree = NEW(double, 2 * n);
	struct lm lm = { search, normal_create(problem, options->sketch), space, space + n };
	struct gauss_newton method = { &lm, solve, attempt,
				       .fastest_fall = options->resolution ? 0.03 : 0.2 };
	double gain[STALL_STEPS] = {};

	while (search_next(search)) {
		double before = normal_build(lm.normal), after, recent = 0;
		double curvature = normal_curvature(lm.normal);
		int iteration = search->progress.iteration;

		if (search_stopped(search) || !isfinite(before) || has_converged(&lm, before))
			break;
		method.damping = method.damping ?: (options->damping ?: 1) * curvature;
		method.damping = fmax(method.damping, LEAST_DAMPING * curvature);
		memcpy(lm.start, problem->weight, n * sizeof(double));
		after = gauss_newton_step(&method, before);
		search->progress.damping = method.damping / curvature;
		if (after == before) {
			memcpy(problem->weight, lm.start, n * sizeof(double));
			search_changed(search);
			break;
		}
		search_record(search, after);

		gain[iteration % STALL_STEPS] = 1 - after / before;
		for (int k = 0; k < STALL_STEPS; k++)
			recent += gain[k];
		if (iteration >= STALL_STEPS && recent < (options->tolerance ?: 1e-6))
			break;
	}
	normal_free(lm.normal);
}
