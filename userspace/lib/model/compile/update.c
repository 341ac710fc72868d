// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers the end of a step, where the states take their new values. */
#include <math.h>

#include "model/compile/physics.h"

/* Up to this many states, one dense op is quicker than a widening, some sums and a commit. */
#define DENSE_STATES 4

/* The op that writes double @reg, or NULL if that is no scratch. */
static const struct node *writer_of(const struct code *code, const size_t *writer, int reg)
{
	return reg >= 0 && writer[reg] ? &code->node[writer[reg] - 1] : NULL;
}

static size_t *find_writers(const struct code *code)
{
	size_t *writer = NEW(size_t, code->registers + 1);

	for (size_t i = 0; i < code->nodes; i++)
		if (op_writes_doubles(&code->node[i].op))
			writer[code->node[i].dst] = i + 1;
	return writer;
}

/* The row of an advance's weights for @term, which may lengthen its list; -1 if there is none. */
static int advance_row(const struct code *code, const size_t *writer, const struct monomial *term,
		       int states, struct node *advance)
{
	const struct node *widening = writer_of(code, writer, term->x);
	size_t listed = advance->op.inputs, k = 0;

	if (term->factor != NO_FACTOR)
		return -1;
	if (term->x < 0)
		return given_double(term->x) < states ? 1 + given_double(term->x) : -1;
	if (!widening || widening->op.code != HRPINN_OP_WIDEN)
		return -1;
	while (k < listed && advance->list[k] != widening->src[0])
		k++;
	if (k == listed)
		*APPEND(advance->list, listed) = widening->src[0];
	advance->op.inputs = listed;
	return 1 + states + (int)k;
}

/* For a step that is linear in the states and in a network's outputs. */
static bool add_advance(struct code *code, const struct form *next, int states)
{
	size_t *writer __autofree = find_writers(code);
	struct node node = { .op.code = HRPINN_OP_ADVANCE };
	bool linear = true;
	double *weight;

	for (int j = 0; j < states; j++) {
		linear &= isfinite(next[j].constant);
		for (int k = 0; k < next[j].terms; k++)
			linear &= advance_row(code, writer, &next[j].term[k], states, &node) >= 0;
	}
	if (!linear) {
		free(node.list);
		return false;
	}
	node.op.size = advance_weights(states, node.op.inputs) * sizeof(*weight) +
		       node.op.inputs * sizeof(__u16);
	weight = xcalloc(1, node.op.size);
	for (int j = 0; j < states; j++) {
		weight[j] = next[j].constant;
		for (int k = 0; k < next[j].terms; k++)
			weight[advance_row(code, writer, &next[j].term[k], states, &node) * states +
			       j] = next[j].term[k].weight;
	}
	node.data = weight;
	code_add(code, &node);
	return true;
}

/* @name is 0 for a register that keeps its own. */
static void rename_registers(struct code *code, const int *name)
{
	for (size_t i = 0; i < code->nodes; i++) {
		struct node *node = &code->node[i];
		const int *source;

		for (int k = node_sources(node, &source); k--;)
			if (source[k] >= 0 && name[source[k]])
				((int *)source)[k] = name[source[k]];
		if (node->op.outputs && name[node->dst])
			node->dst = name[node->dst];
	}
	for (size_t k = 0; k < code->wants; k++)
		if (code->wanted[k] >= 0 && name[code->wanted[k]])
			code->wanted[k] = name[code->wanted[k]];
}

static bool is_alone_in_block(const struct code *code, int reg)
{
	return reg >= 0 && code->block[reg] == reg &&
	       ((size_t)reg + 1 == code->registers || code->block[reg + 1] != reg);
}

/* The op that gives each new value writes straight into the block that is committed. */
static void add_commit(struct routine *routine, const struct form *next, int count)
{
	struct code *code = &routine->lowering.code;
	int *reg __autofree = NEW(int, count), *name __autofree = NULL;
	int first;

	for (int i = 0; i < count; i++)
		reg[i] = form_register(routine, next[i]);
	first = code_block(code, count);
	name = NEW(int, code->registers + count);
	for (int i = 0; i < count; i++) {
		if (!is_alone_in_block(code, reg[i]) || name[reg[i]])
			reg[i] = register_copy(routine, reg[i]);
		name[reg[i]] = first + i;
	}
	rename_registers(code, name);
	code_add(code, &(struct node){ .op = { .code = HRPINN_OP_COMMIT, .inputs = count },
				       .src = { first } });
}

void physics_update(const struct physics *physics, struct routine *routine, const struct form *next)
{
	int states = (int)physics->header->states, hidden = physics->header->hidden;

	if (!states && !hidden)
		return;
	if (hidden || states > DENSE_STATES || !add_advance(&routine->lowering.code, next, states))
		add_commit(routine, next, states + hidden);
}
