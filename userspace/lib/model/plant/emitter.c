// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "model/plant/emitter.h"
#include "model/plant/structure.h"

static int *bind_signals(struct graph *graph, const int *given, enum expr_kind kind, int first,
			 int count)
{
	int *node = NEW(int, count);

	for (int i = 0; i < count; i++)
		node[i] = given ? given[i] : graph_leaf(graph, kind, first + i);
	return node;
}

static int *bind_parameters(struct graph *graph, const struct plant *plant, const int *given)
{
	int *node = NEW(int, plant->parameters);

	for (int i = 0; i < plant->parameters; i++) {
		if (given)
			node[i] = given[i];
		else if (plant->parameter[i].tunable)
			node[i] = graph_leaf(graph, EXPR_PARAMETER, i);
		else
			node[i] = graph_constant(graph, plant->parameter[i].value);
	}
	return node;
}

static int bind_array(struct graph *graph, const struct plant *plant,
		      const struct graph_array *array)
{
	double *value __autofree = xmemdup(array->value, array->count * sizeof(*value));

	for (int i = 0; array->parameter >= 0 && i < array->count; i++)
		value[i] = plant->parameter[array->parameter + i].value;
	return graph_array(graph, value, array->count, graph->live_tables ? array->parameter : -1);
}

void emitter_init(struct emitter *emitter, const struct plant_binding *binding)
{
	const struct plant *plant = binding->plant;
	struct graph *graph = binding->graph;
	const int *next_input;

	*emitter = (struct emitter){ .graph = graph, .plant = plant, .net = binding->net };
	emitter->node = plant->node;
	emitter->nodes = plant->nodes;
	emitter->state = bind_signals(graph, binding->state, EXPR_STATE, 0, plant->states);
	emitter->input = bind_signals(graph, binding->input, EXPR_INPUT, 0, plant->inputs);
	next_input = plant->interpolate ? binding->next_input ?: binding->input : emitter->input;
	emitter->next_input =
		bind_signals(graph, next_input, EXPR_INPUT, plant->inputs, plant->inputs);
	emitter->parameter = bind_parameters(graph, plant, binding->parameter);
	emitter->feature = NEW(int, plant->features);
	for (int k = 0; k < plant->features; k++)
		emitter->feature[k] = plant->feature[k].node;
	emitter->array = NEW(int, plant->arrays);
	for (int i = 0; i < plant->arrays; i++)
		emitter->array[i] = bind_array(graph, plant, &plant->array[i]);
}

void emitter_release(struct emitter *emitter)
{
	free(emitter->state);
	free(emitter->input);
	free(emitter->next_input);
	free(emitter->parameter);
	free(emitter->feature);
	free(emitter->array);
}

int emit_bound(struct graph *graph, const struct plant_signal *state, int x)
{
	int low;

	if (state->limit != LIMIT_BOUNDS)
		return x;
	low = graph_constant(graph, state->low);
	return graph_ternary(graph, EXPR_BOUND, x, low, graph_constant(graph, state->high));
}

/* A determinant that changes its sign between two stages has passed through zero. */
static int copy_pivot(const struct emitter *emitter, int i, struct expr node)
{
	if (node.index && emitter->first_pivot) {
		emitter->first_pivot[i] = emitter->first_pivot[i] ?: node.a;
		node.c = emitter->first_pivot[i];
	}
	node.index = 0;
	return graph_node(emitter->graph, node);
}

static int copy_node(const struct emitter *emitter, const struct moment *moment, int i,
		     const int *copy, int call)
{
	struct graph *graph = emitter->graph;
	struct expr node = emitter->node[i];

	for (int k = 0; k < expr_operands(node.kind); k++)
		node.operand[k] = copy[node.operand[k]];
	switch (node.kind) {
	case EXPR_CONSTANT:
		return graph_constant(graph, node.value);
	case EXPR_STATE:
		return moment->state[node.a];
	case EXPR_INPUT:
		return graph_blend(graph, emitter->input[node.a], emitter->next_input[node.a],
				   moment->time);
	case EXPR_PARAMETER:
		return emitter->parameter[node.a];
	case EXPR_RESIDUAL:
		node = (struct expr){ .kind = EXPR_RESULT, .a = call, .index = node.a };
		break;
	case EXPR_STEP:
		return graph_constant(graph, emitter->plant->step);
	case EXPR_DELAY:
		return emit_delay(emitter, moment, emitter->node[emitter->node[i].b].a, node.a);
	case EXPR_INTERVAL:
	case EXPR_ELEMENT:
		node.index = emitter->array[node.index];
		break;
	case EXPR_CALL:
		node.index += emitter->net;
		break;
	case EXPR_PIVOT:
		return copy_pivot(emitter, i, node);
	default:
		break;
	}
	return graph_node(graph, node);
}

/* Calls the network for the lines of @level. The features of later levels are not known yet. */
static int call_network(const struct emitter *emitter, const int *copy, int level)
{
	const struct plant *plant = emitter->plant;
	int argument[PLANT_MAX_FEATURES] = {};

	for (int n = 0; n < plant->networks; n++) {
		const struct plant_network *line = &plant->network[n];

		for (int k = 0; line->level <= level && k < line->features; k++)
			argument[line->first_feature + k] =
				copy[emitter->feature[line->first_feature + k]];
	}
	return graph_call(emitter->graph, emitter->net, argument, plant->features);
}

void emit(const struct emitter *emitter, const struct moment *moment, const int *root, int count,
	  int *value)
{
	const struct plant *plant = emitter->plant;
	int *level __autofree = plant_levels(plant, emitter->node, emitter->nodes);
	bool *needed __autofree = NEW(bool, emitter->nodes);
	int *copy __autofree = NEW(int, emitter->nodes);
	int last = 0, call = GRAPH_ZERO;

	if (!count)
		return;
	for (int i = 0; i < count; i++) {
		needed[root[i]] = true;
		last = MAX(last, level[root[i]]);
	}
	for (int k = 0; plant->networks && k < plant->features; k++)
		needed[emitter->feature[k]] |= level[emitter->feature[k]] < last;
	expr_mark_operands(emitter->node, emitter->nodes, needed);
	for (int pass = 0; pass <= last; pass++) {
		if (pass)
			call = call_network(emitter, copy, pass - 1);
		for (int i = 0; i < emitter->nodes; i++)
			if (needed[i] && level[i] == pass)
				copy[i] = copy_node(emitter, moment, i, copy, call);
	}
	for (int i = 0; i < count; i++)
		value[i] = copy[root[i]];
}
