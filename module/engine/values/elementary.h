/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The elementary functions of the physics. Each reduces its argument and sums a Taylor series.
 * A real is a double or, for a microcontroller under HRPINN_SINGLE, a float.
 *
 * Most have a part without branches for ordinary arguments, so that several can overlap.
 */
#ifndef HRPINN_VALUES_ELEMENTARY_H
#define HRPINN_VALUES_ELEMENTARY_H

#include "bits.h"

#ifdef HRPINN_SINGLE
typedef float real;
typedef unsigned int real_word;
#define BY_PRECISION(of_double, of_float) of_float
#else
typedef double real;
typedef unsigned long long real_word;
#define BY_PRECISION(of_double, of_float) of_double
#endif

#define real_bits BY_PRECISION(double_bits, float_bits)
#define bits_real BY_PRECISION(bits_double, bits_float)
#define real_fma BY_PRECISION(double_fma, float_fma)
#define real_abs BY_PRECISION(__builtin_fabs, __builtin_fabsf)
#define real_sqrt BY_PRECISION(double_sqrt, float_sqrt)
#define real_copysign BY_PRECISION(__builtin_copysign, __builtin_copysignf)
#define REAL_NAN ((real)__builtin_nanf(""))
#define REAL_INFINITY ((real)__builtin_inff())
#define FRACTION_BITS BY_PRECISION(52, 23)
#define EXPONENT_BIAS BY_PRECISION(1023, 127)
/* Adding it leaves the nearest integer in the low bits. */
#define ROUNDER BY_PRECISION(0x1.8p52, 0x1.8p23f)
/* What is left of a constant, with a double's @rest, once the nearest real is taken from it. */
#define REST_OF(constant, rest) ((real)((constant) - (double)(real)(constant) + (rest)))

/* Polynomials of 4, 8 and 12 coefficients by Estrin's scheme, which is shallower than Horner's. */
INLINE real series_4(const real *c, real x)
{
	return real_fma(real_fma(c[3], x, c[2]), x * x, real_fma(c[1], x, c[0]));
}

INLINE real series_8(const real *c, real x)
{
	return real_fma(series_4(c + 4, x), (x * x) * (x * x), series_4(c, x));
}

INLINE real series_12(const real *c, real x)
{
	real x4 = (x * x) * (x * x);

	return real_fma(series_4(c + 8, x), x4 * x4, series_8(c, x));
}

/* An angle of @rest + @quarters pi / 2, with |@rest| <= pi / 4. Two bits of @quarters count. */
struct angle {
	real rest;
	real_word quarters;
};

struct sincos {
	real sin, cos;
};

INLINE _Bool angle_is_ordinary(real x)
{
	return real_abs(x) < BY_PRECISION(0x1p30, 0x1p12f);
}

/* Cody and Waite's reduction. The first product is taken away exactly. */
INLINE struct angle reduce_ordinary(real x)
{
	real rounded = real_fma(x, (real)(2 / PI), ROUNDER), whole = rounded - ROUNDER;
	real rest = real_fma(whole, -(real)(PI / 2), x);

	return (struct angle){ real_fma(whole, -REST_OF(PI / 2, PI_REST / 2), rest),
			       real_bits(rounded) };
}

/*
 * Payne and Hanek's reduction. With |x| = m 2^e for a whole m, the bits of 2 / pi before number
 * e - 1 add only whole turns. So m times the next 192 bits, modulo 2^192, is the angle in turns.
 */
OUTLINE struct angle reduce_large(real x)
{
	static const unsigned int two_over_pi[] = {
		0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
		0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c,
		0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4,
		0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf,
		0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
		0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab
	};
	const unsigned long long unit = 1ULL << FRACTION_BITS, bits = real_bits(real_abs(x));
	const unsigned long long m = (bits & (unit - 1)) | unit;
	int first = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS - FRACTION_BITS + 30;
	unsigned long long carry = 0;
	unsigned int limb[6], quarters;
	real rest;

	if (!(real_abs(x) < REAL_INFINITY))
		return (struct angle){ REAL_NAN, 0 };
	for (int k = 6; k--;) {
		const unsigned int *at = &two_over_pi[first / 32 + k];
		unsigned long long word = ((unsigned long long)at[0] << 32 | at[1]) << first % 32 >>
					  32;
		unsigned long long low = word * (m & 0xffffffff) + (carry & 0xffffffff);

		limb[k] = (unsigned int)low;
		carry = (carry >> 32) + (low >> 32) + word * (m >> 32);
	}
	quarters = (limb[0] + (1U << 29)) >> 30;
	rest = (real)(int)(limb[0] - (quarters << 30)) * (real)0x1p-30;
	rest = real_fma((real)limb[1], (real)0x1p-62, rest);
	rest = real_fma((real)limb[2], (real)0x1p-94, rest);
	rest = real_fma((real)limb[3], (real)0x1p-126, rest) * (real)(PI / 2);
	return x < 0 ? (struct angle){ -rest, -quarters } : (struct angle){ rest, quarters };
}

