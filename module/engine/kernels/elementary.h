/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Elementary functions of a float, to a few units in the last place. Each reduces
 * its argument and sums a Taylor series. None reads a table or converts a float.
 */
#ifndef HRPINN_ENGINE_ELEMENTARY_H
#define HRPINN_ENGINE_ELEMENTARY_H

#include "kernel.h"

#define PI 3.14159265358979323846
#define PI_REST 1.2246467991473532e-16 /* pi less the double nearest to it */
#define LN2 0.69314718055994530942
#define FLOAT_ROUNDER 0x1.8p23f /* adding it leaves the nearest integer in the low bits */
#define DOUBLE_ROUNDER 0x1.8p52

/* @x less @halves times pi. */
INLINE float less_half_turns(double x, double halves)
{
	return (float)__builtin_fma(halves, -PI_REST, __builtin_fma(halves, -PI, x));
}

/* sin(x + @shift pi), for a @shift of 0 or 1/2. */
INLINE float sine(float x, double shift)
{
	double rounded = __builtin_fma(x, 1 / PI, shift) + DOUBLE_ROUNDER;
	float r = less_half_turns(x, rounded - DOUBLE_ROUNDER - shift);
	float s = r * r, s2 = s * s;
	float low = madd(s, 1.0f / 120, -1.0f / 6), middle = madd(s, 1.0f / 362880, -1.0f / 5040);
	float high = madd(s, 1.0f / 6227020800.0f, -1.0f / 39916800);
	float value = madd(r * s, madd(s2, madd(s2, high, middle), low), r);

	/* Floats this large lie more than a turn apart and tell nothing of an angle. */
	if (rarely(__builtin_fabsf(x) > 0x1p50f))
		return __builtin_nanf("");
	return bits_float(float_bits(value) ^ (__u32)double_bits(rounded) << 31);
}

/* Gives m and sets @n so that exp(@x) = 2^n (1 + m). @x is NaN or within +-200. */
INLINE float exp_parts(float x, __s32 *n)
{
	float rounded = madd(x, (float)(1 / LN2), FLOAT_ROUNDER), whole = rounded - FLOAT_ROUNDER;
	float r = madd(whole, (float)((float)LN2 - LN2), madd(whole, -(float)LN2, x)), s = r * r;
	float low = madd(r, 1.0f / 6, 0.5f), middle = madd(r, 1.0f / 120, 1.0f / 24);

	*n = (__s16)float_bits(rounded);
	return madd(s, madd(s, madd(s, madd(r, 1.0f / 5040, 1.0f / 720), middle), low), r);
}

INLINE float power_of_two(__s32 n)
{
	return bits_float((__u32)(n + 127) << 23);
}

INLINE float exponential(float x)
{
	float m;
	__s32 n;

	if (rarely(x < -87))
		return 0;
	if (rarely(x > 89))
		return __builtin_inff();
	m = exp_parts(x, &n);
	return (m + 1) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

INLINE float hyperbolic_tangent(float x)
{
	float size = __builtin_fabsf(x), m, power;
	__s32 n;

	if (rarely(size > 10))
		return __builtin_copysignf(1, x);
	m = exp_parts(2 * size, &n);
	power = power_of_two(n);
	return __builtin_copysignf(madd(m, power, power - 1) / madd(m, power, power + 1), x);
}

/* log(x) = n log(2) + 2 artanh((m - 1) / (m + 1)), with x = 2^n m and m near 1. */
INLINE float logarithm(float x)
{
	const __u32 root_half = 0x3f3504f3;
	float m, z, s, series, n = 0;
	__u32 bits;

	if (rarely(!(x >= 0x1p-126f && x < __builtin_inff()))) {
		if (!(x > 0))
			return x == 0 ? -__builtin_inff() : __builtin_nanf("");
		if (x > 1)
			return x;
		x *= 0x1p24f;
		n = -24;
	}
	bits = float_bits(x) - root_half;
	n += (float)((__s32)bits >> 23);
	m = bits_float((bits & 0x7fffff) + root_half);
	z = (m - 1) / (m + 1);
	s = z * z;
	series = madd(s * s, madd(s, 2.0f / 9, 2.0f / 7), madd(s, 2.0f / 5, 2.0f / 3));
	return madd(n, (float)LN2, madd(z * s, series, 2 * z));
}

#endif /* HRPINN_ENGINE_ELEMENTARY_H */
