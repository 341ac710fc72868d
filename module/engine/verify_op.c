// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks that an op's fields suit its code. */
#include "op.h"
#include "verify.h"

#define WIDE HRPINN_MAX_WIDTH

struct rule {
	__u16 inputs[2], outputs[2], count[2]; /* least and most */
	__u8 sources, values; /* fields in use */
};

static struct rule rule_of(const struct hrpinn_op *op)
{
	switch (op->code) {
	case HRPINN_OP_SUM:
		return (struct rule){ { 0, OP_SUM_TERMS }, { 1, 1 }, { 0, 0 }, op->inputs, 4 };
	case HRPINN_OP_MUL ... HRPINN_OP_MAX:
		return (struct rule){ { 2, 2 }, { 1, 1 }, { 0, 0 }, 2, 4 };
	case HRPINN_OP_SQRT ... HRPINN_OP_CHECK:
	case HRPINN_OP_PHASE:
		return (struct rule){ { 1, 1 }, { 1, 1 }, { 0, 0 }, 1, 2 };
	case HRPINN_OP_DIFFERENCE:
		return (struct rule){ { 2, 2 }, { 1, 1 }, { 0, 0 }, 2, 0 };
	case HRPINN_OP_DOT:
		return (struct rule){ { 1, WIDE }, { 1, 1 }, { 0, 0 }, 1, 1 };
	case HRPINN_OP_DENSE:
		return (struct rule){ { 1, WIDE }, { 1, WIDE }, { 0, 0 }, 1, 0 };
	case HRPINN_OP_PIECES:
	case HRPINN_OP_MAP:
		return (struct rule){ { 1, WIDE }, { 1, WIDE }, { 1, HRPINN_MAX_BUCKETS }, 1, 0 };
	case HRPINN_OP_REGIONS:
	case HRPINN_OP_PATCHES:
		return (struct rule){ { 2, 2 }, { 1, WIDE }, { 1, HRPINN_MAX_CELLS }, 1, 4 };
	case HRPINN_OP_ADVANCE:
		return (struct rule){ { 0, WIDE }, { 0, 0 }, { 0, 0 }, 0, 0 };
	default:
		return (struct rule){ { 1, 1 }, { 0, 0 }, { 0, 0 }, 1, 0 };
	}
}

static bool within(__u32 value, const __u16 *range)
{
	return value >= range[0] && value <= range[1];
}

static bool sets_unused_field(const struct hrpinn_op *op, const struct rule *rule)
{
	__u32 set = 0;

	for (int k = rule->sources; k < OP_SUM_TERMS; k++)
		set |= op->src[k];
	for (int k = rule->values; k < 4; k++)
		set |= op->value[k];
	if (!op->outputs)
		set |= op->dst;
	if (op->code != HRPINN_OP_PATCHES)
		set |= op->skip;
	if (!op_is_vector(op) && op->code != HRPINN_OP_ADVANCE)
		set |= op->same | op->data | op->size;
	if (op->code != HRPINN_OP_DENSE ||
	    (op->flags != HRPINN_OP_RELU && op->flags != (HRPINN_OP_RELU | HRPINN_OP_SPARSE)))
		set |= op->flags;
	return set;
}

static bool values_are_finite(const struct hrpinn_op *op)
{
	if (op->code == HRPINN_OP_PHASE)
		return bits_fit_float((__u64)op->value[1] << 32 | op->value[0]);
	for (int k = 0; k < 4; k++)
		if (!bits_are_finite(op->value[k]))
			return false;
	return true;
}

const char *hrpinn_check_op(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	struct rule rule;

	if (op->code >= HRPINN_OPCODES)
		return "an op's code is not known";
	rule = rule_of(op);
	if (!within(op->inputs, rule.inputs) || !within(op->outputs, rule.outputs) ||
	    (op->code == HRPINN_OP_MAP && op->inputs != op->outputs))
		return "an op has the wrong number of inputs or outputs";
	if (!within(op->count, rule.count) ||
	    (rule.count[1] == HRPINN_MAX_BUCKETS && op->count & (op->count - 1)))
		return "an op has the wrong number of buckets or cells";
	if (sets_unused_field(op, &rule))
		return "an op sets a field or flag that its code does not use";
	if (!values_are_finite(op))
		return "a constant is not finite";

	if (op_is_scalar(op) || op_is_vector(op))
		return NULL;
	if (!program->states || op->src[0] >= program->states || op->src[1] >= program->states)
		return "an op names a state that the program does not have";
	if (op->code == HRPINN_OP_LIMIT && !hrpinn_signals(program)[op->src[0]].flags)
		return "an op limits a state that has no limits";
	return NULL;
}
