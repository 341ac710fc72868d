// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers the scalar operators of networks to ops on floats. */
#include <math.h>

#include "model/compile/value.h"

static const enum hrpinn_opcode opcodes[] = {
	[EXPR_SQRT] = HRPINN_OP_SQRT, [EXPR_ABS] = HRPINN_OP_ABS, [EXPR_SIGN] = HRPINN_OP_SIGN,
	[EXPR_SIN] = HRPINN_OP_SIN,   [EXPR_COS] = HRPINN_OP_COS, [EXPR_TANH] = HRPINN_OP_TANH,
	[EXPR_EXP] = HRPINN_OP_EXP,   [EXPR_LOG] = HRPINN_OP_LOG, [EXPR_MUL] = HRPINN_OP_MUL,
	[EXPR_DIV] = HRPINN_OP_DIV,   [EXPR_MIN] = HRPINN_OP_MIN, [EXPR_MAX] = HRPINN_OP_MAX,
};

static int scalar_op(struct lowering *lowering, enum hrpinn_opcode code,
		     const struct operand *operand, size_t count)
{
	struct node node = { .op = { .code = code, .inputs = count } };

	for (size_t k = 0; k < count; k++) {
		node.src[k] = operand[k].reg;
		node.op.value[2 * k] = float_word(operand[k].scale);
		node.op.value[2 * k + 1] = float_word(operand[k].offset);
	}
	return lower_node(lowering, &node);
}

/* A factor of moderate size can wait for the next sum, which spares the product two steps. */
static double take_factor(struct operand *operand)
{
	double factor = operand->scale;

	if (operand->offset != 0 || fabs(factor) < 0x1p-12 || fabs(factor) > 0x1p12)
		return 1;
	operand->scale = 1;
	return factor;
}

static int emit_operator(struct lowering *lowering, enum expr_kind kind, int a, int b)
{
	size_t count = kind < EXPR_ADD ? 1 : 2;
	struct operand operand[2];
	double sample[SAMPLES], factor = 1;
	int reg;

	operand[0] = lower_operand(lowering, a);
	operand[1] = count == 2 ? lower_operand(lowering, b) : operand[0];
	if (kind == EXPR_MUL)
		factor = take_factor(&operand[0]) * take_factor(&operand[1]);
	for (int s = 0; lowering->sampled && s < SAMPLES; s++)
		sample[s] = expr_apply(kind, lowering->value[a].sample[s],
				       lowering->value[b].sample[s]) /
			    factor;
	reg = scalar_op(lowering, opcodes[kind], operand, count);
	return lower_affine(lowering, value_of_register(lowering, reg, sample), factor, 0);
}

int lower_operator(struct lowering *lowering, enum expr_kind kind, int a, int b)
{
	const struct value x = lowering->value[a], y = lowering->value[kind < EXPR_ADD ? a : b];

	if (!x.terms && !y.terms)
		return lower_constant(lowering, expr_apply(kind, x.constant, y.constant));
	switch (kind) {
	case EXPR_NEG:
		return lower_affine(lowering, a, -1, 0);
	case EXPR_ADD:
	case EXPR_SUB:
		return value_add(lowering, a, kind == EXPR_ADD ? 1 : -1, b);
	case EXPR_MUL:
		if (!x.terms || !y.terms)
			return lower_affine(lowering, x.terms ? a : b,
					    x.terms ? y.constant : x.constant, 0);
		break;
	case EXPR_DIV:
		if (!y.terms && y.constant != 0)
			return lower_affine(lowering, a, 1 / y.constant, 0);
		break;
	default:
		break;
	}
	return emit_operator(lowering, kind, a, kind < EXPR_ADD ? a : b);
}
