// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Numbers, vectors and matrices of nodes, and the rules for their shapes. */
#include <math.h>

#include "model/plant/parser.h"

#define MAX_ELEMENTS (4 * PLANT_MAX_TABLE_VALUES)

struct value value_create(struct parser *parser, enum rank rank, int rows, int columns)
{
	struct value value = { rank, rows, columns, parser->pooled, false };

	if ((long)rows * columns > MAX_ELEMENTS)
		parser_fail(parser, parser->consumed, "a vector or matrix has at most %d elements",
			    MAX_ELEMENTS);
	if (!parser_spend(parser, (long)rows * columns))
		return (struct value){};
	for (int i = 0; i < rows * columns; i++)
		*APPEND(parser->pool, parser->pooled) = GRAPH_ZERO;
	return value;
}

struct value value_like(struct parser *parser, struct value shape)
{
	return value_create(parser, shape.rank, shape.rows, shape.columns);
}

struct value value_of_node(struct parser *parser, int node)
{
	struct value value = value_create(parser, RANK_NUMBER, 1, 1);

	if (value.rank)
		value_set(parser, value, 0, node);
	return value;
}

struct shape_text value_shape(struct value value)
{
	struct shape_text shape = { "a number" };

	if (value.rank == RANK_VECTOR)
		snprintf(shape.text, sizeof(shape.text), "a vector of %d", value.rows);
	if (value.rank == RANK_MATRIX)
		snprintf(shape.text, sizeof(shape.text), "a %d by %d matrix", value.rows,
			 value.columns);
	return shape;
}

static bool same_shape(struct value a, struct value b)
{
	return a.rank == b.rank && a.rows == b.rows && a.columns == b.columns;
}

struct value value_fit(struct parser *parser, const char *place, struct value value,
		       struct value shape, const char *name)
{
	struct value fitted;

	if (value.rank != RANK_NUMBER && !same_shape(value, shape) &&
	    !(value_size(value) == 1 && value_size(shape) == 1))
		parser_fail(parser, place, "'%s' is %s, but this is %s", name,
			    value_shape(shape).text, value_shape(value).text);
	fitted = value_like(parser, shape);
	for (int i = 0; i < value_size(fitted); i++)
		value_set(parser, fitted, i, value_at(parser, value, i));
	fitted.condition = value.condition;
	return fitted;
}

struct value value_broadcast(struct parser *parser, const char *place, const char *what,
			     const struct value *operand, int count)
{
	struct value shape = operand[0];

	for (int k = 0; k < count; k++)
		if (!operand[k].rank)
			return operand[k];
	for (int k = 1; k < count; k++) {
		bool product = *what == '*' && MAX(shape.rank, operand[k].rank) == RANK_MATRIX;

		if (shape.rank == RANK_NUMBER)
			shape = operand[k];
		else if (operand[k].rank != RANK_NUMBER && !same_shape(shape, operand[k]))
			parser_fail(
				parser, place,
				"'%s' goes element by element, but the shapes differ: %s and %s%s",
				what, value_shape(shape).text, value_shape(operand[k]).text,
				product ? "; the matrix product is '@'" : "");
	}
	return value_like(parser, shape);
}

/* Which states are positions, and whether a residual is used, go by what the text says. */
int parser_operator(struct parser *parser, enum expr_kind kind, int a, int b)
{
	const struct expr node = { .kind = kind, .a = a, .b = b };
	struct graph *graph = &parser->graph;

	if (graph_is_constant(graph, a) && graph_is_constant(graph, b))
		return graph_node(graph, node);
	return graph_intern(graph, node);
}

struct value value_checked(struct parser *parser, const char *place, struct value value)
{
	if (parser->graph.full)
		parser_fail(parser, parser->consumed, "the equations have more than %d terms",
			    PLANT_MAX_NODES);
	for (int i = 0; !parser->undefined && i < value_size(value); i++) {
		const struct expr *node = &parser->graph.node[value_at(parser, value, i)];

		if (node->kind == EXPR_CONSTANT && !isfinite(node->value))
			parser_fail(parser, place, "this gives %g, expected a finite number",
				    isnan(node->value) ? NAN : node->value);
	}
	return parser->error ? (struct value){} : value;
}
