// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "tests/unit/support/random_net.h"

static const struct family {
	struct layer layer;
	enum layer_kind between; /* follows each hidden layer, unless it is LAYER_DENSE */
} families[RANDOM_NET_FAMILIES] = {
	{ .layer = { LAYER_DENSE, .activation = ACT_RELU } },
	{ .layer = { LAYER_DENSE, .activation = ACT_LEAKY_RELU, .slope = 0.1 } },
	{ .layer = { LAYER_DENSE, .activation = ACT_TANH } },
	{ .layer = { LAYER_DENSE, .activation = ACT_SIGMOID } },
	{ .layer = { LAYER_DENSE, .activation = ACT_SILU } },
	{ .layer = { LAYER_SPLINE, .base = BASE_SILU } },
	{ .layer = { LAYER_SPLINE, .base = BASE_SILU }, .between = LAYER_PRODUCT },
	{ .layer = { LAYER_GAUSSIAN } },
	{ .layer = { LAYER_EDGE_GAUSSIAN } },
	{ .layer = { LAYER_CHEBYSHEV, .base = BASE_LINEAR } },
	{ .layer = { LAYER_CHEBYSHEV }, .between = LAYER_NORM },
	{ .layer = { LAYER_FASTKAN, .base = BASE_SILU } },
	{ .layer = { LAYER_FASTKAN, .base = BASE_SILU, .normalize = true } },
};

static int between(struct rng *rng, int low, int high)
{
	return low + (int)(rng_next(rng) % (high - low + 1));
}

void random_knots(double *knot, int count, struct rng *rng)
{
	for (int k = 0; k < count; k++)
		knot[k] = (float)(-2.5 + 5 * (k + rng_uniform(rng, 0.2, 0.8)) / count);
	for (int k = 1; k < count; k++)
		if (!between(rng, 0, 5))
			knot[k] = knot[k - 1];
}

static struct layer random_layer(const struct family *family, int in, int out, struct rng *rng)
{
	struct layer layer = family->layer;

	layer.in = in;
	layer.out = out;
	layer.has_bias = between(rng, 0, 3);
	layer.grid = layer.kind == LAYER_DENSE ? 0 : between(rng, 2, 8);
	layer.order = layer.kind == LAYER_SPLINE ? between(rng, 1, 5) : 0;
	layer_lay_out(&layer);
	layer.knot = NEW(double, layer.knots);
	for (size_t k = 0; k < layer.knots; k++)
		layer.knot[k] = (float)(-1.5 + 3.0 * (double)k / (layer.grid - 1));
	for (int i = 0, each = (int)layer.knots / in; layer.kind == LAYER_SPLINE && i < in; i++)
		random_knots(layer.knot + (size_t)i * each, each, rng);
	return layer;
}

static void random_weights(struct net *net, struct rng *rng)
{
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		double bound = 1.5 / sqrt(layer->in * MAX(layer->live, 1));

		for (size_t k = layer->first; k < layer->first + layer->count; k++)
			net->weight[k] = k < layer->bias ? rng_uniform(rng, -bound, bound) :
							   rng_uniform(rng, -1, 1);
	}
	net_round(net);
}

struct net *random_net(int family, int in, int out, struct rng *rng)
{
	const struct family *of = &families[family];
	int hidden = between(rng, 1, 2), count = 0, factors[2][NET_MAX_WIDTH];
	struct layer layers[5];
	struct net *net;

	for (int l = 0; l < hidden; l++) {
		int width = between(rng, 3, l ? 7 : 21), nodes = width;

		for (int j = 0; of->between == LAYER_PRODUCT && j < nodes; j++) {
			factors[l][j] = between(rng, 1, 3);
			width += factors[l][j] - 1;
		}
		layers[count++] = random_layer(of, in, width, rng);
		if (of->between != LAYER_DENSE)
			layers[count++] = (struct layer){ of->between, width, nodes,
							  .has_bias = true, .factors = factors[l] };
		in = nodes;
	}
	layers[count] = random_layer(of, in, out, rng);
	layers[count++].activation = ACT_NONE;
	net = net_assemble(layers, count);
	while (count--)
		free(layers[count].knot);
	random_weights(net, rng);
	return net;
}