INLINE struct angle reduce_angle(real x)
{
	return rarely(!angle_is_ordinary(x)) ? reduce_large(x) : reduce_ordinary(x);
}

INLINE struct sincos sincos_of_rest(real r)
{
	static const real odd[] = {
		-1.0 / 6,	 1.0 / 120,	   -1.0 / 5040,		 1.0 / 362880,
		-1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000
	};
	static const real even[] = { -1.0 / 2,		 1.0 / 24,
				     -1.0 / 720,	 1.0 / 40320,
				     -1.0 / 3628800,	 1.0 / 479001600,
				     -1.0 / 87178291200, 1.0 / 20922789888000 };
	real s = r * r;

	return (struct sincos){ real_fma(r * s, BY_PRECISION(series_8, series_4)(odd, s), r),
				real_fma(s, BY_PRECISION(series_8, series_4)(even, s), 1) };
}

INLINE struct sincos turn_by_quarters(struct sincos of, real_word quarters)
{
	if (quarters & 1)
		of = (struct sincos){ of.cos, -of.sin };
	if (quarters & 2)
		of = (struct sincos){ -of.sin, -of.cos };
	return of;
}

INLINE struct sincos value_sincos(real a)
{
	struct angle angle = reduce_angle(a);

	return turn_by_quarters(sincos_of_rest(angle.rest), angle.quarters);
}

/* 2^n for a normal result, from the low bits of @n. */
INLINE real two_to_the(real_word n)
{
	return bits_real((n + EXPONENT_BIAS) << FRACTION_BITS);
}

/* Gives m, and sets the low bits of @n, so that exp(@x) = 2^n (1 + m). */
INLINE real split_exponential(real x, real_word *n)
{
	static const real c[] = {
		1.0 / 2,       1.0 / 6,	       1.0 / 24,	1.0 / 120,
		1.0 / 720,     1.0 / 5040,     1.0 / 40320,	1.0 / 362880,
		1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800
	};
	real rounded = real_fma(x, (real)(1 / LN2), ROUNDER), whole = rounded - ROUNDER;
	real r = real_fma(whole, -REST_OF(LN2, LN2_REST), real_fma(whole, -(real)LN2, x));

	*n = real_bits(rounded);
	return real_fma(r * r, BY_PRECISION(series_12, series_8)(c, r), r);
}

INLINE _Bool exponential_is_ordinary(real a)
{
	return real_abs(a) < BY_PRECISION(708, 87);
}

INLINE real ordinary_exponential(real a)
{
	real_word n;
	real m = split_exponential(a, &n);

	return real_fma(m, two_to_the(n), two_to_the(n));
}

/* Near overflow or underflow, 2^n itself is no real, so it is applied in halves. */
OUTLINE real extreme_exponential(real a)
{
	real_word n;
	real m;

	if (!(real_abs(a) < BY_PRECISION(800, 120)))
		return a < 0 ? 0 : a * REAL_INFINITY;
	m = split_exponential(a, &n);
	return (m + 1) * two_to_the(n >> 1) * two_to_the(n - (n >> 1));
}

INLINE real value_exponential(real a)
{
	return rarely(!exponential_is_ordinary(a)) ? extreme_exponential(a) :
						     ordinary_exponential(a);
}

INLINE _Bool hyperbolic_is_ordinary(real a)
{
	return real_abs(a) < 20;
}

/* tanh a = (e - 1) / (e + 1), with e = exp(2 a). */
INLINE real ordinary_hyperbolic(real a)
{
	real_word n;
	real m = split_exponential(2 * real_abs(a), &n), power = two_to_the(n);

	return real_copysign(real_fma(m, power, power - 1) / real_fma(m, power, power + 1), a);
}

