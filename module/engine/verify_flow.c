// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Follows which registers hold values. To fit a kernel's stack frame, it walks the ops once for
 * each window of registers in each file.
 */
#include "verify.h"

#define WINDOW 4096
#define PER_WORD 32
#define ALL_VALUES 0x5555555555555555ULL

/* What a register holds, in two bits. */
enum content {
	VALUE = 1, /* a value, if no op has been skipped */
	SKIP_VALUE = 2, /* a value, if the pending skip is taken */
};

struct flow {
	const struct hrpinn_header *program;
	bool doubles; /* which file */
	__u32 registers; /* in it */
	__u32 first; /* of the window */
	__u32 skip; /* ops until the pending skip lands; 0 if there is none */
	__u64 content[WINDOW / PER_WORD];
};

static void mark(struct flow *flow, __u32 first, __u32 count, enum content content, bool set)
{
	for (__u32 i = first - flow->first; count--; i++) {
		__u64 bit = (__u64)content << i % PER_WORD * 2;

		if (i < WINDOW)
			flow->content[i / PER_WORD] = (flow->content[i / PER_WORD] & ~bit) |
						      (set ? bit : 0);
	}
}

/* Another window answers for the registers outside this one. */
static bool holds_value(const struct flow *flow, __u64 number)
{
	__u32 i = (__u32)number - flow->first;

	return number < flow->registers &&
	       (i >= WINDOW || flow->content[i / PER_WORD] >> i % PER_WORD * 2 & VALUE);
}

static bool reads_values(const struct flow *flow, const struct hrpinn_op *op)
{
	if (op_reads_doubles(op) != flow->doubles)
		return true;
	for (__u32 k = hrpinn_op_sources(op); k--;)
		if (!holds_value(flow, hrpinn_op_source(flow->program, op, k)))
			return false;
	return true;
}

/* After a skip, a register holds a value only if it does on both paths. */
static void follow_writes(struct flow *flow, const struct hrpinn_op *op)
{
	if (op_writes_doubles(op) != flow->doubles)
		return;
	if (op->skip) {
		for (__u32 w = 0; w < WINDOW / PER_WORD; w++)
			flow->content[w] = (flow->content[w] & ALL_VALUES) * (VALUE | SKIP_VALUE);
		mark(flow, op->dst, op->outputs, SKIP_VALUE, true);
		flow->skip = op->skip;
		return;
	}
	mark(flow, op->dst, op_extent(op), VALUE, false);
	mark(flow, op->dst, op->outputs, VALUE, true);
	for (__u32 w = 0; flow->skip == 1 && w < WINDOW / PER_WORD; w++)
		flow->content[w] &= flow->content[w] >> 1 & ALL_VALUES;
	if (flow->skip)
		flow->skip--;
}

/* Inputs at the end of a step exist only in a step; outputs see inputs only if the header says. */
static void begin_entry(struct flow *flow, enum hrpinn_entry entry)
{
	const struct hrpinn_header *program = flow->program;
	struct hrpinn_doubles doubles = hrpinn_doubles(program);
	__u32 given = program->states + program->inputs;

	if (entry == HRPINN_ENTRY_STEP)
		given = hrpinn_fixed_registers(program);
	else if (entry == HRPINN_ENTRY_OUTPUT && !(program->flags & HRPINN_PROGRAM_FEEDTHROUGH))
		given = program->states;
	if (entry != HRPINN_ENTRY_STEP || !(program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST))
		__builtin_memset(flow->content, 0, sizeof(flow->content));
	mark(flow, 0, flow->doubles ? given + program->hidden : given, VALUE, true);
	if (flow->doubles)
		mark(flow, doubles.tunables, doubles.scratch - doubles.tunables, VALUE, true);
}

static const char *end_entry(const struct flow *flow, enum hrpinn_entry entry)
{
	const struct hrpinn_header *program = flow->program;

	if (flow->doubles != (program->version != HRPINN_PROGRAM_VERSION))
		return NULL;
	for (__u64 j = 0; entry == HRPINN_ENTRY_OUTPUT && j < program->outputs; j++)
		if (!holds_value(flow, flow->doubles ? hrpinn_outputs(program)[j].source :
						       program->output_register + j))
			return "an output's register holds no value";
	if (entry == HRPINN_ENTRY_RANGE && program->ops[entry] &&
	    !holds_value(flow, program->range_register))
		return "the range register holds no value";
	return NULL;
}

static const char *follow_entry(struct flow *flow, enum hrpinn_entry entry, int *at_fault)
{
	const struct hrpinn_op *op = hrpinn_entry_ops(flow->program, entry);

	begin_entry(flow, entry);
	for (__u32 left = flow->program->ops[entry]; left; left--, op++) {
		if (!reads_values(flow, op)) {
			*at_fault = (int)(op - hrpinn_ops(flow->program));
			return "an op reads a register that holds no value";
		}
		follow_writes(flow, op);
		hrpinn_verify_pause();
	}
	return end_entry(flow, entry);
}

static const char *follow_file(struct flow *flow, int *op)
{
	const char *cause;

	flow->first = 0;
	do {
		cause = follow_entry(flow, HRPINN_ENTRY_OUTPUT, op);
		if (!cause)
			cause = follow_entry(flow, HRPINN_ENTRY_STEP, op);
		if (!cause)
			cause = follow_entry(flow, HRPINN_ENTRY_RANGE, op);
		flow->first += WINDOW;
	} while (!cause && flow->first < flow->registers);
	return cause;
}

const char *hrpinn_check_flow(const struct hrpinn_header *program, int *op)
{
	struct flow flow = { .program = program, .registers = program->registers };
	const char *cause = follow_file(&flow, op);

	flow.doubles = true;
	flow.registers = hrpinn_doubles(program).end;
	return cause ? cause : follow_file(&flow, op);
}
