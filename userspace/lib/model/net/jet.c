// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Second-order jets. A layer is a linear map, which acts on each row of a jet alike, and functions
 * of one variable: a KAN's terms before the map, or an MLP's activation after it. Through such a
 * function f, derivatives x' and x'' along a line become
 *
 *	f1 x'	and	f2 x'^2 + f1 x''
 *
 * where fp is derivative p of f, which is plane p of its expansion.
 */
#include <string.h>

#include "model/net/layer.h"

#define MAX_ROWS (1 + 2 * JET_MAX_DIRECTIONS)

/* A layer's share of the tape. Its @count variables each pass through @live functions. */
struct stage {
	size_t count, live, size;
	double *input; /* [rows][in] */
	double *x; /* [rows][count] */
	double *f; /* [JET_PLANES][count][live] */
	double *y, *dy; /* [rows][count][live] */
	double *df; /* [JET_PLANES - 1][count][live] */
	row_index *row;
};

static size_t stage_size(const struct layer *layer, size_t rows)
{
	size_t plane = layer_is_linear(layer) ? layer->out : layer->in * layer->live;

	return rows * (layer->in + layer->out) + (2 * JET_PLANES + 2 * rows) * plane;
}

static struct stage stage_at(const struct layer *layer, size_t rows, double *tape)
{
	bool dense = layer_is_linear(layer);
	struct stage stage = {
		.count = dense ? layer->out : layer->in,
		.live = layer->live,
		.size = stage_size(layer, rows),
		.input = tape,
		.x = dense ? tape + rows * layer->in : tape,
		.f = tape + rows * (layer->in + layer->out),
	};
	size_t plane = stage.count * stage.live;

	stage.y = stage.f + JET_PLANES * plane;
	stage.dy = stage.y + rows * plane;
	stage.df = stage.dy + rows * plane;
	stage.row = (row_index *)(stage.df + (JET_PLANES - 1) * plane);
	return stage;
}

static struct expansion expansion_of(const struct stage *stage)
{
	return (struct expansion){
		0, (int)stage->count, JET_PLANES, stage->x, stage->f, stage->row
	};
}

#define INLINE static inline __attribute__((always_inline))

INLINE void compose_with(const struct jet_shape *shape, const struct stage *stage, size_t live,
			 double *restrict y)
{
	const size_t count = stage->count, plane = count * live;
	const double *restrict f1 = stage->f + plane, *restrict f2 = f1 + plane;

	memcpy(y, stage->f, plane * sizeof(*y));
	for (int d = 0; d < shape->directions; d++) {
		size_t first = 1 + d, second = first + shape->directions;
		const double *restrict x1 = stage->x + first * count;

		for (size_t i = 0; i < count; i++)
			for (size_t k = i * live; k < (i + 1) * live; k++)
				y[first * plane + k] = f1[k] * x1[i];
		for (size_t i = 0; d < shape->curved && i < count; i++) {
			double x2 = stage->x[second * count + i];

			for (size_t k = i * live; k < (i + 1) * live; k++)
				y[second * plane + k] = f2[k] * (x1[i] * x1[i]) + f1[k] * x2;
		}
	}
}

/* With a constant 1, the loops of an activation vectorise across its variables. */
VECTORIZED static void compose(const struct jet_shape *shape, const struct stage *stage, double *y)
{
	if (stage->live == 1)
		compose_with(shape, stage, 1, y);
	else
		compose_with(shape, stage, stage->live, y);
}

INLINE void compose_back_with(const struct jet_shape *shape, const struct stage *stage, size_t live,
			      const double *restrict dy, double *restrict dx)
{
	const size_t count = stage->count, plane = count * live;
	const double *restrict f1 = stage->f + plane, *restrict f2 = f1 + plane;
	double *restrict df1 = stage->df + plane, *restrict df2 = df1 + plane;

	memcpy(stage->df, dy, plane * sizeof(*dy));
	memset(df1, 0, 2 * plane * sizeof(*df1));
	memset(dx, 0, jet_rows(shape) * count * sizeof(*dx));
	for (int d = 0; d < shape->directions; d++) {
		size_t first = 1 + d, second = first + shape->directions;
		const double *restrict x1 = stage->x + first * count;
		double *restrict dx1 = dx + first * count;

		for (size_t i = 0; i < count; i++) {
			for (size_t k = i * live; k < (i + 1) * live; k++) {
				df1[k] += dy[first * plane + k] * x1[i];
				dx1[i] += dy[first * plane + k] * f1[k];
			}
		}
		for (size_t i = 0; d < shape->curved && i < count; i++) {
			double x2 = stage->x[second * count + i], by_f1 = 0, by_f2 = 0;

			for (size_t k = i * live; k < (i + 1) * live; k++) {
				double dy2 = dy[second * plane + k];

				df1[k] += dy2 * x2;
				df2[k] += dy2 * (x1[i] * x1[i]);
				by_f1 += dy2 * f1[k];
				by_f2 += dy2 * f2[k];
			}
			dx1[i] += 2 * x1[i] * by_f2;
			dx[second * count + i] = by_f1;
		}
	}
	for (size_t i = 0; i < count; i++)
		for (size_t k = i * live; k < (i + 1) * live; k++)
			dx[i] += dy[k] * f1[k] + df1[k] * f2[k] + df2[k] * f2[plane + k];
}

