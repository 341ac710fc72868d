// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Operations are sorted by their depth in the graph and then by kind. One dispatch then serves a
 * run of them, and since they do not depend on each other the processor overlaps them.
 */
#include <string.h>

#include "support/base.h"
#include "model/plant/operator.h"
#include "model/tape.h"

/* Pairs of nodes in one operation. The products are rounded, so the values do not change. */
#define FOR_EACH_FUSED(X)            \
	X(TAPE_MUL_ADD, (a * b) + c) \
	X(TAPE_MUL_SUB, (a * b) - c) \
	X(TAPE_SUB_MUL, c - (a * b))

enum {
	TAPE_MUL_ADD = EXPR_KINDS,
	TAPE_MUL_SUB,
	TAPE_SUB_MUL,
	TAPE_SIN_COS, /* the cosine goes to slot b */
	TAPE_COPY,
	TAPE_KINDS
};

struct entry {
	struct tape_op op;
	int rank; /* depth * TAPE_KINDS + kind */
};

struct builder {
	struct tape *tape;
	const struct expr *node;
	int *slot;
	int results;
	int *uses; /* by the nodes on the tape; a root counts twice */
	int *depth;
	int *sine_or_cosine; /* the entry, plus 1, that takes one of a node */
	struct entry *entry;
	int entries;
};

static void count_uses(struct builder *builder, int nodes, const int *root, int roots)
{
	for (int i = 0; i < roots; i++)
		builder->uses[root[i]] += 2;
	for (int i = nodes - 1; i >= 0; i--) {
		const struct expr *node = &builder->node[i];
		bool sum = node->kind == EXPR_ADD || node->kind == EXPR_SUB;

		if (!builder->uses[i] || builder->slot[i] != NO_SLOT)
			continue;
		/* Only a sum leaves a count of 1, and only for one of its products. */
		for (int k = 0; k < expr_operands(node->kind); k++) {
			builder->uses[node->operand[k]] += sum ? 1 : 2;
			sum &= builder->node[node->operand[k]].kind != EXPR_MUL ||
			       builder->slot[node->operand[k]] != NO_SLOT;
		}
	}
}

static bool is_fused(const struct builder *builder, int i)
{
	return builder->node[i].kind == EXPR_MUL && builder->uses[i] == 1 &&
	       builder->slot[i] == NO_SLOT;
}

static void add_entry(struct builder *builder, int kind, int depth, struct tape_op op)
{
	*APPEND(builder->entry, builder->entries) = (struct entry){ op, depth * TAPE_KINDS + kind };
}

static void add_call(struct builder *builder, int i)
{
	struct tape *tape = builder->tape;
	int count = expr_arguments(builder->node, i, NULL), *argument __autofree = NEW(int, count);
	struct tape_call call = { .node = i, .feature = tape->slots };

	call.residual = call.feature + count;
	call.jacobian = call.residual + builder->results;
	tape->slots = call.jacobian + builder->results * count;
	expr_arguments(builder->node, i, argument);
	for (int k = 0; k < count; k++)
		add_entry(builder, TAPE_COPY, builder->depth[i] - 1,
			  (struct tape_op){ .y = call.feature + k,
					    .a = builder->slot[argument[k]] });
	add_entry(builder, EXPR_CALL, builder->depth[i], (struct tape_op){ .a = tape->calls });
	builder->slot[i] = tape->calls;
	*APPEND(tape->call, tape->calls) = call;
}

/* True if the other of the two is there already, and now gives both. */
static bool join_sine_and_cosine(struct builder *builder, int i)
{
	const struct expr *node = &builder->node[i];
	int *other = &builder->sine_or_cosine[node->a];
	struct entry *entry;

	if (!*other || !builder->entry) {
		*other = builder->entries + 1;
		return false;
	}
	entry = &builder->entry[*other - 1];
	entry->rank = builder->depth[i] * TAPE_KINDS + TAPE_SIN_COS;
	entry->op.b = node->kind == EXPR_COS ? builder->slot[i] : entry->op.y;
	entry->op.y = node->kind == EXPR_SIN ? builder->slot[i] : entry->op.y;
	return true;
}

static void add_operator(struct builder *builder, int i)
{
	struct expr node = builder->node[i];
	int kind = node.kind, operands = expr_operands(node.kind), at[3] = { 0, 0, node.index };

	builder->slot[i] = builder->tape->slots++;
	if ((kind == EXPR_SIN || kind == EXPR_COS) && join_sine_and_cosine(builder, i))
		return;
	for (int k = 0; k < 2 && (kind == EXPR_ADD || kind == EXPR_SUB); k++) {
		const struct expr *product = &builder->node[node.operand[k]];

		if (!is_fused(builder, node.operand[k]))
			continue;
		kind = kind == EXPR_ADD ? TAPE_MUL_ADD : k ? TAPE_SUB_MUL : TAPE_MUL_SUB;
		node = (struct expr){ .a = product->a, .b = product->b, .c = node.operand[!k] };
		operands = 3;
	}
	for (int k = 0; k < operands; k++)
		at[k] = builder->slot[node.operand[k]];
	add_entry(builder, kind, builder->depth[i],
		  (struct tape_op){ builder->slot[i], at[0], at[1], at[2] });
}

