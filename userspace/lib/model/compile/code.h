/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Code: a list of ops over virtual registers, before it is linked into an image. */
#ifndef HRPINN_CODE_H
#define HRPINN_CODE_H

#include <string.h>

#include "support/base.h"
#include "module/engine/op.h"

#define TOO_LARGE "the model is too large for a program: "

/* An op, with what its 16-bit fields and offsets will be made from. */
struct node {
	struct hrpinn_op op;
	int dst, src[OP_SUM_TERMS];
	int *list; /* advance and terms: the registers that it reads */
	void *data;
	bool borrowed; /* @data belongs to other code */
};

/*
 * Registers come in blocks that stay together. The first block holds the states and inputs as
 * floats. Any other is of floats or of doubles, as the ops that write it are. The doubles that
 * come before scratch have negative numbers: see given_double().
 */
struct code {
	struct node *node;
	size_t nodes;
	int *block; /* for each register, the first of its block */
	size_t registers;
	int fixed;
	int result, results; /* the consecutive registers that are wanted at the end */
	int *wanted; /* doubles that are wanted at the end, in place of those */
	size_t wants;
	size_t first_ops; /* of a step that follows its outputs: how many are the outputs' */
	size_t bytes; /* of the data that it owns */
};

/* From the number of a double before scratch to its virtual register, and back. */
static inline int given_double(int number)
{
	return -1 - number;
}

static inline uint32_t float_word(double value)
{
	float rounded = value > -0x1p-100 && value < 0x1p-100 ? 0 : (float)value;
	uint32_t bits;

	memcpy(&bits, &rounded, sizeof(bits));
	return bits;
}

void code_init(struct code *code, int fixed);
void code_release(struct code *code);
/* Releases @code and moves @successor there, with whatever data that had borrowed from it. */
void code_replace(struct code *code, struct code *successor);
/* Gives the first of @count new registers. */
int code_block(struct code *code, int count);
/* Takes over the node's data and list. */
void code_add(struct code *code, const struct node *node);
/* Whether it is already past what a program may hold. */
bool code_is_oversized(const struct code *code);
/* Drops the ops that neither the results nor the states depend on. */
void code_prune(struct code *code);
/* Appends @part, whose first block becomes the registers from @input on. Gives its result. */
int code_include(struct code *code, const struct code *part, int input);
/* Sets @first to the registers that @node reads, one for each block, and gives their number. */
int node_sources(const struct node *node, const int **first);
/* Flags in @needed, for each op, whether the results depend on it or, if @states, the states. */
void code_find_needed(const struct code *code, bool states, bool *needed);

/* schedule.c: orders the ops from @first up to @end so that independent ones of a kind are neighbours. */
void code_schedule(struct code *code, size_t first, size_t end);

/* link.c: a verified image to free(), from @header and its signals; NULL and a message if none. */
struct hrpinn_header *code_link(const struct hrpinn_header *header,
				const struct hrpinn_signal *signals,
				const struct code entry[HRPINN_ENTRIES], unsigned int *step_cost);
/* The same in format 2, with the first @values of the hidden registers, tunables and constants. */
struct hrpinn_header *code_link_plant(const struct hrpinn_header *header,
				      const struct hrpinn_signal *signals, const double *values,
				      const struct code entry[HRPINN_ENTRIES],
				      unsigned int *step_cost);

#endif /* HRPINN_CODE_H */
