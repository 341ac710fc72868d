// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/optimise/erkan_aids.h"

/* Below this size a weight's stiffness stops growing, so that it can leave zero again. */
#define SMALL_WEIGHT 1e-3

double curriculum_sigma(double base, double progress)
{
	double left = fmax(1 - progress, 0);

	return base * left * left;
}

void curriculum_perturb(struct rng *rng, double sigma, double *x, size_t count)
{
	if (sigma == 0)
		return;
	for (size_t i = 0; i < count; i++)
		x[i] += sigma * rng_normal(rng);
}

/*
 * Adds each edge's activation a = |edge(x)| to @total and a log(a) to @spread, both at the
 * index of the edge's first weight.
 */
static void add_activations(const struct net *net, int l, const double *x, double *total,
			    double *spread)
{
	const struct layer *layer = &net->layer[l];
	double y[NET_MAX_WIDTH];

	for (int i = 0; layer->terms && i < layer->in; i++) {
		size_t first = layer_weight(layer, i, 0, 0);

		net_edges(net, l, i, x[i], y);
		for (int j = 0; j < layer->out; j++) {
			double a = fabs(y[j]);

			total[first + j] += a;
			spread[first + j] += a > 0 ? a * log(a) : 0;
		}
	}
}

/*
 * The paper does not define the entropy. Here it is Shannon's, of the shares that the samples
 * have in an edge's summed activation, over its largest possible value: 1 for an edge that
 * answers every sample alike, 0 for one that answers a single sample.
 */
static double edge_entropy(double total, double spread, size_t rows)
{
	if (rows < 2 || !(total > 0))
		return 0;
	return fmax(log(total) - spread / total, 0) / log((double)rows);
}

void entropy_measure(const struct net *net, const double *x, size_t rows, double *entropy)
{
	double *tape __autofree = NEW(double, net_tape_size(net));
	double *total __autofree = NEW(double, 2 * net->weights);
	double *spread = total + net->weights, y[NET_MAX_WIDTH];

	for (size_t row = 0; row < rows; row++) {
		net_forward(net, x + row * net->in, y, tape);
		for (int l = 0; l < net->layers; l++)
			add_activations(net, l, net_layer_input(net, tape, l), total, spread);
	}

	memset(entropy, 0, net->weights * sizeof(*entropy));
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		for (int edge = 0; layer->terms && edge < layer->in * layer->out; edge++) {
			int i = edge / layer->out, j = edge % layer->out;
			size_t first = layer_weight(layer, i, 0, j);
			double value = edge_entropy(total[first], spread[first], rows);

			for (int t = 0; t < layer->terms; t++)
				entropy[layer_weight(layer, i, t, j)] = value;
		}
	}
}

double entropy_penalty(const struct net *net, const double *entropy, double lambda, double *dweight)
{
	double sum = 0;

	for (size_t k = 0; k < net->weights; k++) {
		sum += entropy[k] * fabs(net->weight[k]);
		if (dweight && net->weight[k] != 0)
			dweight[k] += copysign(lambda * entropy[k], net->weight[k]);
	}
	return lambda * sum;
}

double entropy_stiffness(double entropy, double lambda, double w)
{
	return lambda * entropy / (2 * fmax(fabs(w), SMALL_WEIGHT));
}
