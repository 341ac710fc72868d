// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ops that change the states. Doubles keep a small increment to a large state from vanishing. */
#include "elementary.h"

#define TINY_EXPONENT (1023 - 100)
#define HUGE_EXPONENT (1023 + 127)

INLINE void add_column(double *next, size_t count, const double *weight, double x)
{
	UNROLL
	for (size_t j = 0; j < count; j++)
		next[j] = __builtin_fma(weight[j], x, next[j]);
}

/* Sets @next to the new values of @count states from @first on. */
INLINE void combine(const struct insn *insn, size_t states, size_t inputs, size_t first,
		    size_t count, double *next)
{
	const double *weight = insn->advance.weight + first, *state = insn->advance.state;
	const __u16 *list = (const __u16 *)(insn->advance.weight + advance_weights(states, inputs));
	double sum[FEW_STATES];

	UNROLL
	for (size_t j = 0; j < count; j++)
		sum[j] = weight[j];
	_Pragma("GCC unroll 4") for (size_t i = 0; i < states; i++)
		add_column(sum, count, weight += states, state[i]);
	if (inputs)
		add_column(sum, count, weight += states, *insn->advance.first);
	for (size_t i = 1; i < inputs; i++)
		add_column(sum, count, weight += states, insn->y[list[i]]);
	UNROLL
	for (size_t j = 0; j < count; j++)
		next[j] = sum[j];
}

/* One comparison tells an ordinary state from both a tiny one and a fault. */
INLINE const struct insn *commit(const struct insn *insn, size_t states, double *next,
				 float *rounded)
{
	double *state = insn->advance.state;
	float *reg = insn->y;

	_Pragma("GCC unroll 4") for (size_t j = 0; j < states; j++)
		rounded[j] = (float)next[j];
	_Pragma("GCC unroll 4") for (size_t j = 0; j < states; j++) {
		__u64 bits = double_bits(next[j]), exponent = bits << 1 >> 53;

		if (!rarely(exponent - TINY_EXPONENT >= HUGE_EXPONENT - TINY_EXPONENT))
			continue;
		if (!bits_fit_float(bits))
			return ENTRY_FAULT;
		if (exponent < TINY_EXPONENT) {
			next[j] = 0;
			rounded[j] = 0;
		}
	}
	_Pragma("GCC unroll 4") for (size_t j = 0; j < states; j++) {
		state[j] = next[j];
		reg[j] = rounded[j];
	}
	return proceed(insn);
}

INLINE const struct insn *advance_few(const struct insn *insn, size_t states, bool one_input)
{
	double next[FEW_STATES];
	float rounded[FEW_STATES];

	combine(insn, states, one_input ? 1 : insn->advance.inputs, 0, states, next);
	return commit(insn, states, next, rounded);
}

VARIANTS(FEW_STATES, advance, advance_few, false)
VARIANTS(FEW_STATES, advance_by_one, advance_few, true)

loop_fn *const hrpinn_advance_loops[2][FEW_STATES] = {
	LIST(FEW_STATES, advance),
	LIST(FEW_STATES, advance_by_one),
};

/* The last block overlaps the one before, so that all have the same size. */
const struct insn *hrpinn_loop_advance(const struct insn *insn)
{
	size_t states = insn->advance.states;
	double next[HRPINN_MAX_STATES];
	float rounded[HRPINN_MAX_STATES];

	for (size_t done = 0; done < states; done += FEW_STATES) {
		size_t first = done + FEW_STATES < states ? done : states - FEW_STATES;

		combine(insn, states, insn->advance.inputs, first, FEW_STATES, next + first);
	}
	return commit(insn, states, next, rounded);
}

INLINE const struct insn *limit_to(const struct insn *insn, double value)
{
	*insn->precise.state[0] = value;
	*insn->y = (float)value;
	return proceed(insn);
}

const struct insn *hrpinn_loop_clamp(const struct insn *insn)
{
	double x = *insn->precise.state[0];
	double low = insn->precise.value[0], high = insn->precise.value[1];

	if (x < low || x > high)
		return limit_to(insn, x < low ? low : high);
	return proceed(insn);
}

const struct insn *hrpinn_loop_wrap(const struct insn *insn)
{
	double x = *insn->precise.state[0];
	double low = insn->precise.value[0], high = insn->precise.value[1], turns;

	if (x >= low && x < high)
		return proceed(insn);
	turns = (x - low) / (high - low) - 0.5 + DOUBLE_ROUNDER - DOUBLE_ROUNDER;
	x = __builtin_fma(turns, low - high, x);
	return limit_to(insn, x >= low && x < high ? x : low);
}
