// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Gaussian elimination. The order of the pivots is fixed beforehand wherever that is safe, by
 * Markowitz's rule, which keeps a sparse matrix sparse. The last three equations or fewer go by
 * Cramer's rule, with one division. Only a larger general matrix swaps rows as it runs.
 */
#include <limits.h>
#include <string.h>

#include "support/base.h"
#include "model/plant/elimination.h"

#define MAX_CRAMER 3
#define MAX_TERM_DEPTH 8

/* Rows and columns are permuted in place, so that pivot k stands at (k, k). */
struct system {
	struct graph *graph;
	enum pivoting pivoting;
	int n, width; /* a row has n coefficients, then the right-hand sides */
	int *entry;
	int *size; /* for each entry, a node as large as the terms that it is the sum of */
	int *unknown; /* of each column */
};

#define AT(system, i, j) ((system)->entry[(i) * (system)->width + (j)])
#define SIZE(system, i, j) ((system)->size[(i) * (system)->width + (j)])

static void exchange(int *a, int *b)
{
	int kept = *a;

	*a = *b;
	*b = kept;
}

static void move_pivot(struct system *system, int k, int row, int column)
{
	for (int j = 0; j < system->width; j++) {
		exchange(&AT(system, k, j), &AT(system, row, j));
		exchange(&SIZE(system, k, j), &SIZE(system, row, j));
	}
	for (int i = 0; i < system->n; i++) {
		exchange(&AT(system, i, k), &AT(system, i, column));
		exchange(&SIZE(system, i, k), &SIZE(system, i, column));
	}
	exchange(&system->unknown[k], &system->unknown[column]);
}

/* Brings to (k, k) the safe pivot that fills the fewest entries. False if none is known to be safe. */
static bool choose_pivot(struct system *system, int k)
{
	int *in_row __autofree = NEW(int, system->n), *in_column __autofree = NEW(int, system->n);
	int least = INT_MAX, row = k, column = k;

	for (int i = k; i < system->n; i++) {
		for (int j = k; j < system->n; j++) {
			in_row[i] += AT(system, i, j) != GRAPH_ZERO;
			in_column[j] += AT(system, i, j) != GRAPH_ZERO;
		}
	}
	for (int i = k; i < system->n; i++) {
		for (int j = k; j < system->n; j++) {
			int fill = (in_row[i] - 1) * (in_column[j] - 1);
			bool safe = system->pivoting == PIVOT_ANY ? !fill : i == j;

			if (AT(system, i, j) == GRAPH_ZERO || !safe || fill >= least)
				continue;
			least = fill;
			row = i;
			column = j;
		}
	}
	move_pivot(system, k, row, column);
	return least != INT_MAX;
}

static void exchange_if(struct graph *graph, int condition, int *a, int *b)
{
	int first = graph_ternary(graph, EXPR_SELECT, condition, *b, *a);

	*b = graph_ternary(graph, EXPR_SELECT, condition, *a, *b);
	*a = first;
}

/* Partial pivoting: row k takes the largest entry of column k. */
static void raise_largest(struct system *system, int k)
{
	struct graph *graph = system->graph;

	for (int i = k + 1; i < system->n; i++) {
		int held, larger;

		if (AT(system, i, k) == GRAPH_ZERO)
			continue;
		held = graph_unary(graph, EXPR_ABS, AT(system, k, k));
		larger = graph_binary(graph, EXPR_LESS, held,
				      graph_unary(graph, EXPR_ABS, AT(system, i, k)));
		if (held == GRAPH_ZERO)
			larger = GRAPH_ONE;
		for (int j = k; j < system->width; j++) {
			exchange_if(graph, larger, &AT(system, k, j), &AT(system, i, j));
			exchange_if(graph, larger, &SIZE(system, k, j), &SIZE(system, i, j));
		}
	}
}

/* A sum can cancel only if its terms are alike in size, so either one measures the rounding. */
static int size_of_terms(const struct graph *graph, int sum)
{
	const struct expr *node = &graph->node[sum];

	if (node->kind == EXPR_NEG)
		return size_of_terms(graph, node->a);
	if (node->kind != EXPR_ADD && node->kind != EXPR_SUB)
		return sum;
	return graph_is_constant(graph, node->b) ? node->b : node->a;
}

/* A term of @sum, multiplied out, that depends on no signal; or GRAPH_ZERO. */
static int fixed_term(struct graph *graph, int sum, int depth)
{
	const struct expr node = graph->node[sum];
	int first;

	if (node.kind == EXPR_CONSTANT || node.kind == EXPR_PARAMETER)
		return sum;
	if (!depth || (node.kind != EXPR_NEG && (node.kind < EXPR_ADD || node.kind > EXPR_MUL)))
		return GRAPH_ZERO;
	first = fixed_term(graph, node.a, depth - 1);
	if (node.kind == EXPR_MUL)
		return first ? graph_mul(graph, first, fixed_term(graph, node.b, depth - 1)) :
			       first;
	return first ?: fixed_term(graph, node.b, depth - 1);
}

