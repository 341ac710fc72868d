// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The algebra that graph_node() applies to each new node. */
#include "model/plant/operator.h"

#define UNCHANGED (-1)
/* Beyond this exponent the rounding of repeated products would show. */
#define MAX_EXPANDED_POWER 64

static bool is_operator(enum expr_kind kind)
{
#define X(name, formula) | (1ULL << (name))
	return (0 FOR_EACH_OPERATOR(X)) >> kind & 1;
#undef X
}

static bool is_number(const struct graph *graph, int node, double value)
{
	return graph_is_constant(graph, node) && graph->node[node].value == value;
}

static int negative(struct graph *graph, int node)
{
	return graph_unary(graph, EXPR_NEG, node);
}

static int fold(struct graph *graph, const struct expr *node)
{
	double x[3] = {};

	for (int k = 0; k < expr_operands(node->kind); k++) {
		if (!graph_is_constant(graph, node->operand[k]))
			return UNCHANGED;
		x[k] = graph->node[node->operand[k]].value;
	}
	if (is_operator(node->kind))
		return graph_constant(graph, expr_apply3(node->kind, x[0], x[1], x[2]));
	if (node->kind == EXPR_INTERVAL)
		return graph_constant(graph, array_interval(&graph->array[node->index], x[0]));
	if (node->kind == EXPR_ELEMENT && graph->array[node->index].parameter < 0)
		return graph_constant(graph, graph->array[node->index].value[(int)x[0]]);
	return UNCHANGED;
}

static int sum(struct graph *graph, int a, int b)
{
	if (a == GRAPH_ZERO || b == GRAPH_ZERO)
		return a == GRAPH_ZERO ? b : a;
	if (graph->node[b].kind == EXPR_NEG)
		return graph_sub(graph, a, graph->node[b].a);
	if (graph->node[a].kind == EXPR_NEG)
		return graph_sub(graph, b, graph->node[a].a);
	return a > b ? graph_add(graph, b, a) : UNCHANGED;
}

static int difference(struct graph *graph, int a, int b)
{
	if (b == GRAPH_ZERO)
		return a;
	if (a == GRAPH_ZERO)
		return negative(graph, b);
	if (graph->node[b].kind == EXPR_NEG)
		return graph_add(graph, a, graph->node[b].a);
	return UNCHANGED;
}

/* A constant factor comes first, and signs move outwards, where a sum takes them in. */
static int product(struct graph *graph, int a, int b)
{
	const struct expr x = graph->node[a], y = graph->node[b];

	if (y.kind == EXPR_CONSTANT || (x.kind != EXPR_CONSTANT && a > b))
		return graph_mul(graph, b, a);
	if (isnan(x.value))
		return a;
	if (a == GRAPH_ZERO || a == GRAPH_ONE)
		return a == GRAPH_ZERO ? a : b;
	if (is_number(graph, a, -1))
		return negative(graph, b);
	if (y.kind == EXPR_NEG)
		return x.kind == EXPR_CONSTANT ? graph_scale(graph, -x.value, y.a) :
						 negative(graph, graph_mul(graph, a, y.a));
	if (x.kind == EXPR_NEG)
		return negative(graph, graph_mul(graph, x.a, b));
	if (x.kind == EXPR_CONSTANT && y.kind == EXPR_MUL && graph_is_constant(graph, y.a) &&
	    isnormal(x.value * graph->node[y.a].value))
		return graph_scale(graph, x.value * graph->node[y.a].value, y.b);
	return UNCHANGED;
}

static int power(struct graph *graph, int base, int exponent)
{
	double n = graph->node[exponent].value, halves = 2 * fabs(n);
	int result = GRAPH_ONE;

	if (!graph_is_constant(graph, exponent) || halves != floor(halves) ||
	    fabs(n) > MAX_EXPANDED_POWER)
		return UNCHANGED;
	if ((int)halves % 2)
		result = graph_unary(graph, EXPR_SQRT, base);
	for (int whole = (int)halves / 2; whole; whole /= 2) {
		if (whole % 2)
			result = graph_mul(graph, result, base);
		if (whole > 1)
			base = graph_mul(graph, base, base);
	}
	return n < 0 ? graph_div(graph, GRAPH_ONE, result) : result;
}

/* Of a min or a max, which the operand @neutral never wins. */
static int extreme(const struct graph *graph, int a, int b, double neutral)
{
	if (a == b || is_number(graph, b, neutral))
		return a;
	return is_number(graph, a, neutral) ? b : UNCHANGED;
}

static int choice(struct graph *graph, const struct expr *node)
{
	const struct expr condition = graph->node[node->a];

	if (condition.kind == EXPR_SUB && condition.a == GRAPH_ONE)
		return graph_ternary(graph, EXPR_SELECT, condition.b, node->c, node->b);
	if (graph_is_constant(graph, node->a) && !isnan(graph->node[node->a].value))
		return node->a == GRAPH_ZERO ? node->c : node->b;
	return node->b == node->c ? node->b : UNCHANGED;
}

static int rewrite(struct graph *graph, const struct expr *node)
{
	int a = node->a, b = node->b;

	switch (node->kind) {
	case EXPR_NEG:
		return graph->node[a].kind == EXPR_NEG ? graph->node[a].a : UNCHANGED;
	case EXPR_ADD:
		return sum(graph, a, b);
	case EXPR_SUB:
		return difference(graph, a, b);
	case EXPR_MUL:
		return product(graph, a, b);
	case EXPR_DIV:
		return a == GRAPH_ZERO || b == GRAPH_ONE ? a : UNCHANGED;
	case EXPR_POW:
		return power(graph, a, b);
	case EXPR_MIN:
		return extreme(graph, a, b, INFINITY);
	case EXPR_MAX:
		return extreme(graph, a, b, -INFINITY);
	case EXPR_PAST:
		return a == GRAPH_ZERO ? b : UNCHANGED;
	case EXPR_SELECT:
		return choice(graph, node);
	default:
		return UNCHANGED;
	}
}

int graph_node(struct graph *graph, struct expr node)
{
	int simpler;

	if (graph->full)
		return GRAPH_ZERO;
	simpler = fold(graph, &node);
	if (simpler == UNCHANGED)
		simpler = rewrite(graph, &node);
	return simpler == UNCHANGED ? graph_intern(graph, node) : simpler;
}