/* Sets the stage's df and @dx from @dy. */
VECTORIZED static void compose_back(const struct jet_shape *shape, const struct stage *stage,
				    const double *dy, double *dx)
{
	if (stage->live == 1)
		compose_back_with(shape, stage, 1, dy, dx);
	else
		compose_back_with(shape, stage, stage->live, dy, dx);
}

static void map_forward(const struct net *net, const struct layer *layer, const struct rows *map,
			size_t rows, const double *f, double *y)
{
	memset(y, 0, rows * layer->out * sizeof(*y));
	layer_start_sums(layer, net->weight, y);
	for (size_t r = 0; r < rows; r++)
		rows_combine(map, net->weight + layer->first, f + r * map->count,
			     y + r * layer->out);
}

/* @df may be NULL. */
static void map_backward(const struct net *net, const struct layer *layer, const struct rows *map,
			 size_t rows, const double *f, const double *dy, double *df,
			 double *dweight)
{
	layer_bias_gradient(layer, dy, dweight);
	for (size_t r = 0; r < rows; r++, dy += layer->out) {
		rows_accumulate(map, dweight + layer->first, f + r * map->count, dy);
		if (df)
			rows_project(map, net->weight + layer->first, dy, df + r * map->count);
	}
}

bool net_has_jets(const struct net *net)
{
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++)
		if (!layer_shares_terms(layer) || layer->activation > ACT_SILU)
			return false;
	return net->chain && !net->hold;
}

size_t net_jet_tape_size(const struct net *net, const struct jet_shape *shape)
{
	size_t size = 0;

	for (int l = 0; l < net->layers; l++)
		size += stage_size(&net->layer[l], jet_rows(shape));
	return size;
}

void net_jet_forward(const struct net *net, const struct jet_shape *shape, const double *x,
		     double *jet, double *tape)
{
	size_t rows = jet_rows(shape), row_size = net->in * sizeof(*x);

	memset(tape, 0, rows * row_size);
	memcpy(tape, x, row_size);
	if (shape->directions)
		memcpy(tape + net->in, shape->direction, shape->directions * row_size);
	for (int l = 0; l < net->layers; l++) {
		const struct layer *layer = &net->layer[l];
		const struct stage stage = stage_at(layer, rows, tape);
		const struct expansion at = expansion_of(&stage);
		double *y = l + 1 < net->layers ? tape + stage.size : jet;

		if (layer_is_linear(layer)) {
			const struct rows map = { layer->in, layer->out, NULL };

			map_forward(net, layer, &map, rows, stage.input, stage.x);
			activation_expand(layer->activation, layer->slope, stage.x, layer->out,
					  JET_PLANES, stage.f);
			compose(shape, &stage, y);
		} else {
			const struct rows map = edges_rows(layer, &at);

			edges_expand(layer, net->weight, &at, stage.x);
			compose(shape, &stage, stage.y);
			map_forward(net, layer, &map, rows, stage.y, y);
		}
		tape += stage.size;
	}
}

void net_jet_backward(const struct net *net, const struct jet_shape *shape, double *tape,
		      const double *djet, double *dweight)
{
	double between[2][MAX_ROWS * NET_MAX_WIDTH];
	size_t rows = jet_rows(shape);

	tape += net_jet_tape_size(net, shape);
	for (int l = net->layers - 1; l >= 0; l--) {
		const struct layer *layer = &net->layer[l];
		const struct stage stage = stage_at(layer, rows, tape - stage_size(layer, rows));
		const struct expansion at = expansion_of(&stage);
		double *dx = between[l % 2];

		if (layer_is_linear(layer)) {
			const struct rows map = { layer->in, layer->out, NULL };

			compose_back(shape, &stage, djet, stage.dy);
			map_backward(net, layer, &map, rows, stage.input, stage.dy, l ? dx : NULL,
				     dweight);
		} else {
			const struct rows map = edges_rows(layer, &at);
			bool go_on = l || layer->type->extra_gradient;

			map_backward(net, layer, &map, rows, stage.y, djet, go_on ? stage.dy : NULL,
				     dweight);
			if (go_on)
				compose_back(shape, &stage, stage.dy, dx);
			if (layer->type->extra_gradient)
				layer->type->extra_gradient(layer, &at, stage.df, dweight);
		}
		djet = dx;
		tape -= stage.size;
	}
}
