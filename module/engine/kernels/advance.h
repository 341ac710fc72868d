/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The next states. In doubles, a small increment to a large state is not lost. */
#ifndef HRPINN_ENGINE_ADVANCE_H
#define HRPINN_ENGINE_ADVANCE_H

#include "kernel.h"

#define TINY_EXPONENT (1023 - 100) /* the greater of the two formats' */
#define HUGE_EXPONENT (1023 + 127)

INLINE void add_column(double *sum, size_t count, const double *weight, const double *x)
{
	for_each_unrolled(j, count)
		for_each_lane(lane)
			sum[j * LANES + lane] =
				__builtin_fma(weight[j], x[lane], sum[j * LANES + lane]);
}

INLINE void widen(double *x, const float *reg)
{
	for_each_lane(lane)
		x[lane] = reg[lane];
}

/* Sets @next to the new values of @count states from @first on. */
INLINE void combine(const struct insn *insn, size_t states, size_t inputs, size_t first,
		    size_t count, double *next)
{
	const double *weight = insn->advance.weight + first, *state = insn->advance.state;
	const __u16 *list = (const __u16 *)(insn->advance.weight + advance_weights(states, inputs));
	double x[LANES];

	for_each_unrolled(j, count)
		for_each_lane(lane)
			next[j * LANES + lane] = weight[j];
	for_each_by(FEW_STATES, i, states)
		add_column(next, count, weight += states, state + i * LANES);
	if (!inputs)
		return;
	/* Each turn fetches the next register, whose address and conversion take as long as a column. */
	widen(x, insn->advance.first);
	for (const __u16 *last = list + inputs - 1; list != last;) {
		const float *reg = insn->y + (size_t)*++list * LANES;

		add_column(next, count, weight += states, x);
		widen(x, reg);
	}
	add_column(next, count, weight + states, x);
}

INLINE __u64 exponent_of(double x)
{
	return double_bits(x) << 1 >> 53;
}

/* One comparison tells an ordinary state from both a tiny one and a fault. */
INLINE bool is_unusual(double x)
{
	return exponent_of(x) - TINY_EXPONENT >= HUGE_EXPONENT - TINY_EXPONENT;
}

#endif /* HRPINN_ENGINE_ADVANCE_H */
