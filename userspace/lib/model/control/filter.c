// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The extended Kalman filter, as nodes of a graph. Products with an entry that is always zero
 * vanish as they are written, and only one triangle of the covariance P exists, so it is symmetric
 * by construction. With F the step's Jacobian, a prediction is P = F P F' + Q.
 */
#include <limits.h>
#include <string.h>

#include "model/control/sparse_jacobian.h"
#include "model/control/filter_algebra.h"
#include "support/entry.h"

#define DIVERGENT_SAMPLES 25

struct filter *filter_create(struct assembly *assembly, const struct filter_design *design,
			     bool hidden)
{
	struct part *part = assembly_part(assembly, design->model->model);
	struct plant_binding binding = part_binding(assembly, part, NULL, NULL);
	struct filter *filter = NEW(struct filter, 1);
	struct graph *graph = &assembly->graph;
	int start[FILTER_MAX_STATES];

	filter->design = design;
	filter->assembly = assembly;
	filter->part = part;
	part_keep_tunables(assembly, part, &design->estimated);
	plant_emit_start(&binding, start);
	for (int i = 0; i < design->states; i++) {
		if (!isnan(design->start[i]))
			start[i] = graph_constant(graph, design->start[i]);
		filter->carried[i] = assembly_state(assembly, &design->state[i], start[i], hidden);
		filter->x[i] = filter->carried[i];
		filter->process_noise[i] =
			graph_constant(graph, design->process_noise[i] * design->process_noise[i]);
	}
	for (int j = 0; j < design->measured.count; j++)
		filter->noise[j] = graph_constant(graph, design->noise[j] * design->noise[j]);
	for_each_pair(filter, i, j) {
		double sd = i == j ? design->start_sd[design->error_state[i]] : 0;

		filter->carried_p[i][j] = assembly_memory(assembly, sd * sd);
		set_p(filter, i, j, filter->carried_p[i][j]);
	}
	return filter;
}

void filter_carry(struct filter *filter)
{
	for (int i = 0; i < filter->design->states; i++)
		assembly_next(filter->assembly, filter->carried[i], filter->x[i]);
	for_each_pair(filter, i, j)
		assembly_next(filter->assembly, filter->carried_p[i][j], filter->p[i][j]);
}

struct plant_binding filter_binding(struct filter *filter, const int *input)
{
	const struct selection *estimated = &filter->design->estimated;
	int first = filter->design->states - estimated->count;

	for (int k = 0; k < estimated->count; k++)
		filter->part->parameter[estimated->index[k]] = filter->x[first + k];
	return part_binding(filter->assembly, filter->part, filter->x, input);
}

/* The Jacobian of the nodes @y by the errors of the present estimate. */
static int *by_errors(struct filter *filter, const int *y, int rows)
{
	const struct filter_design *design = filter->design;
	struct graph *graph = &filter->assembly->graph;
	int *seed __autofree = NEW(int, (size_t)design->states * design->errors + 1);
	const struct differentiation what = {
		y, rows, filter->x, design->states, seed, design->errors, .through_bounds = true,
	};

	for (int k = 0; k < design->errors; k++) {
		int i = design->error_state[k], axis = design->state[i].quaternion - 2;
		int w = i - 1 - axis;

		if (axis < 0)
			seed[i * design->errors + k] = GRAPH_ONE;
		for (int part = 0; axis >= 0 && part < 4; part++)
			seed[(w + part) * design->errors + k] =
				turned(graph, filter->x + w, part, axis);
	}
	return sparse_jacobian(graph, &what);
}

/* Writes the nodes @root again, with @to[i] in the place of each of the @count leaves @from[i]. */
static void substitute(struct graph *graph, int *root, int roots, const int *from, const int *to,
		       int count)
{
	int nodes = graph->nodes;
	bool *used __autofree = NEW(bool, nodes);
	int *moved __autofree = NEW(int, nodes);

	for (int k = 0; k < roots; k++)
		used[root[k]] = true;
	expr_mark_operands(graph->node, nodes, used);
	for (int n = 0; n < nodes; n++)
		moved[n] = n;
	for (int i = 0; i < count; i++)
		moved[from[i]] = to[i];
	for (int n = 0; n < nodes; n++) {
		struct expr node = graph->node[n];

		for (int k = 0; k < expr_operands(node.kind); k++)
			node.operand[k] = moved[node.operand[k]];
		if (used[n] && expr_operands(node.kind))
			moved[n] = graph_intern(graph, node);
	}
	for (int k = 0; k < roots; k++)
		root[k] = moved[root[k]];
}

