/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the loops are written with. Each is one inline function of its sizes, which
 * VARIANTS() compiles for every value. On every architecture a result takes the same
 * operations in the same order; only how many run side by side differs.
 */
#ifndef HRPINN_ENGINE_LOOP_H
#define HRPINN_ENGINE_LOOP_H

#include "../machine.h"
#include "../values/bits.h"

#define COLD static __attribute__((__noinline__))
#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define UNROLL_BY(turns) /* it would unroll before it knows the sizes, which takes minutes */
#else
#define UNROLL_BY(turns) PRAGMA(GCC unroll turns)
#endif
#define for_each_by(turns, k, count) UNROLL_BY(turns) for (size_t k = 0; k < (count); k++)
#define for_each_unrolled(k, count) for_each_by(16, k, count)

/* The library compiles the kernels of the physics a second time, with more lanes than one. */
#ifndef LANES
#define LANES 1
#define OF_KIND(name) name
#endif
#define for_each_lane(lane) for (size_t lane = 0; lane < LANES; lane++)

#define SCALAR_LOOPS OF_KIND(hrpinn_scalar_loops)
#define DOUBLE_KERNELS OF_KIND(hrpinn_double_kernels)
#define STATE_LOOPS OF_KIND(hrpinn_state_loops)

extern const struct scalar_loops SCALAR_LOOPS;
extern const struct double_kernels DOUBLE_KERNELS;
extern const struct state_loops STATE_LOOPS;

#define TO_1(each, ...) each(1, __VA_ARGS__)
#define TO_2(each, ...) TO_1(each, __VA_ARGS__) each(2, __VA_ARGS__)
#define TO_4(each, ...) TO_2(each, __VA_ARGS__) each(3, __VA_ARGS__) each(4, __VA_ARGS__)
#define TO_8(each, ...)         \
	TO_4(each, __VA_ARGS__) \
	each(5, __VA_ARGS__) each(6, __VA_ARGS__) each(7, __VA_ARGS__) each(8, __VA_ARGS__)
#define TO_16(each, ...)                                                                       \
	TO_8(each, __VA_ARGS__)                                                                \
	each(9, __VA_ARGS__) each(10, __VA_ARGS__) each(11, __VA_ARGS__) each(12, __VA_ARGS__) \
		each(13, __VA_ARGS__) each(14, __VA_ARGS__) each(15, __VA_ARGS__)              \
			each(16, __VA_ARGS__)
#define UP_TO(last, ...) TO_##last(__VA_ARGS__)

#define VARIANT(n, name, body, ...)                                   \
	static const struct insn *name##_##n(const struct insn *insn) \
	{                                                             \
		return body(insn, n, ##__VA_ARGS__);                  \
	}
#define VARIANT_NAME(n, name) name##_##n,

/* Defines name_1() to name_@last() as body(insn, n, ...), and lists them. */
#define VARIANTS(last, ...) UP_TO(last, VARIANT, __VA_ARGS__)
#define LIST(last, name)                        \
	{                                       \
		UP_TO(last, VARIANT_NAME, name) \
	}

INLINE const struct insn *proceed(const struct insn *insn)
{
	return insn[1].run(insn + 1);
}

/* Anything but a bucket's number, NaN included, gives at least 2^22. */
INLINE size_t bucket_of(float scaled)
{
	long bucket = (__s32)(float_bits(scaled) - HRPINN_BUCKET_ZERO);

	__asm__("" : "+r"(bucket)); /* or GCC extends its sign again at each use */
	return bucket;
}

/* Keeps GCC from trading the constant offsets from @floats for one register each. */
INLINE const float *base(const float *floats)
{
	__asm__("" : "+r"(floats));
	return floats;
}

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
	return (vector)((x > 0) & (typeof(x > 0))x);
#endif
}
#else
typedef float vector;

#define vector_madd madd
#define vector_product_add madd

INLINE vector vector_relu(vector x)
{
#if defined(__riscv)
	return __builtin_fmaxf(x, 0);
#else
	return x > 0 ? x : 0;
#endif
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

#endif /* HRPINN_ENGINE_LOOP_H */
