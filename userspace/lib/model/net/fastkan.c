// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * FastKAN: the bases are exp(-((u - centre) / spacing)^2), where the spacing is that of the
 * centres and u is the input or its LayerNorm. The base path always sees the input itself.
 * With a LayerNorm, the record of the edges is followed by u and the norm's own record.
 */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

static size_t norm_share(const struct layer *layer)
{
	return layer->in + NORM_RECORD(layer->in);
}

static struct norm norm_of(const struct layer *layer)
{
	return (struct norm){ layer->in, layer->extra, layer->extra + layer->in,
			      NET_USUAL_EPSILON };
}

static double sigma_of(const struct layer *layer)
{
	return fabs(layer->knot[layer->grid - 1] - layer->knot[0]) / (layer->grid - 1) * M_SQRT1_2;
}

static int lay_out(struct layer *layer)
{
	int ret = layer_check_range("the number of centres", layer->grid, 2, NET_MAX_BASES);

	if (ret)
		return ret;
	edges_lay_out(layer, layer->grid, layer->grid);
	layer->knots = layer->grid;
	if (layer->normalize) {
		layer->extras = 2 * (size_t)layer->in;
		layer->record += norm_share(layer);
	}
	return 0;
}

/* The cache is 1 / sigma for each centre. */
static int prepare(struct layer *layer)
{
	if (sigma_of(layer) == 0)
		return fail(EINVAL, "the first and last centres are both %g; expected a range",
			    layer->knot[0]);
	free(layer->cache);
	layer->cache = NEW(double, layer->grid);
	for (int g = 0; g < layer->grid; g++)
		layer->cache[g] = 1 / sigma_of(layer);
	return 0;
}

static void initialize(const struct layer *layer, double *weight, const struct net_shape *shape,
		       struct rng *rng)
{
	(void)shape;
	edges_initialize(layer, weight, 0.1, rng);
	for (int i = 0; layer->normalize && i < layer->in; i++)
		weight[norm_of(layer).gain + i] = 1;
}

static void expand(const struct layer *layer, const double *weight, const struct expansion *at)
{
	(void)weight;
	gaussians_expand(layer, layer->cache, at);
}

static double *normalized(const struct layer *layer, const struct pass *pass)
{
	return pass->record + layer->record - norm_share(layer);
}

static void forward(const struct layer *layer, const struct pass *pass, double *y)
{
	const struct norm norm = norm_of(layer);
	struct pass inner = *pass;

	if (!layer->normalize) {
		edges_forward(layer, pass, y);
		return;
	}
	inner.record = normalized(layer, pass) + layer->in;
	norm_forward(&norm, &inner, normalized(layer, pass));
	edges_forward_split(layer, pass, normalized(layer, pass), y);
}

static void backward(const struct layer *layer, const struct pass *pass)
{
	const struct norm norm = norm_of(layer);
	struct pass inner = *pass;
	double du[NET_MAX_WIDTH];

	if (!layer->normalize) {
		edges_backward(layer, pass);
		return;
	}
	edges_backward_split(layer, pass, normalized(layer, pass), du);
	inner.record = normalized(layer, pass) + layer->in;
	inner.dy = du;
	norm_backward(&norm, &inner);
}

static int breaks(const struct layer *layer, const double *weight, int i, double *points)
{
	double sigma[NET_MAX_BASES];

	(void)weight;
	(void)i;
	for (int g = 0; g < layer->grid; g++)
		sigma[g] = sigma_of(layer);
	return gaussians_breaks(layer->knot, sigma, layer->grid, points);
}

static void formula(const struct layer *layer, const double *weight, struct emitter *to, int i,
		    int x, int *y)
{
	for (int g = 0; g < layer->grid; g++)
		emit_term(layer, weight, to, i, g,
			  emit_gaussian(to, x, layer->knot[g], sigma_of(layer)), y);
}

static void emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		 int *y)
{
	const struct norm norm = norm_of(layer);
	int u[NET_MAX_WIDTH], base[NET_MAX_WIDTH];

	if (!layer->normalize) {
		edges_emit(layer, weight, to, x, y);
		return;
	}
	norm_emit(&norm, weight, to, x, u);
	edges_emit_part(layer, weight, EDGE_BASES, to, u, y);
	if (layer->base == BASE_NONE)
		return;
	edges_emit_part(layer, weight, EDGE_BASE_PATH, to, x, base);
	for (int j = 0; j < layer->out; j++)
		y[j] = to->apply(to, EXPR_ADD, y[j], base[j]);
}

const struct layer_type fastkan_type = {
	.architecture = ARCH_FASTKAN,
	.lay_out = lay_out,
	.prepare = prepare,
	.initialize = initialize,
	.forward = forward,
	.backward = backward,
	.emit = emit,
	.expand = expand,
	.breaks = breaks,
	.formula = formula,
	.describe = gaussians_describe,
};