static int reciprocal(const struct system *system, int pivot, int size)
{
	if (system->pivoting == PIVOT_DOMINANT)
		return graph_div(system->graph, GRAPH_ONE, pivot);
	/* Such a term bounds the rounding too, and costs a step nothing. */
	size = fixed_term(system->graph, pivot, MAX_TERM_DEPTH) ?: size;
	return graph_ternary(system->graph, EXPR_PIVOT, pivot, size, pivot);
}

/* Clears column k below the pivot, and leaves the pivot's reciprocal in its place. */
static void eliminate(struct system *system, int k)
{
	struct graph *graph = system->graph;

	AT(system, k, k) = reciprocal(system, AT(system, k, k), SIZE(system, k, k));
	for (int i = k + 1; i < system->n; i++) {
		int factor = graph_mul(graph, AT(system, i, k), AT(system, k, k));

		for (int j = k + 1; factor != GRAPH_ZERO && j < system->width; j++) {
			int term = graph_mul(graph, factor, AT(system, k, j));

			AT(system, i, j) = graph_sub(graph, AT(system, i, j), term);
			if (SIZE(system, i, j) == GRAPH_ZERO)
				SIZE(system, i, j) = term;
		}
	}
}

/* Of entry (i, j) in the block of two or three rows that starts at (k, k). */
static int cofactor(const struct system *system, int k, int i, int j)
{
	struct graph *graph = system->graph;
	int i1 = k + (i + 1) % 3, i2 = k + (i + 2) % 3, j1 = k + (j + 1) % 3, j2 = k + (j + 2) % 3;
	int other;

	if (system->n - k == 2) {
		other = AT(system, k + 1 - i, k + 1 - j);
		return i == j ? other : graph_unary(graph, EXPR_NEG, other);
	}
	other = graph_mul(graph, AT(system, i1, j2), AT(system, i2, j1));
	return graph_sub(graph, graph_mul(graph, AT(system, i1, j1), AT(system, i2, j2)), other);
}

/* Unknown @j of that block times its determinant, for the right-hand side in @column. */
static int expand(const struct system *system, int k, int j, int column)
{
	int sum = GRAPH_ZERO;

	for (int i = 0; k + i < system->n; i++)
		sum = graph_add(system->graph, sum,
				graph_mul(system->graph, cofactor(system, k, i, j),
					  AT(system, k + i, column)));
	return sum;
}

static void cramer(struct system *system, int k)
{
	struct graph *graph = system->graph;
	int determinant = expand(system, k, 0, k), size = GRAPH_ZERO, scale, x[MAX_CRAMER];

	/* With three rows a cofactor may have cancelled already, so the size comes from within one. */
	for (int i = 0; system->n - k == MAX_CRAMER && i < MAX_CRAMER && size == GRAPH_ZERO; i++)
		size = graph_mul(graph, size_of_terms(graph, cofactor(system, k, i, 0)),
				 AT(system, k + i, k));
	scale = reciprocal(system, determinant, size ?: size_of_terms(graph, determinant));
	for (int column = system->n; column < system->width; column++) {
		for (int j = 0; k + j < system->n; j++)
			x[j] = graph_mul(graph, expand(system, k, j, column), scale);
		for (int j = 0; k + j < system->n; j++)
			AT(system, k + j, column) = x[j];
	}
}

static void substitute_back(struct system *system, int k)
{
	struct graph *graph = system->graph;

	for (int column = system->n; column < system->width; column++) {
		int rest = AT(system, k, column);

		for (int j = k + 1; j < system->n; j++)
			rest = graph_sub(graph, rest,
					 graph_mul(graph, AT(system, k, j), AT(system, j, column)));
		AT(system, k, column) = graph_mul(graph, rest, AT(system, k, k));
	}
}

void graph_solve(struct graph *graph, const int *matrix, int n, int *x, int columns,
		 enum pivoting pivoting)
{
	int width = n + columns, k;
	int *entry __autofree = NEW(int, 2 * n * width), *unknown __autofree = NEW(int, n);
	struct system system = { graph, pivoting, n, width, entry, entry + n * width, unknown };

	for (int i = 0; i < n; i++) {
		memcpy(&AT(&system, i, 0), matrix + i * n, n * sizeof(*matrix));
		memcpy(&AT(&system, i, n), x + i * columns, columns * sizeof(*x));
		for (int j = 0; j < n; j++)
			SIZE(&system, i, j) = size_of_terms(graph, AT(&system, i, j));
		unknown[i] = i;
	}
	for (k = 0; k < n; k++) {
		bool chosen = choose_pivot(&system, k);

		if (!chosen && k + 1 < n && n - k <= MAX_CRAMER) {
			cramer(&system, k);
			break;
		}
		if (!chosen)
			raise_largest(&system, k);
		eliminate(&system, k);
	}
	while (k--)
		substitute_back(&system, k);
	for (int i = 0; i < n; i++)
		memcpy(x + unknown[i] * columns, &AT(&system, i, n), columns * sizeof(*x));
}
