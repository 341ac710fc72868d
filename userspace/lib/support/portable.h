/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Within a few units in the last place of libm's, but with the same bits on every machine and
 * libc: only additions, multiplications and divisions, which IEEE 754 fixes to the bit. Whatever
 * the compiler samples must use these, or a model would compile to different programs on a board
 * and on a desktop. They are inline and select instead of branching, so that loops vectorise.
 */
#ifndef HRPINN_PORTABLE_H
#define HRPINN_PORTABLE_H

#include <math.h>
#include <stdint.h>

#define LN2_HIGH 0x1.62e42feep-1 /* its product with any exponent is exact */
#define LN2_LOW 0x1.a39ef35793c76p-33
#define ROUNDER 0x1.8p52

/* exp(r) - 1 for |r| <= ln(2) / 2: Taylor's series, grouped to shorten the chain. */
static inline double expm1_small(double r)
{
	double r2 = r * r, r4 = r2 * r2;
	double low = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120));
	double middle = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880));
	double high = 1. / 3628800 + r * (1. / 39916800) +
		      r2 * (1. / 479001600 + r * (1. / 6227020800));

	return r + r2 * (low + r4 * (middle + r4 * high));
}

static inline __attribute__((always_inline)) double portable_exp(double x)
{
	union {
		double real;
		uint64_t bits;
	} half_power = { x * M_LOG2E + ROUNDER };
	double n = half_power.real - ROUNDER, y;

	/* The rounded sum holds n in its lowest bits. */
	half_power.bits = (half_power.bits + 1022) << 52;
	y = (2 + 2 * expm1_small(x - n * LN2_HIGH - n * LN2_LOW)) * half_power.real;
	y = x > 710 ? INFINITY : y;
	return x <= -707 ? 0 : y; /* no subnormal results */
}

static inline __attribute__((always_inline)) double portable_tanh(double x)
{
	double twice = -2 * fabs(x);
	double less_one = twice > -0.34 ? expm1_small(twice) : portable_exp(twice) - 1;

	return copysign(less_one / (less_one + 2), x);
}

#endif /* HRPINN_PORTABLE_H */
