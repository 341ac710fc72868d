// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/quant/calibration.h"
#include "model/quant/compensate.h"
#include "model/reference.h"

#define USUAL_POINTS 4096
#define TRAJECTORIES 32
#define STRIDE 7 /* steps between the points of a trajectory */
#define FITTED_POINTS 2048
#define TRIAL_WEIGHTS 8192 /* a larger network gets the first damping only */

/* Which is best depends on how nearly linear the network is over one step of a weight. */
static const double dampings[] = { 1e-3, 1e-5, 1e-1 };

static struct model *rounded(const struct model *model, int bits, bool per_tensor)
{
	struct model *copy = model_copy(model);

	free(copy->packing);
	copy->packing = packing_create(copy->net, bits, per_tensor);
	packing_round(copy->packing, copy->net->weight, copy->net->weights);
	copy->packing->digest = net_digest(copy->net);
	return copy;
}

struct model *quantize_per_tensor(const struct model *model, int bits)
{
	return rounded(model, bits, true);
}

double networks_differ(const struct net *a, const struct net *b, const struct points *points)
{
	double *tape __autofree = NEW(double, MAX(net_tape_size(a), net_tape_size(b)));
	double ya[NET_MAX_WIDTH], yb[NET_MAX_WIDTH], sum = 0;

	for (size_t s = 0; s < points->count; s++) {
		net_forward(a, points->x + s * a->in, ya, tape);
		net_forward(b, points->x + s * a->in, yb, tape);
		for (int j = 0; j < a->out; j++)
			sum += (ya[j] - yb[j]) * (ya[j] - yb[j]);
	}
	return sqrt(sum / (double)(points->count * a->out));
}

/* Deals a shuffled share of @all into two equal halves. */
static double *deal(const struct points *all, int width, size_t each, struct points half[2])
{
	size_t *order __autofree = NEW(size_t, all->count);
	struct rng rng = rng_seed(0, 1);
	double *x;

	for (size_t s = 0; s < all->count; s++)
		order[s] = s;
	rng_shuffle(&rng, order, all->count);
	each = MIN(each, all->count / 2);
	x = NEW(double, 2 * each * width);
	for (size_t s = 0; s < 2 * each; s++)
		memcpy(x + s * width, all->x + order[s] * width, width * sizeof(*x));
	half[0] = (struct points){ x, each };
	half[1] = (struct points){ x + each * width, each };
	return x;
}

/* One half of the points steers the rounding. The other picks the best, plain rounding included. */
struct model *quantize_compensated(const struct model *model, int bits, const struct points *points,
				   const struct hrpinn_progress *progress)
{
	struct model *best = rounded(model, bits, false);
	const struct net *net = model->net;
	bool small = net->weights <= TRIAL_WEIGHTS;
	struct points half[2];
	double *dealt __autofree = deal(points, net->in, FITTED_POINTS / (small ? 1 : 4), half);
	double least;

	if (!half->count || net->weights > QUANTIZE_MAX_COMPENSATED)
		return best;
	least = networks_differ(net, best->net, &half[1]);
	for (size_t d = 0; d < (small ? ARRAY_SIZE(dampings) : 1); d++) {
		struct net *trial = compensate(net, best->packing, &half[0], dampings[d], progress);
		double error;

		if (!trial) {
			model_free(best);
			return NULL;
		}
		error = networks_differ(net, trial, &half[1]);
		if (error < least) {
			least = error;
			memcpy(best->net->weight, trial->weight,
			       net->weights * sizeof(*net->weight));
		}
		net_free(trial);
	}
	best->packing->digest = net_digest(best->net);
	return best;
}

/* Overwrites points for as long as the trajectory from the first of them stays near the box. */
static void follow(const struct model *model, struct reference *reference, double *x, size_t count)
{
	double state[HRPINN_MAX_STATES] = {}, feature[PLANT_MAX_FEATURES], low, high;
	const int in = model->net->in;

	for (int k = 0; k < model->plant->states; k++) {
		int i = model_state_port(model, k);

		state[k] = i < 0 ? 0 : port_restore(&model->in[i], x[i]);
	}
	for (size_t s = 1; s < count; s++) {
		for (int step = 0; step < STRIDE; step++)
			reference_step(reference, state, NULL, NULL);
		reference_features(reference, state, NULL, feature);
		for (int i = 0; i < in; i++) {
			training_range(&model->in[i], &low, &high);
			feature[i] = port_normalize(&model->in[i], feature[i]);
			if (!(fabs(feature[i] - (low + high) / 2) <= fabs(high - low)))
				return;
		}
		memcpy(x + s * in, feature, in * sizeof(*x));
	}
}

struct points quantize_usual_points(const struct model *model)
{
	struct points points = { NEW(double, (size_t)USUAL_POINTS * model->net->in), USUAL_POINTS };
	const size_t each = USUAL_POINTS / 2 / TRAJECTORIES;
	struct rng rng = rng_seed(0, 2);
	struct reference *reference;

	draw_training_points(model, &rng, points.x, points.count);
	if (!model->plant || model->plant->inputs)
		return points;
	reference = reference_create(model);
	for (size_t t = 0; t < TRAJECTORIES; t++)
		follow(model, reference, points.x + t * each * model->net->in, each);
	reference_free(reference);
	return points;
}
