// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A sparse affine layer: each output is a weighted sum of a few inputs of its own. It serves for
 * a skip connection, a scaling, and an activation by itself. The weights are the layer's extras.
 */
#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	if (!layer->has_bias)
		return fail(EINVAL, "a sum layer has biases");
	layer->extras = layer->in;
	return activation_lay_out(layer);
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	layer_start_sums(layer, pass->weight, y);
	for (int j = 0, i = 0; j < layer->out; j++)
		for (int k = 0; k < layer->factors[j]; k++, i++)
			y[j] += pass->weight[layer->extra + i] * pass->x[i];
	activation_forward(layer, pass, y);
}

static void backward(const struct layer *layer, const struct pass *pass)
{
	double room[NET_MAX_WIDTH];
	const double *dsum = activation_backward(layer, pass, room);

	if (pass->dweight)
		layer_bias_gradient(layer, dsum, pass->dweight);
	for (int j = 0, i = 0; j < layer->out; j++) {
		for (int k = 0; k < layer->factors[j]; k++, i++) {
			if (pass->dweight)
				pass->dweight[layer->extra + i] += dsum[j] * pass->x[i];
			if (pass->dx)
				pass->dx[i] = dsum[j] * pass->weight[layer->extra + i];
		}
	}
}

static void emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		 int *y)
{
	for (int j = 0, i = 0; j < layer->out; j++) {
		y[j] = to->constant(to, weight[layer->bias + j]);
		for (int k = 0; k < layer->factors[j]; k++, i++)
			y[j] = to->apply(to, EXPR_ADD, y[j],
					 to->affine(to, x[i], weight[layer->extra + i], 0));
	}
	activation_emit(layer, to, y);
}

const struct layer_type sum_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.forward = forward,
	.backward = backward,
	.emit = emit,
	.grouped = true,
	.activates = true,
};
