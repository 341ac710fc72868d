// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Products, such as pykan's nodes: output j is bias[j] + scale[j] times the product of the next factors[j] inputs.
 * A node of one factor is a plain sum node. The scales are the layer's extras.
 */
#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	if (!layer->has_bias)
		return fail(EINVAL, "a product layer has biases");
	layer->extras = layer->out;
	return 0;
}

/* Leaves out factor @but, unless that is -1. */
static double product(const double *x, int count, int but)
{
	double result = 1;

	for (int k = 0; k < count; k++)
		result *= k == but ? 1 : x[k];
	return result;
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const double *x = pass->x;

	for (int j = 0; j < layer->out; x += layer->factors[j++])
		y[j] = pass->weight[layer->bias + j] +
		       pass->weight[layer->extra + j] * product(x, layer->factors[j], -1);
}

static void backward(const struct layer *layer, const struct pass *pass)
{
	for (int j = 0, i = 0; j < layer->out; i += layer->factors[j++]) {
		const double *x = pass->x + i;
		int count = layer->factors[j];

		if (pass->dweight) {
			pass->dweight[layer->bias + j] += pass->dy[j];
			pass->dweight[layer->extra + j] += pass->dy[j] * product(x, count, -1);
		}
		for (int k = 0; pass->dx && k < count; k++)
			pass->dx[i + k] = pass->dy[j] * pass->weight[layer->extra + j] *
					  product(x, count, k);
	}
}

static void emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		 int *y)
{
	for (int j = 0; j < layer->out; j++) {
		int value = *x++;

		for (int k = 1; k < layer->factors[j]; k++)
			value = to->apply(to, EXPR_MUL, value, *x++);
		y[j] = to->affine(to, value, weight[layer->extra + j], weight[layer->bias + j]);
	}
}

const struct layer_type product_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.forward = forward,
	.backward = backward,
	.emit = emit,
	.grouped = true,
};
