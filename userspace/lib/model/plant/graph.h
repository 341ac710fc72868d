/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Graphs of scalar operations. A description's vectors, functions, tables and integrator all
 * come down to these, which is what the compiler, the evaluator and the exporters read.
 */
#ifndef HRPINN_PLANT_GRAPH_H
#define HRPINN_PLANT_GRAPH_H

#include <stdbool.h>
#include <stddef.h>

#define GRAPH_MAX_NODES (1 << 23)

/* A pivot that is this small beside the terms that it came from is rounding error. */
#define PIVOT_TOLERANCE 0x1p-46

/* Kinds marked (*) stand only in a plant's equations. plant_emit_*() replaces them. */
enum expr_kind {
	EXPR_CONSTANT, /* value; may be infinite or NaN under an EXPR_SELECT */
	EXPR_STATE, /* these four: a is the index */
	EXPR_INPUT,
	EXPR_PARAMETER,
	EXPR_RESIDUAL, /* (*) */
	EXPR_STEP, /* (*) dt */

	EXPR_NEG, /* from here on: a is a node */
	EXPR_SQRT,
	EXPR_ABS,
	EXPR_SIGN,
	EXPR_SIN,
	EXPR_COS,
	EXPR_TANH,
	EXPR_EXP,
	EXPR_LOG,
	EXPR_FLOOR,
	EXPR_ISNAN, /* 1 or 0 */
	EXPR_INTERVAL, /* the last i in [0, count - 2] with array[index][i] <= a, or 0 */
	EXPR_ELEMENT, /* array[index][a]; a is a whole number within the array */
	EXPR_CALL, /* runs network number index on the list a; has no value of its own */
	EXPR_RESULT, /* output number index of the call a, in physical units */
	EXPR_PARTIAL, /* d output j / d input k of the call a, with index = j * inputs + k */

	EXPR_ADD, /* from here on: b is a node too */
	EXPR_SUB,
	EXPR_MUL,
	EXPR_DIV,
	EXPR_POW,
	EXPR_MIN, /* min, max and less give NaN if either operand is NaN */
	EXPR_MAX,
	EXPR_LESS, /* a < b ? 1 : 0 */
	EXPR_ATAN2,
	/*
	 * The signal b as it was a steps ago, where a is a whole number from 0 to value. Before
	 * the first step it had its first value. index is its plant's delay line.
	 */
	EXPR_PAST,
	EXPR_DELAY, /* (*) the EXPR_INPUT b, a seconds ago */
	EXPR_LIST, /* the list a, which has index elements, and then b; has no value of its own */

	EXPR_SELECT, /* from here on: c is a node too. a is 1: b; a is 0: c; a is NaN: NaN */
	EXPR_BOUND, /* a, held within the constants b and c if it is finite */
	EXPR_WRAP, /* a, wrapped into the constants [b, c) */
	EXPR_PIVOT, /* 1 / a if |a| > PIVOT_TOLERANCE |b| and (a < 0) == (c < 0); otherwise NaN */
	EXPR_KINDS
};

/* Operands come before the nodes that use them. Fields that a kind does not use are zero. */
struct expr {
	enum expr_kind kind;
	union {
		struct {
			int a, b, c;
		};
		int operand[3];
	};
	int index;
	double value;
};

static inline int expr_operands(enum expr_kind kind)
{
	return (kind >= EXPR_NEG) + (kind >= EXPR_ADD) + (kind >= EXPR_SELECT);
}

/* The value of an operator that depends on its operands alone, of which it has one or two. */
double expr_apply(enum expr_kind kind, double a, double b);
/* The same for up to three. */
double expr_apply3(enum expr_kind kind, double a, double b, double c);

/* The knots or values of a table. */
struct graph_array {
	int count;
	double *value;
	int parameter; /* the plant's parameter that is element 0, or -1 if they are constants */
};

/* Every graph begins with these constants. */
enum {
	GRAPH_ZERO,
	GRAPH_ONE
};

