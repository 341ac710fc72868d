/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The vector ops that work element by element, without a search. */
#ifndef HRPINN_VALUES_ELEMENTS_H
#define HRPINN_VALUES_ELEMENTS_H

#include "vector.h"

#define UNIFORM_FIRST 2048.0F /* the place of cell 0. From there on, 12 bits are a fraction. */

INLINE float clamped(float x, float low, float high)
{
	if (rarely(x < low))
		return low;
	return rarely(x > high) ? high : x;
}

INLINE void value_clamp(float *y, const float *x, const void *data, const struct shape *op)
{
	const float *limit = data;

	for_each_by(4, i, op->inputs)
		y[i] = clamped(x[i], limit[2 * i], limit[2 * i + 1]);
}

/* A curve of one cubic in each of a power of two of equal cells. */
struct uniform {
	const char *cell;
	float scale, offset, last; /* the place of the last cell */
	long mask; /* of a cell's offset in bytes */
};

INLINE struct uniform uniform_of(const void *data, unsigned int cells, float scale, float offset)
{
	return (struct uniform){ data, scale, offset,
				 bits_float(float_bits(UNIFORM_FIRST) + ((cells - 1) << 12)),
				 (cells - 1) * 16L };
}

#if VECTOR_FLOATS == 8
/* Each cell is one load, and a transposition sorts the coefficients by their power. */
INLINE void uniform_vector(float *y, const float *from, const struct uniform *curve)
{
	typedef float half __attribute__((__vector_size__(16), __aligned__(4), __may_alias__));
	typedef unsigned int words __attribute__((__vector_size__(32)));
	vector x = vector_at(from, 0), zero = { 0 }, pair[4], low[2], high[2], sum;
	vector place = vector_madd(x, curve->scale, curve->offset - zero);
	words at;

	place = __builtin_ia32_maxps256(place, UNIFORM_FIRST - zero);
	at = (words)__builtin_ia32_minps256(place, curve->last - zero) >> 8 &
	     (unsigned int)curve->mask;
	__asm__("" : "+m"(at)); /* loads are cheaper than extractions */
	for_each_unrolled(k, 4)
		pair[k] = __builtin_shufflevector(*(const half *)(curve->cell + at[k]),
						  *(const half *)(curve->cell + at[k + 4]), 0, 1, 2,
						  3, 4, 5, 6, 7);
	for_each_unrolled(k, 2) {
		low[k] = __builtin_shufflevector(pair[2 * k], pair[2 * k + 1], 0, 8, 1, 9, 4, 12, 5,
						 13);
		high[k] = __builtin_shufflevector(pair[2 * k], pair[2 * k + 1], 2, 10, 3, 11, 6, 14,
						  7, 15);
	}
	sum = __builtin_shufflevector(high[0], high[1], 2, 3, 10, 11, 6, 7, 14, 15);
	sum = vector_product_add(
		sum, x, __builtin_shufflevector(high[0], high[1], 0, 1, 8, 9, 4, 5, 12, 13));
	sum = vector_product_add(
		sum, x, __builtin_shufflevector(low[0], low[1], 2, 3, 10, 11, 6, 7, 14, 15));
	sum = vector_product_add(sum, x,
				 __builtin_shufflevector(low[0], low[1], 0, 1, 8, 9, 4, 5, 12, 13));
	vector_put(y, 0, sum);
}
#endif

/* The mask keeps every address within the table, whatever the floats are. */
INLINE void uniform_group(float *y, const float *from, const struct uniform *curve, size_t count)
{
	float x[UNIFORM_GROUP], value[UNIFORM_GROUP];
	const float *c[UNIFORM_GROUP];

#if VECTOR_FLOATS == 8
	if (count == VECTOR_FLOATS) {
		uniform_vector(y, from, curve);
		return;
	}
#endif
	for_each_unrolled(i, count) {
		float place;

		x[i] = from[i];
		place = at_most(at_least(madd(x[i], curve->scale, curve->offset), UNIFORM_FIRST),
				curve->last);
		c[i] = (const float *)(curve->cell +
				       ((long)(int)float_bits(place) >> 8 & curve->mask));
	}
	for_each_unrolled(i, count)
		value[i] = madd(c[i][3], x[i], c[i][2]);
	for_each_unrolled(i, count)
		value[i] = madd(value[i], x[i], c[i][1]);
	for_each_unrolled(i, count)
		value[i] = madd(value[i], x[i], c[i][0]);
	for_each_unrolled(i, count)
		y[i] = value[i];
}

/* @groups whole groups, and then @rest elements. */
INLINE void uniform_run(float *y, const float *x, const struct uniform *curve, size_t groups,
			size_t rest)
{
	for (const float *end = x + groups * UNIFORM_GROUP; x != end;
	     x += UNIFORM_GROUP, y += UNIFORM_GROUP)
		uniform_group(y, x, curve, UNIFORM_GROUP);
	uniform_group(y, x, curve, rest);
}

INLINE void value_uniform(float *y, const float *x, const void *data, const struct shape *op)
{
	const struct uniform curve = uniform_of(data, op->count, op->value[0], op->value[1]);

	uniform_run(y, x, &curve, op->inputs / UNIFORM_GROUP, op->inputs % UNIFORM_GROUP);
}

#endif /* HRPINN_VALUES_ELEMENTS_H */
