// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Delays: how long their lines must be, and what they give between two samples. */
#include <math.h>

#include "support/base.h"
#include "model/plant/emitter.h"
#include "model/plant/structure.h"

/* In steps. 0.3 s at a step of 0.1 s is three steps, though the quotient falls short. */
#define WHOLE_TOLERANCE 1e-9

struct range {
	double low, high;
};

static const struct range everything = { -INFINITY, INFINITY };

/* For an operator that is monotonic in each operand. */
static struct range corners(enum expr_kind kind, struct range a, struct range b)
{
	struct range y = { INFINITY, -INFINITY };

	for (int corner = 0; corner < 4; corner++) {
		double value =
			expr_apply(kind, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low);

		if (isnan(value))
			return everything;
		y = (struct range){ MIN(y.low, value), MAX(y.high, value) };
	}
	return y;
}

/* Interval arithmetic, given the @known ranges of the nodes before. */
static struct range range_of(const struct plant *plant, const struct expr *node,
			     const struct range *known)
{
	const struct plant_parameter *parameter;
	struct range a = {}, b = {};

	if (node->kind >= EXPR_NEG) {
		a = known[node->a];
		b = known[node->b];
	}
	switch (node->kind) {
	case EXPR_CONSTANT:
		return (struct range){ node->value, node->value };
	case EXPR_STEP:
		return (struct range){ plant->step, plant->step };
	case EXPR_STATE:
		return (struct range){ plant->state[node->a].low, plant->state[node->a].high };
	case EXPR_PARAMETER:
		parameter = &plant->parameter[node->a];
		if (parameter->trainable || parameter->tunable)
			return (struct range){ parameter->low, parameter->high };
		return (struct range){ parameter->value, parameter->value };
	case EXPR_SELECT:
		return (struct range){ MIN(b.low, known[node->c].low),
				       MAX(b.high, known[node->c].high) };
	case EXPR_DIV:
		return b.low > 0 || b.high < 0 ? corners(node->kind, a, b) : everything;
	case EXPR_POW:
		return a.low >= 0 || a.low == a.high ? corners(node->kind, a, b) : everything;
	case EXPR_ABS:
		return (struct range){ MAX(MAX(a.low, -a.high), 0), MAX(-a.low, a.high) };
	case EXPR_SIN:
	case EXPR_COS:
		return a.low == a.high ? corners(node->kind, a, b) : (struct range){ -1, 1 };
	case EXPR_ATAN2:
		return b.low > 0 ? corners(node->kind, a, b) : (struct range){ -M_PI, M_PI };
	case EXPR_INPUT:
	case EXPR_RESIDUAL:
		return everything;
	default:
		return corners(node->kind, a, b);
	}
}

static int find_line(const struct plant *plant, int node)
{
	for (int i = 0; i < plant->lines; i++)
		if (plant->line[i].node == node)
			return i;
	return -1;
}

static int lengthen_line(struct plant *plant, int node, int depth)
{
	int i = find_line(plant, node);

	if (i < 0) {
		i = plant->lines;
		*APPEND(plant->line, plant->lines) =
			(struct plant_line){ .node = node, .depth = 1 };
	}
	plant->line[i].depth = MAX(plant->line[i].depth, depth);
	return i;
}

int plant_find_lines(struct plant *plant, double *least, double *most)
{
	struct range *range __autofree = NEW(struct range, plant->nodes);

	free(plant->line);
	plant->line = NULL;
	plant->lines = 0;
	for (int i = 0; i < plant->nodes; i++) {
		struct expr *node = &plant->node[i];
		double depth;

		range[i] = range_of(plant, node, range);
		if (node->kind == EXPR_PAST)
			node->index = lengthen_line(plant, node->b, (int)node->value);
		if (node->kind != EXPR_DELAY)
			continue;
		*least = range[node->a].low;
		*most = range[node->a].high;
		depth = ceil(*most / plant->step - WHOLE_TOLERANCE);
		if (!(*least >= 0 && depth <= PLANT_MAX_DELAY))
			return i;
		lengthen_line(plant, node->b, (int)depth);
	}
	plant->memory = plant->lines ? 1 : 0;
	for (int i = 0; i < plant->lines; i++) {
		plant->line[i].ring = plant->memory;
		plant->memory += plant->line[i].depth;
	}
	return -1;
}

int plant_input_line(const struct plant *plant, int input)
{
	for (int i = 0; i < plant->lines; i++) {
		const struct expr *node = &plant->node[plant->line[i].node];

		if (node->kind == EXPR_INPUT && node->a == input)
			return i;
	}
	return -1;
}

int plant_history(const struct plant *plant, int input)
{
	int line = plant_input_line(plant, input);

	return line < 0 ? 0 : plant->line[line].depth;
}

/* Each limit comes first, so that a value that just touches it keeps its derivative. */
static int clamp(struct graph *graph, int x, int most)
{
	x = graph_binary(graph, EXPR_MAX, GRAPH_ZERO, x);
	return graph_binary(graph, EXPR_MIN, graph_constant(graph, most), x);
}

static int in_steps(struct graph *graph, int seconds, double step)
{
	int lag = graph_div(graph, seconds, graph_constant(graph, step));
	double value = graph->node[lag].value;

	if (graph_is_constant(graph, lag) && fabs(value - round(value)) < WHOLE_TOLERANCE)
		return graph_constant(graph, round(value));
	return lag;
}

/*
 * With a lag of k + f steps, a held input shows sample k + 1 for the first share f of the step and
 * sample k for the rest. A substep gets the mean of that, which is continuous in the lag.
 */
int emit_delay(const struct emitter *emitter, const struct moment *moment, int input, int seconds)
{
	const struct plant *plant = emitter->plant;
	struct graph *graph = emitter->graph;
	int line = plant_input_line(plant, input), depth = plant->line[line].depth;
	struct expr past = { .kind = EXPR_PAST, .index = line, .value = depth };
	int lag = in_steps(graph, seconds, plant->step), share, newer, value, ahead;

	if (plant->interpolate)
		lag = graph_sub(graph, lag, moment->time);
	past.a = clamp(graph, graph_unary(graph, EXPR_FLOOR, lag), depth - 1);
	past.b = emitter->input[input];
	share = graph_sub(graph, lag, past.a);
	if (!plant->interpolate && moment->length != GRAPH_ONE)
		share = clamp(
			graph,
			graph_div(graph, graph_sub(graph, share, moment->from), moment->length), 1);
	newer = graph_node(graph, past);
	past.a = graph_add(graph, past.a, GRAPH_ONE);
	value = graph_blend(graph, newer, graph_node(graph, past), share);
	if (!plant->interpolate || moment->time == GRAPH_ZERO)
		return value;
	ahead = graph_blend(graph, past.b, emitter->next_input[input],
			    graph_unary(graph, EXPR_NEG, lag));
	return graph_ternary(graph, EXPR_SELECT, graph_binary(graph, EXPR_LESS, lag, GRAPH_ZERO),
			     ahead, value);
}