INLINE real value_hyperbolic(real a)
{
	if (rarely(!hyperbolic_is_ordinary(a)))
		return __builtin_isnan(a) ? a : real_copysign(1, a);
	return ordinary_hyperbolic(a);
}

INLINE _Bool logarithm_is_ordinary(real a)
{
	return (a >= BY_PRECISION(0x1p-1022, 0x1p-126f)) & (a < REAL_INFINITY);
}

/* log(2^@shift a) = (n + @shift) log 2 + 2 artanh((m - 1) / (m + 1)), for a = 2^n m with m near 1. */
INLINE real shifted_logarithm(real a, int shift)
{
	static const real c[] = { 2.0 / 3,  2.0 / 5,  2.0 / 7,	2.0 / 9,  2.0 / 11, 2.0 / 13,
				  2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25 };
	const real_word root_half = BY_PRECISION(0x3fe6a09e667f3bcdULL, 0x3f3504f3U);
	const real_word unit = (real_word)1 << FRACTION_BITS;
	real_word bits = real_bits(a) + EXPONENT_BIAS * unit - root_half;
	real n = (real)((int)(bits >> FRACTION_BITS) - EXPONENT_BIAS + shift);
	real m = bits_real((bits & (unit - 1)) + root_half), z = (m - 1) / (m + 1), s = z * z;

	return real_fma(n, (real)LN2,
			real_fma(z * s, BY_PRECISION(series_12, series_4)(c, s), 2 * z));
}

INLINE real ordinary_logarithm(real a)
{
	return shifted_logarithm(a, 0);
}

OUTLINE real extreme_logarithm(real a)
{
	if (!(a > 0))
		return a == 0 ? -REAL_INFINITY : REAL_NAN;
	return a > 1 ? a : shifted_logarithm(a * (real)0x1p60, -60);
}

INLINE real value_logarithm(real a)
{
	return rarely(!logarithm_is_ordinary(a)) ? extreme_logarithm(a) : ordinary_logarithm(a);
}

INLINE real value_floor(real a)
{
	const real whole_from = BY_PRECISION(0x1p52, 0x1p23f);
	real shift = real_copysign(whole_from, a), nearest = a + shift - shift;

	if (rarely(!(real_abs(a) < whole_from)))
		return a;
	return nearest > a ? nearest - 1 : nearest;
}

/* exp(b log a), whose relative error is about |b log a| units in the last place. */
INLINE real value_power(real a, real b)
{
	real size = value_exponential(b * value_logarithm(real_abs(a)));

	if (rarely(b == 0))
		return 1;
	if (!rarely(a < 0))
		return size;
	if (value_floor(b) != b)
		return REAL_NAN;
	return 2 * value_floor(b / 2) == b ? size : -size;
}

/* atan(n / d) = atan c + atan((n - c d) / (d + c n)), for 0 <= n <= d and c the nearest quarter. */
INLINE real first_octant(real n, real d)
{
	static const real of_quarters[] = { 0, 0.24497866312686414, 0.4636476090008061,
					    0.6435011087932844, PI / 4 };
	static const real c[] = { -1.0 / 3,  1.0 / 5,  -1.0 / 7,  1.0 / 9,
				  -1.0 / 11, 1.0 / 13, -1.0 / 15, 1.0 / 17 };
	int quarters = (8 * n > d) + (8 * n > 3 * d) + (8 * n > 5 * d) + (8 * n > 7 * d);
	real near = (real)quarters / 4, z = real_fma(-near, d, n) / real_fma(near, n, d), s = z * z;

	return of_quarters[quarters] + real_fma(z * s, BY_PRECISION(series_8, series_4)(c, s), z);
}

INLINE real value_atan2(real a, real b)
{
	_Bool steep = real_abs(a) > real_abs(b);
	real n = real_abs(steep ? b : a), d = real_abs(steep ? a : b), angle;

	if (rarely(!(d > (real)0x1p-60 && d < (real)0x1p60))) {
		real scale = d < 1 ? (real)0x1p60 : (real)0x1p-4;

		if (d == 0 || d == REAL_INFINITY) {
			n = n == REAL_INFINITY ? 1 : 0 * n;
			d = 1;
		}
		n *= scale;
		d *= scale;
	}
	angle = first_octant(n, d);
	if (steep)
		angle = (real)(PI / 2) - angle;
	return real_copysign(real_copysign(1, b) < 0 ? (real)PI - angle : angle, a);
}

#endif /* HRPINN_VALUES_ELEMENTARY_H */
