// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ops that give one number from a few. */
#include "elementary.h"

INLINE const struct insn *give(const struct insn *insn, float y)
{
	*insn->y = y;
	return proceed(insn);
}

INLINE const struct insn *sum(const struct insn *insn, size_t terms)
{
	float y = insn->scalar.value[3].real;

	UNROLL
	for (size_t k = 0; k < terms; k++)
		y = madd(insn->scalar.value[k].real, *insn->scalar.x[k], y);
	return give(insn, y);
}

VARIANT(0, sum, sum)
VARIANT(1, sum, sum)
VARIANT(2, sum, sum)
VARIANT(3, sum, sum)

loop_fn *const hrpinn_sum_loops[OP_SUM_TERMS + 1] = { sum_0, sum_1, sum_2, sum_3 };

const struct insn *hrpinn_loop_product(const struct insn *insn)
{
	return give(insn, *insn->scalar.x[0] * *insn->scalar.x[1]);
}

INLINE float operand(const struct insn *insn, size_t k)
{
	const union word *value = &insn->scalar.value[2 * k];

	return madd(value[0].real, *insn->scalar.x[k], value[1].real);
}

/* An operand that @formula does not name is never computed. */
#define OPERATOR(name, formula)                                       \
	static const struct insn *loop_##name(const struct insn *insn) \
	{                                                             \
		float a = operand(insn, 0), b = operand(insn, 1);     \
                                                                      \
		(void)b;                                              \
		return give(insn, formula);                           \
	}

OPERATOR(mul, (a) * (b))
OPERATOR(div, a / b)
OPERATOR(min, a < b || __builtin_isnan(a) ? a : b)
OPERATOR(max, a > b || __builtin_isnan(a) ? a : b)
OPERATOR(sqrt, __builtin_sqrtf(a))
OPERATOR(abs, __builtin_fabsf(a))
OPERATOR(sign, __builtin_fabsf(a) > 0 ? __builtin_copysignf(1, a) : a)
OPERATOR(sin, sine(a, 0))
OPERATOR(cos, sine(a, 0.5))
OPERATOR(tanh, hyperbolic_tangent(a))
OPERATOR(exp, exponential(a))
OPERATOR(log, logarithm(a))

static const struct insn *loop_check(const struct insn *insn)
{
	float a = operand(insn, 0);

	return bits_are_finite(float_bits(a)) ? give(insn, a) : ENTRY_FAULT;
}

static const struct insn *loop_difference(const struct insn *insn)
{
	return give(insn, (float)(*insn->precise.state[0] - *insn->precise.state[1]));
}

static const struct insn *loop_phase(const struct insn *insn)
{
	double angle = *insn->precise.value * *insn->precise.state[0];
	double turns = __builtin_fma(angle, 0.5 / PI, DOUBLE_ROUNDER) - DOUBLE_ROUNDER;

	return give(insn, less_half_turns(angle, turns + turns));
}

loop_fn *const hrpinn_scalar_loops[HRPINN_OP_PHASE + 1] = {
	[HRPINN_OP_MUL] = loop_mul,
	[HRPINN_OP_DIV] = loop_div,
	[HRPINN_OP_MIN] = loop_min,
	[HRPINN_OP_MAX] = loop_max,
	[HRPINN_OP_SQRT] = loop_sqrt,
	[HRPINN_OP_ABS] = loop_abs,
	[HRPINN_OP_SIGN] = loop_sign,
	[HRPINN_OP_SIN] = loop_sin,
	[HRPINN_OP_COS] = loop_cos,
	[HRPINN_OP_TANH] = loop_tanh,
	[HRPINN_OP_EXP] = loop_exp,
	[HRPINN_OP_LOG] = loop_log,
	[HRPINN_OP_CHECK] = loop_check,
	[HRPINN_OP_DIFFERENCE] = loop_difference,
	[HRPINN_OP_PHASE] = loop_phase,
};
