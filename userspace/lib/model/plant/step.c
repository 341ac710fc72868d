// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The explicit integrators, and what a step does around its integrator. */
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "model/plant/emitter.h"

const char *const integrator_names[] = {
	"rk4", "heun", "euler", "semi-implicit", "implicit", NULL
};
const char *const input_mode_names[] = { "held", "interpolated", NULL };

const struct tableau *integrator_tableau(enum integrator integrator)
{
	static const struct tableau tableaus[] = {
		[INTEGRATOR_RK4] = { 4, { 0, 0.5, 0.5, 1 }, { 1. / 6, 1. / 3, 1. / 3, 1. / 6 } },
		[INTEGRATOR_HEUN] = { 2, { 0, 1 }, { 0.5, 0.5 } },
		[INTEGRATOR_EULER] = { 1, { 0 }, { 1 } },
		[INTEGRATOR_SEMI_IMPLICIT] = { 1, { 0 }, { 1 } },
		[INTEGRATOR_IMPLICIT] = { 2, { SDIRK_GAMMA, 1 }, { 1 - SDIRK_GAMMA, SDIRK_GAMMA } },
	};

	return &tableaus[integrator];
}

double wrap_into(double x, double low, double high)
{
	double period = high - low;

	x -= period * floor((x - low) / period);
	return x >= high || x < low ? low : x;
}

double plant_difference(const struct plant_signal *signal, double a, double b)
{
	return signal->limit == LIMIT_WRAP ? remainder(a - b, signal->high - signal->low) : a - b;
}

/* Of the states that are @discrete or are not, as asked; GRAPH_ZERO for the others. */
static void emit_equations(const struct emitter *emitter, const struct moment *moment,
			   bool discrete, int *value)
{
	const struct plant *plant = emitter->plant;

	for (int i = 0; i < plant->states; i++)
		value[i] = plant->state[i].discrete == discrete ? plant->state[i].node : GRAPH_ZERO;
	emit(emitter, moment, value, plant->states, value);
}

/* @x + @share h @rate, where h is the substep in seconds. */
static int advanced(const struct emitter *emitter, const struct moment *moment, int x, double share,
		    int rate)
{
	struct graph *graph = emitter->graph;
	int time = graph_scale(graph, share * emitter->plant->step, moment->length);

	return graph_add(graph, x, graph_mul(graph, time, rate));
}

static void runge_kutta(const struct emitter *emitter, const struct moment *start, int *next)
{
	const struct plant *plant = emitter->plant;
	const struct tableau *tableau = integrator_tableau(plant->integrator);
	int *stage __autofree = NEW(int, plant->states), *rate __autofree = NEW(int, plant->states);
	int *change __autofree = NEW(int, plant->states);
	struct graph *graph = emitter->graph;
	struct moment moment = *start;

	moment.state = stage;
	for (int k = 0; k < tableau->stages; k++) {
		for (int i = 0; i < plant->states; i++) {
			stage[i] =
				advanced(emitter, start, start->state[i], tableau->at[k], rate[i]);
			if (stage[i] != start->state[i])
				stage[i] = emit_bound(graph, &plant->state[i], stage[i]);
		}
		moment.time = graph_add(graph, start->time,
					graph_scale(graph, tableau->at[k], start->length));
		emit_equations(emitter, &moment, false, rate);
		for (int i = 0; i < plant->states; i++)
			change[i] =
				advanced(emitter, start, change[i], tableau->weight[k], rate[i]);
	}
	for (int i = 0; i < plant->states; i++)
		next[i] = graph_add(graph, start->state[i], change[i]);
}

static void semi_implicit(const struct emitter *emitter, const struct moment *start, int *next)
{
	const struct plant *plant = emitter->plant;
	int *stage __autofree = NEW(int, plant->states), *rate __autofree = NEW(int, plant->states);
	struct moment moment = *start;

	memcpy(stage, start->state, plant->states * sizeof(*stage));
	moment.state = stage;
	for (int positions = 0; positions < 2; positions++) {
		emit_equations(emitter, &moment, false, rate);
		for (int i = 0; i < plant->states; i++) {
			if (plant_is_position(plant, i) == positions)
				next[i] = advanced(emitter, start, start->state[i], 1, rate[i]);
			stage[i] = emit_bound(emitter->graph, &plant->state[i],
					      plant_is_position(plant, i) ? stage[i] : next[i]);
		}
	}
}

static int limited(struct graph *graph, const struct plant_signal *state, int x)
{
	int low;

	if (state->limit != LIMIT_WRAP)
		return emit_bound(graph, state, x);
	low = graph_constant(graph, state->low);
	return graph_ternary(graph, EXPR_WRAP, x, low, graph_constant(graph, state->high));
}

static void normalise_quaternions(struct graph *graph, const struct plant *plant, int *state)
{
	for (int i = 0; i < plant->states; i++) {
		int *q = state + i, square = GRAPH_ZERO, scale;

		if (plant->state[i].quaternion != 1)
			continue;
		for (int k = 0; k < 4; k++)
			square = graph_add(graph, square, graph_mul(graph, q[k], q[k]));
		scale = graph_div(graph, GRAPH_ONE, graph_unary(graph, EXPR_SQRT, square));
		for (int k = 0; k < 4; k++)
			q[k] = graph_mul(graph, q[k], scale);
	}
}

