// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/optimise/erkan_aids.h"
#include "train/optimise/sparsity.h"

static int bases(const struct layer *layer)
{
	return layer->terms - (layer->base != BASE_NONE);
}

static size_t edge_weight(const struct layer *layer, int edge, int t)
{
	return layer_weight(layer, edge / layer->out, t, edge % layer->out);
}

static double layer_penalty(const struct layer *layer, const double *weight, double l1,
			    double entropy, double *gradient, double *curvature)
{
	int edges = layer->in * layer->out, terms = bases(layer);
	double *size __autofree = NEW(double, edges), total = 0, spread = 0;

	for (int e = 0; e < edges; e++) {
		for (int t = 0; t < terms; t++)
			size[e] += fabs(weight[edge_weight(layer, e, t)]) / terms;
		total += size[e];
	}
	for (int e = 0; e < edges; e++)
		spread -= size[e] ? size[e] / total * log(size[e] / total) : 0;
	for (int e = 0; e < edges; e++) {
		double slope = (l1 - entropy * (log(size[e] / total) + spread) / total) / terms;

		for (int t = 0; size[e] && t < terms; t++) {
			size_t k = edge_weight(layer, e, t);

			if (gradient && weight[k])
				gradient[k] += weight[k] > 0 ? slope / 2 : -slope / 2;
			if (curvature)
				curvature[k] += entropy_stiffness(1, fabs(slope), weight[k]);
		}
	}
	return l1 * total + entropy * spread;
}

double sparsity_penalty(const struct net *net, double l1, double entropy, double *gradient,
			double *curvature)
{
	double sum = 0;

	for (int l = 0; l < net->layers; l++)
		sum += layer_penalty(&net->layer[l], net->weight, l1, entropy, gradient, curvature);
	return sum;
}
