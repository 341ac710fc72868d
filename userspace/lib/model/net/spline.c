// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The B-spline KAN. On knots t, with terms over a zero length left out,
 *
 *	B(n, 0) = 1 on [t[n], t[n + 1]) and 0 elsewhere
 *	B(n, k) = (x - t[n]) / (t[n + k] - t[n]) B(n, k - 1)
 *		+ (t[n + k + 1] - x) / (t[n + k + 1] - t[n + 1]) B(n + 1, k - 1)
 *
 * Only order + 1 bases live on a knot interval, where each is a polynomial in the fraction s of
 * the interval that x has passed. The cache holds those polynomials, so the recursion runs when
 * the knots change instead of at every evaluation.
 */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

#define MAX_LIVE_BASES (NET_MAX_ORDER + 1)

static int knots_per_input(const struct layer *layer)
{
	return layer->grid + 2 * layer->order + 1;
}

/* An interval's piece is 1 / length, then coefficients [power of s][live base, padded]. */
static size_t piece_size(int order)
{
	return 1 + (size_t)(order + 1) * roundup(order + 1, LANES);
}

/* Near the ends fewer bases live, and the window moves in to stay among those that exist. */
static int first_live(const struct layer *layer, int interval)
{
	return MIN(MAX(interval - layer->order, 0), layer->grid - 1);
}

static int lay_out(struct layer *layer)
{
	int ret = layer_check_range("the grid", layer->grid, 1, NET_MAX_GRID) ?:
			  layer_check_range("the spline order", layer->order, 0, NET_MAX_ORDER);

	if (ret)
		return ret;
	edges_lay_out(layer, layer->grid + layer->order, layer->order + 1);
	layer->knots = (size_t)layer->in * knots_per_input(layer);
	return 0;
}

/* sum += (a + b s) / length * polynomial */
static void add_ramped(double *sum, const double *polynomial, int degree, double a, double b,
		       double length)
{
	for (int p = 0; length > 0 && p <= degree; p++) {
		sum[p] += a / length * polynomial[p];
		sum[p + 1] += b / length * polynomial[p];
	}
}

static void build_piece(const struct layer *layer, const double *t, int m, double *piece)
{
	int order = layer->order, knots = knots_per_input(layer),
	    stride = roundup(order + 1, LANES);
	double base[MAX_LIVE_BASES + 1][MAX_LIVE_BASES] = {}; /* base[r] is B(m - order + r, k) */
	double h = t[m + 1] - t[m];

	base[order][0] = 1;
	for (int k = 1; k <= order; k++) {
		for (int r = order - k; r <= order; r++) {
			double next[MAX_LIVE_BASES] = {};
			int n = m - order + r;

			if (n >= 0 && n + k + 1 < knots) {
				add_ramped(next, base[r], k - 1, t[m] - t[n], h, t[n + k] - t[n]);
				add_ramped(next, base[r + 1], k - 1, t[n + k + 1] - t[m], -h,
					   t[n + k + 1] - t[n + 1]);
			}
			memcpy(base[r], next, sizeof(next));
		}
	}
	*piece++ = 1 / h;
	for (int live = 0; live <= order; live++) {
		int r = first_live(layer, m) + live - (m - order);

		for (int p = 0; r >= 0 && r <= order && p <= order; p++)
			piece[p * stride + live] = base[r][p];
	}
}

static int prepare(struct layer *layer)
{
	size_t knots = knots_per_input(layer), size = piece_size(layer->order);

	free(layer->cache);
	layer->cache = NEW(double, layer->knots *size);
	for (int i = 0; i < layer->in; i++) {
		const double *t = layer->knot + i * knots;

		for (size_t m = 0; m + 1 < knots; m++) {
			if (t[m + 1] < t[m])
				return fail(
					EINVAL,
					"knot %zu of input %d is %.9g, after %.9g; knots must not decrease",
					m + 1, i, t[m + 1], t[m]);
			if (t[m + 1] > t[m])
				build_piece(layer, t, (int)m,
					    layer->cache + (i * knots + m) * size);
		}
	}
	return 0;
}

static void initialize(const struct layer *layer, double *weight, const struct net_shape *shape,
		       struct rng *rng)
{
	(void)shape;
	edges_initialize(layer, weight, 0.05 / sqrt(layer->in), rng);
}

/* The last knot at or below @x; the steps do not depend on @x, so no branch is mispredicted. */
static inline int find_interval(const double *t, int knots, double x)
{
	int m = 0;

	for (int left = knots; left > 1; left -= left / 2)
		m += t[m + left / 2] <= x ? left / 2 : 0;
	return m;
}

