// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the KANs share. Each input is expanded into its terms, and the outputs are a linear map of
 * those. The record holds the terms, their slopes, room for their gradient, and their rows.
 */
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

#define MAX_LIVE (NET_MAX_BASES + 2)

void edges_lay_out(struct layer *layer, int bases, int live)
{
	layer->terms = bases + (layer->base != BASE_NONE);
	layer->live = live + (layer->base != BASE_NONE);
	layer->record = (size_t)(GRADIENT_PLANES + 2) * layer->in * layer->live;
}

/* A SiLU path starts as PyTorch's linear layers do, and a linear path at zero. */
void edges_initialize(const struct layer *layer, double *weight, double deviation, struct rng *rng)
{
	double bound = 1 / sqrt(layer->in);
	int bases = layer_bases(layer);

	for (int i = 0; i < layer->in; i++) {
		double *w = weight + layer_weight(layer, i, 0, 0);

		for (int k = 0; k < bases * layer->out; k++)
			*w++ = deviation * rng_normal(rng);
		for (int j = 0; layer->base == BASE_SILU && j < layer->out; j++)
			*w++ = rng_uniform(rng, -bound, bound);
	}
}

static void expand_base_path(const struct layer *layer, const double *x, int count, int planes,
			     double *value)
{
	activation_expand(layer->base == BASE_SILU ? ACT_SILU : ACT_NONE, 0, x, count, planes,
			  value);
}

void edges_expand(const struct layer *layer, const double *weight, const struct expansion *at,
		  const double *base_x)
{
	double base[JET_PLANES * NET_MAX_WIDTH];

	layer->type->expand(layer, weight, at);
	if (layer->base == BASE_NONE)
		return;
	expand_base_path(layer, base_x, at->count, at->planes, base);
	for (int k = 0; k < at->planes * at->count; k++)
		at->term[(k + 1) * layer->live - 1] = base[k];
}

static struct expansion recorded(const struct layer *layer, double *record, const double *u)
{
	size_t plane = (size_t)layer->in * layer->live;

	return (struct expansion){
		.count = layer->in,
		.planes = GRADIENT_PLANES,
		.x = u,
		.term = record,
		.row = (row_index *)(record + (GRADIENT_PLANES + 1) * plane),
	};
}

struct rows edges_rows(const struct layer *layer, const struct expansion *at)
{
	return (struct rows){ at->count * layer->live, layer->out,
			      layer->live < layer->terms ? at->row : NULL };
}

void edges_forward_split(const struct layer *layer, const struct pass *pass, const double *u,
			 double *y)
{
	const struct expansion at = recorded(layer, pass->record, u);
	const struct rows rows = edges_rows(layer, &at);

	edges_expand(layer, pass->weight, &at, pass->x);
	layer_start_sums(layer, pass->weight, y);
	rows_combine(&rows, pass->weight + layer->first, at.term, y);
}

void edges_forward(const struct layer *layer, const struct pass *pass, double *y)
{
	edges_forward_split(layer, pass, pass->x, y);
}

void edges_backward_split(const struct layer *layer, const struct pass *pass, const double *u,
			  double *du)
{
	const struct expansion at = recorded(layer, pass->record, u);
	const struct rows rows = edges_rows(layer, &at);
	bool has_extras = pass->dweight && layer->type->extra_gradient;
	int bases = layer->live - (layer->base != BASE_NONE);
	const double *slope = at.term + rows.count;
	double *dterm = at.term + (size_t)GRADIENT_PLANES * rows.count;

	if (pass->dweight) {
		rows_accumulate(&rows, pass->dweight + layer->first, at.term, pass->dy);
		layer_bias_gradient(layer, pass->dy, pass->dweight);
	}
	if (du || has_extras)
		rows_project(&rows, pass->weight + layer->first, pass->dy, dterm);
	if (has_extras)
		layer->type->extra_gradient(layer, &at, dterm, pass->dweight);
	for (int i = 0; du && i < layer->in; i++, slope += layer->live, dterm += layer->live) {
		double through_base = bases < layer->live ? dterm[bases] * slope[bases] : 0;
		double through_bases = 0;

		for (int t = 0; t < bases; t++)
			through_bases += dterm[t] * slope[t];
		du[i] = 0;
		if (pass->dx)
			pass->dx[i] = through_base;
		du[i] += through_bases;
	}
}

