// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ER-KAN: y[j] = bias[j] + sum over i and g of w[i][g][j] exp(-(x[i] - c[g])^2 / (2 sigma[g]^2)).
 *
 * The centres are fixed and the widths trained, as logarithms so that they stay positive. In the
 * variant without sharing, every edge trains centres and widths of its own.
 */
#include <math.h>

#include "model/net/layer.h"

static int check_centres(const struct layer *layer)
{
	return layer_check_range("the number of centres", layer->grid, 1, NET_MAX_BASES);
}

static double first_log_sigma(const struct layer *layer, const struct net_shape *shape)
{
	return (float)log(shape->sigma ?: 1.0 / layer->grid);
}

static int shared_lay_out(struct layer *layer)
{
	int ret = check_centres(layer);

	if (ret)
		return ret;
	edges_lay_out(layer, layer->grid, layer->grid);
	layer->knots = layer->grid;
	layer->extras = layer->grid;
	return 0;
}

static void shared_initialize(const struct layer *layer, double *weight,
			      const struct net_shape *shape, struct rng *rng)
{
	edges_initialize(layer, weight, 1 / sqrt(layer->in * layer->grid), rng);
	for (int g = 0; g < layer->grid; g++)
		weight[layer->extra + g] = first_log_sigma(layer, shape);
}

static void shared_expand(const struct layer *layer, const double *weight,
			  const struct expansion *at)
{
	double inverse_sigma[NET_MAX_BASES];

	for (int g = 0; g < layer->grid; g++)
		inverse_sigma[g] = -weight[layer->extra + g];
	exp_all(inverse_sigma, layer->grid);
	gaussians_expand(layer, inverse_sigma, at);
}

/* If f(p) is derivative p by x, its derivative by log(sigma) is -p f(p) - (x - c) f(p + 1). */
VECTORIZED static void shared_extra_gradient(const struct layer *layer, const struct expansion *at,
					     const double *dterm, double *dweight)
{
	size_t plane = (size_t)at->count * layer->live;
	double *restrict dlog_sigma = dweight + layer->extra;

	for (int p = 0; p + 1 < at->planes; p++) {
		for (int i = 0; i < at->count; i++) {
			size_t k = p * plane + (size_t)i * layer->live;
			const double *f = at->term + k, x = at->x[i];

			for (int g = 0; g < layer->grid; g++)
				dlog_sigma[g] -= dterm[k + g] *
						 (p * f[g] + (x - layer->knot[g]) * f[plane + g]);
		}
	}
}

static int outline(const double *centre, const double *log_sigma, size_t count, double *points)
{
	double *sigma __autofree = xmemdup(log_sigma, count * sizeof(*sigma));

	exp_all(sigma, count);
	return gaussians_breaks(centre, sigma, count, points);
}

static int shared_breaks(const struct layer *layer, const double *weight, int i, double *points)
{
	(void)i;
	return outline(layer->knot, weight + layer->extra, layer->grid, points);
}

static size_t shared_log_widths(const struct layer *layer)
{
	return layer->extras;
}

static void shared_formula(const struct layer *layer, const double *weight, struct emitter *to,
			   int i, int x, int *y)
{
	for (int g = 0; g < layer->grid; g++)
		emit_term(layer, weight, to, i, g,
			  emit_gaussian(to, x, layer->knot[g], exp(weight[layer->extra + g])), y);
}

const struct layer_type gaussian_type = {
	.architecture = ARCH_ERKAN,
	.lay_out = shared_lay_out,
	.initialize = shared_initialize,
	.forward = edges_forward,
	.backward = edges_backward,
	.emit = edges_emit,
	.describe = gaussians_describe,
	.log_widths = shared_log_widths,
	.expand = shared_expand,
	.extra_gradient = shared_extra_gradient,
	.breaks = shared_breaks,
	.formula = shared_formula,
};

/* One for each weight of w. The record holds all their values, then all their 1 / sigma. */
static size_t gaussians(const struct layer *layer)
{
	return (size_t)layer->in * layer->grid * layer->out;
}

static int unshared_lay_out(struct layer *layer)
{
	if (layer->base != BASE_NONE)
		return fail(EINVAL, "a layer of per-edge Gaussians has no base path");
	layer->terms = layer->grid;
	layer->live = layer->grid;
	layer->extras = 2 * gaussians(layer);
	layer->record = 2 * gaussians(layer);
	return check_centres(layer);
}

static void unshared_initialize(const struct layer *layer, double *weight,
				const struct net_shape *shape, struct rng *rng)
{
	double *centre = weight + layer->extra, *log_sigma = centre + gaussians(layer);

	edges_initialize(layer, weight, 1 / sqrt(layer->in * layer->grid), rng);
	for (size_t k = 0; k < gaussians(layer); k++) {
		centre[k] = spaced_evenly(shape->span ?: 1, (int)(k / layer->out % layer->grid),
					  layer->grid - 1);
		log_sigma[k] = first_log_sigma(layer, shape);
	}
}