/* Horner's rule, carried on to the Taylor coefficients at s. */
static inline __attribute__((always_inline)) void expand_piece(const double *piece, int order,
							       double s, int planes, double *term,
							       size_t plane)
{
	int stride = roundup(order + 1, LANES);

	for (int first = 0; first <= order; first += LANES) {
		lanes taylor[JET_PLANES] = {};
		double factor = 1;

		for (int p = order; p >= 0; p--) {
			for (int d = planes - 1; d > 0; d--)
				taylor[d] = taylor[d] * s + taylor[d - 1];
			taylor[0] = taylor[0] * s +
				    *(const lanes *)(piece + 1 + p * stride + first);
		}
		for (int d = 0; d < planes; d++) {
			lanes derivative = taylor[d] * factor;

			memcpy(term + d * plane + first, &derivative,
			       MIN(LANES, order + 1 - first) * sizeof(double));
			factor *= (d + 1) * piece[0];
		}
	}
}

static inline __attribute__((always_inline)) void expand_inputs(const struct layer *layer,
								const struct expansion *at,
								int order, int planes)
{
	size_t knots = knots_per_input(layer), plane = (size_t)at->count * layer->live;
	const int live = layer->live, terms = layer->terms;

	for (int k = 0; k < at->count; k++) {
		int i = at->first + k;
		const double *t = layer->knot + i * knots, *piece;
		double x = at->x[k], s;
		int m = find_interval(t, (int)knots, x), first;

		/* The last knot starts no interval: its piece is zero, as the bases are outside. */
		m = x < t[0] ? (int)knots - 1 : m;
		piece = layer->cache + (i * knots + m) * piece_size(order);
		s = (x - t[m]) * piece[0];
		expand_piece(piece, order, s, planes, at->term + (size_t)k * live, plane);
		first = i * terms + first_live(layer, m);
		at->row[(k + 1) * live - 1] = (i + 1) * terms - 1;
		for (int r = 0; r <= order; r++)
			at->row[k * live + r] = first + r;
	}
}

/* Cubics in training are nearly all the calls, so they get a copy with the loops unrolled. */
VECTORIZED static void expand(const struct layer *layer, const double *weight,
			      const struct expansion *at)
{
	(void)weight;
	if (layer->order == 3 && at->planes == GRADIENT_PLANES)
		expand_inputs(layer, at, 3, GRADIENT_PLANES);
	else if (layer->order == 3 && at->planes == JET_PLANES)
		expand_inputs(layer, at, 3, JET_PLANES);
	else
		expand_inputs(layer, at, layer->order, MIN(at->planes, JET_PLANES));
}

static int breaks(const struct layer *layer, const double *weight, int i, double *points)
{
	size_t knots = knots_per_input(layer);

	(void)weight;
	memcpy(points, layer->knot + i * knots, knots * sizeof(*points));
	return (int)knots;
}

/* @basis times the line in @x that is 0 at @zero and 1 at @one. */
static int ramped(struct emitter *to, int basis, int x, double zero, double one)
{
	if (zero == one)
		return to->constant(to, 0);
	return to->apply(to, EXPR_MUL, basis,
			 to->affine(to, x, 1 / (one - zero), zero / (zero - one)));
}

static void formula(const struct layer *layer, const double *weight, struct emitter *to, int i,
		    int x, int *y)
{
	const double *t = layer->knot + (size_t)i * knots_per_input(layer);
	int count = knots_per_input(layer) - 1, *basis __autofree = NEW(int, count + 1);

	for (int n = 0; n <= count; n++)
		basis[n] = to->apply(to, EXPR_LESS, x, to->constant(to, t[n]));
	for (int n = 0; n < count; n++)
		basis[n] = to->apply(to, EXPR_SUB, basis[n + 1], basis[n]);
	for (int k = 1; k <= layer->order; k++, count--)
		for (int n = 0; n + 1 < count; n++)
			basis[n] = to->apply(to, EXPR_ADD, ramped(to, basis[n], x, t[n], t[n + k]),
					     ramped(to, basis[n + 1], x, t[n + k + 1], t[n + 1]));
	for (int n = 0; n < count; n++)
		emit_term(layer, weight, to, i, n, basis[n], y);
}

static void describe(const struct layer *layer, FILE *text)
{
	fprintf(text, "grid %d, order %d", layer->grid, layer->order);
}

const struct layer_type spline_type = {
	.architecture = ARCH_KAN,
	.lay_out = lay_out,
	.prepare = prepare,
	.initialize = initialize,
	.forward = edges_forward,
	.backward = edges_backward,
	.emit = edges_emit,
	.describe = describe,
	.move_knots = spline_move_knots,
	.knots_by_input = true,
	.expand = expand,
	.breaks = breaks,
	.formula = formula,
};
