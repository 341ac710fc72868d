// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers the operators of plant descriptions. */
#include <math.h>

#include "model/compile/value.h"

#define MAX_WHOLE_POWER 0x1p31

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

int lower_check(struct lowering *lowering, int x)
{
	struct operand operand = lower_operand(lowering, x);

	return value_of_register(lowering, scalar_op(lowering, HRPINN_OP_CHECK, &operand, 1), NULL);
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

/* The same angle, with each state that may have grown large taken modulo a turn. */
static int within_turns(struct lowering *lowering, int angle)
{
	const struct value value = lowering->value[angle];

	for (int k = 0; k < value.terms; k++) {
		const struct term *term = &value.term[k];
		struct node node = { .op = { .code = HRPINN_OP_PHASE, .inputs = 1 } };

		if (term->reg >= HRPINN_MAX_STATES || !(lowering->unbounded >> term->reg & 1) ||
		    fabs(term->weight) < 0x1p-4)
			continue;
		node.src[0] = term->reg;
		memcpy(node.op.value, &term->weight, sizeof(term->weight));
		angle = value_add(lowering, angle, -term->weight,
				  value_of_register(lowering, term->reg, NULL));
		angle = value_add(lowering, angle, 1,
				  value_of_register(lowering, lower_node(lowering, &node), NULL));
	}
	return angle;
}

static int whole_power(struct lowering *lowering, int base, unsigned long exponent)
{
	int result = lower_constant(lowering, 1);

	for (; exponent; exponent /= 2) {
		if (exponent % 2)
			result = lower_operator(lowering, EXPR_MUL, result, base);
		if (exponent > 1)
			base = lower_operator(lowering, EXPR_MUL, base, base);
	}
	return result;
}

static int power(struct lowering *lowering, int base, int exponent)
{
	double n = lowering->value[exponent].constant, halves = 2 * fabs(n);
	int result;

	if (lowering->value[exponent].terms || halves != floor(halves) ||
	    halves > MAX_WHOLE_POWER) {
		result = lower_operator(lowering, EXPR_LOG, base, base);
		result = lower_operator(lowering, EXPR_MUL, exponent, result);
		return lower_operator(lowering, EXPR_EXP, result, result);
	}
	result = whole_power(lowering, base, (unsigned long)halves / 2);
	if ((unsigned long)halves % 2)
		result = lower_operator(lowering, EXPR_MUL, result,
					lower_operator(lowering, EXPR_SQRT, base, base));
	return n < 0 ? lower_operator(lowering, EXPR_DIV, lower_constant(lowering, 1), result) :
		       result;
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
	case EXPR_POW:
		return power(lowering, a, b);
	case EXPR_SIN:
	case EXPR_COS:
		a = within_turns(lowering, a);
		break;
	default:
		break;
	}
	return emit_operator(lowering, kind, a, kind < EXPR_ADD ? a : b);
}
