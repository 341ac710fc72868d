/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The values of the ops of the physics. uapi/hrpinn_program.h defines each. */
#ifndef HRPINN_VALUES_REAL_H
#define HRPINN_VALUES_REAL_H

#include "elementary.h"

/* One term more. Without a factor, pass 1. */
INLINE real value_terms(real sum, real weight, real factor, real x)
{
	return real_fma(weight * factor, x, sum);
}

INLINE real value_quotient(real a, real b)
{
	return a / b;
}

INLINE real value_root(real a)
{
	return real_sqrt(a);
}

INLINE real value_magnitude(real a)
{
	return real_abs(a);
}

INLINE real value_signum(real a)
{
	return real_abs(a) > 0 ? real_copysign(1, a) : a;
}

INLINE real value_missing(real a)
{
	return __builtin_isnan(a) ? 1 : 0;
}

INLINE real value_lesser(real a, real b)
{
	return a < b || __builtin_isnan(a) ? a : b;
}

INLINE real value_greater(real a, real b)
{
	return a > b || __builtin_isnan(a) ? a : b;
}

INLINE real value_less(real a, real b)
{
	if (a < b)
		return 1;
	return a >= b ? 0 : REAL_NAN;
}

INLINE real value_select(real a, real b, real c)
{
	if (a == 0)
		return c;
	return __builtin_isnan(a) ? a : b;
}

INLINE _Bool is_finite(real a)
{
	return is_below(real_abs(a), REAL_INFINITY);
}

INLINE _Bool is_within(real a, real low, real high)
{
	return (a >= low) & (a < high);
}

INLINE real value_outside(real a, real b, real c)
{
	return (real)(1 - ((a >= b) & (a <= c)));
}

INLINE real value_bound(real a, real b, real c)
{
	if (!rarely(!is_within(a, b, c)) || !is_finite(a))
		return a;
	return a < b ? b : c;
}

INLINE real value_wrap(real a, real b, real c)
{
	real turns;

	if (!rarely(!is_within(a, b, c)) || !is_finite(a))
		return a;
	turns = (a - b) / (c - b) - (real)0.5 + REAL_ROUNDER - REAL_ROUNDER;
	a = real_fma(turns, b - c, a);
	return is_within(a, b, c) ? a : b;
}

/* The tolerance is 64 roundings of a real. */
INLINE _Bool pivot_is_sound(real a, real b, real c)
{
	return is_below(BY_PRECISION(0x1p-46, 0x1p-17f) * real_abs(b), real_abs(a)) &
	       ((a < 0) == (c < 0));
}

INLINE real value_pivot(real a, real b, real c)
{
	return rarely(!pivot_is_sound(a, b, c)) ? REAL_NAN : 1 / a;
}

/* The same number of turns for every @a. @count is at least 2. */
INLINE real value_interval(real a, const real *knot, unsigned long count)
{
	unsigned long found = 0;

	for (unsigned long left = count - 1; left > 1; left -= left / 2)
		found += left / 2 & -(unsigned long)(knot[found + left / 2] <= a);
	return (real)(int)found;
}

/* @a as a whole number from 0 to @last, which is below 2^22. NaN gives 0. */
INLINE unsigned long index_within(real a, unsigned long last)
{
	real_word index = real_bits(a + REAL_ROUNDER) - real_bits(REAL_ROUNDER);

	if (rarely(index > last))
		return a > 0 ? last : 0;
	return (unsigned long)index;
}

INLINE real value_element(real a, const real *element, unsigned long count)
{
	return element[index_within(a, count - 1)];
}

/* A delay line is a ring. @age is the number of steps that its trajectory has taken. */
INLINE real value_past(real a, real b, const real *line, unsigned long count,
		       unsigned long long age)
{
	unsigned long long lag = index_within(a, count - 1);

	lag = lag < age ? lag : age;
	return lag ? line[(age - lag) & (count - 1)] : b;
}

/* A step that fails after this leaves no trace, since its place is not yet in the past. */
INLINE void value_push(real a, real *line, unsigned long count, unsigned long long age)
{
	line[age & (count - 1)] = a;
}

/* The op faults unless @a passes fits_float(). */
INLINE float value_narrow(real a)
{
	return (float)a;
}

INLINE real value_widen(float a)
{
	return a;
}

/* Whether a state, a hidden value, an input or an output may be @a. */
INLINE _Bool fits_float(real a)
{
	return real_abs(a) < BY_PRECISION(0x1.ffffffp127, REAL_INFINITY);
}

/* A state that decays would end among the subnormal numbers, which many CPUs are slow at. */
#define TINY_STATE BY_PRECISION(0x1p-300, 0x1p-126f)
#define TINY_STATE_OF_FORMAT_1 ((real)0x1p-100)

/*
 * A new state or hidden value. The op faults unless all of them pass fits_float(). Advance
 * differs in one thing: it turns -0 into 0 as well.
 */
INLINE real value_commit(real a, real tiny)
{
	return real_abs(a) < tiny && a != 0 ? 0 : a;
}

#endif /* HRPINN_VALUES_REAL_H */