/*
 * Equal expressions are one node, and operators on constants are folded. A graph that would pass
 * @limit nodes sets @full and gives GRAPH_ZERO from then on, so a builder checks once, at its end.
 * Adding a node may move @node.
 */
struct graph {
	struct expr *node;
	int nodes;
	struct graph_array *array;
	int arrays;
	int limit;
	bool full;
	bool steep_roots; /* the derivative of a root at 0 is infinite, and not taken as 0 */
	bool live_tables; /* a trainable table written here stays tied to its plant's parameters */
	int *bucket;
	size_t buckets;
};

void graph_init(struct graph *graph);
void graph_release(struct graph *graph);

/* Adds @node as it stands. */
int graph_intern(struct graph *graph, struct expr node);
/* Adds @node, or something simpler of the same value: x + 0 is x, 0 x is 0, x^2 is x x. */
int graph_node(struct graph *graph, struct expr node);
int graph_constant(struct graph *graph, double value);
/* Copies the numbers, unless the graph has them already, and gives the array's index. */
int graph_array(struct graph *graph, const double *value, int count, int parameter);

static inline int graph_leaf(struct graph *graph, enum expr_kind kind, int index)
{
	return graph_intern(graph, (struct expr){ .kind = kind, .a = index });
}

static inline int graph_unary(struct graph *graph, enum expr_kind kind, int a)
{
	return graph_node(graph, (struct expr){ .kind = kind, .a = a });
}

static inline int graph_binary(struct graph *graph, enum expr_kind kind, int a, int b)
{
	return graph_node(graph, (struct expr){ .kind = kind, .a = a, .b = b });
}

static inline int graph_ternary(struct graph *graph, enum expr_kind kind, int a, int b, int c)
{
	return graph_node(graph, (struct expr){ .kind = kind, .a = a, .b = b, .c = c });
}

static inline int graph_add(struct graph *graph, int a, int b)
{
	return graph_binary(graph, EXPR_ADD, a, b);
}

static inline int graph_sub(struct graph *graph, int a, int b)
{
	return graph_binary(graph, EXPR_SUB, a, b);
}

static inline int graph_mul(struct graph *graph, int a, int b)
{
	return graph_binary(graph, EXPR_MUL, a, b);
}

static inline int graph_div(struct graph *graph, int a, int b)
{
	return graph_binary(graph, EXPR_DIV, a, b);
}

static inline int graph_scale(struct graph *graph, double factor, int a)
{
	return graph_mul(graph, graph_constant(graph, factor), a);
}

/* @from + @share (@to - @from) */
static inline int graph_blend(struct graph *graph, int from, int to, int share)
{
	if (share == GRAPH_ONE || from == to)
		return to;
	return graph_add(graph, from, graph_mul(graph, share, graph_sub(graph, to, from)));
}

static inline bool graph_is_constant(const struct graph *graph, int node)
{
	return graph->node[node].kind == EXPR_CONSTANT;
}

/* A call of network number @net. Its list starts from GRAPH_ZERO, the empty list. */
int graph_call(struct graph *graph, int net, const int *argument, int count);
/* Sets @argument, unless it is NULL, to those of @call among @node, and gives their number. */
int expr_arguments(const struct expr *node, int call, int *argument);
/* Adds to @used, a flag for each of @nodes, everything that the flagged nodes are computed from. */
void expr_mark_operands(const struct expr *node, int nodes, bool *used);

/*
 * derivative.c. At a kink a derivative is that of one side, and at a jump it is 0. One that is
 * zero whatever the values is GRAPH_ZERO. The branch of a choice that is not taken has no effect.
 */
/* d @node / d its operand number @operand. Not for lists, calls and their results. */
int graph_partial(struct graph *graph, int node, int operand);

/*
 * Sets @jacobian[i * @columns + k] to d @y[i] / d @x[k], in forward mode. Any node may be among @x,
 * and is then cut off from its operands. Networks give EXPR_PARTIAL nodes.
 */
void graph_jacobian(struct graph *graph, const int *y, int rows, const int *x, int columns,
		    int *jacobian);

#endif /* HRPINN_PLANT_GRAPH_H */