static void add_node(struct builder *builder, int i)
{
	const struct expr *node = &builder->node[i];
	struct tape_call *call;

	for (int k = 0; k < expr_operands(node->kind); k++)
		builder->depth[i] = MAX(builder->depth[i], builder->depth[node->operand[k]]);
	if (node->kind == EXPR_LIST || is_fused(builder, i))
		return;
	if (node->kind == EXPR_RESULT || node->kind == EXPR_PARTIAL) {
		call = &builder->tape->call[builder->slot[node->a]];
		call->needs_jacobian |= node->kind == EXPR_PARTIAL;
		builder->slot[i] = node->index +
				   (node->kind == EXPR_RESULT ? call->residual : call->jacobian);
	} else if (node->kind == EXPR_CALL) {
		builder->depth[i] += 2;
		add_call(builder, i);
	} else {
		builder->depth[i]++;
		add_operator(builder, i);
	}
}

static int by_rank(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return x->rank - y->rank ?: x->op.y - y->op.y ?: x->op.a - y->op.a;
}

void tape_build(struct tape *tape, const struct graph *graph, const int *root, int roots,
		int results, int *slot, int first)
{
	int *space __autofree = NEW(int, 3 * (size_t)graph->nodes);
	struct builder builder = { tape,  graph->node,		slot,	     results,
				   space, space + graph->nodes, .entries = 0 };

	builder.sine_or_cosine = builder.depth + graph->nodes;
	*tape = (struct tape){ .slots = first };
	count_uses(&builder, graph->nodes, root, roots);
	for (int i = 0; i < graph->nodes; i++)
		if (builder.uses[i] && slot[i] == NO_SLOT)
			add_node(&builder, i);
	if (builder.entries)
		qsort(builder.entry, builder.entries, sizeof(*builder.entry), by_rank);
	tape->op = NEW(struct tape_op, builder.entries);
	for (int i = 0; i < builder.entries; i++) {
		int kind = builder.entry[i].rank % TAPE_KINDS;

		tape->op[i] = builder.entry[i].op;
		if (!tape->runs || tape->run[tape->runs - 1].kind != kind)
			*APPEND(tape->run, tape->runs) = (struct tape_run){ .kind = kind };
		tape->run[tape->runs - 1].count++;
	}
	free(builder.entry);
}

void tape_release(struct tape *tape)
{
	free(tape->op);
	free(tape->run);
	free(tape->call);
}

static double element(const struct tape_host *host, const struct graph_array *array, int i)
{
	return array->parameter < 0 ? array->value[i] : host->parameter[array->parameter + i].value;
}

#define PLAY(kind, statement)         \
	case kind: {                  \
		do {                  \
			statement;    \
		} while (++op < end); \
		break;                \
	}

/* The compiler drops the loads that a formula does not use. */
#define PLAY_FORMULA(kind, formula)                                                        \
	PLAY(kind, double a = slot[op->a]; double b = slot[op->b]; double c = slot[op->c]; \
	     (void)b; (void)c; slot[op->y] = formula)

void tape_play(const struct tape *tape, double *slot, const struct tape_host *host)
{
	const struct tape_op *op = tape->op;

	for (int i = 0, runs = tape->runs; i < runs; i++) {
		const struct tape_op *end = op + tape->run[i].count;

		switch (tape->run[i].kind) {
			FOR_EACH_OPERATOR(PLAY_FORMULA)
			FOR_EACH_FUSED(PLAY_FORMULA)
			PLAY_FORMULA(TAPE_COPY, a)
			PLAY(TAPE_SIN_COS, sincos(slot[op->a], &slot[op->y], &slot[op->b]))
			PLAY(EXPR_INTERVAL,
			     slot[op->y] = array_interval(&host->array[op->c], slot[op->a]))
			PLAY(EXPR_ELEMENT,
			     slot[op->y] = element(host, &host->array[op->c], (int)slot[op->a]))
			PLAY(EXPR_CALL, host->call(host->context, op->a, &tape->call[op->a]))
			PLAY(EXPR_PAST,
			     slot[op->y] = isnan(slot[op->a]) ?
						   NAN :
						   host->past(host->context, op->c,
							      (size_t)slot[op->a], slot[op->b]))
		}
	}
}
