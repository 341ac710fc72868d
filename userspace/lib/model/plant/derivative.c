// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Symbolic differentiation. Every derivative in the tools comes from graph_partial(). */
#include <string.h>

#include "support/base.h"
#include "model/plant/graph.h"

static int less(struct graph *graph, int a, int b)
{
	return graph_binary(graph, EXPR_LESS, a, b);
}

static int opposite(struct graph *graph, int condition)
{
	return graph_sub(graph, GRAPH_ONE, condition);
}

/* @value where @x is above zero, and otherwise @other. */
static int if_positive(struct graph *graph, int x, int value, int other)
{
	return graph_ternary(graph, EXPR_SELECT, less(graph, GRAPH_ZERO, x), value, other);
}

/* An empty tank has an infinite slope and no way down it, so by default that counts as flat. */
static int root_partial(struct graph *graph, int y)
{
	int slope = graph_div(graph, graph_constant(graph, 0.5), y);

	return graph->steep_roots ? slope : if_positive(graph, y, slope, GRAPH_ZERO);
}

static int power_partial(struct graph *graph, int a, int b, int y, int operand)
{
	int lowered = graph_sub(graph, b, GRAPH_ONE), slope, at_zero;

	if (operand)
		return if_positive(graph, a, graph_mul(graph, y, graph_unary(graph, EXPR_LOG, a)),
				   GRAPH_ZERO);
	if (graph->steep_roots)
		return graph_mul(graph, b, graph_binary(graph, EXPR_POW, a, lowered));
	slope = graph_mul(graph, b, graph_div(graph, y, a));
	at_zero = if_positive(graph, graph_unary(graph, EXPR_ABS, lowered), GRAPH_ZERO, GRAPH_ONE);
	return if_positive(graph, graph_unary(graph, EXPR_ABS, a), slope, at_zero);
}

/* d atan2(a, b) = (b da - a db) / (a^2 + b^2), and 0 at the origin. */
static int angle_partial(struct graph *graph, int a, int b, int operand)
{
	int square = graph_mul(graph, a, a), scale;

	square = graph_add(graph, square, graph_mul(graph, b, b));
	scale = graph_div(graph, GRAPH_ONE, square);
	if (b != GRAPH_ONE)
		scale = if_positive(graph, square, scale, GRAPH_ZERO);
	return graph_mul(graph, operand ? graph_unary(graph, EXPR_NEG, a) : b, scale);
}

static int bound_partial(struct graph *graph, const struct expr *node, int y)
{
	int excess = graph_unary(graph, EXPR_ABS, graph_sub(graph, node->a, y));

	return opposite(graph, less(graph, GRAPH_ZERO, excess));
}

int graph_partial(struct graph *graph, int y, int operand)
{
	const struct expr node = graph->node[y];
	int a = node.a, b = node.b, part;

	switch (node.kind) {
	case EXPR_NEG:
		return graph_constant(graph, -1);
	case EXPR_SQRT:
		return root_partial(graph, y);
	case EXPR_ABS:
		return opposite(graph, graph_scale(graph, 2, less(graph, a, GRAPH_ZERO)));
	case EXPR_SIN:
		return graph_unary(graph, EXPR_COS, a);
	case EXPR_COS:
		return graph_unary(graph, EXPR_NEG, graph_unary(graph, EXPR_SIN, a));
	case EXPR_TANH:
		return graph_sub(graph, GRAPH_ONE, graph_mul(graph, y, y));
	case EXPR_EXP:
		return y;
	case EXPR_LOG:
		return graph_div(graph, GRAPH_ONE, a);
	case EXPR_ADD:
		return GRAPH_ONE;
	case EXPR_SUB:
		return graph_constant(graph, operand ? -1 : 1);
	case EXPR_MUL:
		return operand ? a : b;
	case EXPR_DIV:
		part = graph_div(graph, GRAPH_ONE, b);
		return operand ? graph_unary(graph, EXPR_NEG, graph_mul(graph, y, part)) : part;
	case EXPR_POW:
		return power_partial(graph, a, b, y, operand);
	case EXPR_MIN:
	case EXPR_MAX:
		/* A tie goes to the second operand. */
		part = node.kind == EXPR_MIN ? less(graph, a, b) : less(graph, b, a);
		return operand ? opposite(graph, part) : part;
	case EXPR_ATAN2:
		return angle_partial(graph, a, b, operand);
	case EXPR_PAST:
		return operand ? opposite(graph, less(graph, GRAPH_ZERO, a)) : GRAPH_ZERO;
	case EXPR_SELECT:
		return !operand ? GRAPH_ZERO : operand == 1 ? a : opposite(graph, a);
	case EXPR_BOUND:
		return operand ? GRAPH_ZERO : bound_partial(graph, &node, y);
	case EXPR_WRAP:
		return operand ? GRAPH_ZERO : GRAPH_ONE;
	case EXPR_PIVOT:
		return operand ? GRAPH_ZERO : graph_unary(graph, EXPR_NEG, graph_mul(graph, y, y));
	default:
		return GRAPH_ZERO;
	}
}

