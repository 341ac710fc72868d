// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Vertex elimination. Each node between x and y is a vertex, and each edge carries a local
 * derivative from graph_partial(). Eliminating a vertex joins every edge into it with every edge
 * out of it, by the chain rule; what remains in the end is the Jacobian. First to last is forward
 * mode and last to first is reverse mode. Taking the vertices with few edges first, after
 * Markowitz, is often much cheaper than either, so several orders are tried.
 */
#include <math.h>

#include "model/control/assembly.h"
#include "model/control/sparse_jacobian.h"

#define SEARCH_NODES 300000 /* no further order is tried once the graph has grown by this many */

/* factor * node. Keeping the two apart makes constant edges, the most common, cost nothing. */
struct weight {
	double factor;
	int node;
};

struct edge {
	int from;
	struct weight weight;
};

struct vertex {
	struct edge *in;
	int *out;
	int ins, outs;
};

/* Vertices are numbered: the nodes, then z, then y. */
struct elimination {
	struct graph *graph;
	const struct differentiation *what;
	int nodes;
	struct vertex *vertex;
	bool *varies, *needed, *cut;
	int *taken; /* for each node, 1 where it has an effect on y, and 0 where it has none */
	bool *risky; /* a node that may be infinite or NaN for finite states */
	int judged; /* nodes for which that is known */
};

static struct weight weight_of(const struct graph *graph, int n)
{
	const struct expr *node = &graph->node[n];
	struct weight inner;

	if (node->kind == EXPR_CONSTANT && isfinite(node->value))
		return (struct weight){ node->value, GRAPH_ONE };
	if (node->kind == EXPR_NEG) {
		inner = weight_of(graph, node->a);
		return (struct weight){ -inner.factor, inner.node };
	}
	for (int k = 0; node->kind == EXPR_MUL && k < 2; k++)
		if (graph_is_constant(graph, node->operand[k]) &&
		    isfinite(graph->node[node->operand[k]].value))
			return (struct weight){ graph->node[node->operand[k]].value,
						node->operand[1 - k] };
	return (struct weight){ 1, n };
}

static struct weight weight_sum(struct graph *graph, struct weight a, struct weight b)
{
	double ratio;

	if (a.node == b.node)
		return (struct weight){ a.factor + b.factor, a.node };
	/* One order for both, so that equal sums become one node. */
	if (a.node == GRAPH_ONE || (b.node < a.node && b.node != GRAPH_ONE))
		return weight_sum(graph, b, a);
	ratio = b.factor / a.factor;
	if (!isnormal(ratio) || fabs(ratio) > 1e30 || fabs(ratio) < 1e-30)
		return (struct weight){ 1, graph_add(graph, graph_scale(graph, a.factor, a.node),
						     graph_scale(graph, b.factor, b.node)) };
	if (ratio == -1)
		return (struct weight){ a.factor, graph_sub(graph, a.node, b.node) };
	return (struct weight){ a.factor,
				graph_add(graph, a.node, graph_scale(graph, ratio, b.node)) };
}

static void drop_out(struct vertex *vertex, int to)
{
	int k = 0;

	while (vertex->out[k] != to)
		k++;
	vertex->out[k] = vertex->out[--vertex->outs];
}

static struct edge *find_edge(struct vertex *to, int from)
{
	for (int k = 0; k < to->ins; k++)
		if (to->in[k].from == from)
			return &to->in[k];
	return NULL;
}

static void connect(struct elimination *e, int from, int to, struct weight weight)
{
	struct vertex *source = &e->vertex[from], *target = &e->vertex[to];
	struct edge *edge = find_edge(target, from);

	if (weight.factor == 0 || weight.node == GRAPH_ZERO)
		return;
	if (!edge) {
		*APPEND(target->in, target->ins) = (struct edge){ from, weight };
		*APPEND(source->out, source->outs) = to;
		return;
	}
	edge->weight = weight_sum(e->graph, edge->weight, weight);
	if (edge->weight.factor == 0) {
		*edge = target->in[--target->ins];
		drop_out(source, to);
	}
}

