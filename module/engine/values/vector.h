/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the ops of networks are written with. On every architecture a result takes the same
 * operations in the same order; only how many run side by side differs.
 */
#ifndef HRPINN_VALUES_VECTOR_H
#define HRPINN_VALUES_VECTOR_H

#include "bits.h"
#include "blocks.h"

#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define UNROLL_BY(turns) /* it would unroll before it knows the sizes, which takes minutes */
#else
#define UNROLL_BY(turns) PRAGMA(GCC unroll turns)
#endif
#define for_each_by(turns, k, count) UNROLL_BY(turns) for (size_t k = 0; k < (count); k++)
#define for_each_unrolled(k, count) for_each_by(16, k, count)

/*
 * Runs the statement for each part of @whole, with its start in @first and its size in @count.
 * There are two sizes at most, and each has a loop of its own, so a constant @whole makes both known.
 */
#define for_each_part(first, count, whole, most, statement)                         \
	do {                                                                        \
		const size_t parts_ = PARTS(whole, most), long_ = (whole) % parts_; \
		size_t first = 0;                                                   \
                                                                                    \
		for (size_t part_ = 0; part_ < long_; part_++) {                    \
			const size_t count = (whole) / parts_ + 1;                  \
                                                                                    \
			statement;                                                  \
			first += count;                                             \
		}                                                                   \
		for (size_t part_ = long_; part_ < parts_; part_++) {               \
			const size_t count = (whole) / parts_;                      \
                                                                                    \
			statement;                                                  \
			first += count;                                             \
		}                                                                   \
	} while (0)

/* The fields of a vector op. Generated code passes constants, so that every loop has a known size. */
struct shape {
	unsigned int inputs, outputs, count, flags;
	float value[4];
	void *room; /* scratch, for the ops that say so */
};

/* Of a place that is 1.5 * 2^23 plus a bucket's number. Any other, NaN included, gives at least 2^22. */
INLINE unsigned long bucket_of(float place)
{
	long bucket = (int)(float_bits(place) - 0x4b400000);

	__asm__("" : "+r"(bucket)); /* or GCC extends its sign again at each use */
	return bucket;
}

/* Keeps GCC from trading the constant offsets from @floats for one register each. */
INLINE const float *base(const float *floats)
{
	__asm__("" : "+r"(floats));
	return floats;
}

/* These two give @limit if @x is NaN. Where both are zeros, either may be the result. */
#if defined(__riscv) && (__FINITE_MATH_ONLY__ || __GNUC__ >= 13) || defined(__aarch64__)
#define at_least __builtin_fmaxf
#define at_most __builtin_fminf
#elif defined(__riscv) && defined(__riscv_flen)
INLINE float at_least(float x, float limit)
{
	__asm__("fmax.s %0, %1, %2" : "=f"(x) : "f"(x), "f"(limit));
	return x;
}

INLINE float at_most(float x, float limit)
{
	__asm__("fmin.s %0, %1, %2" : "=f"(x) : "f"(x), "f"(limit));
	return x;
}
#else
INLINE float at_least(float x, float limit)
{
	return x > limit ? x : limit;
}

INLINE float at_most(float x, float limit)
{
	return x < limit ? x : limit;
}
#endif

/*
 * A vector of VECTOR_FLOATS floats at any float's address, with a * b + c in one rounding
 * and a ReLU that gives +0 for all that is not positive, NaN included.
 */
#if VECTOR_FLOATS > 1
typedef float vector __attribute__((__vector_size__(VECTOR_FLOATS * 4), __aligned__(4)));

INLINE vector vector_product_add(vector a, vector b, vector c)
{
#if defined(__x86_64__)
	return __builtin_ia32_vfmaddps256(a, b, c);
#else
	__asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
	return c;
#endif
}

INLINE vector vector_madd(vector a, float b, vector c)
{
	return vector_product_add(a, b - (vector){ 0 }, c);
}

INLINE vector vector_relu(vector x)
{
#if defined(__x86_64__)
	return __builtin_ia32_maxps256(x, (vector){ 0 });
#else
	return (vector)((x > 0) & (__typeof__(x > 0))x);
#endif
}
#else
typedef float vector;

#define vector_madd madd
#define vector_product_add madd

INLINE vector vector_relu(vector x)
{
	return at_least(x, 0);
}
#endif

INLINE vector vector_at(const float *floats, size_t k)
{
	return *(const vector *)(floats + k * VECTOR_FLOATS);
}

INLINE void vector_put(float *floats, size_t k, vector value)
{
	*(vector *)(floats + k * VECTOR_FLOATS) = value;
}

/* Adds up @count values, at most 8, in pairs, so that the additions overlap. */
INLINE float tree_sum(float *value, size_t count)
{
	for_each_unrolled(level, 3) {
		size_t half = 4 >> level;

		for_each_unrolled(k, half)
			if (k + half < count)
				value[k] += value[k + half];
	}
	return value[0];
}

#endif /* HRPINN_VALUES_VECTOR_H */
