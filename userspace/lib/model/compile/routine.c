// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Adds ops on doubles to a routine, and constants to a program, each only once. */
#include <search.h>

#include "model/compile/form.h"

struct constant {
	double value;
	int number;
};

static int compare_constants(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(double));
}

int constants_find(struct constants *constants, double value)
{
	struct constant wanted = { value, constants->first + (int)constants->count };
	struct constant **found = tfind(&wanted, &constants->tree, compare_constants);

	if (!found) {
		found = must_have(tsearch(xmemdup(&wanted, sizeof(wanted)), &constants->tree,
					  compare_constants));
		*APPEND(constants->value, constants->count) = value;
	}
	return given_double((*found)->number);
}

void constants_release(struct constants *constants)
{
	tdestroy(constants->tree, free);
	free(constants->value);
}

/* What tells one op from another, without padding, and then its result. */
struct signature {
	uint64_t weight[HRPINN_MAX_TERMS];
	const void *array;
	int code, line, count, factors;
	int source[1 + 2 * HRPINN_MAX_TERMS];
	int dst;
};

static int compare_signatures(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct signature, dst));
}

static struct signature signature_of(const struct node *node)
{
	const struct hrpinn_term *term = node->data;
	struct signature signature = {
		.array = node->borrowed ? node->data : NULL,
		.code = node->op.code,
		.line = (int)node->op.value[0],
		.count = (int)node->op.count,
	};
	const int *source;

	for (int k = node_sources(node, &source); k--;)
		signature.source[k] = source[k];
	for (uint32_t k = 0; node->op.code == HRPINN_OP_TERMS && k < node->op.count; k++) {
		signature.weight[k] = term[k].weight;
		signature.factors |= (term[k].factor != HRPINN_NO_FACTOR) << k;
	}
	return signature;
}

int routine_depth(const struct routine *routine, int reg)
{
	return reg >= 0 && (size_t)reg < routine->depths ? routine->depth[reg] : 0;
}

int routine_add(struct routine *routine, struct node *node)
{
	struct signature signature = signature_of(node);
	struct signature **found = tfind(&signature, &routine->known, compare_signatures);
	struct code *code = &routine->lowering.code;
	const int *source;
	int depth = 0;

	if (found) {
		free(node->list);
		if (!node->borrowed)
			free(node->data);
		return (*found)->dst;
	}
	node->op.outputs = op_type(&node->op)->outputs[0];
	node->dst = code_block(code, node->op.outputs);
	code_add(code, node);
	signature.dst = node->dst;
	must_have(tsearch(xmemdup(&signature, sizeof(signature)), &routine->known,
			  compare_signatures));

	/* Registers that networks have added since take the depth of the last op before them. */
	for (int k = node_sources(node, &source); k--;)
		depth = MAX(depth, routine_depth(routine, source[k]));
	while (routine->depths < (size_t)node->dst) {
		int last = routine->depths ? routine->depth[routine->depths - 1] : 0;

		*APPEND(routine->depth, routine->depths) = last;
	}
	if (node->op.code == HRPINN_OP_WIDEN)
		depth = routine_depth(routine, node->src[0]) + 2;
	while (routine->depths < code->registers)
		*APPEND(routine->depth, routine->depths) = depth + 1;
	return node->dst;
}

int routine_op(struct routine *routine, enum hrpinn_opcode code, const int *source)
{
	struct node node = { .op = { .code = code, .inputs = hrpinn_op_types[code].inputs[0] } };

	memcpy(node.src, source, node.op.inputs * sizeof(*source));
	return routine_add(routine, &node);
}

struct code routine_finish(struct routine *routine)
{
	for (size_t i = 0; i < routine->owns; i++)
		free(routine->owned[i]);
	free(routine->owned);
	free(routine->depth);
	tdestroy(routine->known, free);
	return lowering_finish(&routine->lowering);
}
