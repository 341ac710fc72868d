// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ops that change the states. */
#include "../values/real.h"
#include "advance.h"

/* Makes a tiny state zero, and gives whether the state fits a float. */
INLINE bool settle(const struct insn *insn, double *next, float *reg)
{
	for_each_lane(lane) {
		if (!bits_fit_float(double_bits(next[lane])))
			return false;
		if (exponent_of(next[lane]) < insn->advance.tiny_exponent) {
			next[lane] = 0;
			reg[lane] = 0;
		}
	}
	return true;
}

/* After a fault only the doubles count, so the registers need not wait for the check. */
INLINE const struct insn *set_states(const struct insn *insn, size_t states, double *next)
{
	double *state = insn->advance.state;
	float *reg = insn->y;

	for_each_by(FEW_STATES, j, states)
		for_each_lane(lane)
			reg[j * LANES + lane] = (float)next[j * LANES + lane];
	for_each_by(FEW_STATES, j, states) {
		__u64 unusual = 0;

		for_each_lane(lane)
			unusual |= is_unusual(next[j * LANES + lane]);
		if (rarely(unusual) && !settle(insn, next + j * LANES, reg + j * LANES))
			return ENTRY_FAULT;
	}
	for_each_by(FEW_STATES, j, states)
		for_each_lane(lane)
			state[j * LANES + lane] = next[j * LANES + lane];
	return proceed(insn);
}

INLINE const struct insn *advance_few(const struct insn *insn, size_t states, bool one_input)
{
	double next[FEW_STATES * LANES];

	combine(insn, states, one_input ? 1 : insn->advance.inputs, 0, states, next);
	return set_states(insn, states, next);
}

VARIANTS(FEW_STATES, advance, advance_few, false)
VARIANTS(FEW_STATES, advance_by_one, advance_few, true)

/* The last block overlaps the one before, so that all have the same size. */
static const struct insn *advance_many(const struct insn *insn)
{
	double next[HRPINN_MAX_STATES * LANES], block[FEW_STATES * LANES];
	size_t states = insn->advance.states;

	for (size_t done = 0; done < states; done += FEW_STATES) {
		size_t first = done + FEW_STATES < states ? done : states - FEW_STATES;

		combine(insn, states, insn->advance.inputs, first, FEW_STATES, block);
		for_each_by(FEW_STATES, k, (size_t)FEW_STATES * LANES)
			next[first * LANES + k] = block[k];
	}
	return set_states(insn, states, next);
}

/* Whether each lane of @x is 0, or neither tiny nor huge, so that a commit takes it as it is. */
INLINE bool is_ordinary(const double *x)
{
	const __u64 least = (1023ULL - 300) << 53, span = ((__u64)HUGE_EXPONENT << 53) - least;
	long ordinary = 1;
	__u64 bits;

	if (LANES > 1) {
		for_each_lane(lane)
			ordinary &= fits_float(x[lane]) &
				    ((real_abs(x[lane]) >= TINY_STATE) | (x[lane] == 0));
		return ordinary;
	}
	bits = *(const __u64 *)x << 1;
	if (!rarely(bits - least >= span))
		return true;
	__asm__ volatile(""); /* or GCC tests for zero every time */
	return !bits;
}

/* Any commit, with every check made by itself. */
COLD const struct insn *commit_unusual(const struct insn *insn)
{
	const double *from = insn->commit.from;
	size_t count = (size_t)insn->commit.count * LANES;

	for (size_t i = 0; i < count; i++)
		if (!fits_float(from[i]))
			return ENTRY_FAULT;
	for (size_t i = 0; i < count; i++)
		insn->commit.to[i] = value_commit(from[i], TINY_STATE);
	for (size_t i = 0; i < (size_t)insn->commit.mirrors * LANES; i++)
		insn->y[i] = (float)insn->commit.to[i];
	return proceed(insn);
}

INLINE const struct insn *commit(const struct insn *insn, size_t count)
{
	const double *restrict from = insn->commit.from;
	double *restrict to = insn->commit.to;
	float *restrict reg = insn->y;

	for_each_unrolled(i, count)
		if (rarely(!is_ordinary(from + i * LANES)))
			return commit_unusual(insn);
	for_each_unrolled(i, count)
		for_each_lane(lane)
			to[i * LANES + lane] = from[i * LANES + lane];
	for (size_t i = 0; i < (size_t)insn->commit.mirrors * LANES; i++)
		reg[i] = (float)from[i];
	return proceed(insn);
}

VARIANTS(FEW_COMMITTED, commit, commit)

static const struct insn *commit_many(const struct insn *insn)
{
	return commit(insn, insn->commit.count);
}

INLINE const struct insn *limit(const struct insn *insn, bool wraps)
{
	double low = insn->precise.value[0], high = insn->precise.value[1];

	for_each_lane(lane) {
		double x = insn->precise.state[0][lane];

		if (is_within(x, low, high))
			continue;
		x = wraps ? value_wrap(x, low, high) : value_bound(x, low, high);
		insn->precise.state[0][lane] = x;
		insn->y[lane] = (float)x;
	}
	return proceed(insn);
}

static const struct insn *loop_clamp(const struct insn *insn)
{
	return limit(insn, false);
}

static const struct insn *loop_wrap(const struct insn *insn)
{
	return limit(insn, true);
}

const struct state_loops STATE_LOOPS = {
	.few = { LIST(FEW_STATES, advance), LIST(FEW_STATES, advance_by_one) },
	.many = advance_many,
	.clamp = loop_clamp,
	.wrap = loop_wrap,
	.commit_few = LIST(FEW_COMMITTED, commit),
	.commit_many = commit_many,
};
