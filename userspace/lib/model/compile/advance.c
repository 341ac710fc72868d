// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers the update of the states. What is linear in them stays in double precision. */
#include <math.h>

#include "model/compile/dynamics.h"

/* The place of @reg in the op's list, to which it is added if need be. */
static size_t column_of(struct node *node, size_t *columns, int reg)
{
	for (size_t k = 0; k < *columns; k++)
		if (node->list[k] == reg)
			return k;
	*APPEND(node->list, *columns) = reg;
	return *columns - 1;
}

static size_t list_registers(const struct lowering *lowering, const int *next, int states,
			     struct node *node)
{
	size_t columns = 0;

	for (int j = 0; j < states; j++) {
		const struct value *value = &lowering->value[next[j]];

		for (int k = 0; k < value->terms; k++)
			if (value->term[k].reg >= states)
				column_of(node, &columns, value->term[k].reg);
	}
	return columns;
}

/* Sums the terms that are not states into one register. */
static void shorten(struct lowering *lowering, struct value *value, int states)
{
	struct operand rest;
	int k = 0;

	while (k < value->terms && value->term[k].reg < states)
		k++;
	if (k == value->terms)
		return;
	rest = lower_terms(lowering, value->term + k, value->terms - k);
	value->term[k] = (struct term){ rest.reg, rest.scale };
	value->terms = k + 1;
}

/* A product of such a weight and a tiny state would be subnormal. */
static double unless_tiny(double weight)
{
	return fabs(weight) < 0x1p-500 ? 0 : weight;
}

void lower_advance(struct lowering *lowering, const int *next, int states)
{
	struct node node = { .op.code = HRPINN_OP_ADVANCE };
	size_t columns = list_registers(lowering, next, states, &node);
	double *weight;

	/* A column costs a multiply-add for every state, and a term of a sum only one. */
	if (columns > (states > FEW_STATES ? (size_t)states : HRPINN_MAX_WIDTH)) {
		for (int j = 0; j < states; j++)
			shorten(lowering, &lowering->value[next[j]], states);
		free(node.list);
		node.list = NULL;
		columns = list_registers(lowering, next, states, &node);
	}

	node.op.inputs = columns;
	node.op.size = advance_weights(states, columns) * sizeof(*weight) + columns * sizeof(__u16);
	weight = xcalloc(1, node.op.size);
	for (int j = 0; j < states; j++) {
		const struct value *value = &lowering->value[next[j]];

		weight[j] = unless_tiny(value->constant);
		for (int k = 0; k < value->terms; k++) {
			int reg = value->term[k].reg;
			size_t row = reg < states ? (size_t)reg :
						    states + column_of(&node, &columns, reg);

			weight[(1 + row) * states + j] = unless_tiny(value->term[k].weight);
		}
	}
	node.data = weight;
	code_add(&lowering->code, &node);
	lowering->reusable = lowering->code.nodes;
}