static double edge_gaussian(const struct layer *layer, const double *weight, int i, int t, int j,
			    double x)
{
	const double *centre = weight + layer->extra + layer_weight(layer, i, t, j) - layer->first;

	return portable_exp(
		gaussian_exponent((x - *centre) * portable_exp(-centre[gaussians(layer)])));
}

VECTORIZED static void edge_gaussians_add(const struct layer *layer, const double *weight, int i,
					  double x, double *restrict y)
{
	size_t out = layer->out;
	double value[NET_MAX_WIDTH];

	for (int t = 0; t < layer->terms; t++) {
		const double *w = weight + layer_weight(layer, i, t, 0);
		const double *centre = w + (layer->extra - layer->first);
		const double *log_sigma = centre + gaussians(layer);

		for (size_t j = 0; j < out; j++)
			value[j] = gaussian_exponent((x - centre[j]) * portable_exp(-log_sigma[j]));
		for (size_t j = 0; j < out; j++)
			y[j] += w[j] * portable_exp(value[j]);
	}
}

VECTORIZED static void unshared_forward(const struct layer *layer, const struct pass *pass,
					double *restrict y)
{
	size_t all = gaussians(layer), each = all / layer->in;
	const double *w = pass->weight + layer->first, *centre = pass->weight + layer->extra;
	double *restrict value = pass->record, *restrict inverse_sigma = pass->record + all;

	for (size_t k = 0; k < all; k++)
		inverse_sigma[k] = -centre[all + k];
	exp_all(inverse_sigma, all);
	for (int i = 0; i < layer->in; i++)
		for (size_t k = i * each; k < (i + 1) * each; k++)
			value[k] = gaussian_exponent((pass->x[i] - centre[k]) * inverse_sigma[k]);
	exp_all(value, all);
	layer_start_sums(layer, pass->weight, y);
	for (size_t k = 0; k < all; k += layer->out)
		for (int j = 0; j < layer->out; j++)
			y[j] += w[k + j] * value[k + j];
}

static void unshared_backward(const struct layer *layer, const struct pass *pass)
{
	const double *w = pass->weight + layer->first, *centre = pass->weight + layer->extra;
	size_t all = gaussians(layer), k = 0;
	const double *value = pass->record, *inverse_sigma = pass->record + all;

	for (int i = 0; i < layer->in; i++) {
		double dx = 0;

		for (int g = 0; g < layer->grid; g++) {
			for (int j = 0; j < layer->out; j++, k++) {
				double offset = pass->x[i] - centre[k], dw = pass->dy[j] * value[k];
				double dcentre = dw * w[k] * offset * inverse_sigma[k] *
						 inverse_sigma[k];

				dx -= dcentre;
				if (!pass->dweight)
					continue;
				pass->dweight[layer->first + k] += dw;
				pass->dweight[layer->extra + k] += dcentre;
				pass->dweight[layer->extra + all + k] += dcentre * offset;
			}
		}
		if (pass->dx)
			pass->dx[i] = dx;
	}
	if (pass->dweight)
		layer_bias_gradient(layer, pass->dy, pass->dweight);
}

static int unshared_breaks(const struct layer *layer, const double *weight, int i, double *points)
{
	size_t each = gaussians(layer) / layer->in;
	const double *centre = weight + layer->extra + i * each;

	return outline(centre, centre + gaussians(layer), each, points);
}

static void own_terms(const struct layer *layer, const double *weight, int i, int j, double x,
		      double *term)
{
	for (int t = 0; t < layer->terms; t++)
		term[t] = edge_gaussian(layer, weight, i, t, j, x);
}

static size_t own_log_widths(const struct layer *layer)
{
	return layer->extras / 2;
}

static void own_describe(const struct layer *layer, FILE *text)
{
	fprintf(text, "%d centres per edge", layer->grid);
}

static void unshared_formula(const struct layer *layer, const double *weight, struct emitter *to,
			     int i, int x, int *y)
{
	for (int t = 0; t < layer->terms; t++) {
		for (int j = 0; j < layer->out; j++) {
			const double *w = weight + layer_weight(layer, i, t, j);
			const double *centre = w + (layer->extra - layer->first);
			int bump = emit_gaussian(to, x, *centre, exp(centre[gaussians(layer)]));

			y[j] = to->apply(to, EXPR_ADD, y[j], to->affine(to, bump, *w, 0));
		}
	}
}

const struct layer_type edge_gaussian_type = {
	.architecture = ARCH_ERKAN,
	.lay_out = unshared_lay_out,
	.initialize = unshared_initialize,
	.forward = unshared_forward,
	.backward = unshared_backward,
	.emit = edges_emit,
	.describe = own_describe,
	.edges = edge_gaussians_add,
	.edge_terms = own_terms,
	.log_widths = own_log_widths,
	.breaks = unshared_breaks,
	.formula = unshared_formula,
};
