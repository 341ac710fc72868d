// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ChebyKAN: the bases are T(n) of z = tanh(x), with T(n + 1) = 2 z T(n) - T(n - 1). */
#include <math.h>

#include "model/net/layer.h"

static int lay_out(struct layer *layer)
{
	int ret = layer_check_range("the degree", layer->grid, 0, NET_MAX_BASES);

	if (!ret)
		edges_lay_out(layer, layer->grid + 1, layer->grid + 1);
	return ret;
}

static void initialize(const struct layer *layer, double *weight, const struct net_shape *shape,
		       struct rng *rng)
{
	(void)shape;
	edges_initialize(layer, weight, 1.0 / (layer->in * (layer->grid + 1)), rng);
}

/*
 * Leibniz's rule carries derivatives by x through the recurrence. It runs over all inputs at
 * once, because each input's is a chain of dependent operations.
 */
VECTORIZED static void expand(const struct layer *layer, const double *weight,
			      const struct expansion *at)
{
	static const double binomial[JET_PLANES][JET_PLANES] = {
		{ 1 }, { 1, 1 }, { 1, 2, 1 }, { 1, 3, 3, 1 }
	};
	double z[JET_PLANES * NET_MAX_WIDTH], ring[2][JET_PLANES * NET_MAX_WIDTH];
	const int count = at->count, all = at->planes * count, live = layer->live;

	(void)weight;
	activation_expand(ACT_TANH, 0, at->x, count, at->planes, z);
	for (int k = 0; k < all; k++) {
		ring[0][k] = k < count;
		ring[1][k] = z[k];
	}
	for (int n = 0; n <= layer->grid; n++) {
		double *restrict now = ring[n % 2];
		const double *restrict last = ring[1 - n % 2];

		for (int k = 0; n > 1 && k < all; k++)
			now[k] = -now[k];
		/* NOLINTBEGIN(clang-analyzer-core.Undefined*): every index is below @all */
		for (int p = 0; n > 1 && p < at->planes; p++)
			for (int q = 0; q <= p; q++)
				for (int k = 0; k < count; k++)
					now[p * count + k] += 2 * binomial[p][q] *
							      z[q * count + k] *
							      last[(p - q) * count + k];
		/* NOLINTEND(clang-analyzer-core.Undefined*) */
		for (int k = 0; k < all; k++)
			at->term[k * live + n] = now[k];
	}
}

/* T(n) has an extreme every pi cosh(x) / n, and the last near x = log(n). */
static int breaks(const struct layer *layer, const double *weight, int i, double *points)
{
	double x = 0, exp_x = 1;
	int count = 0;

	(void)weight;
	(void)i;
	points[count++] = 0;
	while (exp_x < 8 * (layer->grid + 1)) {
		x += fmin(M_PI / 2 * (exp_x + 1 / exp_x) / (layer->grid + 1), 1);
		exp_x = portable_exp(x);
		points[count++] = x;
		points[count++] = -x;
	}
	return count;
}

static void formula(const struct layer *layer, const double *weight, struct emitter *to, int i,
		    int x, int *y)
{
	int z = to->apply(to, EXPR_TANH, x, x), twice = to->affine(to, z, 2, 0);
	int now = to->constant(to, 1), next = z;

	for (int n = 0; n <= layer->grid; n++) {
		int later = to->apply(to, EXPR_SUB, to->apply(to, EXPR_MUL, twice, next), now);

		emit_term(layer, weight, to, i, n, now, y);
		now = next;
		next = later;
	}
}

static void describe(const struct layer *layer, FILE *text)
{
	fprintf(text, "degree %d", layer->grid);
}

const struct layer_type chebyshev_type = {
	.architecture = ARCH_CHEBYKAN,
	.lay_out = lay_out,
	.initialize = initialize,
	.forward = edges_forward,
	.backward = edges_backward,
	.emit = edges_emit,
	.describe = describe,
	.expand = expand,
	.breaks = breaks,
	.formula = formula,
};
