// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Levenberg-Marquardt, with the damping steered by the ratio of actual to predicted gain. */
#include <math.h>
#include <string.h>

#include "train/optimise/normal.h"
#include "train/optimise/search.h"

#define MAX_ATTEMPTS 12
#define STALL_STEPS 5

struct lm {
	struct normal *normal;
	double *start, *step;
	double damping;
};

static bool too_far(const struct problem *problem, const struct lm *lm)
{
	return problem->too_far && problem->too_far(problem->context, lm->start, lm->step);
}

/* Gives the loss after a step that lowers it, or restores the weights and gives @loss. */
static double descend(struct search *search, struct lm *lm, double loss)
{
	const struct problem *problem = search->problem;
	size_t n = problem->weights;
	double growth = 2;

	memcpy(lm->start, problem->weight, n * sizeof(double));
	for (int attempt = 0; attempt < MAX_ATTEMPTS && !search_stopped(search); attempt++) {
		double predicted = normal_solve(lm->normal, lm->damping, lm->step), trial = NAN;

		if (predicted > 0 && !too_far(problem, lm)) {
			for (size_t i = 0; i < n; i++)
				problem->weight[i] = lm->start[i] + lm->step[i];
			search_changed(search);
			trial = problem_error(problem) + problem_penalty(problem, NULL, NULL);
		}
		if (trial < loss) {
			double rho = (loss - trial) / predicted;

			lm->damping *= fmax(0.2, 1 - pow(2 * rho - 1, 3));
			return trial;
		}
		lm->damping *= growth;
		growth *= 2;
	}
	memcpy(problem->weight, lm->start, n * sizeof(double));
	search_changed(search);
	return loss;
}

void lm_run(struct search *search)
{
	const struct optimise_options *options = search->options;
	size_t n = search->problem->weights;
	double *space __autofree = NEW(double, 2 * n);
	struct lm lm = { normal_create(search->problem, options->sketch), space, space + n, 0 };
	double gain[STALL_STEPS] = {};

	while (search_next(search)) {
		double before = normal_build(lm.normal), after, recent = 0;
		int iteration = search->progress.iteration;

		if (!isfinite(before))
			break;
		if (!lm.damping)
			lm.damping = (options->damping ?: 1) * normal_curvature(lm.normal);
		lm.damping = fmax(lm.damping, 1e-15 * normal_curvature(lm.normal));
		after = descend(search, &lm, before);
		search->progress.damping = lm.damping / normal_curvature(lm.normal);
		search_record(search, after);

		gain[iteration % STALL_STEPS] = 1 - after / before;
		for (int k = 0; k < STALL_STEPS; k++)
			recent += gain[k];
		if (after == before ||
		    (iteration >= STALL_STEPS && recent < (options->tolerance ?: 1e-6)))
			break;
	}
	normal_free(lm.normal);
}
