// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ops that give one float from a few. */
#include "../values/float.h"
#include "kernel.h"

/* Defines the loop @name, whose result for each @lane is @formula. */
#define LOOP(name, formula)                                            \
	static const struct insn *loop_##name(const struct insn *insn) \
	{                                                              \
		float y[LANES];                                        \
                                                                       \
		for_each_lane(lane)                                    \
			y[lane] = formula;                             \
		return give(insn, y);                                  \
	}

#define A operand(insn, 0, lane)
#define B operand(insn, 1, lane)

INLINE const struct insn *give(const struct insn *insn, const float *y)
{
	float *to = insn->y;

	for_each_lane(lane)
		to[lane] = y[lane];
	return proceed(insn);
}

INLINE float sum(const struct insn *insn, size_t terms, size_t lane)
{
	float y = insn->scalar.value[3].real;

	for_each_unrolled(k, terms)
		y = madd(insn->scalar.value[k].real, insn->scalar.x[k][lane], y);
	return y;
}

INLINE float operand(const struct insn *insn, size_t k, size_t lane)
{
	const union word *value = &insn->scalar.value[2 * k];

	return madd(value[0].real, insn->scalar.x[k][lane], value[1].real);
}

LOOP(sum_0, sum(insn, 0, lane))
LOOP(sum_1, sum(insn, 1, lane))
LOOP(sum_2, sum(insn, 2, lane))
LOOP(sum_3, sum(insn, 3, lane))
LOOP(product, insn->scalar.x[0][lane] * insn->scalar.x[1][lane])
LOOP(mul, value_mul(A, B))
LOOP(div, value_div(A, B))
LOOP(min, value_min(A, B))
LOOP(max, value_max(A, B))
LOOP(sqrt, value_sqrt(A))
LOOP(abs, value_abs(A))
LOOP(sign, value_sign(A))
LOOP(sin, value_sin(A))
LOOP(cos, value_cos(A))
LOOP(tanh, value_tanh(A))
LOOP(exp, value_exp(A))
LOOP(log, value_log(A))
LOOP(difference, value_difference(insn->precise.state[0][lane], insn->precise.state[1][lane]))
LOOP(phase, value_phase(insn->precise.value[0], insn->precise.state[0][lane]))

static const struct insn *loop_check(const struct insn *insn)
{
	__u32 faults = 0;
	float y[LANES];

	for_each_lane(lane) {
		y[lane] = A;
		faults |= !bits_are_finite(float_bits(y[lane]));
	}
	return faults ? ENTRY_FAULT : give(insn, y);
}

const struct scalar_loops SCALAR_LOOPS = {
	.by_code = {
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
	},
	.sum = { loop_sum_0, loop_sum_1, loop_sum_2, loop_sum_3 },
	.product = loop_product,
};

#undef A
#undef B
