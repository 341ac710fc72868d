// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A network alone: each output over its inputs, or a KAN's edges. */
#include <math.h>

#include "model/public.h"
#include "model/paper/discovery.h"
#include "train/score/picture.h"

#define GRID 81
#define MAX_PANELS 64
#define EDGE_SAMPLES 2000
#define MARGIN 0.08 /* of the trained range, that a map shows on each side of it */

/* The point at @share of the range that @port was trained on, or else of its scaling. */
static double along(const struct port *port, double share)
{
	if (port->low < port->high && isfinite(port->high - port->low))
		return port->low + share * (port->high - port->low);
	return port->offset + (2 * share - 1) * fabs(port->scale);
}

/* One output of a network, over its first @axes inputs, with the others at their middles. */
struct map {
	const struct model *model;
	int output, input, axes;
	const double *seen; /* [count][net->in] */
	size_t count;
};

static void mark_data(struct plot *plot, const struct map *map)
{
	const struct port *in = map->model->in + map->input;
	size_t width = map->model->net->in;
	double *x __autofree = NEW(double, 2 * map->count + 1), *y = x + map->count;
	double *tape __autofree = NEW(double, net_tape_size(map->model->net)), out[NET_MAX_WIDTH];

	if (map->axes == 1 && isfinite(in->high - in->low))
		plot_span(plot, "trained range", in->low, in->high);
	else if (isfinite(in[0].high - in[0].low + in[1].high - in[1].low))
		plot_series(plot, PLOT_OUTLINE, "trained range",
			    (double[]){ in->low, in->high, in->high, in->low, in->low },
			    (double[]){ in[1].low, in[1].low, in[1].high, in[1].high, in[1].low },
			    5);
	for (size_t k = 0; k < map->count; k++) {
		const double *seen = map->seen + k * width;

		model_network(map->model, seen, out, tape);
		x[k] = seen[map->input];
		y[k] = map->axes > 1 ? seen[map->input + 1] : out[map->output];
	}
	if (map->count)
		plot_series(plot, PLOT_MARKS, "data", x, y, map->count);
}

/* Less @truth, if that is given. */
static void draw_map(struct plot *plot, const struct map *map, residual_fn *truth)
{
	const struct model *model = map->model;
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double x[NET_MAX_WIDTH] = {}, y[NET_MAX_WIDTH], z[GRID * GRID], at[GRID];
	const struct port *in = model->in + map->input;
	const char *name = model->out[map->output].name;
	int rows = map->axes > 1 ? GRID : 1;
	double *own = x + map->input, pitch = (1 + 2 * MARGIN) / (GRID - 1);

	for (int i = 0; i < model->net->in; i++)
		x[i] = along(&model->in[i], 0.5);
	for (int k = 0; k < rows * GRID; k++) {
		int row = k / GRID;

		own[0] = along(&in[0], k % GRID * pitch - MARGIN);
		if (rows > 1)
			own[1] = along(&in[1], row * pitch - MARGIN);
		model_network(model, x, y, tape);
		at[k % GRID] = own[0];
		z[k] = y[map->output] - (truth ? truth(NULL, x[0], x[1]) : 0);
	}
	plot_panel(plot, &(struct plot_panel){ .title = truth ? "learned less true" : "learned",
					       .x.label = in[0].name,
					       .y.label = rows > 1 ? in[1].name : name,
					       .z.label = name });
	if (rows > 1)
		plot_heat_map(plot, z, GRID, GRID, at[0], at[GRID - 1], along(&in[1], -MARGIN),
			      own[1]);
	else
		plot_series(plot, PLOT_LINE, NULL, at, z, GRID);
	mark_data(plot, map);
}

struct plot *picture_residual(const struct model *model, const double *seen, size_t count,
			      const char *title, const struct hrpinn_progress *progress)
{
	const struct net *net = model->net;
	const char *system = discovery_system(model);
	struct plot *plot = plot_create(title, net->out > 4 ? 3 : system || net->out > 1 ? 2 : 1);
	struct map map = { .model = model, .seen = seen, .count = count };
	bool sliced = false;

	for (int b = 0; b < net->branches; b++) {
		map.input = net->branch[b].first_in;
		map.axes = MIN(net->branch[b].in, 2);
		sliced |= net->branch[b].in > 2;
		for (int j = 0; j < net->branch[b].out; j++) {
			map.output = net->branch[b].first_out + j;
			if (map.output < MAX_PANELS)
				draw_map(plot, &map, NULL);
		}
	}
	if (system)
		draw_map(plot, &map, discovery_truth(system));
	if (sliced)
		progress_note(progress,
			      "inputs after the second are held at the middle of their ranges");
	return plot;
}

/* What reaches input @i of layer @l while the network's inputs roam their ranges. */
static struct port reach(const struct model *model, int l, int i)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	struct port seen = { .scale = 1, .low = INFINITY, .high = -INFINITY };
	double x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];
	struct rng rng = rng_seed(0, 0);

	for (int k = 0; k < EDGE_SAMPLES; k++) {
		for (int n = 0; n < model->net->in; n++)
			x[n] = along(&model->in[n], rng_uniform(&rng, 0, 1));
		model_network(model, x, y, tape);
		seen.low = fmin(seen.low, net_layer_input(model->net, tape, l)[i]);
		seen.high = fmax(seen.high, net_layer_input(model->net, tape, l)[i]);
	}
	return seen;
}

/* A panel with all the edges that leave one input of a layer. */
static void draw_fan(struct plot *plot, const struct model *model, int l, int i)
{
	size_t out = model->net->layer[l].out;
	double *curve __autofree = NEW(double, out *GRID), x[GRID], y[NET_MAX_WIDTH];
	char *title __autofree = l ? xasprintf("layer %d, from unit %d", l, i) :
				     xasprintf("layer 0, from %s (normalised)", model->in[i].name);
	struct port range = reach(model, l, i);

	for (int k = 0; k < GRID; k++) {
		x[k] = along(&range, k / (GRID - 1.0));
		net_edges(model->net, l, i, x[k], y);
		for (size_t j = 0; j < out; j++)
			curve[j * GRID + k] = y[j];
	}
	plot_panel(plot, &(struct plot_panel){ .title = title });
	for (size_t j = 0; j < out; j++)
		plot_series(plot, PLOT_LINE, NULL, x, curve + j * GRID, GRID);
}

struct plot *picture_edges(const struct model *model, const char *title,
			   const struct hrpinn_progress *progress)
{
	const struct net *net = model->net;
	struct plot *plot;
	int panels = 0;

	if (net_architecture(net) == ARCH_MLP) {
		hrpinn_error_set(EINVAL, "%s is an MLP; only a KAN's edges are curves", title);
		return NULL;
	}
	plot = plot_create(title, 3);
	for (int l = 0; l < net->layers; l++)
		for (int i = 0; net->layer[l].terms > 1 && i < net->layer[l].in; i++)
			if (panels++ < MAX_PANELS)
				draw_fan(plot, model, l, i);
	if (panels > MAX_PANELS)
		progress_note(progress, "drawing the edges of the first %d of %d units", MAX_PANELS,
			      panels);
	return plot;
}
