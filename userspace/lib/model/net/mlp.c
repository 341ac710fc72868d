// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The layer of a multilayer perceptron: y = activation(bias + x w). */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	if (layer->base != BASE_NONE)
		return fail(EINVAL, "a dense layer has no base path");
	if (layer->activation != ACT_LEAKY_RELU)
		layer->slope = 0;
	if (!(fabs(layer->slope) <= 1))
		return fail(EINVAL, "the leaky ReLU's slope is %g; expected -1 to 1", layer->slope);
	layer->terms = 1;
	layer->live = 1;
	layer->record = (size_t)GRADIENT_PLANES * layer->out;
	return 0;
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

void layer_activate(const struct layer *layer, double *y)
{
	double value[NET_MAX_WIDTH];

	activation_expand(layer->activation, layer->slope, y, layer->out, 1, value);
	memcpy(y, value, layer->out * sizeof(*y));
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const struct rows rows = { layer->in, layer->out, NULL };

	layer_start_sums(layer, pass->weight, y);
	rows_combine(&rows, pass->weight + layer->first, pass->x, y);
	if (layer->activation == ACT_NONE)
		return;
	activation_expand(layer->activation, layer->slope, y, layer->out, GRADIENT_PLANES,
			  pass->record);
	memcpy(y, pass->record, layer->out * sizeof(*y));
}

VECTORIZED static void backward(const struct layer *layer, const struct pass *pass)
{
	const struct rows rows = { layer->in, layer->out, NULL };
	const double *dsum = pass->dy;
	double scaled[NET_MAX_WIDTH];

	if (layer->activation != ACT_NONE) {
		for (int j = 0; j < layer->out; j++)
			scaled[j] = dsum[j] * pass->record[layer->out + j];
		dsum = scaled;
	}
	if (pass->dweight) {
		rows_accumulate(&rows, pass->dweight + layer->first, pass->x, dsum);
		layer_bias_gradient(layer, dsum, pass->dweight);
	}
	if (pass->dx)
		rows_project(&rows, pass->weight + layer->first, dsum, pass->dx);
}

static void evaluate_activation(const void *context, int i, double x, double *y)
{
	const struct layer *layer = context;

	(void)i;
	activation_expand(layer->activation, 0, &x, 1, 1, y);
}

static int outline_activation(const void *context, int i, double *points)
{
	(void)context;
	(void)i;
	return activation_breaks(points);
}

static void lower(const struct layer *layer, const double *weight, struct lowering *lowering,
		  const int *x, int *y)
{
	const struct curves curve = { evaluate_activation, outline_activation, layer };
	bool ramp = layer->activation == ACT_RELU || layer->activation == ACT_LEAKY_RELU;
	double *by_output __autofree = NEW(double, (size_t)layer->in * layer->out);

	for (int i = 0; i < layer->in; i++)
		for (int j = 0; j < layer->out; j++)
			by_output[j * layer->in + i] = weight[layer_weight(layer, i, 0, j)];
	lower_dense(lowering, x, layer->in, by_output,
		    layer->has_bias ? weight + layer->bias : NULL, ramp ? layer->slope : 1, y,
		    layer->out);
	if (!ramp && layer->activation != ACT_NONE)
		lower_map(lowering, y, layer->out, &curve, y);
}

const struct layer_type dense_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.initialize = initialize,
	.forward = forward,
	.backward = backward,
	.lower = lower,
};
