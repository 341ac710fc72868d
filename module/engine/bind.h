/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the parts of the binder share. */
#ifndef HRPINN_ENGINE_BIND_H
#define HRPINN_ENGINE_BIND_H

#include "machine.h"

/* A first pass, without memory, only counts instructions and picks. */
struct binder {
	const struct hrpinn_header *program;
	const struct machine_kind *kind;
	struct hrpinn_machine *machine;
	float *single; /* registers for one trajectory: with one lane, the machine's own */
	struct insn *insn, spare;
	struct pick *pick;
	size_t insns, picks;
	unsigned int chain; /* the most calls that can lead to the next instruction */
};

static inline float *reg(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->machine->reg + number * binder->kind->lanes : NULL;
}

static inline float *single(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->single + number : NULL;
}

static inline double *double_reg(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->machine->state + number * binder->kind->lanes : NULL;
}

static inline struct pick *picks(struct binder *binder, __u32 first, __u32 count)
{
	if (binder->picks < first + count)
		binder->picks = first + count;
	return binder->machine ? binder->pick + first : NULL;
}

static inline struct insn *next_insn(struct binder *binder)
{
	return binder->machine ? &binder->insn[binder->insns] : &binder->spare;
}

static inline struct insn *emit(struct binder *binder, loop_fn *run, float *y)
{
	struct insn *insn;

	if (binder->chain++ >= MAX_CHAIN) {
		next_insn(binder)->run = binder->kind->pause;
		binder->insns++;
		binder->chain = 1;
	}
	insn = next_insn(binder);
	binder->insns++;
	insn->run = run;
	insn->y = y;
	return insn;
}

void hrpinn_bind_entries(struct binder *binder);
/* Any op on floats that skips nothing. */
void hrpinn_bind_op(struct binder *binder, const struct hrpinn_op *op);

/* bind_double.c: binds @op and any that can share its instruction before @end. Gives their number. */
__u32 hrpinn_bind_doubles(struct binder *binder, const struct hrpinn_op *op,
			  const struct hrpinn_op *end);

/* bind_network.c: a vector op, on the registers of a single trajectory. */
void hrpinn_bind_vector(struct binder *binder, const struct hrpinn_op *op);
/* One that may skip. The caller sets plane.also of the result to where a skip lands. */
struct insn *hrpinn_bind_skipping(struct binder *binder, const struct hrpinn_op *op);
void hrpinn_choose_fused(struct hrpinn_machine *machine);

#endif /* HRPINN_ENGINE_BIND_H */
