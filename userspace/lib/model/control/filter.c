// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The extended Kalman filter, as nodes of a graph. Products with an entry that is always zero
 * vanish as they are written, and only one triangle of the covariance P exists, so it is symmetric
 * by construction. Sensors are taken one at a time, which needs no matrix inverse and lets any of
 * them be missing. With h the sensor's row of the Jacobian and r its variance:
 *
 *	a = P h'	s = h a + r	error += a (y - predicted y - h error) / s	P -= a a' / s
 *
 * and with F the step's Jacobian, P = F P F' + Q.
 */
#include <float.h>
#include <limits.h>
#include <string.h>

#include "model/control/sparse_jacobian.h"
#include "model/control/filter.h"
#include "support/entry.h"

#define DIVERGENT_SAMPLES 25

#define for_each_pair(filter, i, j)                        \
	for (int i = 0; i < (filter)->design->errors; i++) \
		for (int j = i; j < (filter)->design->errors; j++)

static void set_p(struct filter *filter, int i, int j, int node)
{
	filter->p[i][j] = node;
	filter->p[j][i] = node;
}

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
	for_each_pair(filter, i, j)
	{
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

/* Element @i of q * (i, j, k)[@axis], for the quaternion at @q. */
static int turned(struct graph *graph, const int *q, int i, int axis)
{
	int from, sign = quaternion_tangent(i, axis, &from);

	return graph_scale(graph, sign, q[from]);
}

/* Element @axis of the vector part of conj(q) * v. The elements of v are @stride apart. */
static int along_axis(struct graph *graph, const int *q, int axis, const int *v, size_t stride)
{
	int sum = GRAPH_ZERO;

	for (int i = 0; i < 4; i++)
		sum = graph_add_product(graph, sum, turned(graph, q, i, axis), v[i * stride]);
	return sum;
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

static int dot(struct graph *graph, int sum, const int *a, const int *b, int count)
{
	for (int k = 0; k < count; k++)
		sum = graph_add_product(graph, sum, a[k], b[k]);
	return sum;
}

static int nonzeros(const int *row, int count)
{
	int found = 0;

	for (int k = 0; k < count; k++)
		found += row[k] != GRAPH_ZERO;
	return found;
}

/*
 * Rounding moves an entry of P by a few units in the last place of sqrt(P_ii P_jj). Growing the
 * diagonal by more than a row of such errors keeps P positive, however thin it is in some direction.
 */
static int padded(struct filter *filter, int variance)
{
	const struct filter_design *design = filter->design;

	return graph_scale(&filter->assembly->graph,
			   1 + 2 * (design->errors + design->measured.count) * DBL_EPSILON,
			   variance);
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
 * Steps the estimate, and gives the step's Jacobian. A command may be computed from the estimate,
 * but is known exactly. So the step is differentiated at leaves that no command can depend on.
 */
static int *step_estimate(struct filter *filter, const int *input, const int *next_input)
{
	int estimate[FILTER_MAX_STATES], leaf[FILTER_MAX_STATES], next[FILTER_MAX_STATES];
	int states = filter->design->states, *jacobian;
	struct graph *graph = &filter->assembly->graph;
	struct plant_binding binding;

	for (int i = 0; i < states; i++) {
		estimate[i] = filter->x[i];
		leaf[i] = graph_leaf(graph, EXPR_STATE, INT_MAX - i);
		filter->x[i] = leaf[i];
		next[i] = leaf[i];
	}
	binding = filter_binding(filter, input);
	binding.next_input = next_input;
	plant_emit_step(&binding, next);
	jacobian = by_errors(filter, next, states);
	substitute(graph, jacobian, states * filter->design->errors, leaf, estimate, states);
	substitute(graph, next, states, leaf, estimate, states);
	memcpy(filter->x, next, states * sizeof(*next));
	return jacobian;
}

void filter_predict(struct filter *filter, const int *input, const int *next_input)
{
	const struct filter_design *design = filter->design;
	struct graph *graph = &filter->assembly->graph;
	int n = design->errors;
	int(*f)[FILTER_MAX_STATES] __autofree = xcalloc(n + 1, sizeof(*f));
	int(*fp)[FILTER_MAX_STATES] __autofree = xcalloc(n + 1, sizeof(*fp));
	int *jacobian __autofree = step_estimate(filter, input, next_input);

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
	for_each_pair(filter, i, j)
	{
		int outer = nonzeros(f[i], n) < nonzeros(f[j], n) ? i : j;
		int entry = dot(graph, GRAPH_ZERO, f[outer], fp[i + j - outer], n);

		if (i == j)
			entry = graph_add(graph,
					  padded(filter, graph_unary(graph, EXPR_ABS, entry)),
					  filter->process_noise[design->error_state[i]]);
		set_p(filter, i, j, entry);
	}
}

/* How many of a sensor's samples in a row, this one included, have been @beyond. */
static int run_length(struct filter *filter, int missing, int beyond)
{
	struct graph *graph = &filter->assembly->graph;
	int before = assembly_memory(filter->assembly, 0);
	/* A missing sample is never beyond. */
	int count = graph_add_product(graph, beyond, before, graph_add(graph, missing, beyond));

	assembly_next(filter->assembly, before, count);
	return count;
}

/* Watches @square, a normalised innovation squared. Gives 1 if the sample is to be left out. */
static int judge(struct filter *filter, int missing, int square)
{
	const struct filter_design *design = filter->design;
	struct graph *graph = &filter->assembly->graph;
	int beyond = graph_above(graph, square, design->threshold * design->threshold), run;

	filter->nis = graph_add(graph, filter->nis, square);
	run = run_length(filter, missing, beyond);
	filter->alarm = filter->alarm ? graph_binary(graph, EXPR_MAX, filter->alarm, run) : run;
	beyond = graph_above(graph, square, design->divergence * design->divergence);
	run = run_length(filter, missing, beyond);
	filter->diverged = filter->diverged ? graph_binary(graph, EXPR_MAX, filter->diverged, run) :
					      run;
	if (design->gate == 0)
		return missing;

	/* A long run of outliers means that the estimate is wrong, and has to be corrected. */
	beyond = graph_above(graph, square, design->gate * design->gate);
	run = run_length(filter, missing, beyond);
	return graph_add(graph, missing,
			 graph_sub(graph, beyond,
				   graph_mul(graph, beyond,
					     graph_above(graph, run, design->persistence))));
}

/* @residual is the sample less its prediction, before any correction. */
static void take_sample(struct filter *filter, int sensor, const int *h, int missing, int residual,
			int *error)
{
	struct graph *graph = &filter->assembly->graph;
	int a[FILTER_MAX_STATES], gain[FILTER_MAX_STATES], n = filter->design->errors;
	int direct = -1, s, inverse, innovation, ignored, weight, kept;

	for (int i = 0; i < n; i++) {
		a[i] = dot(graph, GRAPH_ZERO, h, filter->p[i], n);
		if (h[i] == GRAPH_ONE && nonzeros(h, n) == 1)
			direct = i;
	}
	s = dot(graph, filter->noise[sensor], h, a, n);
	inverse = graph_div(graph, GRAPH_ONE, s);
	innovation = graph_sub(graph, residual, dot(graph, GRAPH_ZERO, h, error, n));
	innovation = graph_select(graph, missing, GRAPH_ZERO, innovation);
	filter->innovation[sensor] = innovation;
	filter->variances = graph_add(graph, filter->variances,
				      graph_select(graph, missing, GRAPH_ZERO,
						   graph_unary(graph, EXPR_LOG, s)));
	ignored = judge(filter, missing,
			graph_mul(graph, graph_mul(graph, innovation, innovation), inverse));

	weight = graph_select(graph, ignored, GRAPH_ZERO, inverse);
	for (int i = 0; i < n; i++) {
		gain[i] = graph_mul(graph, a[i], weight);
		error[i] = graph_add_product(graph, error[i], gain[i], innovation);
	}
	/* The row of a state that is measured itself shrinks by r / s, which cancels no digits. */
	kept = graph_add_product(graph, ignored, filter->noise[sensor], weight);
	for_each_pair(filter, i, j)
	{
		int entry = filter->p[i][j];

		if (i == direct || j == direct)
			entry = graph_mul(graph, entry, kept);
		else
			entry = graph_sub(graph,
					  i == j && direct < 0 ? padded(filter, entry) : entry,
					  graph_mul(graph, gain[i], a[j]));
		set_p(filter, i, j, entry);
	}
}

/* The short way round for a state that wraps, and for an output that is one or is an atan2(). */
static int residual_of(struct filter *filter, int sample, int predicted)
{
	struct graph *graph = &filter->assembly->graph;
	double half = graph->node[predicted].kind == EXPR_ATAN2 ? M_PI : 0;
	int residual = graph_sub(graph, sample, predicted);

	for (int i = 0; i < filter->design->states; i++)
		if (filter->x[i] == predicted && filter->design->state[i].limit == LIMIT_WRAP)
			half = (filter->design->state[i].high - filter->design->state[i].low) / 2;
	if (half == 0)
		return residual;
	return graph_ternary(graph, EXPR_WRAP, residual, graph_constant(graph, -half),
			     graph_constant(graph, half));
}

/* A quaternion and its negative are one attitude, and a sample's length does not matter. */
static int attitude_residual(struct filter *filter, const int *sample, int w, int axis)
{
	struct graph *graph = &filter->assembly->graph;
	int measured[4], length, inverse;

	for (int k = 0; k < 4; k++)
		measured[k] = sample[selection_place(&filter->design->measured, w + k)];
	length = graph_unary(graph, EXPR_SQRT, dot(graph, GRAPH_ZERO, measured, measured, 4));
	inverse = graph_div(graph, GRAPH_ONE, length);
	inverse = graph_select(
		graph, graph_above(graph, dot(graph, GRAPH_ZERO, filter->x + w, measured, 4), 0),
		inverse, graph_unary(graph, EXPR_NEG, inverse));
	return graph_mul(graph, inverse, along_axis(graph, filter->x + w, axis, measured, 1));
}

static void apply_errors(struct filter *filter, const int *error)
{
	const struct filter_design *design = filter->design;
	struct plant_binding binding = filter_binding(filter, NULL);
	struct graph *graph = binding.graph;
	int x[FILTER_MAX_STATES];

	memcpy(x, filter->x, sizeof(x));
	for (int k = 0; k < design->errors; k++) {
		int i = design->error_state[k], axis = design->state[i].quaternion - 2;
		int w = i - 1 - axis;

		if (axis < 0)
			x[i] = graph_add(graph, x[i], error[k]);
		for (int part = 0; axis >= 0 && part < 4; part++)
			x[w + part] = graph_add_product(graph, x[w + part], error[k],
							turned(graph, filter->x + w, part, axis));
	}
	plant_emit_limits(&binding, x);
	for (int i = binding.plant->states; i < design->states; i++)
		if (design->state[i].limit == LIMIT_BOUNDS)
			x[i] = graph_ternary(graph, EXPR_BOUND, x[i],
					     graph_constant(graph, design->state[i].low),
					     graph_constant(graph, design->state[i].high));
	memcpy(filter->x, x, sizeof(x));
}

void filter_correct(struct filter *filter, const int *input, const int *sample)
{
	const struct filter_design *design = filter->design;
	const struct selection *measured = &design->measured;
	struct plant_binding binding = filter_binding(filter, input);
	int value[FILTER_MAX_SENSORS], predicted[FILTER_MAX_SENSORS];
	int error[FILTER_MAX_STATES] = {}, n = design->errors;
	int *jacobian __autofree = NULL;

	memcpy(value, filter->x, binding.plant->states * sizeof(*value));
	plant_emit_outputs(&binding, value + binding.plant->states);
	for (int j = 0; j < measured->count; j++)
		predicted[j] = value[measured->index[j]];
	jacobian = by_errors(filter, predicted, measured->count);

	for (int j = 0; j < measured->count; j++) {
		int i = measured->index[j], *h = jacobian + (size_t)j * n;
		int axis = measurable(binding.plant, i)->quaternion - 2, residual, missing;

		if (is_scalar_part(measurable(binding.plant, i)))
			continue;
		for (int k = 0; axis >= 0 && k < n; k++)
			h[k] = design->error_state[k] == i ? GRAPH_ONE : GRAPH_ZERO;
		residual = axis < 0 ? residual_of(filter, sample[j], predicted[j]) :
				      attitude_residual(filter, sample, i - 1 - axis, axis);
		missing = graph_unary(binding.graph, EXPR_ISNAN, axis < 0 ? sample[j] : residual);
		take_sample(filter, j, h, missing, residual, error);
	}
	apply_errors(filter, error);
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
	for_each_pair(filter, i, j)
	{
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