static void eliminate(struct elimination *e, int v)
{
	struct vertex *vertex = &e->vertex[v];

	for (int k = 0; k < vertex->ins; k++)
		drop_out(&e->vertex[vertex->in[k].from], v);
	for (int j = 0; j < vertex->outs; j++) {
		struct vertex *target = &e->vertex[vertex->out[j]];
		struct edge *edge = find_edge(target, v);
		struct weight second = edge->weight;

		*edge = target->in[--target->ins];
		for (int k = 0; k < vertex->ins; k++) {
			struct weight first = vertex->in[k].weight;

			connect(e, vertex->in[k].from, vertex->out[j],
				(struct weight){ first.factor * second.factor,
						 graph_mul(e->graph, first.node, second.node) });
		}
	}
	free(vertex->in);
	free(vertex->out);
	*vertex = (struct vertex){};
}

static bool is_risky(struct elimination *e, int n)
{
	if (n >= e->judged)
		e->risky = xreallocarray(e->risky, e->graph->nodes, sizeof(bool));
	for (; n >= e->judged; e->judged++) {
		const struct expr *node = &e->graph->node[e->judged];
		enum expr_kind kind = node->kind;
		bool risky = kind == EXPR_DIV || kind == EXPR_SQRT || kind == EXPR_LOG ||
			     kind == EXPR_POW || kind == EXPR_EXP || kind == EXPR_PIVOT ||
			     (kind == EXPR_CONSTANT && !isfinite(node->value));

		for (int k = 0; kind != EXPR_BOUND && k < expr_operands(kind); k++)
			risky |= e->risky[node->operand[k]];
		e->risky[e->judged] = risky || (kind == EXPR_BOUND && e->risky[node->a]);
	}
	return e->risky[n];
}

/* A branch that is not taken may have a derivative of NaN, which a factor of 0 would not cancel. */
static struct weight guarded(struct elimination *e, int n, int partial)
{
	if (e->taken[n] != GRAPH_ONE && is_risky(e, partial))
		partial = graph_select(e->graph, e->taken[n], partial, GRAPH_ZERO);
	return weight_of(e->graph, partial);
}

static void connect_result(struct elimination *e, int n)
{
	const struct expr result = e->graph->node[n];
	int count = expr_arguments(e->graph->node, result.a, NULL);
	int *argument __autofree = NEW(int, count + 1);

	expr_arguments(e->graph->node, result.a, argument);
	for (int k = 0; k < count; k++) {
		const struct expr partial = { .kind = EXPR_PARTIAL,
					      .a = result.a,
					      .index = result.index * count + k };

		if (e->varies[argument[k]])
			connect(e, argument[k], n, guarded(e, n, graph_node(e->graph, partial)));
	}
}

static bool has_partials(enum expr_kind kind)
{
	return kind != EXPR_LIST && kind != EXPR_CALL && kind != EXPR_PARTIAL;
}

static void connect_all(struct elimination *e)
{
	const struct differentiation *what = e->what;
	struct graph *graph = e->graph;

	for (int i = 0; i < what->count; i++)
		for (int k = 0; k < what->columns; k++)
			connect(e, e->nodes + k, what->x[i],
				what->seed ? weight_of(graph, what->seed[i * what->columns + k]) :
					     (struct weight){ i == k, GRAPH_ONE });
	for (int n = 0; n < e->nodes; n++) {
		const struct expr node = graph->node[n];

		if (!e->varies[n] || !e->needed[n] || e->cut[n] || !has_partials(node.kind))
			continue;
		if (node.kind == EXPR_RESULT)
			connect_result(e, n);
		else if (node.kind == EXPR_BOUND && what->through_bounds)
			connect(e, node.a, n, (struct weight){ 1, GRAPH_ONE });
		else
			for (int k = 0; k < expr_operands(node.kind); k++)
				if (e->varies[node.operand[k]])
					connect(e, node.operand[k], n,
						guarded(e, n, graph_partial(graph, n, k)));
	}
	for (int j = 0; j < what->rows; j++)
		connect(e, what->y[j], e->nodes + what->columns + j,
			(struct weight){ 1, GRAPH_ONE });
}

static void find_what_is_taken(struct elimination *e)
{
	struct graph *graph = e->graph;

	for (int j = 0; j < e->what->rows; j++)
		e->taken[e->what->y[j]] = GRAPH_ONE;
	for (int n = e->nodes - 1; n >= 0; n--) {
		const struct expr node = graph->node[n];
		bool chooses = node.kind == EXPR_SELECT || node.kind == EXPR_MIN ||
			       node.kind == EXPR_MAX;

		if (!e->varies[n] || e->taken[n] == GRAPH_ZERO)
			continue;
		e->needed[n] = true;
		for (int k = 0; !e->cut[n] && k < expr_operands(node.kind); k++) {
			int *theirs = &e->taken[node.operand[k]], mine = e->taken[n];

			if (chooses && e->varies[node.operand[k]])
				mine = graph_select(graph, mine, graph_partial(graph, n, k),
						    GRAPH_ZERO);
			if (mine == GRAPH_ONE || *theirs == GRAPH_ZERO)
				*theirs = mine;
			else if (*theirs != GRAPH_ONE && *theirs != mine && mine != GRAPH_ZERO)
				*theirs = graph_binary(graph, EXPR_MAX, *theirs, mine);
		}
	}
}

