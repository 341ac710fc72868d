// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "model/collapse.h"

#define MAX_TERMS 8
/* A larger graph is seldom linear, and its forms would take much memory. */
#define MAX_NODES 20000
/* Of the nodes that are not fixed. Coefficients make the derivatives by parameters dearer. */
#define WORTHWHILE_SHARE 0.6

/* The sum of factor[k] * atom[k]. A factor is fixed, and an atom is not, or is GRAPH_ONE. */
struct form {
	int terms;
	int atom[MAX_TERMS], factor[MAX_TERMS];
};

struct collapser {
	struct graph *graph;
	bool (*fixed)(void *context, int node);
	void *context;
	struct form *form; /* of each old node */
};

/* Adds @factor times @other. False if that makes too many terms. */
static bool add_form(struct graph *graph, struct form *sum, int factor, const struct form *other)
{
	for (int k = 0; k < other->terms; k++) {
		int at = 0;

		while (at < sum->terms && sum->atom[at] != other->atom[k])
			at++;
		if (at == MAX_TERMS)
			return false;
		sum->terms = MAX(sum->terms, at + 1);
		sum->atom[at] = other->atom[k];
		sum->factor[at] = graph_add(graph, sum->factor[at],
					    graph_mul(graph, factor, other->factor[k]));
	}
	return true;
}

static int node_of(struct graph *graph, const struct form *form)
{
	int sum = GRAPH_ZERO;

	for (int k = 0; k < form->terms; k++)
		sum = graph_add(graph, sum, graph_mul(graph, form->factor[k], form->atom[k]));
	return sum;
}

/* False unless @node is linear in its operands that are not fixed. */
static bool combine(const struct collapser *collapser, const struct expr *node, struct form *form)
{
	struct graph *graph = collapser->graph;
	const struct form *of = collapser->form;

	switch (node->kind) {
	case EXPR_NEG:
		return add_form(graph, form, graph_constant(graph, -1), &of[node->a]);
	case EXPR_ADD:
	case EXPR_SUB:
		*form = of[node->a];
		return add_form(graph, form, graph_constant(graph, node->kind == EXPR_ADD ? 1 : -1),
				&of[node->b]);
	case EXPR_MUL:
		if (collapser->fixed(collapser->context, node->a))
			return add_form(graph, form, node->a, &of[node->b]);
		return collapser->fixed(collapser->context, node->b) &&
		       add_form(graph, form, node->b, &of[node->a]);
	case EXPR_DIV:
		return collapser->fixed(collapser->context, node->b) &&
		       add_form(graph, form, graph_div(graph, GRAPH_ONE, node->b), &of[node->a]);
	default:
		return false;
	}
}

static struct form form_of(const struct collapser *collapser, int i)
{
	struct expr node = collapser->graph->node[i];
	struct form form = {};

	if (collapser->fixed(collapser->context, i))
		return (struct form){ 1, { GRAPH_ONE }, { i } };
	if (combine(collapser, &node, &form))
		return form;
	for (int k = 0; k < expr_operands(node.kind); k++)
		node.operand[k] = node_of(collapser->graph, &collapser->form[node.operand[k]]);
	return (struct form){ 1, { graph_intern(collapser->graph, node) }, { GRAPH_ONE } };
}

/* Flags the nodes that @root needs, and counts the operators among them that are not fixed. */
static int mark(const struct collapser *collapser, const int *root, int count, bool *used)
{
	const struct graph *graph = collapser->graph;
	int work = 0;

	for (int i = 0; i < count; i++)
		used[root[i]] = true;
	expr_mark_operands(graph->node, graph->nodes, used);
	for (int i = 0; i < graph->nodes; i++)
		work += used[i] && expr_operands(graph->node[i].kind) &&
			!collapser->fixed(collapser->context, i);
	return work;
}

void graph_collapse(struct graph *graph, int *root, int count,
		    bool (*fixed)(void *context, int node), void *context)
{
	bool *used __autofree = NEW(bool, graph->nodes), *still_used __autofree = NULL;
	struct collapser collapser = { graph, fixed, context, NULL };
	int *new_root __autofree = NEW(int, count), nodes = graph->nodes, work;

	if (nodes > MAX_NODES)
		return;
	work = mark(&collapser, root, count, used);
	collapser.form = NEW(struct form, nodes);
	for (int i = 0; i < nodes; i++)
		if (used[i])
			collapser.form[i] = form_of(&collapser, i);
	for (int i = 0; i < count; i++)
		new_root[i] = node_of(graph, &collapser.form[root[i]]);
	free(collapser.form);
	still_used = NEW(bool, graph->nodes);
	if (mark(&collapser, new_root, count, still_used) <= WORTHWHILE_SHARE * work)
		memcpy(root, new_root, count * sizeof(*root));
}
