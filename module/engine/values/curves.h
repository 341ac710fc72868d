/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Piecewise cubics with breaks of their own: the pieces and map ops. */
#ifndef HRPINN_VALUES_CURVES_H
#define HRPINN_VALUES_CURVES_H

#include "vector.h"

/* struct hrpinn_curve, with its floats as floats */
struct curve {
	float scale, offset;
	unsigned int pieces, starts;
};

/* What a group hands the blocks of a wide layer: a piece, and x - origin. */
struct located {
	const float *row;
	float x;
};

enum use {
	USE_SUM,
	USE_MAP,
	USE_LOCATE
};

/* Up to CURVE_GROUP inputs, with their curves and indices. A map has one curve for all. */
struct group {
	void *y;
	const float *x, *carry; /* the sums of earlier groups */
	const char *data;
	const struct curve *curve;
	const int *index; /* negative where a search is needed */
	size_t buckets, width;
};

INLINE size_t curve_bucket(const struct curve *curve, float x)
{
	return bucket_of(madd(x, curve->scale, curve->offset));
}

/* The same number of turns for every @x, and none that could leave the curve. */
INLINE size_t search_curve(const struct group *group, const struct curve *curve, float x)
{
	const float *start = (const float *)(group->data + curve->starts);
	size_t found = 0;

	for (size_t left = curve->pieces; left > 1; left -= left / 2)
		found += left / 2 & -(size_t)(start[found + left / 2] <= x);
	return curve->starts + (curve->pieces + found * (1 + 4 * group->width)) * sizeof(float);
}

INLINE float cubic(const float *piece, size_t width, size_t j, float d, float constant)
{
	const float *c = piece + 1 + j;

	return madd(madd(madd(c[3 * width], d, c[2 * width]), d, c[width]), d, constant);
}

/* What becomes of a group of @count inputs once their pieces are known, at offsets @at. */
INLINE void use_group(const struct group *group, size_t count, size_t width, enum use use,
		      const float *x, const long *at)
{
	size_t evaluated = use == USE_LOCATE ? 0 : width, results = use == USE_SUM ? width : count;
	float d[CURVE_GROUP], value[CURVE_GROUP], sum[NARROW_PIECES];
	const float *piece[CURVE_GROUP];

	for_each_unrolled(i, count) {
		piece[i] = (const float *)(group->data + at[i]);
		d[i] = x[i] - piece[i][0];
	}
	for_each_unrolled(j, evaluated) {
		for_each_unrolled(i, count) {
			float constant = piece[i][1 + j];

			if (use == USE_SUM && !i)
				constant += group->carry[j];
			value[i] = cubic(piece[i], width, j, d[i], constant);
		}
		if (use == USE_SUM)
			sum[j] = tree_sum(value, count);
	}
	for_each_unrolled(k, results) {
		if (use == USE_LOCATE) {
			((struct located *)group->y)[k].row = piece[k];
			((struct located *)group->y)[k].x = d[k];
		} else {
			((float *)group->y)[k] = use == USE_SUM ? sum[k] : value[k];
		}
	}
}

/* For a group with an input outside the buckets, or in one that holds several pieces. */
INLINE void search_group(const struct group *group, size_t count, enum use use, long *at)
{
	int found[CURVE_GROUP];

	for_each_by(1, i, count) {
		size_t own = use == USE_MAP ? 0 : i;
		size_t bucket = curve_bucket(&group->curve[own], group->x[i]);

		found[i] = bucket < group->buckets ? group->index[own * group->buckets + bucket] :
						     -1;
		if (found[i] < 0)
			found[i] = (int)search_curve(group, &group->curve[own], group->x[i]);
	}
	for_each_unrolled(i, count)
		at[i] = found[i];
}

/*
 * One lookup is a chain of some 45 cycles. A group's lookups share their two
 * branches, so that the compiler can interleave the chains.
 */
