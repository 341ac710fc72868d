// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A node's adjoint is a sum of terms, each a partial derivative times the adjoint of a later node.
 * It is stored only where that saves work. Otherwise its terms are handed on to its operands, and
 * multiplied out while the sweep is built. So sums and constant factors cost nothing when it runs.
 */
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "model/adjoint.h"

struct lanes {
	double v[SWEEP_LANES];
};

/* The first adjoints are a unit vector for each lane. */
#define FIRST_FREE SWEEP_LANES
#define MAX_SEARCH 2048
#define MAX_FIXED_TERMS 16

struct term {
	int partial, adjoint;
	int next; /* in its node's list */
};

struct builder {
	struct sweep *sweep;
	const struct sweep_plan *plan;
	bool *active; /* a column depends on it */
	int *first; /* of each node's terms */
	struct term *term;
	int terms;
};

/* An operand that a column depends on, and the partial derivative by it. */
struct link {
	int node, partial;
};

static bool is_condition(const struct graph *graph, int node)
{
	const struct expr *x = &graph->node[node];

	if (x->kind == EXPR_SUB && x->a == GRAPH_ONE)
		return is_condition(graph, x->b);
	return x->kind == EXPR_LESS || x->kind == EXPR_SELECT;
}

/* A condition does not count: multiplied out, its 0 would not silence an undefined branch. */
static bool is_fixed(const struct builder *builder, int node)
{
	if (is_condition(builder->plan->graph, node))
		return false;
	return builder->plan->fixed(builder->plan->context, node);
}

static void add_term(struct builder *builder, int node, int partial, int adjoint)
{
	for (int t = builder->first[node]; t && is_fixed(builder, partial);
	     t = builder->term[t].next) {
		struct term *old = &builder->term[t];

		if (old->adjoint == adjoint && is_fixed(builder, old->partial)) {
			old->partial = graph_add(builder->plan->graph, old->partial, partial);
			return;
		}
		if (t < builder->terms - MAX_SEARCH)
			break; /* a long list must not take quadratic time */
	}
	*APPEND(builder->term, builder->terms) =
		(struct term){ partial, adjoint, builder->first[node] };
	builder->first[node] = builder->terms - 1;
}

/* Gives node @i an adjoint of its own, which is then its one term. */
static int store(struct builder *builder, int i)
{
	struct sweep *sweep = builder->sweep;
	struct term *head = &builder->term[builder->first[i]];

	if (!head->next && head->partial == GRAPH_ONE)
		return head->adjoint;
	for (int t = builder->first[i]; t; t = builder->term[t].next) {
		const struct term *term = &builder->term[t];

		*APPEND(sweep->edge, sweep->edges) =
			(struct sweep_edge){ term->adjoint, term->partial, !term->next };
	}
	*head = (struct term){ .partial = GRAPH_ONE, .adjoint = sweep->adjoints++ };
	return head->adjoint;
}

/* Stores only those terms of node @i whose partials are not fixed, so that the rest can go on. */
static void store_varying(struct builder *builder, int i)
{
	int fixed = 0, varying = 0;

	for (int t = builder->first[i], next; t; t = next) {
		int *list = is_fixed(builder, builder->term[t].partial) ? &fixed : &varying;

		next = builder->term[t].next;
		builder->term[t].next = *list;
		*list = t;
	}
	builder->first[i] = varying ?: fixed;
	if (varying) {
		store(builder, i);
		builder->term[varying].next = fixed;
	}
}

static int list_links(const struct builder *builder, int i, struct link **link)
{
	struct graph *graph = builder->plan->graph;
	const struct expr node = graph->node[i];
	bool result = node.kind == EXPR_RESULT;
	int count = result ? expr_arguments(graph->node, node.a, NULL) : expr_operands(node.kind);
	int *argument __autofree = result ? NEW(int, count) : NULL;
	const int *operand = result ? argument : node.operand;
	int links = 0;

	if (result)
		expr_arguments(graph->node, node.a, argument);
	for (int k = 0; k < count; k++) {
		const struct expr by_feature = { .kind = EXPR_PARTIAL,
						 .a = node.a,
						 .index = node.index * count + k };
		int partial;

		if (!builder->active[operand[k]])
			continue;
		partial = result ? graph_intern(graph, by_feature) : graph_partial(graph, i, k);
		if (partial != GRAPH_ZERO)
			*APPEND(*link, links) = (struct link){ operand[k], partial };
	}
	return links;
}

/* Whether handing on the terms of node @i makes no more edges and products than storing it. */
static bool hands_on(const struct builder *builder, int i, const struct link *link, int links)
{
	bool fixed = true, units = true;
	int terms = 0;

	for (int t = builder->first[i]; t; t = builder->term[t].next, terms++) {
		fixed &= is_fixed(builder, builder->term[t].partial);
		units &= builder->term[t].adjoint < FIRST_FREE;
	}
	if (links == 1 && link->partial == GRAPH_ONE)
		return true;
	for (int k = 0; k < links; k++)
		if (!is_fixed(builder, link[k].partial) || (!fixed && link[k].partial != GRAPH_ONE))
			return false;
	/* Terms that pass through fixed nodes meet again at the parameters, and merge there. */
	if (fixed && terms <= MAX_FIXED_TERMS && is_fixed(builder, i))
		return true;
	return terms == 1 || (fixed && (links == 1 || units));
}

