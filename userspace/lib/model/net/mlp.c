// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The layer of a multilayer perceptron: y = activation(bias + x w). */
#include <math.h>

#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	if (layer->base != BASE_NONE)
		return fail(EINVAL, "a dense layer has no base path");
	layer->terms = 1;
	layer->live = 1;
	return activation_lay_out(layer);
}

/* As PyTorch does. */
static void initialize(const struct layer *layer, double *weight, const struct net_shape *shape,
		       struct rng *rng)
{
	double bound = 1 / sqrt(layer->in);

	(void)shape;
	for (size_t k = 0; k < layer->count; k++)
		weight[layer->first + k] = rng_uniform(rng, -bound, bound);
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const struct rows rows = { layer->in, layer->out, NULL };

	layer_start_sums(layer, pass->weight, y);
	rows_combine(&rows, pass->weight + layer->first, pass->x, y);
	activation_forward(layer, pass, y);
}

static void backward(const struct layer *layer, const struct pass *pass)
{
	const struct rows rows = { layer->in, layer->out, NULL };
	double room[NET_MAX_WIDTH];
	const double *dsum = activation_backward(layer, pass, room);

	if (pass->dweight) {
		rows_accumulate(&rows, pass->dweight + layer->first, pass->x, dsum);
		layer_bias_gradient(layer, dsum, pass->dweight);
	}
	if (pass->dx)
		rows_project(&rows, pass->weight + layer->first, dsum, pass->dx);
}

static void edges(const struct layer *layer, const double *weight, int i, double x, double *y)
{
	for (int j = 0; j < layer->out; j++)
		y[j] += x * weight[layer_weight(layer, i, 0, j)];
}

static void edge_terms(const struct layer *layer, const double *weight, int i, int j, double x,
		       double *term)
{
	(void)layer;
	(void)weight;
	(void)i;
	(void)j;
	term[0] = x;
}

static void emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		 int *y)
{
	bool ramp = layer->activation == ACT_RELU || layer->activation == ACT_LEAKY_RELU;
	double *by_output __autofree = NEW(double, (size_t)layer->in * layer->out);

	for (int i = 0; i < layer->in; i++)
		for (int j = 0; j < layer->out; j++)
			by_output[j * layer->in + i] = weight[layer_weight(layer, i, 0, j)];
	to->dense(to, x, layer->in, by_output, layer->has_bias ? weight + layer->bias : NULL,
		  ramp ? layer->slope : 1, y, layer->out);
	if (!ramp)
		activation_emit(layer, to, y);
}

const struct layer_type dense_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.initialize = initialize,
	.forward = forward,
	.backward = backward,
	.emit = emit,
	.edges = edges,
	.edge_terms = edge_terms,
	.linear = true,
	.activates = true,
};
