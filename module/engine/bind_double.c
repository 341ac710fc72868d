// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Binds the ops on doubles. Neighbours of one code that do not read each other's results share an
 * instruction, whose kernel overlaps their latencies. It reads all operands before it writes.
 */
#include "bind.h"

#define MINUS_ZERO (1ULL << 63)

static bool reads_result(const struct hrpinn_header *program, const struct hrpinn_op *op,
			 const struct hrpinn_op *of)
{
	if (op_reads_doubles(op) != op_writes_doubles(of))
		return false;
	for (__u32 k = hrpinn_op_sources(op); k--;)
		if (hrpinn_op_source(program, op, k) - of->dst < of->outputs)
			return true;
	return false;
}

static bool is_independent(const struct hrpinn_header *program, const struct hrpinn_op *op,
			   __u32 number)
{
	for (__u32 k = 0; k < number; k++)
		if (reads_result(program, op + number, op + k))
			return false;
	return true;
}

/* How many ops from @op on are alike and independent, up to @most. */
static __u32 find_run(const struct binder *binder, const struct hrpinn_op *op,
		      const struct hrpinn_op *end, __u32 most)
{
	__u32 count = 1;

	while (count < most && op + count < end && op[count].code == op->code &&
	       is_independent(binder->program, op, count))
		count++;
	return count;
}

/* NULL in the pass that only counts. */
static union operand *emit_group(struct binder *binder, loop_fn *run, __u32 operands)
{
	struct insn *insn = emit(binder, run, NULL);

	binder->insns += OPERAND_SLOTS(operands) - 1;
	return binder->machine ? insn_operands(insn) : NULL;
}

static __u32 bind_group(struct binder *binder, const struct hrpinn_op *op,
			const struct hrpinn_op *end)
{
	loop_fn *const *kernels = binder->kind->doubles->by_code[op->code];
	__u32 count = find_run(binder, op, end, GROUP);
	union operand *operand;

	while (!kernels[count - 1])
		count--;
	operand = emit_group(binder, kernels[count - 1], count * (1 + op->inputs));
	for (__u32 k = 0; operand && k < count; k++, op++) {
		if (op_writes_doubles(op))
			operand++->y = double_reg(binder, op->dst);
		else
			operand++->float_y = reg(binder, op->dst);
		for (__u32 i = 0; i < op->inputs; i++) {
			if (op_reads_doubles(op))
				operand++->x = double_reg(binder, op->src[i]);
			else
				operand++->float_x = reg(binder, op->src[i]);
		}
	}
	return count;
}

/* What every sum of a group is padded to. */
struct sum_shape {
	__u32 terms;
	bool factors;
};

static struct sum_shape shape_of(const struct hrpinn_header *program, const struct hrpinn_op *op,
				 __u32 count)
{
	struct sum_shape shape = { 0 };

	for (; count--; op++) {
		const struct hrpinn_term *term = op_data(program, op);

		shape.terms = op->count > shape.terms ? op->count : shape.terms;
		for (__u32 t = 0; t < op->count; t++)
			shape.factors |= term[t].factor != HRPINN_NO_FACTOR;
	}
	return shape;
}

static __u32 sum_operands(struct sum_shape shape)
{
	return 2 + shape.terms * (2 + shape.factors);
}

/* Roughly the cycles of a group: its loads and stores, or its latency if that is more. */
static __u32 group_time(const struct hrpinn_header *program, const struct hrpinn_op *op,
			__u32 count)
{
	struct sum_shape shape = shape_of(program, op, count);
	__u32 accesses = count * (4 + shape.terms * (3 + 2 * shape.factors));
	__u32 latency = 7 * (shape.terms + shape.factors) + 2 * count;

	return 12 + (accesses > latency ? accesses : latency);
}