static void add_exit(struct builder *builder, int i)
{
	const struct expr *node = &builder->plan->graph->node[i];
	bool indexed = node->kind == EXPR_ELEMENT || node->kind == EXPR_PAST;
	struct sweep *sweep = builder->sweep;
	int adjoint = store(builder, i);

	*APPEND(sweep->exit, sweep->exits) = (struct sweep_exit){ adjoint, builder->plan->column[i],
								  indexed ? node->a : GRAPH_ZERO,
								  node->kind == EXPR_PAST };
}

static void visit(struct builder *builder, int i)
{
	struct link *link __autofree = NULL;
	int links = list_links(builder, i, &link);

	if (builder->plan->column[i] != NO_COLUMN)
		add_exit(builder, i);
	if (links && is_fixed(builder, i))
		store_varying(builder, i);
	if (links && !hands_on(builder, i, link, links))
		store(builder, i);
	for (int k = 0; k < links; k++) {
		for (int t = builder->first[i]; t; t = builder->term[t].next) {
			const struct term term = builder->term[t];

			add_term(builder, link[k].node,
				 graph_mul(builder->plan->graph, term.partial, link[k].partial),
				 term.adjoint);
		}
	}
}

void sweep_build(struct sweep *sweep, const struct sweep_plan *plan, const int *result,
		 int first_row, int rows)
{
	bool *active __autofree = NEW(bool, plan->nodes);
	int *first __autofree = NEW(int, plan->nodes);
	struct builder builder = { sweep, plan, active, first, NULL, 0 };

	*APPEND(builder.term, builder.terms) = (struct term){}; /* 0 ends a list */
	*sweep = (struct sweep){ .first_row = first_row, .rows = rows, .adjoints = FIRST_FREE };
	for (int i = 0; i < plan->nodes; i++) {
		const struct expr *node = &plan->graph->node[i];

		active[i] = plan->column[i] != NO_COLUMN;
		for (int k = 0; k < expr_operands(node->kind); k++)
			active[i] |= active[node->operand[k]];
	}
	for (int lane = 0; lane < rows; lane++)
		add_term(&builder, result[first_row + lane], GRAPH_ONE, lane);
	for (int i = plan->nodes - 1; i >= 0; i--)
		if (first[i] && active[i])
			visit(&builder, i);
	free(builder.term);
}

void sweep_locate(struct sweep *sweep, const int *slot)
{
	for (int i = 0; i < sweep->edges; i++)
		sweep->edge[i].partial = slot[sweep->edge[i].partial];
	for (int i = 0; i < sweep->exits; i++)
		sweep->exit[i].offset = slot[sweep->exit[i].offset];
}

void sweep_release(struct sweep *sweep)
{
	free(sweep->edge);
	free(sweep->exit);
}

static void play(const struct sweep *sweep, const double *slot, struct lanes *adjoint)
{
	const struct sweep_edge *edge = sweep->edge;

	for (int to = FIRST_FREE, end = sweep->adjoints; to < end; to++, edge++) {
		const double *from = adjoint[edge->from].v;
		double partial = slot[edge->partial], sum[SWEEP_LANES];

		for (int lane = 0; lane < SWEEP_LANES; lane++)
			sum[lane] = partial * from[lane];
		while (!edge->last) {
			edge++;
			from = adjoint[edge->from].v;
			partial = slot[edge->partial];
			for (int lane = 0; lane < SWEEP_LANES; lane++)
				sum[lane] += partial * from[lane];
		}
		memcpy(adjoint[to].v, sum, sizeof(sum));
	}
}

/* Here zero times anything is zero, so that a branch that is not taken may be undefined. */
static void play_with_care(const struct sweep *sweep, const double *slot, struct lanes *adjoint)
{
	struct lanes sum = {}, *to = adjoint + FIRST_FREE;

	for (int i = 0; i < sweep->edges; i++) {
		const double *from = adjoint[sweep->edge[i].from].v;
		double partial = slot[sweep->edge[i].partial];

		for (int lane = 0; lane < SWEEP_LANES; lane++)
			sum.v[lane] += partial != 0 && from[lane] != 0 ? partial * from[lane] : 0;
		if (sweep->edge[i].last) {
			*to++ = sum;
			sum = (struct lanes){};
		}
	}
}

void sweep_play(const struct sweep *sweep, const double *slot, double *scratch, double *jacobian,
		int stride)
{
	static const struct lanes unit[] = {
		{ { 1, 0, 0, 0 } }, { { 0, 1, 0, 0 } }, { { 0, 0, 1, 0 } }, { { 0, 0, 0, 1 } }
	};
	struct lanes *adjoint = (struct lanes *)scratch;
	double total[SWEEP_LANES] = {};

	memcpy(adjoint, unit, sizeof(unit));
	play(sweep, slot, adjoint);
	for (int i = 0; i < sweep->exits; i++)
		for (int lane = 0; lane < SWEEP_LANES; lane++)
			total[lane] += adjoint[sweep->exit[i].adjoint].v[lane];
	if (!isfinite(total[0] + total[1] + total[2] + total[3]))
		play_with_care(sweep, slot, adjoint);
	for (int i = 0; i < sweep->exits; i++) {
		const struct sweep_exit *exit = &sweep->exit[i];
		double offset = slot[exit->offset], *column;

		if (!(offset >= exit->least))
			continue;
		column = jacobian + (exit->column + (ptrdiff_t)offset - exit->least) * stride +
			 sweep->first_row;
		for (int lane = 0; lane < sweep->rows; lane++)
			column[lane] += adjoint[exit->adjoint].v[lane];
	}
}