INLINE void curve_group(const struct group *group, size_t count, size_t width, enum use use)
{
	size_t buckets = group->buckets, bucket[CURVE_GROUP], any_bucket = 0;
	const int *index = group->index;
	long at[CURVE_GROUP], any_at = 0;
	float x[CURVE_GROUP];

	for_each_unrolled(i, count) {
		x[i] = group->x[i];
		bucket[i] = curve_bucket(&group->curve[use == USE_MAP ? 0 : i], x[i]);
		any_bucket |= bucket[i];
	}
	if (!rarely(any_bucket >= buckets)) {
		for_each_unrolled(i, count) {
			at[i] = index[bucket[i]];
			any_at |= at[i];
			index += use == USE_MAP ? 0 : buckets;
		}
	}
	if (rarely(any_bucket >= buckets) || rarely(any_at < 0))
		search_group(group, count, use, at);
	use_group(group, count, width, use, x, at);
}

/* All of a block's cubics but the last multiply-add, which is sum + high d. */
INLINE void begin_cubics(vector *sum, vector *high, size_t count, const float *c2, size_t width,
			 float d, _Bool first)
{
	const float *c3 = base(c2 + width), *c1 = base(c2 - width), *c0 = base(c1 - width);

	for_each_unrolled(k, count) {
		high[k] = vector_madd(vector_at(c3, k), d, vector_at(c2, k));
		high[k] = vector_madd(high[k], d, vector_at(c1, k));
		sum[k] = first ? vector_at(c0, k) : sum[k] + vector_at(c0, k);
	}
}

INLINE void end_cubics(vector *sum, const vector *high, size_t count, float d)
{
	for_each_unrolled(k, count)
		sum[k] = vector_madd(high[k], d, sum[k]);
}

/*
 * @count vectors of outputs, summed in registers over the pieces from @pick to @end. Their c[2]
 * lie @first floats into a piece. Each turn ends one input's cubics while it loads the next one's.
 */
INLINE void cubics_block(float *y, const struct located *pick, const struct located *end,
			 size_t first, size_t width, size_t count)
{
	vector sum[PIECES_BLOCK], high[PIECES_BLOCK];
	float d = pick->x;

	begin_cubics(sum, high, count, base(pick->row + first), width, d, 1);
	while (++pick != end) {
		end_cubics(sum, high, count, d);
		d = pick->x;
		begin_cubics(sum, high, count, base(pick->row + first), width, d, 0);
	}
	end_cubics(sum, high, count, d);
	for_each_unrolled(k, count)
		vector_put(y, k, sum[k]);
}

/* The @count inputs of @op from number @first on. */
INLINE void op_group(void *y, const float *x, const void *data, const struct shape *op,
		     size_t first, size_t count, enum use use)
{
	static const float zeros[NARROW_PIECES];
	const size_t own = use == USE_MAP ? 0 : first, width = use == USE_MAP ? 1 : op->outputs;
	const struct curve *curve = data;
	const int *index = (const int *)(curve + (use == USE_MAP ? 1 : op->inputs));
	const struct group group = { y,		x + first,   first ? y : zeros,
				     data,	curve + own, index + own * op->count,
				     op->count, width };

	curve_group(&group, count, use == USE_LOCATE ? 0 : width, use);
}

INLINE void value_map(float *y, const float *x, const void *data, const struct shape *op)
{
	for_each_part(first, count, op->inputs, CURVE_GROUP,
		      op_group(y + first, x, data, op, first, count, USE_MAP));
}

/* A wide layer needs room for a struct located for each input. */
INLINE void value_pieces(float *y, const float *x, const void *data, const struct shape *op)
{
	struct located *pick = op->room;

	if (op->outputs <= NARROW_PIECES) {
		for_each_part(first, count, op->inputs, CURVE_GROUP,
			      op_group(y, x, data, op, first, count, USE_SUM));
		return;
	}
	for_each_part(first, count, op->inputs, CURVE_GROUP,
		      op_group(pick + first, x, data, op, first, count, USE_LOCATE));
	for_each_part(first, count, VECTORS(op->outputs), PIECES_BLOCK,
		      cubics_block(y + first * VECTOR_FLOATS, pick, pick + op->inputs,
				   1 + 2 * op->outputs + first * VECTOR_FLOATS, op->outputs,
				   count));
}

#endif /* HRPINN_VALUES_CURVES_H */
