// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * LayerNorm: y = shift + gain z, with z = (x - mean) / sqrt(variance + EPSILON) over the layer's
 * inputs. The record holds z, then the reciprocal of that root.
 */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

#define EPSILON 1e-5 /* PyTorch's */

void norm_forward(const struct norm *norm, const struct pass *pass, double *y)
{
	double mean = 0, squares = 0, *z = pass->record;
	int n = norm->count;

	for (int i = 0; i < n; i++)
		mean += pass->x[i] / n;
	for (int i = 0; i < n; i++) {
		z[i] = pass->x[i] - mean;
		squares += z[i] * z[i];
	}
	z[n] = 1 / sqrt(squares / n + EPSILON);
	for (int i = 0; i < n; i++) {
		z[i] *= z[n];
		y[i] = pass->weight[norm->shift + i] + pass->weight[norm->gain + i] * z[i];
	}
}

/* dx = (dz - mean(dz) - z mean(dz z)) / root */
void norm_backward(const struct norm *norm, const struct pass *pass)
{
	const double *z = pass->record, *gain = pass->weight + norm->gain;
	double mean = 0, along = 0;
	int n = norm->count;

	for (int i = 0; i < n; i++) {
		mean += pass->dy[i] * gain[i] / n;
		along += pass->dy[i] * gain[i] * z[i] / n;
	}
	for (int i = 0; pass->dweight && i < n; i++) {
		pass->dweight[norm->gain + i] += pass->dy[i] * z[i];
		pass->dweight[norm->shift + i] += pass->dy[i];
	}
	for (int i = 0; pass->dx && i < n; i++)
		pass->dx[i] += (pass->dy[i] * gain[i] - mean - z[i] * along) * z[n];
}

static int lower_mean(struct lowering *lowering, const int *x, int count, double offset)
{
	double share[NET_MAX_WIDTH];
	int mean;

	for (int i = 0; i < count; i++)
		share[i] = 1.0 / count;
	lower_dense(lowering, x, count, share, &offset, 1, &mean, 1);
	return mean;
}

void norm_lower(const struct norm *norm, const double *weight, struct lowering *lowering,
		const int *x, int *y)
{
	int square[NET_MAX_WIDTH], mean, root, scale;

	/* Inputs that nearly agree differ exactly, while their mean is rounded at its own size. */
	y[0] = lower_constant(lowering, 0);
	for (int i = 1; i < norm->count; i++)
		y[i] = lower_operator(lowering, EXPR_SUB, x[i], x[0]);
	mean = lower_mean(lowering, y, norm->count, 0);
	for (int i = 0; i < norm->count; i++) {
		y[i] = lower_operator(lowering, EXPR_SUB, y[i], mean);
		square[i] = lower_operator(lowering, EXPR_MUL, y[i], y[i]);
	}
	root = lower_operator(lowering, EXPR_SQRT,
			      lower_mean(lowering, square, norm->count, EPSILON), 0);
	scale = lower_operator(lowering, EXPR_DIV, lower_constant(lowering, 1), root);
	for (int i = 0; i < norm->count; i++)
		y[i] = lower_affine(lowering, lower_operator(lowering, EXPR_MUL, y[i], scale),
				    weight[norm->gain + i], weight[norm->shift + i]);
}

static int lay_out(struct layer *layer)
{
	if (layer->in != layer->out || !layer->has_bias)
		return fail(EINVAL, "a LayerNorm has biases, and as many outputs as inputs");
	layer->extras = layer->in;
	layer->record = NORM_RECORD(layer->in);
	return 0;
}

static struct norm norm_of(const struct layer *layer)
{
	return (struct norm){ layer->in, layer->extra, layer->bias };
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const struct norm norm = norm_of(layer);

	norm_forward(&norm, pass, y);
}

static void backward(const struct layer *layer, const struct pass *pass)
{
	const struct norm norm = norm_of(layer);

	if (pass->dx)
		memset(pass->dx, 0, layer->in * sizeof(*pass->dx));
	norm_backward(&norm, pass);
}

static void lower(const struct layer *layer, const double *weight, struct lowering *lowering,
		  const int *x, int *y)
{
	const struct norm norm = norm_of(layer);

	norm_lower(&norm, weight, lowering, x, y);
}

const struct layer_type norm_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.forward = forward,
	.backward = backward,
	.lower = lower,
};
