// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/identify/pseudo_observations.h"

#define POINTS 1000
#define SEEN_SHARE \
	0.2 /* of the points start from the data, the others from anywhere in its range */
#define BLUR 0.2 /* then they stray by this deviation; the range is [-1, 1] */
#define TOLERANCE 0.2 /* an anchor that the guide doubts by this much of its size counts half */
#define MIN_SIZE 1e-3 /* of the residual, relative to what it was expected to be */
#define HEADROOM 2.0 /* the network's unit of output, in root mean squares of the guide's */
#define FAR 4.0 /* an anchor this many times as large counts half */
#define ANCHOR_STREAM 0xa2c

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

static void consult(const struct model *guided, const struct guide *guide, const double *feature,
		    double *y, double *tape)
{
	double x[PLANT_MAX_FEATURES];

	for (int i = 0; i < guide->in; i++)
		x[i] = (feature[i] - guided->in[i].offset) / guided->in[i].scale;
	guide_forward(guide, x, y, tape);
}

/* The root mean square of each of the guide's outputs over the data. */
static void measure(const struct model *guided, const struct guide *guide, const double *seen,
		    size_t count, double *size, double *tape)
{
	double y[PLANT_MAX_RESIDUALS];

	for (size_t k = 0; k < count; k++) {
		consult(guided, guide, seen + k * guide->in, y, tape);
		for (int j = 0; j < guide->out; j++)
			size[j] += y[j] * y[j] / (double)count;
	}
	for (int j = 0; j < guide->out; j++)
		size[j] = fmax(sqrt(size[j]), MIN_SIZE);
}

void anchors_init(struct anchors *anchors, struct model *model, const struct model *guided,
		  const struct guide *guide, const double *seen, size_t count, uint64_t seed)
{
	double *tape __autofree = NEW(double, guide_tape_size(guide));
	double size[PLANT_MAX_RESIDUALS] = {}, feature[PLANT_MAX_FEATURES];
	struct rng rng = rng_seed(seed, ANCHOR_STREAM);
	size_t in = guide->in, out = guide->out, points = POINTS;

	anchors->count = points * out;
	anchors->x = NEW(double, points *in);
	anchors->y = NEW(double, anchors->count);
	anchors->gain = NEW(double, anchors->count);
	measure(guided, guide, seen, count, size, tape);
	for (size_t j = 0; j < out; j++) {
		model->out[j].scale = guided->out[j].scale * HEADROOM * size[j];
		anchors->sensitivity[j] = guide->sensitivity[j] * pow(HEADROOM * size[j], 2);
	}
	for (size_t k = 0; k < points; k++) {
		double *x = anchors->x + k * in, *y = anchors->y + k * out;

		place(model, seen, count, &rng, x);
		for (size_t i = 0; i < in; i++)
			feature[i] = model->in[i].offset + model->in[i].scale * x[i];
		consult(guided, guide, feature, y, tape);
		for (size_t j = 0; j < out; j++) {
			double doubt = guide_doubt(guide, tape, (int)j) /
				       pow(TOLERANCE * size[j], 2);
			double gain = 1 / sqrt(1 + doubt + pow(y[j] / (FAR * size[j]), 2));

			anchors->gain[k * out + j] = isfinite(gain) ? gain : 0;
			y[j] /= HEADROOM * size[j];
		}
	}
}

void anchors_release(struct anchors *anchors)
{
	free(anchors->x);
	free(anchors->y);
	free(anchors->gain);
}

double anchors_residual(const struct anchors *anchors, const struct net *net, size_t k, double gain,
			double *jacobian, double *tape)
{
	double y[PLANT_MAX_RESIDUALS], r;
	size_t j = k % net->out;

	gain *= anchors->gain[k];
	net_forward(net, anchors->x + k / net->out * net->in, y, tape);
	r = gain * (y[j] - anchors->y[k]);
	if (jacobian) {
		memset(y, 0, net->out * sizeof(*y));
		y[j] = gain;
		net_backward(net, tape, y, NULL, jacobian);
	}
	return r;
}