void edges_backward(const struct layer *layer, const struct pass *pass)
{
	edges_backward_split(layer, pass, pass->x, pass->dx);
}

/* Sets @term to the live terms of input @i, and @row to their rows of w. */
static void expand_one(const struct layer *layer, const double *weight, int i, double x,
		       double *term, row_index *row)
{
	const struct expansion at = { i, 1, 1, &x, term, row };

	for (int t = 0; t < layer->live; t++)
		row[t] = i * layer->terms + t;
	edges_expand(layer, weight, &at, &x);
}

void edges_evaluate(const struct layer *layer, const double *weight, enum edge_part part, int i,
		    double x, double *y)
{
	int bases = layer->live - (layer->base != BASE_NONE);
	int first = part & EDGE_BASES ? 0 : bases,
	    end = part & EDGE_BASE_PATH ? layer->live : bases;
	double term[MAX_LIVE];
	row_index row[MAX_LIVE];

	memset(y, 0, layer->out * sizeof(*y));
	if (layer->type->edges) {
		layer->type->edges(layer, weight, i, x, y);
		return;
	}
	expand_one(layer, weight, i, x, term, row);
	rows_combine(&(struct rows){ end - first, layer->out, row + first }, weight + layer->first,
		     term + first, y);
}

void net_edges(const struct net *net, int l, int i, double x, double *y)
{
	edges_evaluate(&net->layer[l], net->weight, EDGE_WHOLE, i, x, y);
}

void net_edge_terms(const struct net *net, int l, int i, int j, double x, double *term)
{
	const struct layer *layer = &net->layer[l];
	double live[MAX_LIVE];
	row_index row[MAX_LIVE];

	if (layer->type->edge_terms) {
		layer->type->edge_terms(layer, net->weight, i, j, x, term);
	} else {
		expand_one(layer, net->weight, i, x, live, row);
		memset(term, 0, layer->terms * sizeof(*term));
		for (int t = 0; t < layer->live; t++)
			term[row[t] - i * layer->terms] = live[t];
	}
}

struct emitted_part {
	const struct layer *layer;
	const double *weight;
	enum edge_part part;
};

static void evaluate_part(const void *context, int i, double x, double *y)
{
	const struct emitted_part *of = context;
	const struct layer *layer = of->layer;

	edges_evaluate(layer, of->weight, of->part, i, x, y);
	if (i == 0 && layer->has_bias && of->part & EDGE_BASES)
		for (int j = 0; j < layer->out; j++)
			y[j] += of->weight[layer->bias + j];
}

static int outline_part(const void *context, int i, double *points)
{
	const struct emitted_part *of = context;
	int count = 0;

	if (of->part & EDGE_BASES)
		count = of->layer->type->breaks(of->layer, of->weight, i, points);
	if (!count || (of->part & EDGE_BASE_PATH && of->layer->base == BASE_SILU))
		count += activation_breaks(points + count);
	return count;
}

static void formula_of_part(const void *context, struct emitter *to, int i, int x, int *y)
{
	const struct emitted_part *of = context;
	const struct layer *layer = of->layer;
	bool biased = i == 0 && layer->has_bias && of->part & EDGE_BASES;

	for (int j = 0; j < layer->out; j++)
		y[j] = to->constant(to, biased ? of->weight[layer->bias + j] : 0);
	if (of->part & EDGE_BASES)
		layer->type->formula(layer, of->weight, to, i, x, y);
	if (of->part & EDGE_BASE_PATH && layer->base != BASE_NONE)
		emit_term(layer, of->weight, to, i, layer_bases(layer),
			  layer->base == BASE_SILU ? emit_activation(to, ACT_SILU, 0, x) : x, y);
}

void edges_emit_part(const struct layer *layer, const double *weight, enum edge_part part,
		     struct emitter *to, const int *x, int *y)
{
	const struct emitted_part context = { layer, weight, part };
	const struct curves curves = { evaluate_part, outline_part, &context, formula_of_part };

	to->edges(to, x, layer->in, &curves, y, layer->out);
}

void edges_emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		int *y)
{
	edges_emit_part(layer, weight, EDGE_WHOLE, to, x, y);
}