/* What eliminating @vertex adds to the number of edges, at worst. */
static long growth(const struct vertex *vertex)
{
	return (long)vertex->ins * vertex->outs - vertex->ins - vertex->outs;
}

/* First the vertices that add at most @most edges, cheapest first; then the rest in order. */
static int *accumulate(struct elimination *e, int most, bool reverse)
{
	const struct differentiation *what = e->what;
	int vertices = e->nodes + what->columns + what->rows;
	int *jacobian = NEW(int, (size_t)what->rows * what->columns + 1);

	e->vertex = NEW(struct vertex, vertices);
	connect_all(e);
	for (int limit = -1; limit <= most; limit += 1 + MAX(limit, 0) / 4) {
		for (bool again = true; again;) {
			again = false;
			for (int k = 0; k < e->nodes; k++) {
				int v = reverse ? e->nodes - 1 - k : k;

				if (e->vertex[v].ins + e->vertex[v].outs &&
				    growth(&e->vertex[v]) <= limit) {
					eliminate(e, v);
					again = true;
				}
			}
		}
	}
	for (int k = 0; k < e->nodes; k++)
		eliminate(e, reverse ? e->nodes - 1 - k : k);

	for (int j = 0; j < what->rows; j++) {
		const struct vertex *row = &e->vertex[e->nodes + what->columns + j];

		for (const struct edge *edge = row->in; edge < row->in + row->ins; edge++)
			jacobian[j * what->columns + edge->from - e->nodes] =
				graph_scale(e->graph, edge->weight.factor, edge->weight.node);
	}
	for (int v = e->nodes; v < vertices; v++) {
		free(e->vertex[v].in);
		free(e->vertex[v].out);
	}
	free(e->vertex);
	return jacobian;
}

/* Most additions fuse with a product, so products are what counts. */
static long cost_of(const struct graph *graph, const int *root, int count)
{
	bool *used __autofree = NEW(bool, graph->nodes);
	long cost = 0;

	for (int i = 0; i < count; i++)
		used[root[i]] = true;
	expr_mark_operands(graph->node, graph->nodes, used);
	for (int n = 0; n < graph->nodes; n++)
		if (used[n] && graph->node[n].kind > EXPR_NEG)
			cost += graph->node[n].kind == EXPR_ADD || graph->node[n].kind == EXPR_SUB ?
					1 :
					3;
	return cost;
}

static int *cheapest(struct elimination *e)
{
	static const int most[] = { 0, 8, 32, 128, -1, 2, -2 };
	int entries = e->what->rows * e->what->columns, *best = NULL;
	long least = 0;

	for (size_t k = 0; k < 2 * ARRAY_SIZE(most); k++) {
		int *jacobian = accumulate(e, most[k / 2], k % 2);
		long cost = cost_of(e->graph, jacobian, entries);

		if (!best || cost < least) {
			free(best);
			best = jacobian;
			least = cost;
		} else {
			free(jacobian);
		}
		if (e->graph->nodes - e->nodes > SEARCH_NODES)
			break;
	}
	return best;
}

int *sparse_jacobian(struct graph *graph, const struct differentiation *what)
{
	int nodes = graph->nodes, *jacobian;
	bool *flags __autofree = NEW(bool, 3 * (size_t)nodes);
	int *taken __autofree = NEW(int, nodes);
	struct elimination e = {
		.graph = graph,
		.what = what,
		.nodes = nodes,
		.varies = flags,
		.needed = flags + nodes,
		.cut = flags + 2 * (size_t)nodes,
		.taken = taken,
	};

	for (int i = 0; i < what->count; i++)
		e.cut[what->x[i]] = true;
	for (int n = 0; n < nodes; n++) {
		e.varies[n] = e.cut[n];
		for (int k = 0; k < expr_operands(graph->node[n].kind); k++)
			e.varies[n] |= e.varies[graph->node[n].operand[k]];
	}
	find_what_is_taken(&e);
	jacobian = cheapest(&e);
	free(e.risky);
	return jacobian;
}