/*
 * A command may be computed from the estimate, but is known exactly. So the equations are
 * differentiated at leaves that no command can depend on, and the estimate is put in afterwards.
 */
int *filter_linearise(struct filter *filter, const struct selection *measured, const int *input,
		      const int *next_input, int *value)
{
	int estimate[FILTER_MAX_STATES], leaf[FILTER_MAX_STATES], all[FILTER_MAX_SENSORS];
	int states = filter->design->states, rows = measured ? measured->count : states, *jacobian;
	struct graph *graph = &filter->assembly->graph;
	struct plant_binding binding;

	for (int i = 0; i < states; i++) {
		estimate[i] = filter->x[i];
		leaf[i] = graph_leaf(graph, EXPR_STATE, INT_MAX - i);
		filter->x[i] = leaf[i];
		all[i] = leaf[i];
	}
	binding = filter_binding(filter, input);
	binding.next_input = next_input;
	if (measured)
		plant_emit_outputs(&binding, all + binding.plant->states);
	else
		plant_emit_step(&binding, all);
	for (int j = 0; j < rows; j++)
		value[j] = all[measured ? measured->index[j] : j];
	jacobian = by_errors(filter, value, rows);
	substitute(graph, jacobian, rows * filter->design->errors, leaf, estimate, states);
	substitute(graph, value, rows, leaf, estimate, states);
	memcpy(filter->x, estimate, states * sizeof(*estimate));
	return jacobian;
}

void filter_predict(struct filter *filter, const int *input, const int *next_input)
{
	const struct filter_design *design = filter->design;
	struct graph *graph = &filter->assembly->graph;
	int next[FILTER_MAX_STATES], n = design->errors;
	int(*f)[FILTER_MAX_STATES] __autofree = xcalloc(n + 1, sizeof(*f));
	int(*fp)[FILTER_MAX_STATES] __autofree = xcalloc(n + 1, sizeof(*fp));
	int *jacobian __autofree = filter_linearise(filter, NULL, input, next_input, next);

	memcpy(filter->x, next, design->states * sizeof(*next));
	for (int e = 0; e < n; e++) {
		int i = design->error_state[e], axis = design->state[i].quaternion - 2;
		int w = i - 1 - axis;

		for (int k = 0; k < n; k++)
			f[e][k] = axis < 0 ? jacobian[i * n + k] :
					     along_axis(graph, filter->x + w, axis,
							jacobian + w * n + k, n);
		for (int k = 0; k < n; k++)
			fp[e][k] = dot(graph, GRAPH_ZERO, f[e], filter->p[k], n);
	}
	/* With the sparser row on the outside, much of F P is never needed. */
	for_each_pair(filter, i, j) {
		int outer = nonzeros(f[i], n) < nonzeros(f[j], n) ? i : j;
		int entry = dot(graph, GRAPH_ZERO, f[outer], fp[i + j - outer], n);

		if (i == j)
			entry = graph_add(graph,
					  padded(filter, graph_unary(graph, EXPR_ABS, entry)),
					  filter->process_noise[design->error_state[i]]);
		set_p(filter, i, j, entry);
	}
}

static void publish_deviations(struct filter *filter)
{
	const struct filter_design *design = filter->design;
	struct graph *graph = &filter->assembly->graph;

	for (int i = 0, k = 0; i < design->states; i++) {
		int variance = GRAPH_ZERO;

		if (is_scalar_part(&design->state[i]))
			continue;
		if (k < design->errors && design->error_state[k] == i) {
			variance = graph_unary(graph, EXPR_ABS, filter->p[k][k]);
			k++;
		}
		assembly_output(filter->assembly, design->state[i].name, "_sd",
				graph_unary(graph, EXPR_SQRT, variance), 0);
	}
}

