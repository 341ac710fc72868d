// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moving B-spline knots to the data while keeping the curves. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

#define MARGIN 0.01 /* of even spacing, beyond the extreme samples */
/* Points spread over every knot interval settle what the samples leave open. */
#define ANCHOR_WEIGHT 1e-5
#define RIDGE 1e-12

/* Normal equations for the new coefficients of the edges that leave input @i. */
struct refit {
	const struct net *old, *net;
	int l, i, bases;
	double *gram; /* [bases][bases], of which the lower band is used */
	double *solution; /* [bases][out] */
};

static void place_knots(const struct layer *layer, double *knot, const double *sorted, size_t count,
			double even)
{
	double low = sorted[0], high = sorted[count - 1];
	double margin = fmax(MARGIN, 1e-4 * fmax(-low, high));
	double step = (high - low + 2 * margin) / layer->grid, *inner = knot + layer->order;

	if (high - low < margin)
		even = 1;
	for (int g = 0; g <= layer->grid; g++)
		inner[g] = even * (low - margin + g * step) +
			   (1 - even) * sorted_quantile(sorted, count, (double)g / layer->grid);
	for (int k = 1; k <= layer->order; k++) {
		inner[-k] = inner[0] - k * step;
		inner[layer->grid + k] = inner[layer->grid] + k * step;
	}
	for (int k = 0; k <= layer->grid + 2 * layer->order; k++)
		knot[k] = fmax((float)knot[k], k ? knot[k - 1] : -INFINITY);
}

static void add_point(const struct refit *fit, double x, double weight)
{
	const struct layer *old = &fit->old->layer[fit->l];
	double term[NET_MAX_TERMS], target[NET_MAX_WIDTH];

	edges_evaluate(old, fit->old->weight, EDGE_BASES, fit->i, x, target);
	net_edge_terms(fit->net, fit->l, fit->i, 0, x, term);
	for (int a = 0; a < fit->bases; a++) {
		if (term[a] == 0)
			continue;
		for (int b = MAX(a - old->order, 0); b <= a; b++)
			fit->gram[a * fit->bases + b] += weight * term[a] * term[b];
		for (int j = 0; j < old->out; j++)
			fit->solution[a * old->out + j] += weight * term[a] * target[j];
	}
}

/* Banded elimination, which needs no pivoting on a positive definite matrix. */
static void solve(const struct refit *fit, int band, int out)
{
	double *gram = fit->gram, *y = fit->solution;
	int n = fit->bases;

	for (int p = 0; p < n; p++) {
		gram[p * n + p] += RIDGE;
		for (int a = p + 1; a <= MIN(p + band, n - 1); a++) {
			double factor = gram[a * n + p] / gram[p * n + p];

			for (int b = p + 1; b <= a; b++)
				gram[a * n + b] -= factor * gram[b * n + p];
			for (int j = 0; j < out; j++)
				y[a * out + j] -= factor * y[p * out + j];
		}
	}
	for (int p = n - 1; p >= 0; p--) {
		for (int j = 0; j < out; j++) {
			for (int a = p + 1; a <= MIN(p + band, n - 1); a++)
				y[p * out + j] -= gram[a * n + p] * y[a * out + j];
			y[p * out + j] /= gram[p * n + p];
		}
	}
}

static void refit_input(struct net *net, const struct net *old, int l, int i, const double *samples,
			size_t count)
{
	const struct layer *layer = &net->layer[l];
	size_t bases = layer_bases(layer), knots = layer->knots / layer->in;
	double *gram __autofree = NEW(double, bases *bases);
	const struct refit fit = {
		old, net, l, i, (int)bases, gram, net->weight + layer_weight(layer, i, 0, 0)
	};
	const double *t = layer->knot + i * knots;
	int anchors = layer->order + 1;

	memset(fit.solution, 0, bases * layer->out * sizeof(*fit.solution));
	for (size_t s = 0; s < count; s++)
		add_point(&fit, samples[s], 1.0 / (double)count);
	for (size_t m = 0; m + 1 < knots; m++)
		for (int a = 0; a < anchors; a++)
			add_point(&fit, t[m] + (t[m + 1] - t[m]) * (a + 0.5) / anchors,
				  ANCHOR_WEIGHT / (double)(anchors * knots));
	solve(&fit, layer->order, layer->out);
}

void spline_move_knots(struct net *net, const struct net *old, int l, const double *x, size_t count,
		       double even)
{
	struct layer *layer = &net->layer[l];
	double *samples __autofree = NEW(double, count * layer->in); /* [in][count] */
	double *tape __autofree = NEW(double, net_tape_size(net));
	double y[NET_MAX_WIDTH];

	for (size_t s = 0; s < count; s++) {
		net_forward(net, x + s * net->in, y, tape);
		for (int i = 0; i < layer->in; i++) {
			samples[i * count + s] = net_layer_input(net, tape, l)[i];
			/* A network that has blown up keeps its knots, which must stay floats. */
			if (!(fabs(samples[i * count + s]) < FLT_MAX / 64))
				return;
		}
	}
	for (int i = 0; i < layer->in; i++) {
		sort_doubles(samples + i * count, count);
		place_knots(layer, layer->knot + i * (layer->knots / layer->in),
			    samples + i * count, count, even);
	}
	layer->type->prepare(layer);
	for (int i = 0; i < layer->in; i++)
		refit_input(net, old, l, i, samples + i * count, count);
}

double net_update_grids(struct net *net, const double *x, size_t count, double even)
{
	double *tape __autofree = NEW(double, net_tape_size(net));
	double before[NET_MAX_WIDTH], after[NET_MAX_WIDTH], squares = 0;
	struct net *old;

	if (!count)
		return 0;
	old = net_copy(net);
	for (int l = 0; l < net->layers; l++)
		if (net->layer[l].type->move_knots)
			net->layer[l].type->move_knots(net, old, l, x, count, even);
	for (size_t s = 0; s < count; s++) {
		net_forward(old, x + s * net->in, before, tape);
		net_forward(net, x + s * net->in, after, tape);
		for (int j = 0; j < net->out; j++)
			squares += (after[j] - before[j]) * (after[j] - before[j]);
	}
	net_free(old);
	return sqrt(squares / (double)(count * net->out));
}
