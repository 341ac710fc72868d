// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The verifier. For an image that it accepts, whatever the states, inputs and parameters:
 *
 *  1. Every load and store of a machine stays within the image or that machine.
 *  2. Every entry ends within its cost. No op jumps back, and the loops inside an op are bounded
 *     by its counts.
 *  3. No result depends on a register that has not been written, so nothing stale comes out.
 *  4. Only a step changes the states, the hidden values and the delay lines, and no op changes
 *     an input, a parameter or a constant.
 *
 * It does not prove that results are finite; the machine checks that as it runs.
 *
 * Take x' = u - sin(x) under Euler's method, with a step of 0.1. "hrpinnctl dump" shows
 *
 *	0  d0, d1 = sincos x
 *	1  d2 = x + 0.1 u - 0.1 d0
 *	2  commit d2
 *
 * First, verify_header.c finds that one state, one input, three doubles of scratch and three ops
 * are within the limits and fit the image. Then this file holds each op against its row in ops.h:
 * op 0 has one input and two outputs, both in scratch; the terms of op 1 lie in the image, after
 * all earlier data, with finite weights; op 2 covers every state and comes last. It adds up their
 * costs. Last, verify_flow.c follows the registers that hold values: {x, u} at the start, then d0
 * and d1, then d2. Had op 1 read d2, it would be refused there.
 */
#include "verify.h"

struct walk {
	const struct hrpinn_header *program;
	struct hrpinn_verdict *verdict;
	__u32 data_end; /* of all ops so far */
	__u32 cost; /* likewise */
	__u32 skip; /* ops until the pending skip lands; 0 if there is none */
};

static bool within(__u32 value, const __u32 *range)
{
	return value >= range[0] && value <= range[1];
}

static __u32 sources_in_use(const struct hrpinn_op *op)
{
	if (op_type(op)->reads == READS_LIST)
		return 0;
	return op_is_vector(op) || op_type(op)->reads == READS_BLOCK ? 1 : op->inputs;
}

/* A vector op's own check judges its flags. */
static bool sets_unused_field(const struct hrpinn_op *op)
{
	const struct op_type *type = op_type(op);
	__u32 set = 0;

	for (__u32 k = sources_in_use(op); k < OP_SUM_TERMS; k++)
		set |= op->src[k];
	for (__u32 k = type->values; k < 4; k++)
		set |= op->value[k];
	if (!op->outputs)
		set |= op->dst;
	if (type->writes != WRITES_OR_SKIPS)
		set |= op->skip;
	if (!type->has_data)
		set |= op->same | op->data | op->size;
	if (op->code != HRPINN_OP_DENSE)
		set |= op->flags;
	return set;
}

static const char *check_fields(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	const struct op_type *type;

	if (op->code >= HRPINN_OPCODES)
		return "an op's code is not known";
	if (op_is_double(op) && program->version == HRPINN_PROGRAM_VERSION)
		return "an op's code is not known in format 1";
	type = op_type(op);
	if (!within(op->inputs, type->inputs) || !within(op->outputs, type->outputs))
		return wrong_width;
	if (!within(op->count, type->count))
		return "an op has the wrong number of buckets, cells, terms or elements";
	if (sets_unused_field(op))
		return unused_field;
	for (int k = 0; k < 4 && op->code != HRPINN_OP_PHASE; k++)
		if (!bits_are_finite(op->value[k]))
			return not_finite;
	if (type->reads == READS_STATES &&
	    (op->src[0] >= program->states || op->src[1] >= program->states))
		return no_such_state;
	return NULL;
}

/* Data that ops share is checked once, which keeps the verifier's time in proportion to the image. */
static const char *check_shared_data(const struct hrpinn_header *program,
				     const struct hrpinn_op *op)
{
	const struct hrpinn_op *ops = hrpinn_ops(program), *earlier;

	if (op->same > op - ops)
		return "an op shares the data of one that does not come before it";
	earlier = &ops[op->same - 1];
	if (earlier->code != op->code || earlier->flags != op->flags ||
	    earlier->inputs != op->inputs || earlier->outputs != op->outputs ||
	    earlier->count != op->count || earlier->data != op->data || earlier->size != op->size)
		return "an op shares the data of one with another shape";
	return NULL;
}

static const char *check_contents(struct walk *walk, const struct hrpinn_op *op)
{
	const struct op_type *type = op_type(op);

	if (op->same)
		return check_shared_data(walk->program, op);
	if (type->has_data) {
		if (op->data % 16 || op->data < walk->data_end ||
		    (__u64)op->data + op->size > walk->program->size)
			return "an op's data is misaligned, overlaps other data or lies outside the image";
		walk->data_end = op->data + op->size;
	}
	return type->check ? type->check(walk->program, op) : NULL;
}

static const char *check_destination(const struct hrpinn_header *program,
				     const struct hrpinn_op *op)
{
	struct hrpinn_doubles doubles = hrpinn_doubles(program);
	__u32 first = op_writes_doubles(op) ? doubles.scratch : hrpinn_fixed_registers(program);
	__u32 limit = op_writes_doubles(op) ? doubles.end : program->registers;
	__u32 end = op->dst + op_extent(op);

	if (op->dst < first || end > limit)
		return "an op writes a state, an input, a constant or a register that does not exist";
	if (op_is_vector(op) && op->dst < op->src[0] + op->inputs && op->src[0] < end)
		return "an op writes registers that it reads";
	return NULL;
}

static const char *check_place(struct walk *walk, enum hrpinn_entry entry,
			       const struct hrpinn_op *op)
{
	enum op_writes writes = op_type(op)->writes;

	if (writes == WRITES_STATES && (entry != HRPINN_ENTRY_STEP || walk->skip))
		return "an op changes the states outside a step, or may be skipped";
	if (op_is_double(op) && walk->skip)
		return "an op on doubles may be skipped";
	if (writes == WRITES_OR_SKIPS && (walk->skip || !op->skip))
		return "patches skip no op, or may be skipped themselves";
	walk->skip = walk->skip ? walk->skip - 1 : op->skip;
	return NULL;
}

static const char *walk_op(struct walk *walk, enum hrpinn_entry entry, const struct hrpinn_op *op)
{
	const char *cause = check_fields(walk->program, op);
	__u32 cost;

	if (!cause)
		cause = check_contents(walk, op);
	if (!cause && op->outputs)
		cause = check_destination(walk->program, op);
	if (!cause)
		cause = check_place(walk, entry, op);
	if (cause)
		return cause;

	cost = hrpinn_op_cost(walk->program, op);
	walk->verdict->cost[entry] += cost;
	walk->cost += cost;
	walk->verdict->too_large = walk->cost > HRPINN_MAX_COST;
	return walk->verdict->too_large ? "a step may cost more than 1500000 cycles" : NULL;
}

static const char *walk_entries(struct walk *walk)
{
	const struct hrpinn_op *ops = hrpinn_ops(walk->program), *op = ops;

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++) {
		for (__u32 left = walk->program->ops[entry]; left; left--, op++) {
			const char *cause = walk_op(walk, entry, op);

			if (cause) {
				walk->verdict->op = (int)(op - ops);
				return cause;
			}
			hrpinn_verify_pause();
		}
		if (walk->skip)
			return "patches skip past the end of their entry";
	}
	return NULL;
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
	if (!verdict->cause)
		verdict->cause = hrpinn_check_flow(image, &verdict->op);
	if (walk.program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST)
		verdict->cost[HRPINN_ENTRY_STEP] += verdict->cost[HRPINN_ENTRY_OUTPUT];
	return !verdict->cause;
}
