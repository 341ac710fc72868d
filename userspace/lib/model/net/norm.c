// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * LayerNorm: y = shift + gain z, with z = (x - mean) / sqrt(variance + epsilon) over the layer's
 * inputs. The record holds z, then the reciprocal of that root.
 */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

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
	z[n] = 1 / sqrt(squares / n + norm->epsilon);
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

static int emit_mean(struct emitter *to, const int *x, int count, double offset)
{
	double share[NET_MAX_WIDTH];
	int mean;

	for (int i = 0; i < count; i++)
		share[i] = 1.0 / count;
	to->dense(to, x, count, share, &offset, 1, &mean, 1);
	return mean;
}

void norm_emit(const struct norm *norm, const double *weight, struct emitter *to, const int *x,
	       int *y)
{
	int square[NET_MAX_WIDTH], mean, root, scale;

	/* Inputs that nearly agree differ exactly, while their mean is rounded at its own size. */
	y[0] = to->constant(to, 0);
	for (int i = 1; i < norm->count; i++)
		y[i] = to->apply(to, EXPR_SUB, x[i], x[0]);
	mean = emit_mean(to, y, norm->count, 0);
	for (int i = 0; i < norm->count; i++) {
		y[i] = to->apply(to, EXPR_SUB, y[i], mean);
		square[i] = to->apply(to, EXPR_MUL, y[i], y[i]);
	}
	root = to->apply(to, EXPR_SQRT, emit_mean(to, square, norm->count, norm->epsilon), 0);
	scale = to->apply(to, EXPR_DIV, to->constant(to, 1), root);
	for (int i = 0; i < norm->count; i++)
		y[i] = to->affine(to, to->apply(to, EXPR_MUL, y[i], scale), weight[norm->gain + i],
				  weight[norm->shift + i]);
}

static int lay_out(struct layer *layer)
{
	if (layer->in != layer->out || !layer->has_bias)
		return fail(EINVAL, "a LayerNorm has biases, and as many outputs as inputs");
	if (!(layer->epsilon >= 0 && layer->epsilon < 1e30))
		return fail(EINVAL, "the LayerNorm's epsilon is %g; expected a positive number",
			    layer->epsilon);
	layer->extras = layer->in;
	layer->record = NORM_RECORD(layer->in);
	return 0;
}

static struct norm norm_of(const struct layer *layer)
{
	return (struct norm){ layer->in, layer->extra, layer->bias,
			      layer->epsilon ?: NET_USUAL_EPSILON };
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

static void emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		 int *y)
{
	const struct norm norm = norm_of(layer);

	norm_emit(&norm, weight, to, x, y);
}

const struct layer_type norm_type = {
	.architecture = ARCH_MLP,
	.lay_out = lay_out,
	.forward = forward,
	.backward = backward,
	.emit = emit,
};
