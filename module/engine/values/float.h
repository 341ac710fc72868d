/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The values of the scalar ops on floats. The elementary functions are right to a few
 * units in the last place: each reduces its argument and sums a Taylor series.
 */
#ifndef HRPINN_VALUES_FLOAT_H
#define HRPINN_VALUES_FLOAT_H

#include "bits.h"

#define FLOAT_ROUNDER 0x1.8p23f /* adding it leaves the nearest integer in the low bits */
#define DOUBLE_ROUNDER 0x1.8p52

/* @x less @halves times pi. */
INLINE float less_half_turns(double x, double halves)
{
	return (float)double_fma(halves, -PI_REST, double_fma(halves, -PI, x));
}

/* sin(x + @shift pi), for a @shift of 0 or 1/2. */
INLINE float sine(float x, double shift)
{
	double rounded = double_fma(x, 1 / PI, shift) + DOUBLE_ROUNDER;
	float r = less_half_turns(x, rounded - DOUBLE_ROUNDER - shift);
	float s = r * r, s2 = s * s;
	float low = madd(s, 1.0f / 120, -1.0f / 6), middle = madd(s, 1.0f / 362880, -1.0f / 5040);
	float high = madd(s, 1.0f / 6227020800.0f, -1.0f / 39916800);
	float value = madd(r * s, madd(s2, madd(s2, high, middle), low), r);

	/* Floats this large lie more than a turn apart and tell nothing of an angle. */
	if (rarely(__builtin_fabsf(x) > 0x1p50f))
		return __builtin_nanf("");
	return bits_float(float_bits(value) ^ (unsigned int)double_bits(rounded) << 31);
}

/* Gives m and sets @n so that exp(@x) = 2^n (1 + m). @x is NaN or within +-200. */
INLINE float exp_parts(float x, int *n)
{
	float rounded = madd(x, (float)(1 / LN2), FLOAT_ROUNDER), whole = rounded - FLOAT_ROUNDER;
	float r = madd(whole, (float)((float)LN2 - LN2), madd(whole, -(float)LN2, x)), s = r * r;
	float low = madd(r, 1.0f / 6, 0.5f), middle = madd(r, 1.0f / 120, 1.0f / 24);

	*n = (short)float_bits(rounded);
	return madd(s, madd(s, madd(s, madd(r, 1.0f / 5040, 1.0f / 720), middle), low), r);
}

INLINE float power_of_two(int n)
{
	return bits_float((unsigned int)(n + 127) << 23);
}

INLINE float value_exp(float x)
{
	float m;
	int n;

	if (rarely(x < -87))
		return 0;
	if (rarely(x > 89))
		return __builtin_inff();
	m = exp_parts(x, &n);
	return (m + 1) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

INLINE float value_tanh(float x)
{
	float size = __builtin_fabsf(x), m, power;
	int n;

	if (rarely(size > 10))
		return __builtin_copysignf(1, x);
	m = exp_parts(2 * size, &n);
	power = power_of_two(n);
	return __builtin_copysignf(madd(m, power, power - 1) / madd(m, power, power + 1), x);
}

/* log(x) = n log(2) + 2 artanh((m - 1) / (m + 1)), with x = 2^n m and m near 1. */
INLINE float value_log(float x)
{
	const unsigned int root_half = 0x3f3504f3;
	float m, z, s, series, n = 0;
	unsigned int bits;

	if (rarely(!(x >= 0x1p-126f && x < __builtin_inff()))) {
		if (!(x > 0))
			return x == 0 ? -__builtin_inff() : __builtin_nanf("");
		if (x > 1)
			return x;
		x *= 0x1p24f;
		n = -24;
	}
	bits = float_bits(x) - root_half;
	n += (float)((int)bits >> 23);
	m = bits_float((bits & 0x7fffff) + root_half);
	z = (m - 1) / (m + 1);
	s = z * z;
	series = madd(s * s, madd(s, 2.0f / 9, 2.0f / 7), madd(s, 2.0f / 5, 2.0f / 3));
	return madd(n, (float)LN2, madd(z * s, series, 2 * z));
}

INLINE float value_sin(float a)
{
	return sine(a, 0);
}

INLINE float value_cos(float a)
{
	return sine(a, 0.5);
}

INLINE float value_mul(float a, float b)
{
	return a * b;
}

INLINE float value_div(float a, float b)
{
	return a / b;
}

INLINE float value_min(float a, float b)
{
	return a < b || __builtin_isnan(a) ? a : b;
}

INLINE float value_max(float a, float b)
{
	return a > b || __builtin_isnan(a) ? a : b;
}

INLINE float value_sqrt(float a)
{
	return float_sqrt(a);
}

INLINE float value_abs(float a)
{
	return __builtin_fabsf(a);
}

INLINE float value_sign(float a)
{
	return __builtin_fabsf(a) > 0 ? __builtin_copysignf(1, a) : a;
}

INLINE float value_difference(double a, double b)
{
	return (float)(a - b);
}

INLINE float value_phase(double weight, double state)
{
	double angle = weight * state;
	double turns = double_fma(angle, 0.5 / PI, DOUBLE_ROUNDER) - DOUBLE_ROUNDER;

	return less_half_turns(angle, turns + turns);
}

#endif /* HRPINN_VALUES_FLOAT_H */
