// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Linear algebra and quaternions, unrolled into scalar nodes. Entries that are zero drop out. */
#include <math.h>

#include "model/plant/elimination.h"
#include "model/plant/operator.h"
#include "model/plant/parser.h"

/* Up to this size a general matrix is as cheap as a definite one. */
#define SMALL_MATRIX 3
#define DEFINITE_PROBES 4

static struct value refuse(const struct call *call, const char *expected)
{
	parser_fail(call->parser, call->place, "'%s' takes %s; found the shape%s %s%s%s",
		    call->name, expected, call->arguments > 1 ? "s" : "",
		    value_shape(call->argument[0]).text, call->arguments > 1 ? " and " : "",
		    call->arguments > 1 ? value_shape(call->argument[1]).text : "");
	return (struct value){};
}

static bool is_vector(struct value value, int size)
{
	return value.rank == RANK_VECTOR && value.rows == size;
}

/* Valid until the next value is made. */
static int *nodes_of(const struct call *call, struct value value)
{
	return call->parser->pool + value.first;
}

static struct value vector_of(const struct call *call, const int *node, int size)
{
	struct value vector = value_create(call->parser, RANK_VECTOR, size, 1);

	for (int i = 0; vector.rank && i < size; i++)
		value_set(call->parser, vector, i, node[i]);
	return vector;
}

static int inner_product(struct graph *graph, const int *a, const int *b, int stride, int count)
{
	int sum = GRAPH_ZERO;

	for (int k = 0; k < count; k++, b += stride)
		sum = graph_add(graph, sum, graph_mul(graph, a[k], *b));
	return sum;
}

struct value algebra_product(const struct call *call)
{
	struct value a = call->argument[0], b = call->argument[1], y;
	int inner = a.rank == RANK_MATRIX ? a.columns : a.rows, rows = value_size(a) / inner;

	if (a.rank == RANK_NUMBER || b.rank == RANK_NUMBER || inner != b.rows)
		return refuse(call, "as many columns on its left as rows on its right");
	parser_spend(call->parser, (long)value_size(a) * b.columns);
	if (a.rank == RANK_MATRIX)
		y = value_create(call->parser, b.rank, rows, b.columns);
	else
		y = value_create(call->parser, b.rank - 1, b.columns, 1);
	for (int i = 0; i < value_size(y); i++)
		value_set(call->parser, y, i,
			  inner_product(&call->parser->graph,
					nodes_of(call, a) + (size_t)(i / b.columns) * inner,
					nodes_of(call, b) + i % b.columns, b.columns, inner));
	return y;
}

struct value algebra_transpose(const struct call *call)
{
	struct value a = call->argument[0], y;

	if (a.rank != RANK_MATRIX)
		return a;
	y = value_create(call->parser, RANK_MATRIX, a.columns, a.rows);
	for (int i = 0; i < value_size(y); i++)
		value_set(call->parser, y, i,
			  value_at(call->parser, a, i % a.rows * a.columns + i / a.rows));
	return y;
}

/* The value of @node at a made-up point, given the values of those before. */
static double probe_node(const struct parser *parser, const struct expr *node, const double *value,
			 struct rng *rng)
{
	const struct plant *plant = parser->plant;

	switch (node->kind) {
	case EXPR_CONSTANT:
		return node->value;
	case EXPR_STATE:
		return fmin(fmax(rng_uniform(rng, -2, 2), plant->state[node->a].low),
			    plant->state[node->a].high);
	case EXPR_INPUT:
		return rng_uniform(rng, -2, 2);
	case EXPR_PARAMETER:
		return plant->parameter[node->a].value;
	case EXPR_RESIDUAL:
		return 0;
	case EXPR_INTERVAL:
		return array_interval(&parser->graph.array[node->index], value[node->a]);
	case EXPR_ELEMENT:
		return parser->graph.array[node->index].value[(int)value[node->a]];
	default:
		return expr_apply3(node->kind, value[node->a], value[node->b], value[node->c]);
	}
}

/* Symmetric, with positive pivots. It uses up @a[@n][@n]. */
static bool is_definite(double *a, int n)
{
	for (int i = 0; i < n; i++)
		for (int j = 0; j < i; j++)
			if (!(fabs(a[i * n + j] - a[j * n + i]) <=
			      1e-12 * sqrt(a[i * n + i] * a[j * n + j])))
				return false;
	for (int k = 0; k < n; k++) {
		if (!(a[k * n + k] > 0))
			return false;
		for (int i = k + 1; i < n; i++)
			for (int j = k + 1; j < n; j++)
				a[i * n + j] -= a[i * n + k] * a[k * n + j] / a[k * n + k];
	}
	return true;
}

/*
 * A mass matrix needs no row swaps. Being definite at a few points tells it: a symmetric matrix
 * cannot cease to be so without turning singular, which is a fault.
 */
static enum pivoting choose_pivoting(const struct call *call, struct value matrix)
{
	const struct graph *graph = &call->parser->graph;
	double *value __autofree = NULL, *entry __autofree = NULL;
	struct rng rng = rng_seed(0, 0);

	if (matrix.rows <= SMALL_MATRIX || !parser_spend(call->parser, graph->nodes))
		return PIVOT_ANY;
	value = NEW(double, graph->nodes);
	entry = NEW(double, value_size(matrix));
	for (int probe = 0; probe < DEFINITE_PROBES; probe++) {
		for (int i = 0; i < graph->nodes; i++)
			value[i] = probe_node(call->parser, &graph->node[i], value, &rng);
		for (int i = 0; i < value_size(matrix); i++)
			entry[i] = value[value_at(call->parser, matrix, i)];
		if (!is_definite(entry, matrix.rows))
			return PIVOT_ANY;
	}
	return PIVOT_DEFINITE;
}