/* The nodes between some inputs and some results, in order, and their tangents. */
struct cone {
	struct graph *graph;
	int *member, members;
	int *tangent;
};

static void cone_init(struct cone *cone, const int *y, int rows, const int *x, int count)
{
	const struct graph *graph = cone->graph;
	bool *needed __autofree = NEW(bool, graph->nodes);
	bool *moves __autofree = NEW(bool, graph->nodes);

	for (int i = 0; i < rows; i++)
		needed[y[i]] = true;
	for (int k = 0; k < count; k++)
		moves[x[k]] = true;
	expr_mark_operands(graph->node, graph->nodes, needed);
	cone->tangent = NEW(int, graph->nodes);
	for (int i = 0; i < graph->nodes; i++) {
		if (!needed[i] || moves[i])
			continue;
		for (int k = 0; k < expr_operands(graph->node[i].kind); k++)
			moves[i] |= moves[graph->node[i].operand[k]];
		if (moves[i])
			*APPEND(cone->member, cone->members) = i;
	}
}

static void cone_release(struct cone *cone)
{
	free(cone->member);
	free(cone->tangent);
}

static int result_tangent(const struct cone *cone, const struct expr *result)
{
	struct graph *graph = cone->graph;
	int count = expr_arguments(graph->node, result->a, NULL), sum = GRAPH_ZERO;
	int *argument __autofree = NEW(int, count);

	expr_arguments(graph->node, result->a, argument);
	for (int k = 0; k < count; k++) {
		const struct expr partial = { .kind = EXPR_PARTIAL,
					      .a = result->a,
					      .index = result->index * count + k };
		int change = cone->tangent[argument[k]];

		if (change != GRAPH_ZERO)
			sum = graph_add(graph, sum,
					graph_mul(graph, graph_intern(graph, partial), change));
	}
	return sum;
}

static int node_tangent(const struct cone *cone, int y)
{
	struct graph *graph = cone->graph;
	const struct expr node = graph->node[y];
	int d[3] = {}, sum = GRAPH_ZERO;

	if (node.kind == EXPR_RESULT)
		return result_tangent(cone, &node);
	for (int k = 0; k < expr_operands(node.kind); k++)
		d[k] = cone->tangent[node.operand[k]];
	if (d[0] == GRAPH_ZERO && d[1] == GRAPH_ZERO && d[2] == GRAPH_ZERO)
		return GRAPH_ZERO;
	/* A product with zero would let through a NaN of the side that is not taken. */
	if (node.kind == EXPR_SELECT)
		return graph_ternary(graph, EXPR_SELECT, node.a, d[1], d[2]);
	if (node.kind == EXPR_MIN || node.kind == EXPR_MAX)
		return graph_ternary(graph, EXPR_SELECT, graph_partial(graph, y, 0), d[0], d[1]);
	for (int k = 0; k < 2; k++)
		if (d[k] != GRAPH_ZERO)
			sum = graph_add(graph, sum,
					graph_mul(graph, graph_partial(graph, y, k), d[k]));
	return sum;
}

void graph_jacobian(struct graph *graph, const int *y, int rows, const int *x, int columns,
		    int *jacobian)
{
	struct cone cone = { .graph = graph };

	cone_init(&cone, y, rows, x, columns);
	for (int k = 0; k < columns; k++) {
		cone.tangent[x[k]] = GRAPH_ONE;
		for (int m = 0; m < cone.members; m++)
			cone.tangent[cone.member[m]] = node_tangent(&cone, cone.member[m]);
		for (int i = 0; i < rows; i++)
			jacobian[i * columns + k] = cone.tangent[y[i]];
		cone.tangent[x[k]] = GRAPH_ZERO;
	}
	cone_release(&cone);
}
