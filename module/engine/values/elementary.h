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
#define REAL_ROUNDER BY_PRECISION(0x1.8p52, 0x1.8p23f)
/* What is left of a constant, with a double's @rest, once the nearest real is taken from it. */
#define REST_OF(constant, rest) ((real)((constant) - (double)(real)(constant) + (rest)))

/*
 * Comparisons, which are false for NaN. For a branch on the opposite, GCC would take a quiet
 * comparison, which on RISC-V saves and restores the flags at the cost of a pipeline flush.
 */
INLINE _Bool as_computed(long truth)
{
#if defined(__riscv)
	__asm__("" : "+r"(truth));
#endif
	return truth;
}

INLINE _Bool is_below(real a, real b)
{
	return as_computed(a < b);
}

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

#define TURN_STEPS 128

/* An angle of @steps / TURN_STEPS turns, plus @rest, which is half such a step at most. */
struct angle {
	real rest;
	real_word steps; /* only its low bits count */
};

struct sincos {
	real sin, cos;
};

INLINE _Bool sincos_is_ordinary(real a)
{
	return is_below(real_abs(a), BY_PRECISION(0x1p30, 0x1p12f));
}

/* Cody and Waite's reduction. The first product is taken away exactly. */
INLINE struct angle reduce_ordinary(real x)
{
	const double step = 2 * PI / TURN_STEPS;
	real rounded = real_fma(x, (real)(1 / step), REAL_ROUNDER), whole = rounded - REAL_ROUNDER;
	real rest = real_fma(whole, -(real)step, x);

	rest = real_fma(whole, -REST_OF(step, 2 * PI_REST / TURN_STEPS), rest);
	return (struct angle){ rest, real_bits(rounded) };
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
	unsigned int limb[6], steps;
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
	steps = (limb[0] + (1U << 24)) >> 25;
	rest = (real)(int)(limb[0] - (steps << 25)) * (real)0x1p-30;
	rest = real_fma((real)limb[1], (real)0x1p-62, rest);
	rest = real_fma((real)limb[2], (real)0x1p-94, rest);
	rest = real_fma((real)limb[3], (real)0x1p-126, rest) * (real)(PI / 2);
	return x < 0 ? (struct angle){ -rest, -steps } : (struct angle){ rest, steps };
}

