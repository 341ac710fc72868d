// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * pykan's nodes: output j is bias[j] + scale[j] times the product of the next factors[j] inputs.
 * A node of one factor is a plain sum node. The scales are the layer's extras.
 */
#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	int total = 0;

	if (!layer->factors || !layer->has_bias)
		return fail(EINVAL, "a product layer has biases and a list of factors");
	for (int j = 0; j < layer->out; j++) {
		int ret = layer_check_range("a product's factors", layer->factors[j], 1, layer->in);

		if (ret)
			return ret;
		total += layer->factors[j];
	}
	if (total != layer->in)
		return fail(EINVAL,
			    "the products have %d factors; expected one for each of %d inputs",
			    total, layer->in);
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

static void lower(const struct layer *layer, const double *weight, struct lowering *lowering,
		  const int *x, int *y)
{
	for (int j = 0; j < layer->out; j++) {
		int value = *x++;

		for (int k = 1; k < layer->factors[j]; k++)
			value = lower_operator(lowering, EXPR_MUL, value, *x++);
		y[j] = lower_affine(lowering, value, weight[layer->extra + j],
				    weight[layer->bias + j]);
	}
}

const struct layer_type product_type = {
	.architecture = ARCH_KAN,
	.lay_out = lay_out,
	.forward = forward,
	.backward = backward,
	.lower = lower,
};
