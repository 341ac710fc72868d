// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Adam (Kingma and Ba, 2015) on shuffled batches, with a cosine schedule and clipping. */
#include <math.h>

#include "train/optimise/search.h"

#define BETA1 0.9
#define BETA2 0.999
#define EPSILON 1e-8
#define SHUFFLE_STREAM 0xada

struct adam {
	double *m, *v, *g;
	double beta1_t, beta2_t;
};

/* Gives the batch's loss. A batch whose gradient is not finite changes nothing. */
static double step(struct search *search, struct adam *adam, const size_t *item, size_t count,
		   double rate)
{
	const struct problem *problem = search->problem;
	double loss = problem_gradient(problem, item, count, adam->g);
	double norm = 0, scale = 2, clip = search->options->clip;

	loss += problem_penalty(problem, adam->g, NULL);
	for (size_t i = 0; i < problem->weights; i++)
		norm += adam->g[i] * adam->g[i];
	norm = scale * sqrt(norm);
	if (!isfinite(norm) || search_stopped(search))
		return NAN;
	if (clip && norm > clip)
		scale *= clip / norm;

	adam->beta1_t *= BETA1;
	adam->beta2_t *= BETA2;
	rate /= 1 - adam->beta1_t;
	for (size_t i = 0; i < problem->weights; i++) {
		double g = scale * adam->g[i];

		adam->m[i] = BETA1 * adam->m[i] + (1 - BETA1) * g;
		adam->v[i] = BETA2 * adam->v[i] + (1 - BETA2) * g * g;
		/* The moments of a weight that gets no gradient would decay into subnormals. */
		if (fabs(adam->m[i]) < 1e-100)
			adam->m[i] = 0;
		problem->weight[i] -= rate * adam->m[i] /
				      (sqrt(adam->v[i] / (1 - adam->beta2_t)) + EPSILON);
	}
	search_changed(search);
	return loss;
}

void adam_run(struct search *search)
{
	const struct optimise_options *options = search->options;
	size_t n = search->problem->weights, items = search->problem->items;
	size_t *order __autofree = NEW(size_t, items), batch = options->batch ?: 32;
	double *space __autofree = NEW(double, 3 * n);
	struct adam adam = { space, space + n, space + 2 * n, 1, 1 };
	struct rng rng = rng_seed(options->seed, SHUFFLE_STREAM);

	for (size_t k = 0; k < items; k++)
		order[k] = k;
	while (search_next(search)) {
		double done = (search->progress.iteration - 1.0) / search->progress.iterations;
		double fall = (options->rate ?: 0.01) - options->final_rate;
		double rate = options->final_rate + fall * (1 + cos(M_PI * done)) / 2, sum = 0;
		size_t seen = 0;

		rng_shuffle(&rng, order, items);
		do {
			size_t count = MIN(batch, items - seen);

			sum += (double)count * step(search, &adam, order + seen, count, rate);
			seen += count;
		} while (seen < items && !search_stopped(search));
		search_record(search, sum / (double)seen);
	}
}
