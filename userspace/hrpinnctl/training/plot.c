// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/training/free_run.h"
#include "hrpinnctl/training/recordings.h"
#include "support/plot/plot.h"
#include "train/discovery.h"

#define GRID 81
#define MAX_PANELS 64
#define MAX_TRAJECTORIES 8
#define EDGE_SAMPLES 2000

enum view {
	VIEW_RESIDUAL,
	VIEW_EDGES,
	VIEW_TRAJECTORIES
};

static const char *const view_names[] = { "residual", "edges", "trajectories", NULL };

static void draw_channel(struct plot *plot, const struct plant *plant, const struct dataset *data,
			 size_t k, int c, const struct free_run *run)
{
	const struct take *take = &data->trajectory[k];
	size_t n = take->samples;
	double *t __autofree = NEW(double, 3 * n), *measured = t + n, *predicted = measured + n;
	char *title __autofree = data->trajectories > 1 ? xasprintf("trajectory %zu", k) : NULL;

	for (size_t i = 0; i < n; i++) {
		t[i] = (double)i * plant->step;
		measured[i] = take->measured[i * data->channels + c];
		predicted[i] = run->predicted[i * data->channels + c];
	}
	plot_panel(plot,
		   &(struct plot_panel){ .title = title,
					 .x.label = "t (s)",
					 .y.label = plant_signal(plant, data->signal[c])->name });
	plot_series(plot, PLOT_LINE, "measured", t, measured, n);
	plot_series(plot, PLOT_DASHED, "model, running free", t, predicted, n);
}

static struct plot *draw_trajectories(struct runner *runner, const struct dataset *data,
				      const struct free_run_options *start)
{
	size_t shown = MIN(data->trajectories, MIN(MAX_TRAJECTORIES, MAX_PANELS / data->channels));
	struct plot *plot = plot_create(runner->source, shown > 1 ? MIN(data->channels, 4) : 1);

	if (shown < data->trajectories)
		cli_note("drawing the first %zu of %zu trajectories; --rows picks others", shown,
			 data->trajectories);
	for (size_t k = 0; k < shown; k++) {
		struct free_run run;

		if (free_run(runner, data, &data->trajectory[k], start, &run)) {
			plot_free(plot);
			return NULL;
		}
		for (int c = 0; c < data->channels; c++)
			draw_channel(plot, runner->model->plant, data, k, c, &run);
		free(run.predicted);
	}
	return plot;
}

/* The point at @share of the range that @port was trained on, or else of its scaling. */
static double along(const struct port *port, double share)
{
	if (port->low < port->high && isfinite(port->high - port->low))
		return port->low + share * (port->high - port->low);
	return port->offset + (2 * share - 1) * fabs(port->scale);
}

/* Output @j over the first two inputs, with the others at their middles; less @truth if given. */
static void draw_surface(struct plot *plot, const struct model *model, int j, residual_fn *truth)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double x[NET_MAX_WIDTH], y[NET_MAX_WIDTH], z[GRID * GRID], at[GRID];
	const struct port *in = model->in;
	int rows = model->net->in > 1 ? GRID : 1;
	struct plot_panel panel = { .title = truth ? "learned less true" : "learned",
				    .x.label = in[0].name,
				    .y.label = rows > 1 ? in[1].name : model->out[j].name,
				    .z.label = model->out[j].name };

	for (int i = 0; i < model->net->in; i++)
		x[i] = along(&in[i], 0.5);
	for (int k = 0; k < rows * GRID; k++) {
		int row = k / GRID;

		x[0] = along(&in[0], k % GRID / (GRID - 1.0));
		if (rows > 1)
			x[1] = along(&in[1], row / (GRID - 1.0));
		model_network(model, x, y, tape);
		at[k % GRID] = x[0];
		z[k] = y[j] - (truth ? truth(NULL, x[0], x[1]) : 0);
	}
	plot_panel(plot, &panel);
	if (rows > 1)
		plot_heat_map(plot, z, GRID, GRID, at[0], at[GRID - 1], along(&in[1], 0), x[1]);
	else
		plot_series(plot, PLOT_LINE, NULL, at, z, GRID);
}

static struct plot *draw_residual(const struct model *model, const char *source)
{
	const char *system = discovery_system(model);
	int shown = MIN(model->net->out, MAX_PANELS);
	struct plot *plot = plot_create(source, system || shown > 1 ? 2 : 1);

	if (model->net->in > 2)
		cli_note("inputs after the second are held at the middle of their ranges");
	for (int j = 0; j < shown; j++)
		draw_surface(plot, model, j, NULL);
	if (system)
		draw_surface(plot, model, 0, discovery_truth(system));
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

static struct plot *draw_edges(const struct model *model, const char *source)
{
	const struct net *net = model->net;
	struct plot *plot;
	int panels = 0;

	if (net_architecture(net) == ARCH_MLP) {
		hrpinn_error_set(EINVAL, "%s is an MLP; only a KAN's edges are curves", source);
		return NULL;
	}
	plot = plot_create(source, 3);
	for (int l = 0; l < net->layers; l++)
		for (int i = 0; net->layer[l].terms > 1 && i < net->layer[l].in; i++)
			if (panels++ < MAX_PANELS)
				draw_fan(plot, model, l, i);
	if (panels > MAX_PANELS)
		cli_note("drawing the edges of the first %d of %d units", MAX_PANELS, panels);
	return plot;
}

static struct plot *draw_network(const char *path, enum view view)
{
	struct model *model = model_read(path);
	struct plot *plot = NULL;

	if (model && !model->net)
		hrpinn_error_set(EINVAL, "%s has no network to draw; give a data file", path);
	else if (model)
		plot = view == VIEW_EDGES ? draw_edges(model, path) : draw_residual(model, path);
	model_free(model);
	return plot;
}

static int run(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	struct free_run_options start = FREE_RUN_DEFAULTS;
	struct recording_options reading = {};
	const char *output = NULL;
	int view = -1, ret;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &output, "FILE", "the picture: .svg, .png or .pdf"),
		OPT_CHOICE("view", &view, view_names,
			   "what to draw (default: trajectories with data, else residual)"),
		RECORDING_OPTIONS(&reading),
		FREE_RUN_OPTIONS(&start),
		OPT_BACKEND(&how, "user"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL [DATA.csv...]", options);
	struct runner *runner __autoclose = NULL;
	struct plot *plot = NULL;
	struct dataset data = {};

	if (!output)
		cli_usage_error("expected -o FILE");
	if (view >= 0 && (view == VIEW_TRAJECTORIES) != (words.count > 1))
		cli_usage_error("--view %s %s", view_names[view],
				words.count > 1 ? "takes no data file" : "needs a data file");
	ret = plot_check(output);
	if (ret)
		return ret;
	if (words.count == 1)
		plot = draw_network(words.value[0], MAX(view, VIEW_RESIDUAL));
	else
		runner = free_run_open(words.value[0], &how);
	if (runner && !recordings_read(&data, runner->model->plant, words.value + 1,
				       words.count - 1, &reading))
		plot = draw_trajectories(runner, &data, &start);
	dataset_release(&data);
	if (!plot)
		return -EINVAL;
	ret = plot_write(plot, output);
	plot_free(plot);
	return ret;
}

COMMAND(run, "plot", "draw a model against recordings, its residual, or a KAN's edges");
