// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Layers that select instead of computing: the greatest of a group, and a value within limits. */
#include <float.h>
#include <string.h>

#include "model/net/layer.h"

static int maximum_lay_out(struct layer *layer)
{
	return layer->has_bias ? fail(EINVAL, "a maximum layer has no biases") : 0;
}

/* The place of the greatest of @count values, or of a NaN. */
static int greatest(const double *x, int count)
{
	int best = 0;

	for (int k = 1; k < count; k++)
		if (x[k] > x[best] || isnan(x[k]))
			best = k;
	return best;
}

static void maximum_forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const double *x = pass->x;

	for (int j = 0; j < layer->out; x += layer->factors[j++])
		y[j] = x[greatest(x, layer->factors[j])];
}

static void maximum_backward(const struct layer *layer, const struct pass *pass)
{
	if (!pass->dx)
		return;
	memset(pass->dx, 0, layer->in * sizeof(*pass->dx));
	for (int j = 0, i = 0; j < layer->out; i += layer->factors[j++])
		pass->dx[i + greatest(pass->x + i, layer->factors[j])] = pass->dy[j];
}

static void maximum_emit(const struct layer *layer, const double *weight, struct emitter *to,
			 const int *x, int *y)
{
	(void)weight;
	for (int j = 0; j < layer->out; j++) {
		y[j] = *x++;
		for (int k = 1; k < layer->factors[j]; k++)
			y[j] = to->apply(to, EXPR_MAX, y[j], *x++);
	}
}

const struct layer_type maximum_type = {
	.architecture = ARCH_MLP,
	.lay_out = maximum_lay_out,
	.forward = maximum_forward,
	.backward = maximum_backward,
	.emit = maximum_emit,
	.grouped = true,
};

static int clamp_lay_out(struct layer *layer)
{
	if (layer->in != layer->out || layer->has_bias)
		return fail(EINVAL, "a clamp has no biases, and as many outputs as inputs");
	layer->extras = 2 * (size_t)layer->out;
	return 0;
}

/* Where the limits cross, the upper one wins. */
static struct hold limits(const struct layer *layer, const double *weight, int j)
{
	double high = weight[layer->extra + layer->out + j];

	return (struct hold){ fmin(weight[layer->extra + j], high), high };
}

static void clamp_forward(const struct layer *layer, const struct pass *pass, double *y)
{
	for (int j = 0; j < layer->out; j++)
		y[j] = hold_value(limits(layer, pass->weight, j), pass->x[j]);
}

static void clamp_backward(const struct layer *layer, const struct pass *pass)
{
	for (int j = 0; j < layer->out; j++) {
		double y = hold_value(limits(layer, pass->weight, j), pass->x[j]);
		size_t upper = layer->extra + layer->out + j;

		if (pass->dx)
			pass->dx[j] = y == pass->x[j] ? pass->dy[j] : 0;
		if (pass->dweight && y != pass->x[j])
			pass->dweight[y == pass->weight[upper] ? upper : layer->extra + j] +=
				pass->dy[j];
	}
}

int emit_clamp(struct emitter *to, int x, struct hold hold)
{
	if (hold.low > -FLT_MAX)
		x = to->apply(to, EXPR_MAX, x, to->constant(to, hold.low));
	if (hold.high < FLT_MAX)
		x = to->apply(to, EXPR_MIN, x, to->constant(to, hold.high));
	return x;
}

static void clamp_emit(const struct layer *layer, const double *weight, struct emitter *to,
		       const int *x, int *y)
{
	struct hold *hold __autofree = NEW(struct hold, layer->out);

	for (int j = 0; j < layer->out; j++)
		hold[j] = limits(layer, weight, j);
	if (to->clamp)
		to->clamp(to, x, layer->out, hold, y);
	for (int j = 0; !to->clamp && j < layer->out; j++)
		y[j] = emit_clamp(to, x[j], hold[j]);
}

const struct layer_type clamp_type = {
	.architecture = ARCH_MLP,
	.lay_out = clamp_lay_out,
	.forward = clamp_forward,
	.backward = clamp_backward,
	.emit = clamp_emit,
};
