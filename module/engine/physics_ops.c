// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The checks and costs of the shaped ops that a plant's equations and states use. */
#include "verify.h"

static const char *check_doubles(const __u64 *bits, __u32 count)
{
	for (__u32 i = 0; i < count; i++) {
		pause_at_times(i);
		if (!double_bits_are_finite(bits[i]))
			return not_finite;
	}
	return NULL;
}

const char *hrpinn_check_sum(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return NULL;
}

__u32 hrpinn_cost_sum(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 20 + 4 * op->inputs;
}

const char *hrpinn_check_phase(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return bits_fit_float((__u64)op->value[1] << 32 | op->value[0]) ? NULL : not_finite;
}

__u32 hrpinn_cost_phase(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return 60;
}

const char *hrpinn_check_advance(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	__u32 weights = advance_weights(program->states, op->inputs);

	if (!program->states)
		return no_such_state;
	if (op->size != weights * sizeof(__u64) + op->inputs * sizeof(__u16))
		return wrong_size;
	return check_doubles(op_data(program, op), weights);
}

__u32 hrpinn_cost_advance(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	__u32 states = program->states;

	if (states <= FEW_STATES)
		return 20 + 16 * states + (12 + states) * (states + op->inputs);
	return 40 + 24 * states + (states + 7) / 8 * (40 + 20 * (states + op->inputs));
}

const char *hrpinn_check_limit(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (!(hrpinn_signals(program)[op->src[0]].flags & SIGNAL_LIMITS))
		return "an op limits a state that has no limits";
	return NULL;
}

__u32 hrpinn_cost_limit(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return 180;
}

const char *hrpinn_check_terms(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	const struct hrpinn_term *term = op_data(program, op);

	if (op->size != op->count * sizeof(*term))
		return wrong_size;
	for (__u32 k = 0; k < op->count; k++) {
		if (term[k].padding)
			return unused_field;
		if (!double_bits_are_finite(term[k].weight))
			return not_finite;
	}
	return NULL;
}

/* Beside longer sums, an op is padded to their length, but shares their dispatch. */
__u32 hrpinn_cost_terms(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 28 + 8 * op->count;
}

const char *hrpinn_check_element(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->size != op->count * sizeof(__u64))
		return wrong_size;
	return check_doubles(op_data(program, op), op->count);
}

__u32 hrpinn_cost_element(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return 50;
}

const char *hrpinn_check_interval(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return hrpinn_check_element(program, op);
}

__u32 hrpinn_cost_interval(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	__u32 cost = 40;

	for (__u32 left = op->count - 1; left > 1; left -= left / 2)
		cost += 20;
	return cost;
}

const char *hrpinn_check_past(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->count & (op->count - 1) || (__u64)op->value[0] + op->count > program->history)
		return "a delay line's length is no power of two, or it lies outside the history";
	return NULL;
}

__u32 hrpinn_cost_past(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return 70;
}

const char *hrpinn_check_push(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return hrpinn_check_past(program, op);
}

__u32 hrpinn_cost_push(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	(void)op;
	return 30;
}

const char *hrpinn_check_commit(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->inputs != program->states + program->hidden)
		return wrong_width;
	if (op->src[0] < hrpinn_doubles(program).scratch)
		return "a commit reads something other than scratch";
	return op + 1 == hrpinn_entry_ops(program, HRPINN_ENTRY_STEP + 1) ?
		       NULL :
		       "a commit is not the last op of a step";
}

__u32 hrpinn_cost_commit(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 40 + 26 * op->inputs;
}