/* Advances the continuous states in @state by @share of a step. */
static void integrate(struct emitter *emitter, int share, int *state)
{
	const struct plant *plant = emitter->plant;
	struct graph *graph = emitter->graph;
	int *next __autofree = NEW(int, plant->states);
	struct moment start = { .state = state };
	struct implicit *implicit = NULL;

	if (plant->integrator == INTEGRATOR_IMPLICIT)
		implicit = implicit_create(plant);
	start.length = graph_scale(graph, 1.0 / plant->substeps, share);
	for (int substep = 0; substep < plant->substeps && !graph->full; substep++) {
		int *first_pivot __autofree = NEW(int, plant->nodes);

		start.time = graph_scale(graph, (double)substep / plant->substeps, share);
		start.from = start.time;
		emitter->first_pivot = first_pivot;
		if (implicit)
			implicit_emit(implicit, emitter, &start, next);
		else if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT)
			semi_implicit(emitter, &start, next);
		else
			runge_kutta(emitter, &start, next);
		emitter->first_pivot = NULL;
		for (int i = 0; i < plant->states; i++)
			if (!plant->state[i].discrete)
				state[i] = limited(graph, &plant->state[i], next[i]);
	}
	implicit_free(implicit);
}

static struct moment step_start(const struct emitter *emitter)
{
	return (struct moment){ .state = emitter->state, .length = GRAPH_ONE };
}

void plant_emit_step(const struct plant_binding *binding, int *next)
{
	const struct plant *plant = binding->plant;
	int *update __autofree = NEW(int, plant->states);
	struct emitter emitter;
	struct moment start;

	emitter_init(&emitter, binding);
	start = step_start(&emitter);
	if (!binding->share)
		emit_equations(&emitter, &start, true, update);
	for (int i = 0; i < plant->states; i++)
		next[i] = emitter.state[i];
	integrate(&emitter, binding->share ?: GRAPH_ONE, next);
	for (int i = 0; !binding->share && i < plant->states; i++)
		if (plant->state[i].discrete)
			next[i] = limited(binding->graph, &plant->state[i], update[i]);
	normalise_quaternions(binding->graph, plant, next);
	emitter_release(&emitter);
}

/* Replaces @count nodes of the plant with their values at the start of a step. */
static void emit_now(const struct plant_binding *binding, int *node, int count)
{
	struct emitter emitter;
	struct moment start;

	emitter_init(&emitter, binding);
	start = step_start(&emitter);
	emit(&emitter, &start, node, count, node);
	emitter_release(&emitter);
}

void plant_emit_outputs(const struct plant_binding *binding, int *output)
{
	for (int i = 0; i < binding->plant->outputs; i++)
		output[i] = binding->plant->output[i].node;
	emit_now(binding, output, binding->plant->outputs);
}

void plant_emit_lines(const struct plant_binding *binding, int *source)
{
	for (int i = 0; i < binding->plant->lines; i++)
		source[i] = binding->plant->line[i].node;
	emit_now(binding, source, binding->plant->lines);
}

void plant_emit_features(const struct plant_binding *binding, int *feature)
{
	for (int i = 0; i < binding->plant->features; i++)
		feature[i] = binding->plant->feature[i].node;
	emit_now(binding, feature, binding->plant->features);
}

void plant_emit_rates(const struct plant_binding *binding, int *rate)
{
	const struct plant *plant = binding->plant;

	for (int i = 0; i < plant->states; i++)
		rate[i] = plant->state[i].discrete ? GRAPH_ZERO : plant->state[i].node;
	emit_now(binding, rate, plant->states);
}

void plant_emit_start(const struct plant_binding *binding, int *state)
{
	const struct plant *plant = binding->plant;

	for (int i = 0; i < plant->states; i++)
		state[i] = plant->state[i].has_start ? plant->state[i].start : GRAPH_ZERO;
	emit_now(binding, state, plant->states);
	for (int i = 0; i < plant->states; i++)
		if (plant->state[i].has_start)
			state[i] = limited(binding->graph, &plant->state[i], state[i]);
	if (plant->text)
		normalise_quaternions(binding->graph, plant, state);
}

void plant_emit_limits(const struct plant_binding *binding, int *state)
{
	const struct plant *plant = binding->plant;

	for (int i = 0; i < plant->states; i++)
		state[i] = limited(binding->graph, &plant->state[i], state[i]);
	normalise_quaternions(binding->graph, plant, state);
}

void plant_start(const struct plant *plant, double *state)
{
	int *parameter __autofree = NEW(int, plant->parameters);
	int *node __autofree = NEW(int, plant->states);
	struct graph graph;

	graph_init(&graph);
	for (int i = 0; i < plant->parameters; i++)
		parameter[i] = graph_constant(&graph, plant->parameter[i].value);
	plant_emit_start(&(struct plant_binding){ &graph, plant, .parameter = parameter }, node);
	for (int i = 0; i < plant->states; i++)
		state[i] = graph.node[node[i]].value;
	graph_release(&graph);
}
