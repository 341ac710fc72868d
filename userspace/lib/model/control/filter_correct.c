// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The filter's correction. Sensors are taken one at a time, which needs no matrix inverse and lets
 * any of them be missing. With h the sensor's row of the Jacobian and r its variance:
 *
 *	a = P h'	s = h a + r	error += a (y - predicted y - h error) / s	P -= a a' / s
 *
 * The iterated filter does it all again, with h and the prediction taken at the corrected estimate.
 */
#include <string.h>

#include "model/control/filter_algebra.h"

/* One pass over the sensors. Errors count from the estimate before any correction. */
struct pass {
	int error[FILTER_MAX_STATES];
	int taken_at[FILTER_MAX_STATES]; /* the error of the point of linearisation */
	bool last;
};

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

static int is_outlier(struct filter *filter, int square)
{
	double gate = filter->design->gate;

	return gate == 0 ? GRAPH_ZERO : graph_above(&filter->assembly->graph, square, gate * gate);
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
	beyond = is_outlier(filter, square);
	run = run_length(filter, missing, beyond);
	return graph_add(graph, missing,
			 graph_sub(graph, beyond,
				   graph_mul(graph, beyond,
					     graph_above(graph, run, design->persistence))));
}

/* @residual is the sample less its prediction, before any correction. */
static void take_sample(struct filter *filter, struct pass *pass, int sensor, const int *h,
			int missing, int residual)
{
	struct graph *graph = &filter->assembly->graph;
	int a[FILTER_MAX_STATES], gain[FILTER_MAX_STATES], n = filter->design->errors;
	int direct = -1, s, inverse, innovation, square, ignored, weight, kept,
	    *error = pass->error;

	for (int i = 0; i < n; i++) {
		a[i] = dot(graph, GRAPH_ZERO, h, filter->p[i], n);
		if (h[i] == GRAPH_ONE && nonzeros(h, n) == 1)
			direct = i;
	}
	s = dot(graph, filter->noise[sensor], h, a, n);
	inverse = graph_div(graph, GRAPH_ONE, s);
	innovation = graph_sub(graph, residual, dot(graph, GRAPH_ZERO, h, error, n));
	innovation = graph_select(graph, missing, GRAPH_ZERO, innovation);
	square = graph_mul(graph, graph_mul(graph, innovation, innovation), inverse);
	ignored = graph_add(graph, missing, is_outlier(filter, square));
	if (pass->last) {
		filter->innovation[sensor] = innovation;
		filter->variances = graph_add(graph, filter->variances,
					      graph_select(graph, missing, GRAPH_ZERO,
							   graph_unary(graph, EXPR_LOG, s)));
		ignored = judge(filter, missing, square);
	}

	weight = graph_select(graph, ignored, GRAPH_ZERO, inverse);
	for (int i = 0; i < n; i++) {
		gain[i] = graph_mul(graph, a[i], weight);
		error[i] = graph_add_product(graph, error[i], gain[i], innovation);
	}
	/* The row of a state that is measured itself shrinks by r / s, which cancels no digits. */
	kept = graph_add_product(graph, ignored, filter->noise[sensor], weight);
	for_each_pair(filter, i, j) {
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

static void take_samples(struct filter *filter, struct pass *pass, const int *input,
			 const int *sample)
{
	const struct filter_design *design = filter->design;
	const struct selection *measured = &design->measured;
	const struct plant *plant = filter->part->model->plant;
	struct graph *graph = &filter->assembly->graph;
	int predicted[FILTER_MAX_SENSORS], n = design->errors;
	int *jacobian __autofree = filter_linearise(filter, measured, input, NULL, predicted);

	for (int j = 0; j < measured->count; j++) {
		int i = measured->index[j], *h = jacobian + (size_t)j * n;
		int axis = measurable(plant, i)->quaternion - 2, residual, missing;

		if (is_scalar_part(measurable(plant, i)))
			continue;
		for (int k = 0; axis >= 0 && k < n; k++)
			h[k] = design->error_state[k] == i ? GRAPH_ONE : GRAPH_ZERO;
		residual = axis < 0 ? residual_of(filter, sample[j], predicted[j]) :
				      attitude_residual(filter, sample, i - 1 - axis, axis);
		missing = graph_unary(graph, EXPR_ISNAN, axis < 0 ? sample[j] : residual);
		take_sample(filter, pass, j, h, missing,
			    dot(graph, residual, h, pass->taken_at, n));
	}
}

void filter_correct(struct filter *filter, const int *input, const int *sample)
{
	const struct filter_design *design = filter->design;
	struct filter *prior __autofree = xmemdup(filter, sizeof(*filter));
	struct pass pass = {};

	for (int count = 1; !pass.last; count++) {
		pass.last = count == design->iterations;
		memset(pass.error, 0, sizeof(pass.error));
		memcpy(filter->p, prior->p, sizeof(filter->p));
		take_samples(filter, &pass, input, sample);
		memcpy(filter->x, prior->x, sizeof(filter->x));
		apply_errors(filter, pass.error);
		for (int k = 0; k < design->errors; k++) {
			int i = design->error_state[k];

			pass.taken_at[k] = design->state[i].limit != LIMIT_BOUNDS ?
						   pass.error[k] :
						   graph_sub(&filter->assembly->graph, filter->x[i],
							     prior->x[i]);
		}
	}
}