/* The size of the first group, in the quickest way to cut @count independent sums into groups. */
static __u32 best_group(const struct hrpinn_header *program, const struct hrpinn_op *op,
			__u32 count)
{
	__u32 time[2 * GROUP + 1], best = 1;

	time[count] = 0;
	for (__u32 first = count; first--;) {
		time[first] = ~0U;
		for (__u32 size = 1; size <= GROUP && first + size <= count; size++) {
			__u32 total = group_time(program, op + first, size) + time[first + size];

			if (total <= time[first]) {
				time[first] = total;
				best = size;
			}
		}
	}
	return best;
}

/* Padding adds -0 times 1, which changes no sum. */
static __u32 bind_terms(struct binder *binder, const struct hrpinn_op *op,
			const struct hrpinn_op *end)
{
	const struct hrpinn_header *program = binder->program;
	__u32 count = best_group(program, op, find_run(binder, op, end, 2 * GROUP));
	struct sum_shape shape = shape_of(program, op, count);
	loop_fn *run = binder->kind->doubles->terms[shape.factors][shape.terms - 1][count - 1];
	union operand *operand = emit_group(binder, run, count * sum_operands(shape));
	__u16 one = hrpinn_doubles(program).end;
	const struct hrpinn_term padding = { .weight = MINUS_ZERO, .factor = one, .x = one };

	for (__u32 k = 0; operand && k < count; k++, op++) {
		operand++->y = double_reg(binder, op->dst);
		operand++->x = double_reg(binder, op->src[0]);
		for (__u32 t = 0; t < shape.terms; t++) {
			const struct hrpinn_term *term = op_data(program, op);

			term = t < op->count ? term + t : &padding;
			operand++->bits = term->weight;
			operand++->x = double_reg(binder, term->x);
			if (shape.factors)
				operand++->x = double_reg(binder, term->factor == HRPINN_NO_FACTOR ?
									  one :
									  term->factor);
		}
	}
	return count;
}

static void bind_lookup(struct binder *binder, const struct hrpinn_op *op)
{
	struct insn *insn = emit(binder, binder->kind->doubles->by_code[op->code][0], NULL);
	struct hrpinn_machine *machine = binder->machine;

	if (!machine)
		return;
	insn->lookup.to = double_reg(binder, op->dst);
	insn->lookup.x[0] = double_reg(binder, op->src[0]);
	insn->lookup.x[1] = double_reg(binder, op->src[1]);
	insn->lookup.array = op_type(op)->has_data ? (double *)op_data(binder->program, op) :
						     machine->history + op->value[0];
	insn->lookup.age = &machine->age;
	insn->lookup.count = op->count;
}

static __u32 count_mirrors(const struct hrpinn_header *program)
{
	const struct hrpinn_op *end = hrpinn_entry_ops(program, HRPINN_ENTRIES);
	__u32 count = 0;

	for (const struct hrpinn_op *op = hrpinn_ops(program); op < end; op++) {
		for (__u32 k = op_reads_doubles(op) ? 0 : hrpinn_op_sources(op); k--;) {
			__u32 source = hrpinn_op_source(program, op, k);

			if (source < program->states && source >= count)
				count = source + 1;
		}
	}
	return count;
}

static void bind_commit(struct binder *binder, const struct hrpinn_op *op)
{
	const struct state_loops *loops = binder->kind->state;
	bool few = op->inputs <= FEW_COMMITTED;
	struct insn *insn = emit(binder,
				 few ? loops->commit_few[op->inputs - 1] : loops->commit_many,
				 reg(binder, 0));

	insn->commit.from = double_reg(binder, op->src[0]);
	insn->commit.to = double_reg(binder, 0);
	insn->commit.mirrors = count_mirrors(binder->program);
	insn->commit.count = op->inputs;
}

__u32 hrpinn_bind_doubles(struct binder *binder, const struct hrpinn_op *op,
			  const struct hrpinn_op *end)
{
	if (op->code == HRPINN_OP_TERMS)
		return bind_terms(binder, op, end);
	if (op->code == HRPINN_OP_COMMIT)
		bind_commit(binder, op);
	else if (op->count)
		bind_lookup(binder, op);
	else
		return bind_group(binder, op, end);
	return 1;
}
