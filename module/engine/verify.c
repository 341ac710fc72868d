// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The verifier's walk over the ops: where data lies, what registers hold, what it all costs. */
#include "op.h"
#include "verify.h"

/* What a register holds. Two bits each, so that a walk fits a kernel stack frame. */
enum content {
	VALUE = 1, /* a value, if no op has been skipped */
	SKIP_VALUE = 2, /* a value, if the pending skip is taken */
};

#define PER_WORD 32
#define ALL_VALUES 0x5555555555555555ULL

struct walk {
	const struct hrpinn_header *program;
	struct hrpinn_verdict *verdict;
	__u32 data_end; /* of all ops so far */
	__u32 cost; /* likewise */
	__u32 skip; /* ops until the pending skip lands; 0 if there is none */
	__u64 content[HRPINN_MAX_REGISTERS / PER_WORD];
};

static void mark(struct walk *walk, __u32 first, __u32 count, enum content content, bool set)
{
	for (__u32 i = first; i < first + count; i++) {
		__u64 bit = (__u64)content << i % PER_WORD * 2;

		walk->content[i / PER_WORD] &= ~bit;
		walk->content[i / PER_WORD] |= set ? bit : 0;
	}
}

static bool hold_values(const struct walk *walk, __u32 first, __u32 count)
{
	if ((__u64)first + count > walk->program->registers)
		return false;
	for (__u32 i = first; i < first + count; i++)
		if (!(walk->content[i / PER_WORD] >> i % PER_WORD * 2 & VALUE))
			return false;
	return true;
}

static const char *check_data(struct walk *walk, const struct hrpinn_op *op)
{
	const struct hrpinn_op *ops = hrpinn_ops(walk->program), *earlier;

	if (!op->same) {
		if (op->data % 16 || op->data < walk->data_end ||
		    (__u64)op->data + op->size > walk->program->size)
			return "an op's data is misaligned, overlaps other data or lies outside the image";
		walk->data_end = op->data + op->size;
		return hrpinn_op_check_data(walk->program, op);
	}

	if (op->same > op - ops)
		return "an op shares the data of one that does not come before it";
	earlier = &ops[op->same - 1];
	if (earlier->code != op->code || earlier->inputs != op->inputs ||
	    earlier->outputs != op->outputs || earlier->count != op->count ||
	    earlier->data != op->data || earlier->size != op->size)
		return "an op shares the data of one with another shape";
	return NULL;
}

static bool reads_values(const struct walk *walk, const struct hrpinn_op *op)
{
	const __u16 *source = op->src;

	if (op_is_vector(op))
		return hold_values(walk, op->src[0], op->inputs);
	if (op->code == HRPINN_OP_ADVANCE)
		source = (const __u16 *)((const __u64 *)op_data(walk->program, op) +
					 advance_weights(walk->program->states, op->inputs));
	for (__u32 k = 0; k < op->inputs; k++)
		if (!hold_values(walk, source[k], 1))
			return false;
	return true;
}

static const char *check_destination(const struct walk *walk, const struct hrpinn_op *op)
{
	__u32 end = op->dst + op_extent(op);

	if (op->dst < hrpinn_fixed_registers(walk->program) || end > walk->program->registers)
		return "an op writes a state, an input or a register that does not exist";
	if (op_is_vector(op) && op->dst < op->src[0] + op->inputs && op->src[0] < end)
		return "an op writes registers that it reads";
	return NULL;
}

/* After a skip, a register holds a value only if it does on both paths. */
static void follow_writes(struct walk *walk, const struct hrpinn_op *op)
{
	__u32 words = (walk->program->registers + PER_WORD - 1) / PER_WORD;

	if (op->code == HRPINN_OP_PATCHES) {
		for (__u32 w = 0; w < words; w++)
			walk->content[w] = (walk->content[w] & ALL_VALUES) * (VALUE | SKIP_VALUE);
		mark(walk, op->dst, op->outputs, SKIP_VALUE, true);
		walk->skip = op->skip;
		return;
	}
	mark(walk, op->dst, op_extent(op), VALUE, false);
	mark(walk, op->dst, op->outputs, VALUE, true);
	for (__u32 w = 0; walk->skip == 1 && w < words; w++)
		walk->content[w] &= walk->content[w] >> 1 & ALL_VALUES;
	if (walk->skip)
		walk->skip--;
}

