/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The headers of this folder give each op's value as a function of numbers. The interpreter and
 * generated C both include them, and so agree to the bit. They include nothing from outside,
 * and must be compiled with -ffp-contract=off.
 */
#ifndef HRPINN_VALUES_BITS_H
#define HRPINN_VALUES_BITS_H

#define INLINE static inline __attribute__((__always_inline__))
#define OUTLINE static __attribute__((__noinline__, __unused__))
#define rarely(condition) __builtin_expect(!!(condition), 0)

/* A program for a compiler without these may define its own first. */
#ifndef float_fma
#define float_fma __builtin_fmaf
#endif
#ifndef double_fma
#define double_fma __builtin_fma
#endif
#ifndef float_sqrt
#define float_sqrt __builtin_sqrtf
#endif
#ifndef double_sqrt
#define double_sqrt __builtin_sqrt
#endif

#define PI 3.14159265358979323846
#define PI_REST 1.2246467991473532e-16 /* pi less the double nearest to it */
#define LN2 0.69314718055994530942
#define LN2_REST 2.3190468138462996e-17

INLINE unsigned int float_bits(float x)
{
	unsigned int bits;

	__builtin_memcpy(&bits, &x, sizeof(bits));
	return bits;
}

INLINE float bits_float(unsigned int bits)
{
	float x;

	__builtin_memcpy(&x, &bits, sizeof(x));
	return x;
}

INLINE unsigned long long double_bits(double x)
{
	unsigned long long bits;

#if defined(__riscv) && __riscv_xlen == 64 && __riscv_flen == 64
	/* Or GCC keeps @x in an integer register all through the loop that sums it. */
	__asm__("fmv.x.d %0, %1" : "=r"(bits) : "f"(x));
#else
	__builtin_memcpy(&bits, &x, sizeof(bits));
#endif
	return bits;
}

INLINE double bits_double(unsigned long long bits)
{
	double x;

	__builtin_memcpy(&x, &bits, sizeof(x));
	return x;
}

INLINE float madd(float a, float b, float c)
{
	return float_fma(a, b, c);
}

#endif /* HRPINN_VALUES_BITS_H */