struct value algebra_solve(const struct call *call)
{
	struct value matrix = call->argument[0], right = call->argument[1], x;
	struct graph *graph = &call->parser->graph;
	int n = matrix.rows;

	if (matrix.rank != RANK_MATRIX || matrix.columns != n || right.rank == RANK_NUMBER ||
	    right.rows != n)
		return refuse(call, "a square matrix, and a vector or matrix with as many rows");
	parser_spend(call->parser, (long)n * n * (n + right.columns));
	x = value_fit(call->parser, call->place, right, right, call->name);
	if (!x.rank)
		return x;
	graph_solve(graph, nodes_of(call, matrix), n, nodes_of(call, x), x.columns,
		    choose_pivoting(call, matrix));
	for (int i = 0; i < value_size(x) && !call->parser->undefined; i++)
		if (isnan(graph->node[value_at(call->parser, x, i)].value))
			parser_fail(call->parser, call->place, "this matrix is singular");
	x.condition = false;
	return x;
}

struct value algebra_dot(const struct call *call)
{
	if (!is_vector(call->argument[0], call->argument[1].rows) ||
	    call->argument[1].rank != RANK_VECTOR)
		return refuse(call, "two vectors of one length");
	return algebra_product(call);
}

static void cross(struct graph *graph, const int *a, const int *b, int *y)
{
	for (int i = 0; i < 3; i++) {
		int j = (i + 1) % 3, k = (i + 2) % 3, first = graph_mul(graph, a[j], b[k]);

		y[i] = graph_sub(graph, first, graph_mul(graph, a[k], b[j]));
	}
}

struct value algebra_cross(const struct call *call)
{
	int y[3];

	if (!is_vector(call->argument[0], 3) || !is_vector(call->argument[1], 3))
		return refuse(call, "two vectors of 3");
	cross(&call->parser->graph, nodes_of(call, call->argument[0]),
	      nodes_of(call, call->argument[1]), y);
	return vector_of(call, y, 3);
}

struct value algebra_norm(const struct call *call)
{
	const int *x = nodes_of(call, call->argument[0]);
	int size = value_size(call->argument[0]);
	struct graph *graph = &call->parser->graph;

	parser_spend(call->parser, size);
	if (size == 1)
		return value_of_node(call->parser, graph_unary(graph, EXPR_ABS, *x));
	return value_of_node(call->parser,
			     graph_unary(graph, EXPR_SQRT, inner_product(graph, x, x, 1, size)));
}

struct value algebra_sum(const struct call *call)
{
	int size = value_size(call->argument[0]), one = GRAPH_ONE;

	parser_spend(call->parser, size);
	return value_of_node(call->parser,
			     inner_product(&call->parser->graph, nodes_of(call, call->argument[0]),
					   &one, 0, size));
}

/* Hamilton's product: (a0 b0 - a . b, a0 b + b0 a + a x b) */
struct value algebra_qmul(const struct call *call)
{
	const int *a = nodes_of(call, call->argument[0]), *b = nodes_of(call, call->argument[1]);
	struct graph *graph = &call->parser->graph;
	int y[4];

	if (!is_vector(call->argument[0], 4) || !is_vector(call->argument[1], 4))
		return refuse(call, "two quaternions, which are vectors of 4");
	y[0] = graph_mul(graph, a[0], b[0]);
	y[0] = graph_sub(graph, y[0], inner_product(graph, a + 1, b + 1, 1, 3));
	cross(graph, a + 1, b + 1, y + 1);
	for (int i = 1; i < 4; i++) {
		y[i] = graph_add(graph, y[i], graph_mul(graph, a[0], b[i]));
		y[i] = graph_add(graph, y[i], graph_mul(graph, b[0], a[i]));
	}
	return vector_of(call, y, 4);
}

struct value algebra_conj(const struct call *call)
{
	const int *q = nodes_of(call, call->argument[0]);
	int y[4];

	if (!is_vector(call->argument[0], 4))
		return refuse(call, "a quaternion, which is a vector of 4");
	for (int i = 0; i < 4; i++)
		y[i] = i ? graph_unary(&call->parser->graph, EXPR_NEG, q[i]) : q[i];
	return vector_of(call, y, 4);
}

/* Entry (i, j) of a unit quaternion's matrix. Its conjugate's matrix has the same nodes. */
static int rotation_entry(struct graph *graph, const int *q, int i, int j)
{
	const int *u = q + 1;
	int k = (i + 1) % 3, l = (i + 2) % 3, first, second;

	if (i == j) {
		first = graph_mul(graph, u[k], u[k]);
		second = graph_add(graph, first, graph_mul(graph, u[l], u[l]));
		return graph_sub(graph, GRAPH_ONE, graph_scale(graph, 2, second));
	}
	first = graph_mul(graph, u[i], u[j]);
	second = graph_mul(graph, q[0], u[3 - i - j]);
	return graph_scale(graph, 2,
			   graph_binary(graph, j == k ? EXPR_SUB : EXPR_ADD, first, second));
}

struct value algebra_rotate(const struct call *call)
{
	const int *q = nodes_of(call, call->argument[0]), *v = nodes_of(call, call->argument[1]);
	struct graph *graph = &call->parser->graph;
	int row[3], y[3];

	if (!is_vector(call->argument[0], 4) || !is_vector(call->argument[1], 3))
		return refuse(call, "a quaternion and a vector of 3");
	for (int i = 0; i < 3; i++) {
		for (int j = 0; j < 3; j++)
			row[j] = rotation_entry(graph, q, i, j);
		y[i] = inner_product(graph, row, v, 1, 3);
	}
	return vector_of(call, y, 3);
}