static const char *walk_op(struct walk *walk, enum hrpinn_entry entry, const struct hrpinn_op *op)
{
	const char *cause = hrpinn_check_op(walk->program, op);
	__u32 cost;

	if (!cause && (op_is_vector(op) || op->code == HRPINN_OP_ADVANCE))
		cause = check_data(walk, op);
	if (!cause && op->outputs)
		cause = check_destination(walk, op);
	if (cause)
		return cause;
	if (!op->outputs && (entry != HRPINN_ENTRY_STEP || walk->skip))
		return "an op changes the states outside a step, or may be skipped";
	if (op->code == HRPINN_OP_PATCHES && (walk->skip || !op->skip))
		return "patches skip no op, or may be skipped themselves";
	if (!reads_values(walk, op))
		return "an op reads a register that holds no value";
	follow_writes(walk, op);

	cost = hrpinn_op_cost(walk->program, op);
	walk->verdict->cost[entry] += cost;
	walk->cost += cost;
	walk->verdict->too_large = walk->cost > HRPINN_MAX_COST;
	return walk->verdict->too_large ? "a step may cost more than 1500000 cycles" : NULL;
}

/* Inputs at the end of a step exist only in a step; outputs see inputs only if the header says. */
static void begin_entry(struct walk *walk, enum hrpinn_entry entry)
{
	const struct hrpinn_header *program = walk->program;
	__u32 given = program->states + program->inputs;

	if (entry == HRPINN_ENTRY_STEP)
		given = hrpinn_fixed_registers(program);
	else if (entry == HRPINN_ENTRY_OUTPUT && !(program->flags & HRPINN_PROGRAM_FEEDTHROUGH))
		given = program->states;
	mark(walk, 0, program->registers, VALUE, false);
	mark(walk, 0, given, VALUE, true);
}

static const char *end_entry(const struct walk *walk, enum hrpinn_entry entry)
{
	const struct hrpinn_header *program = walk->program;

	if (walk->skip)
		return "patches skip past the end of their entry";
	if (entry == HRPINN_ENTRY_OUTPUT &&
	    !hold_values(walk, program->output_register, program->outputs))
		return "an output's register holds no value";
	if (entry == HRPINN_ENTRY_RANGE &&
	    !hold_values(walk, program->range_register, !!program->ops[entry]))
		return "the range register holds no value";
	return NULL;
}

static const char *walk_entries(struct walk *walk)
{
	const struct hrpinn_op *ops = hrpinn_ops(walk->program), *op = ops;
	const char *cause = NULL;

	for (int entry = 0; entry < HRPINN_ENTRIES && !cause; entry++) {
		begin_entry(walk, entry);
		for (__u32 left = walk->program->ops[entry]; left; left--, op++) {
			hrpinn_verify_pause();
			cause = walk_op(walk, entry, op);
			if (cause) {
				walk->verdict->op = (int)(op - ops);
				return cause;
			}
		}
		cause = end_entry(walk, entry);
	}
	return cause;
}

bool hrpinn_verify(const void *image, size_t size, struct hrpinn_verdict *verdict)
{
	struct walk walk = { .program = image, .verdict = verdict };

	*verdict = (struct hrpinn_verdict){ .op = -1 };
	verdict->cause = hrpinn_check_header(image, size, &verdict->too_large);
	if (verdict->cause)
		return false;
	walk.data_end = hrpinn_ops_end(image);
	verdict->cause = walk_entries(&walk);
	return !verdict->cause;
}