void filter_publish(struct filter *filter, const int *input)
{
	const struct filter_design *design = filter->design;
	struct plant_binding binding = filter_binding(filter, input);
	struct assembly *assembly = filter->assembly;
	const struct plant *plant = binding.plant;
	struct graph *graph = binding.graph;
	int output[PLANT_MAX_OUTPUTS];

	plant_emit_outputs(&binding, output);
	part_watch_range(filter->part, &binding);
	for (int i = 0; i < design->states; i++)
		assembly_output(assembly, design->state[i].name, "_estimate", filter->x[i], 0);
	for (int j = 0; j < plant->outputs; j++)
		assembly_output(assembly, plant->output[j].name, "_estimate", output[j], 0);
	publish_deviations(filter);
	for (int j = 0; j < design->measured.count; j++) {
		const struct plant_signal *signal = measurable(plant, design->measured.index[j]);

		if (!is_scalar_part(signal))
			assembly_output(assembly, signal->name, "_innovation",
					filter->innovation[j], 0);
	}
	/* An output that is not finite is a fault, and no command of that period is written. */
	assembly_output(assembly, "nis", "",
			graph_select(graph,
				     graph_above(graph, filter->diverged, DIVERGENT_SAMPLES - 1),
				     graph_constant(graph, NAN), filter->nis),
			0);
	assembly_output(assembly, "alarm", "",
			graph_above(graph, filter->alarm, design->persistence - 1),
			HRPINN_SIGNAL_ALARM);
	for_each_pair(filter, i, j) {
		char name[HRPINN_SIGNAL_NAME_SIZE];

		snprintf(name, sizeof(name), "P[%d,%d]", i, j);
		if (design->covariance)
			assembly_output(assembly, name, "", filter->p[i][j], 0);
	}
}

/* A step that interpolates needs the inputs at its end, so a period begins with the last one's. */
static void catch_up(struct filter *filter, const int *input)
{
	struct assembly *assembly = filter->assembly;
	struct graph *graph = &assembly->graph;
	int started = assembly_started(assembly), before[PLANT_MAX_INPUTS];

	for (int i = 0; i < filter->part->model->plant->inputs; i++) {
		before[i] = assembly_memory(assembly, 0);
		assembly_next(assembly, before[i], input[i]);
		before[i] = graph_select(graph, started, before[i], input[i]);
	}
	filter_predict(filter, before, input);
	for (int i = 0; i < filter->design->states; i++)
		filter->x[i] = graph_select(graph, started, filter->x[i], filter->carried[i]);
	for_each_pair(filter, i, j)
		set_p(filter, i, j,
		      graph_select(graph, started, filter->p[i][j], filter->carried_p[i][j]));
}

void filter_period(struct filter *filter, bool publish)
{
	const struct selection *measured = &filter->design->measured;
	const struct plant *plant = filter->part->model->plant;
	bool interpolates = plant->interpolate && plant->inputs;
	int input[PLANT_MAX_INPUTS], sample[FILTER_MAX_SENSORS];

	for (int i = 0; i < plant->inputs; i++)
		input[i] = assembly_input(filter->assembly, plant->input[i].name, 0);
	for (int j = 0; j < measured->count; j++)
		sample[j] = assembly_input(filter->assembly,
					   measurable(plant, measured->index[j])->name,
					   HRPINN_SIGNAL_OPTIONAL);
	if (interpolates)
		catch_up(filter, input);
	filter_correct(filter, input, sample);
	if (publish)
		filter_publish(filter, input);
	if (!interpolates)
		filter_predict(filter, input, NULL);
	filter_carry(filter);
}

struct hrpinn_model *hrpinn_model_with_filter(const struct hrpinn_model *model,
					      const struct hrpinn_filter_options *options)
{
	struct filter_design *design __autofree = NULL;
	struct filter *filter __autofree = NULL;
	ASSEMBLY(assembly);

	LIBRARY_ENTRY(NULL);
	design = NEW(struct filter_design, 1);
	if (filter_design(design, model, options))
		return NULL;
	assembly_init(&assembly, model->model->plant->step);
	filter = filter_create(&assembly, design, false);
	filter_period(filter, true);
	return assembly_finish(&assembly, model->origin);
}
