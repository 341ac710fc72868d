// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A graph's storage: its nodes, the hash table that makes equal ones one, and its arrays. */
#include <string.h>

#include "support/base.h"
#include "model/plant/operator.h"

#define FIRST_BUCKETS 256
#define EMPTY (-1)

double expr_apply3(enum expr_kind kind, double a, double b, double c)
{
#define X(name, formula) kind == (name) ? (formula):
	return FOR_EACH_OPERATOR(X) NAN;
#undef X
}

double expr_apply(enum expr_kind kind, double a, double b)
{
	return expr_apply3(kind, a, b, 0);
}

static uint64_t bits_of(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static bool equal(const struct expr *x, const struct expr *y)
{
	return x->kind == y->kind && x->a == y->a && x->b == y->b && x->c == y->c &&
	       x->index == y->index && bits_of(x->value) == bits_of(y->value);
}

/* The bucket that holds @node, or the empty one where it belongs. */
static int *find_bucket(const struct graph *graph, const struct expr *node)
{
	const uint64_t word[] = { bits_of(node->value), (uint64_t)node->a << 32 | node->kind,
				  (uint64_t)node->b << 32 | (uint32_t)(node->c + node->index) };
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(word); i++) {
		hash = (hash ^ word[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	for (;; hash++) {
		int *bucket = &graph->bucket[hash & (graph->buckets - 1)];

		if (*bucket == EMPTY || equal(&graph->node[*bucket], node))
			return bucket;
	}
}

/* There is room for a node for every second bucket. */
static void resize(struct graph *graph, size_t buckets)
{
	graph->buckets = buckets;
	graph->node = xreallocarray(graph->node, buckets / 2, sizeof(*graph->node));
	graph->bucket = xreallocarray(graph->bucket, buckets, sizeof(*graph->bucket));
	memset(graph->bucket, EMPTY, buckets * sizeof(*graph->bucket));
	for (int i = 0; i < graph->nodes; i++)
		*find_bucket(graph, &graph->node[i]) = i;
}

void graph_init(struct graph *graph)
{
	*graph = (struct graph){ .limit = GRAPH_MAX_NODES };
	resize(graph, FIRST_BUCKETS);
	graph_constant(graph, 0);
	graph_constant(graph, 1);
}

void graph_release(struct graph *graph)
{
	for (int i = 0; i < graph->arrays; i++)
		free(graph->array[i].value);
	free(graph->array);
	free(graph->node);
	free(graph->bucket);
	*graph = (struct graph){};
}

int graph_intern(struct graph *graph, struct expr node)
{
	int *bucket;

	if (graph->full)
		return GRAPH_ZERO;
	if ((size_t)graph->nodes == graph->buckets / 2)
		resize(graph, 2 * graph->buckets);
	bucket = find_bucket(graph, &node);
	if (*bucket != EMPTY)
		return *bucket;
	if (graph->nodes >= graph->limit) {
		graph->full = true;
		return GRAPH_ZERO;
	}
	graph->node[graph->nodes] = node;
	*bucket = graph->nodes++;
	return *bucket;
}

int graph_constant(struct graph *graph, double value)
{
	/* The sum turns -0 into 0. */
	return graph_intern(graph, (struct expr){ .kind = EXPR_CONSTANT, .value = value + 0.0 });
}

int graph_array(struct graph *graph, const double *value, int count, int parameter)
{
	size_t size = count * sizeof(*value);

	for (int i = 0; i < graph->arrays; i++) {
		const struct graph_array *old = &graph->array[i];

		if (old->count == count && old->parameter == parameter &&
		    !memcmp(old->value, value, size))
			return i;
	}
	*APPEND(graph->array, graph->arrays) =
		(struct graph_array){ count, xmemdup(value, size), parameter };
	return graph->arrays - 1;
}

int graph_call(struct graph *graph, int net, const int *argument, int count)
{
	int list = GRAPH_ZERO;

	for (int k = 0; k < count; k++)
		list = graph_intern(graph, (struct expr){ .kind = EXPR_LIST,
							  .a = list,
							  .b = argument[k],
							  .index = k });
	return graph_intern(graph, (struct expr){ .kind = EXPR_CALL, .a = list, .index = net });
}

int expr_arguments(const struct expr *node, int call, int *argument)
{
	const struct expr *last = &node[node[call].a];

	if (last->kind != EXPR_LIST)
		return 0;
	for (const struct expr *list = last; argument && list->kind == EXPR_LIST;
	     list = &node[list->a])
		argument[list->index] = list->b;
	return last->index + 1;
}

void expr_mark_operands(const struct expr *node, int nodes, bool *used)
{
	for (int i = nodes - 1; i >= 0; i--)
		for (int k = 0; used[i] && k < expr_operands(node[i].kind); k++)
			used[node[i].operand[k]] = true;
}
