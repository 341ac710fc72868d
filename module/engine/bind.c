// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Walks a verified program's entries, and binds the ops on floats and states. */
#include "bind.h"

#define ONE 0x3f800000 /* the bits of 1.0f */

static void bind_scalar(struct binder *binder, const struct hrpinn_op *op)
{
	const struct scalar_loops *loops = binder->kind->scalar;
	loop_fn *run = loops->by_code[op->code];
	struct insn *insn;

	if (op->code == HRPINN_OP_SUM)
		run = loops->sum[op->inputs];
	else if (op->code == HRPINN_OP_MUL && op->value[0] == ONE && op->value[2] == ONE &&
		 !op->value[1] && !op->value[3])
		run = loops->product;
	insn = emit(binder, run, reg(binder, op->dst));
	for (int k = 0; k < OP_SUM_TERMS; k++)
		insn->scalar.x[k] = reg(binder, op->src[k]);
	for (int k = 0; k < 4; k++)
		insn->scalar.value[k].bits = op->value[k];
}

static void bind_precise(struct binder *binder, const struct hrpinn_op *op)
{
	const struct hrpinn_signal *signal = &hrpinn_signals(binder->program)[op->src[0]];
	struct insn *insn;

	if (op->code == HRPINN_OP_LIMIT) {
		const struct state_loops *loops = binder->kind->state;
		bool wraps = signal->flags & HRPINN_SIGNAL_WRAPS;

		insn = emit(binder, wraps ? loops->wrap : loops->clamp, reg(binder, op->src[0]));
		insn->precise.value = (const double *)&signal->low;
	} else {
		insn = emit(binder, binder->kind->scalar->by_code[op->code], reg(binder, op->dst));
		insn->precise.value = (const double *)op->value;
	}
	for (int k = 0; k < 2; k++)
		insn->precise.state[k] = double_reg(binder, op->src[k]);
}

static void bind_advance(struct binder *binder, const struct hrpinn_op *op)
{
	const double *weight = op_data(binder->program, op);
	__u32 states = binder->program->states;
	const __u16 *list = advance_list(binder->program, op);
	const struct state_loops *loops = binder->kind->state;
	loop_fn *run = states > FEW_STATES ? loops->many : loops->few[op->inputs == 1][states - 1];
	struct insn *insn = emit(binder, run, reg(binder, 0));

	insn->advance.state = double_reg(binder, 0);
	insn->advance.weight = weight;
	insn->advance.first = reg(binder, op->inputs ? list[0] : 0);
	insn->advance.states = states;
	insn->advance.inputs = op->inputs;
	insn->advance.tiny_exponent =
		1023 - (binder->program->version == HRPINN_PROGRAM_VERSION ? 100 : 300);
}

void hrpinn_bind_op(struct binder *binder, const struct hrpinn_op *op)
{
	if (op_is_scalar(op))
		bind_scalar(binder, op);
	else if (op_is_vector(op))
		hrpinn_bind_vector(binder, op);
	else if (op->code == HRPINN_OP_ADVANCE)
		bind_advance(binder, op);
	else
		bind_precise(binder, op);
}

static void count_miss(struct binder *binder)
{
	struct insn *insn = emit(binder, hrpinn_loop_miss, NULL);

	if (!binder->machine)
		return;
	insn->misses_left = &binder->machine->misses_left;
	binder->machine->most_misses++;
}

static void bind_patches(struct binder *binder, const struct hrpinn_op *op, enum hrpinn_entry entry)
{
	struct insn *insn = hrpinn_bind_skipping(binder, op);
	unsigned int chain = binder->chain;

	/* A fault in that entry is a result. */
	if (entry != HRPINN_ENTRY_RANGE)
		count_miss(binder);
	for (__u32 k = 1; k <= op->skip; k++)
		hrpinn_bind_op(binder, op + k);
	insn->plane.also = next_insn(binder);
	if (binder->chain < chain)
		binder->chain = chain;
}

/* A missing patch is a fault here, so that the caller takes that step one trajectory at a time. */
static void bind_each_lane(struct binder *binder, const struct hrpinn_op *op)
{
	struct insn *insn = emit(binder, binder->kind->each, reg(binder, op->dst));
	unsigned int chain = binder->chain;

	insn->each.x = reg(binder, op->src[0]);
	insn->each.one_x = single(binder, op->src[0]);
	insn->each.one_y = single(binder, op->dst);
	insn->each.inputs = op->inputs;
	insn->each.outputs = op->outputs;
	if (op->skip) {
		struct insn *patches = hrpinn_bind_skipping(binder, op);

		emit(binder, binder->kind->fault, NULL);
		patches->plane.also = next_insn(binder);
	} else {
		hrpinn_bind_op(binder, op);
	}
	emit(binder, binder->kind->done, NULL);
	insn->each.landing = next_insn(binder);
	binder->chain = chain;
}

/* Gives the number of ops that it has dealt with. */
static __u32 bind_next(struct binder *binder, enum hrpinn_entry entry, const struct hrpinn_op *op,
		       const struct hrpinn_op *end)
{
	if (op_is_double(op))
		return hrpinn_bind_doubles(binder, op, end);
	if (binder->kind->lanes > 1 && op_is_vector(op))
		bind_each_lane(binder, op);
	else if (op->skip)
		bind_patches(binder, op, entry);
	else
		hrpinn_bind_op(binder, op);
	return 1 + op->skip;
}

void hrpinn_bind_entries(struct binder *binder)
{
	const struct hrpinn_op *op = hrpinn_ops(binder->program);

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++) {
		const struct hrpinn_op *end = op + binder->program->ops[entry];

		if (binder->machine)
			binder->machine->entry[entry] = next_insn(binder);
		binder->chain = 0;
		while (op < end)
			op += bind_next(binder, entry, op, end);
		emit(binder, binder->kind->done, NULL);
	}
}
