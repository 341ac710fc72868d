// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/identify/pseudo_observations.h"

#define POINTS 1000
#define SEEN_SHARE \
	0.2 /* of the points start from the data, the others from anywhere in its range */
#define BLUR 0.2 /* then they stray by this deviation; the range is [-1, 1] */
#define TOLERANCE 0.2 /* one whose posterior deviation is this much of its size counts half */
#define MIN_SIZE 1e-3 /* of the residual, relative to what it was expected to be */
#define HEADROOM 2.0 /* the network's unit of output, in root mean squares of the surrogate's */
#define FAR 4.0 /* one this many times as large counts half */
#define PSEUDO_STREAM 0xa2c

static void place(const struct model *model, const double *seen, size_t count, struct rng *rng,
		  double *x)
{
	bool from_data = rng_uniform(rng, 0, 1) < SEEN_SHARE;

	seen += rng_next(rng) % count * model->net->in;
	for (int i = 0; i < model->net->in; i++) {
		const struct port *port = &model->in[i];

		x[i] = from_data ? (seen[i] - port->offset) / port->scale : rng_uniform(rng, -1, 1);
		x[i] += BLUR * rng_normal(rng);
	}
}

static void consult(const struct model *fitted, const struct surrogate *surrogate,
		    const double *feature, double *y, double *tape)
{
	double x[PLANT_MAX_FEATURES];

	for (int i = 0; i < surrogate->in; i++)
		x[i] = (feature[i] - fitted->in[i].offset) / fitted->in[i].scale;
	surrogate_forward(surrogate, x, y, tape);
}

/* The root mean square of each of the surrogate's outputs over the data. */
static void measure(const struct model *fitted, const struct surrogate *surrogate,
		    const double *seen, size_t count, double *size, double *tape)
{
	double y[PLANT_MAX_RESIDUALS];

	for (size_t k = 0; k < count; k++) {
		consult(fitted, surrogate, seen + k * surrogate->in, y, tape);
		for (int j = 0; j < surrogate->out; j++)
			size[j] += y[j] * y[j] / (double)count;
	}
	for (int j = 0; j < surrogate->out; j++)
		size[j] = fmax(sqrt(size[j]), MIN_SIZE);
}

void pseudo_init(struct pseudo_observations *pseudo, struct model *model,
		 const struct model *fitted, const struct surrogate *surrogate, const double *seen,
		 size_t count, uint64_t seed)
{
	double *tape __autofree = NEW(double, surrogate_tape_size(surrogate));
	double size[PLANT_MAX_RESIDUALS] = {}, feature[PLANT_MAX_FEATURES];
	struct rng rng = rng_seed(seed, PSEUDO_STREAM);
	size_t in = surrogate->in, out = surrogate->out, points = POINTS;

	pseudo->count = points * out;
	pseudo->x = NEW(double, points *in);
	pseudo->y = NEW(double, pseudo->count);
	pseudo->gain = NEW(double, pseudo->count);
	measure(fitted, surrogate, seen, count, size, tape);
	for (size_t j = 0; j < out; j++) {
		model->out[j].scale = fitted->out[j].scale * HEADROOM * size[j];
		pseudo->sensitivity[j] = surrogate->sensitivity[j] * pow(HEADROOM * size[j], 2);
	}
	for (size_t k = 0; k < points; k++) {
		double *x = pseudo->x + k * in, *y = pseudo->y + k * out;

		place(model, seen, count, &rng, x);
		for (size_t i = 0; i < in; i++)
			feature[i] = model->in[i].offset + model->in[i].scale * x[i];
		consult(fitted, surrogate, feature, y, tape);
		for (size_t j = 0; j < out; j++) {
			double variance = surrogate_variance(surrogate, tape, (int)j) /
					  pow(TOLERANCE * size[j], 2);
			double gain = 1 / sqrt(1 + variance + pow(y[j] / (FAR * size[j]), 2));

			pseudo->gain[k * out + j] = isfinite(gain) ? gain : 0;
			y[j] /= HEADROOM * size[j];
		}
	}
}

void pseudo_release(struct pseudo_observations *pseudo)
{
	free(pseudo->x);
	free(pseudo->y);
	free(pseudo->gain);
}

double pseudo_residual(const struct pseudo_observations *pseudo, const struct net *net, size_t k,
		       double gain, double *jacobian, double *tape)
{
	double y[PLANT_MAX_RESIDUALS], r;
	size_t j = k % net->out;

	gain *= pseudo->gain[k];
	net_forward(net, pseudo->x + k / net->out * net->in, y, tape);
	r = gain * (y[j] - pseudo->y[k]);
	if (jacobian) {
		memset(y, 0, net->out * sizeof(*y));
		y[j] = gain;
		net_backward(net, tape, y, NULL, jacobian);
	}
	return r;
}