/* sin(k + r) = sin k + r cos k + (cos r - 1) sin k + (sin r - r) cos k, and likewise the cosine. */
INLINE struct sincos sincos_of(struct angle angle)
{
	/* The nearest doubles to the sines of a turn and a quarter. */
	static const real sines[TURN_STEPS + TURN_STEPS / 4] = { 0,
								 0x1.91f65f10dd814p-5,
								 0x1.917a6bc29b42cp-4,
								 0x1.2c8106e8e613ap-3,
								 0x1.8f8b83c69a60bp-3,
								 0x1.f19f97b215f1bp-3,
								 0x1.294062ed59f06p-2,
								 0x1.58f9a75ab1fddp-2,
								 0x1.87de2a6aea963p-2,
								 0x1.b5d1009e15cc0p-2,
								 0x1.e2b5d3806f63bp-2,
								 0x1.073879922ffeep-1,
								 0x1.1c73b39ae68c8p-1,
								 0x1.30ff7fce17035p-1,
								 0x1.44cf325091dd6p-1,
								 0x1.57d69348ceca0p-1,
								 0x1.6a09e667f3bcdp-1,
								 0x1.7b5df226aafafp-1,
								 0x1.8bc806b151741p-1,
								 0x1.9b3e047f38741p-1,
								 0x1.a9b66290ea1a3p-1,
								 0x1.b728345196e3ep-1,
								 0x1.c38b2f180bdb1p-1,
								 0x1.ced7af43cc773p-1,
								 0x1.d906bcf328d46p-1,
								 0x1.e212104f686e5p-1,
								 0x1.e9f4156c62ddap-1,
								 0x1.f0a7efb9230d7p-1,
								 0x1.f6297cff75cb0p-1,
								 0x1.fa7557f08a517p-1,
								 0x1.fd88da3d12526p-1,
								 0x1.ff621e3796d7ep-1,
								 1,
								 0x1.ff621e3796d7ep-1,
								 0x1.fd88da3d12526p-1,
								 0x1.fa7557f08a517p-1,
								 0x1.f6297cff75cb0p-1,
								 0x1.f0a7efb9230d7p-1,
								 0x1.e9f4156c62ddap-1,
								 0x1.e212104f686e5p-1,
								 0x1.d906bcf328d46p-1,
								 0x1.ced7af43cc773p-1,
								 0x1.c38b2f180bdb1p-1,
								 0x1.b728345196e3ep-1,
								 0x1.a9b66290ea1a3p-1,
								 0x1.9b3e047f38741p-1,
								 0x1.8bc806b151741p-1,
								 0x1.7b5df226aafafp-1,
								 0x1.6a09e667f3bcdp-1,
								 0x1.57d69348ceca0p-1,
								 0x1.44cf325091dd6p-1,
								 0x1.30ff7fce17035p-1,
								 0x1.1c73b39ae68c8p-1,
								 0x1.073879922ffeep-1,
								 0x1.e2b5d3806f63bp-2,
								 0x1.b5d1009e15cc0p-2,
								 0x1.87de2a6aea963p-2,
								 0x1.58f9a75ab1fddp-2,
								 0x1.294062ed59f06p-2,
								 0x1.f19f97b215f1bp-3,
								 0x1.8f8b83c69a60bp-3,
								 0x1.2c8106e8e613ap-3,
								 0x1.917a6bc29b42cp-4,
								 0x1.91f65f10dd814p-5,
								 0,
								 -0x1.91f65f10dd814p-5,
								 -0x1.917a6bc29b42cp-4,
								 -0x1.2c8106e8e613ap-3,
								 -0x1.8f8b83c69a60bp-3,
								 -0x1.f19f97b215f1bp-3,
								 -0x1.294062ed59f06p-2,
								 -0x1.58f9a75ab1fddp-2,
								 -0x1.87de2a6aea963p-2,
								 -0x1.b5d1009e15cc0p-2,
								 -0x1.e2b5d3806f63bp-2,
								 -0x1.073879922ffeep-1,
								 -0x1.1c73b39ae68c8p-1,
								 -0x1.30ff7fce17035p-1,
								 -0x1.44cf325091dd6p-1,
								 -0x1.57d69348ceca0p-1,
								 -0x1.6a09e667f3bcdp-1,
								 -0x1.7b5df226aafafp-1,
								 -0x1.8bc806b151741p-1,
								 -0x1.9b3e047f38741p-1,
								 -0x1.a9b66290ea1a3p-1,
								 -0x1.b728345196e3ep-1,
								 -0x1.c38b2f180bdb1p-1,
								 -0x1.ced7af43cc773p-1,
								 -0x1.d906bcf328d46p-1,
								 -0x1.e212104f686e5p-1,
								 -0x1.e9f4156c62ddap-1,
								 -0x1.f0a7efb9230d7p-1,
								 -0x1.f6297cff75cb0p-1,
								 -0x1.fa7557f08a517p-1,
								 -0x1.fd88da3d12526p-1,
								 -0x1.ff621e3796d7ep-1,
								 -1,
								 -0x1.ff621e3796d7ep-1,
								 -0x1.fd88da3d12526p-1,
								 -0x1.fa7557f08a517p-1,
								 -0x1.f6297cff75cb0p-1,
								 -0x1.f0a7efb9230d7p-1,
								 -0x1.e9f4156c62ddap-1,
								 -0x1.e212104f686e5p-1,
								 -0x1.d906bcf328d46p-1,
								 -0x1.ced7af43cc773p-1,
								 -0x1.c38b2f180bdb1p-1,
								 -0x1.b728345196e3ep-1,
								 -0x1.a9b66290ea1a3p-1,
								 -0x1.9b3e047f38741p-1,
								 -0x1.8bc806b151741p-1,
								 -0x1.7b5df226aafafp-1,
								 -0x1.6a09e667f3bcdp-1,
								 -0x1.57d69348ceca0p-1,
								 -0x1.44cf325091dd6p-1,
								 -0x1.30ff7fce17035p-1,
								 -0x1.1c73b39ae68c8p-1,
								 -0x1.073879922ffeep-1,
								 -0x1.e2b5d3806f63bp-2,
								 -0x1.b5d1009e15cc0p-2,
								 -0x1.87de2a6aea963p-2,
								 -0x1.58f9a75ab1fddp-2,
								 -0x1.294062ed59f06p-2,
								 -0x1.f19f97b215f1bp-3,
								 -0x1.8f8b83c69a60bp-3,
								 -0x1.2c8106e8e613ap-3,
								 -0x1.917a6bc29b42cp-4,
								 -0x1.91f65f10dd814p-5,
								 0,
								 0x1.91f65f10dd814p-5,
								 0x1.917a6bc29b42cp-4,
								 0x1.2c8106e8e613ap-3,
								 0x1.8f8b83c69a60bp-3,
								 0x1.f19f97b215f1bp-3,
								 0x1.294062ed59f06p-2,
								 0x1.58f9a75ab1fddp-2,
								 0x1.87de2a6aea963p-2,
								 0x1.b5d1009e15cc0p-2,
								 0x1.e2b5d3806f63bp-2,
								 0x1.073879922ffeep-1,
								 0x1.1c73b39ae68c8p-1,
								 0x1.30ff7fce17035p-1,
								 0x1.44cf325091dd6p-1,
								 0x1.57d69348ceca0p-1,
								 0x1.6a09e667f3bcdp-1,
								 0x1.7b5df226aafafp-1,
								 0x1.8bc806b151741p-1,
								 0x1.9b3e047f38741p-1,
								 0x1.a9b66290ea1a3p-1,
								 0x1.b728345196e3ep-1,
								 0x1.c38b2f180bdb1p-1,
								 0x1.ced7af43cc773p-1,
								 0x1.d906bcf328d46p-1,
								 0x1.e212104f686e5p-1,
								 0x1.e9f4156c62ddap-1,
								 0x1.f0a7efb9230d7p-1,
								 0x1.f6297cff75cb0p-1,
								 0x1.fa7557f08a517p-1,
								 0x1.fd88da3d12526p-1,
								 0x1.ff621e3796d7ep-1 };
	const real *at = &sines[angle.steps % TURN_STEPS];
	real sin = at[0], cos = at[TURN_STEPS / 4], r = angle.rest, s = r * r;
	real odd =
		real_fma(real_fma((real)(-1.0 / 5040), s, (real)(1.0 / 120)), s, (real)(-1.0 / 6));
	real even = real_fma(real_fma((real)(-1.0 / 720), s, (real)(1.0 / 24)), s, (real)-0.5);

	return (struct sincos){
		real_fma(cos * r * s, odd, real_fma(sin * s, even, real_fma(cos, r, sin))),
		real_fma(-(sin * r * s), odd, real_fma(cos * s, even, real_fma(-sin, r, cos))),
	};
}

