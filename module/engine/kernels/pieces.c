// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Piecewise cubics: the pieces and map ops. */
#include "kernel.h"

enum use {
	SUM,
	MAP,
	LOCATE
};

INLINE size_t curve_bucket(const struct hrpinn_curve *curve, float x)
{
	const union word *word = (const union word *)curve;

	return bucket_of(madd(x, word[0].real, word[1].real));
}

/* The same number of turns for every @x, and none that could leave the curve. */
INLINE __u32 search(const struct insn *insn, const struct hrpinn_curve *curve, float x)
{
	const float *start = (const float *)(insn->curves.data + curve->starts);
	size_t found = 0;

	for (size_t left = curve->pieces; left > 1; left -= left / 2)
		found += left / 2 & -(size_t)(start[found + left / 2] <= x);
	return curve->starts + curve->pieces * sizeof(*start) +
	       found * piece_size(insn->curves.width);
}

INLINE float cubic(const float *piece, size_t width, size_t j, float d, float constant)
{
	const float *c = piece + 1 + j;

	return madd(madd(madd(c[3 * width], d, c[2 * width]), d, c[width]), d, constant);
}

/* What becomes of a group of @count inputs once their pieces are known, at offsets @at. */
INLINE const struct insn *use_group(const struct insn *insn, size_t count, size_t width,
				    enum use use, const float *x, const long *at)
{
	float d[CURVE_GROUP], value[CURVE_GROUP], sum[NARROW_PIECES], *y = insn->y;
	size_t evaluated = use == LOCATE ? 0 : width, results = use == SUM ? width : count;
	const float *piece[CURVE_GROUP];

	for_each_unrolled(i, count) {
		piece[i] = (const float *)(insn->curves.data + at[i]);
		d[i] = x[i] - piece[i][0];
	}
	for_each_unrolled(j, evaluated) {
		for_each_unrolled(i, count) {
			float constant = piece[i][1 + j];

			if (use == SUM && !i)
				constant += insn->curves.carry[j];
			value[i] = cubic(piece[i], width, j, d[i], constant);
		}
		if (use == SUM)
			sum[j] = tree_sum(value, count);
	}
	for_each_unrolled(k, results) {
		if (use == LOCATE) {
			((struct pick *)y)[k].row = piece[k];
			((struct pick *)y)[k].x.real = d[k];
		} else {
			y[k] = use == SUM ? sum[k] : value[k];
		}
	}
	return proceed(insn);
}

/* For a group with an input outside the buckets, or in one that holds several pieces. */
INLINE void search_group(const struct insn *insn, size_t count, enum use use, long *at)
{
	__u32 found[CURVE_GROUP];

	for_each_by(1, i, count) {
		size_t own = use == MAP ? 0 : i;
		const struct hrpinn_curve *curve = &insn->curves.curve[own];
		size_t bucket = curve_bucket(curve, insn->curves.x[i]);

		found[i] = HRPINN_SEARCH;
		if (bucket < insn->curves.buckets)
			found[i] = insn->curves.index[own * insn->curves.buckets + bucket];
		if (found[i] == HRPINN_SEARCH)
			found[i] = search(insn, curve, insn->curves.x[i]);
	}
	for_each_unrolled(i, count)
		at[i] = found[i];
}

/*
 * One lookup is a chain of some 45 cycles. A group's lookups share their two
 * branches, so that the compiler can interleave the chains.
 */
INLINE const struct insn *group(const struct insn *insn, size_t count, size_t width, enum use use)
{
	const __s32 *index = (const __s32 *)insn->curves.index;
	size_t buckets = insn->curves.buckets, bucket[CURVE_GROUP], any_bucket = 0;
	long at[CURVE_GROUP], any_at = 0;
	float x[CURVE_GROUP];

	for_each_unrolled(i, count) {
		x[i] = insn->curves.x[i];
		bucket[i] = curve_bucket(&insn->curves.curve[use == MAP ? 0 : i], x[i]);
		any_bucket |= bucket[i];
	}
	if (!rarely(any_bucket >= buckets)) {
		for_each_unrolled(i, count) {
			at[i] = index[bucket[i]];
			any_at |= at[i];
			index += use == MAP ? 0 : buckets;
		}
	}
	if (rarely(any_bucket >= buckets) || rarely(any_at < 0))
		search_group(insn, count, use, at);
	return use_group(insn, count, width, use, x, at);
}

/* All of a block's cubics but the last multiply-add, which is sum + high d. */
INLINE void begin_cubics(vector *sum, vector *high, size_t count, const float *c2, size_t width,
			 float d, bool first)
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
 * A block of outputs, summed in registers over the pieces that the groups located.
 * Each turn ends one input's cubics while it loads the next one's.
 */
INLINE const struct insn *cubics(const struct insn *insn, size_t count, bool pair)
{
	const struct pick *pick = insn->cubics.pick, *end = pair ? pick + 2 : insn->cubics.end;
	size_t first = insn->cubics.first, width = insn->cubics.width;
	vector sum[PIECES_BLOCK], high[PIECES_BLOCK];
	float *y = insn->y, d = pick->x.real;

	begin_cubics(sum, high, count, base(pick->row + first), width, d, true);
	while (++pick != end) {
		end_cubics(sum, high, count, d);
		d = pick->x.real;
		begin_cubics(sum, high, count, base(pick->row + first), width, d, false);
	}
	end_cubics(sum, high, count, d);
	for_each_unrolled(k, count)
		vector_put(y, k, sum[k]);
	return proceed(insn);
}

VARIANTS(CURVE_GROUP, sum_one, group, 1, SUM)
VARIANTS(CURVE_GROUP, sum_two, group, 2, SUM)
VARIANTS(CURVE_GROUP, sum_three, group, 3, SUM)
VARIANTS(CURVE_GROUP, map, group, 1, MAP)
VARIANTS(CURVE_GROUP, locate, group, 0, LOCATE)
VARIANTS(PIECES_BLOCK, cubics, cubics, false)
VARIANTS(PIECES_BLOCK, cubics_pair, cubics, true)

loop_fn *const hrpinn_narrow_loops[NARROW_PIECES][CURVE_GROUP] = {
	LIST(CURVE_GROUP, sum_one),
	LIST(CURVE_GROUP, sum_two),
	LIST(CURVE_GROUP, sum_three),
};

loop_fn *const hrpinn_map_loops[CURVE_GROUP] = LIST(CURVE_GROUP, map);
loop_fn *const hrpinn_locate_loops[CURVE_GROUP] = LIST(CURVE_GROUP, locate);
loop_fn *const hrpinn_cubic_loops[2][PIECES_BLOCK] = {
	LIST(PIECES_BLOCK, cubics),
	LIST(PIECES_BLOCK, cubics_pair),
};