INLINE struct sincos ordinary_sincos(real a)
{
	return sincos_of(reduce_ordinary(a));
}

INLINE struct sincos value_sincos(real a)
{
	return sincos_of(rarely(!sincos_is_ordinary(a)) ? reduce_large(a) : reduce_ordinary(a));
}

INLINE _Bool inverse_root_is_ordinary(real a)
{
	return is_below(BY_PRECISION(0x1p-1000, 0x1p-120f), a) &
	       is_below(a, BY_PRECISION(0x1p1000, 0x1p120f));
}

/*
 * Halving the bits of @a gives a guess g within 4%. With e = 1 - a g^2, the result is g times the
 * binomial series of (1 - e)^(-1/2). Two rounds of that take half the time of a root and a division.
 */
INLINE real ordinary_inverse_root(real a)
{
	static const real c[] = { 1.0 / 2, 3.0 / 8, 5.0 / 16, 35.0 / 128 };
	real g = bits_real(BY_PRECISION(0x5fe6ec0000000000ULL, 0x5f376000U) - (real_bits(a) >> 1));
	real e = real_fma(-(a * g), g, 1);

	g = real_fma(g * e, series_4(c, e), g);
	e = real_fma(-(a * g), g, 1);
	return real_fma(g * e, real_fma(c[1], e, c[0]), g);
}

INLINE real value_inverse_root(real a)
{
	return rarely(!inverse_root_is_ordinary(a)) ? 1 / real_sqrt(a) : ordinary_inverse_root(a);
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
	real rounded = real_fma(x, (real)(1 / LN2), REAL_ROUNDER), whole = rounded - REAL_ROUNDER;
	real r = real_fma(whole, -REST_OF(LN2, LN2_REST), real_fma(whole, -(real)LN2, x));

	*n = real_bits(rounded);
	return real_fma(r * r, BY_PRECISION(series_12, series_8)(c, r), r);
}

INLINE _Bool exponential_is_ordinary(real a)
{
	return is_below(real_abs(a), BY_PRECISION(708, 87));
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
	return is_below(real_abs(a), 20);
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

	if (rarely(!is_below(real_abs(a), whole_from)))
		return a;
	return nearest > a ? nearest - 1 : nearest;
}

/* exp(b log a), whose relative error is about |b log a| units in the last place. */
INLINE real value_power(real a, real b)
{
	real size = value_exponential(real_abs(a) == 1 ? 0 : b * value_logarithm(real_abs(a)));

	if (rarely(b == 0))
		return 1;
	if (!rarely(a < 0))
		return size;
	if (value_floor(b) != b)
		return a == -REAL_INFINITY ? size : REAL_NAN;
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

	if (rarely(!(is_below((real)0x1p-60, d) & is_below(d, (real)0x1p60)))) {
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
