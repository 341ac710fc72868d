// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Dense layers and dot products. */
#include "kernel.h"

#define PARTIAL_SUMS 8

INLINE void add_row(vector *sum, size_t count, const float *row, float x)
{
	for_each_unrolled(k, count)
		sum[k] = vector_madd(vector_at(row, k), x, sum[k]);
}

INLINE void begin_block(const struct insn *insn, vector *sum, size_t count)
{
	for_each_unrolled(k, count)
		sum[k] = vector_at(insn->dense.bias, k);
}

INLINE const struct insn *end_block(const struct insn *insn, vector *sum, size_t count, bool relu)
{
	float *y = insn->y;

	for_each_unrolled(k, count)
		vector_put(y, k, relu ? vector_relu(sum[k]) : sum[k]);
	return proceed(insn);
}

/*
 * A block's sums stay in registers, so a weight costs one load and one multiply-add,
 * which the U74 issues together. Four rows a turn hide the latency of the loads.
 */
INLINE const struct insn *dense(const struct insn *insn, size_t count, bool relu)
{
	const float *x = insn->dense.x, *row = insn->dense.weight;
	const float *fours = x + (insn->dense.inputs & ~3UL), *end = x + insn->dense.inputs;
	size_t stride = insn->dense.stride;
	vector sum[DENSE_BLOCK];

	begin_block(insn, sum, count);
	for (; x != fours; x += 4) {
		for_each_unrolled(i, 4) {
			add_row(sum, count, row, x[i]);
			row = base(row + stride);
		}
	}
	for (; x != end; x++, row += stride)
		add_row(sum, count, row, *x);
	return end_block(insn, sum, count, relu);
}

/* The usual hidden layer, as wide as the one before. Nothing but its weights needs an address. */
INLINE const struct insn *square(const struct insn *insn, size_t count)
{
	const float *x = insn->dense.x, *bias = insn->dense.bias;
	size_t width = count * VECTOR_FLOATS;
	vector sum[DENSE_BLOCK];

	begin_block(insn, sum, count);
	for_each_by(8, i, width)
		add_row(sum, count, bias + (1 + i) * width, x[i]);
	return end_block(insn, sum, count, true);
}

INLINE const struct insn *dense_pair(const struct insn *insn, size_t count, bool relu)
{
	vector sum[DENSE_BLOCK];

	begin_block(insn, sum, count);
	add_row(sum, count, insn->dense.weight, insn->dense.x[0]);
	add_row(sum, count, insn->dense.weight + insn->dense.stride, insn->dense.x[1]);
	return end_block(insn, sum, count, relu);
}

/*
 * Which inputs are zero changes slowly, so a branch for each is well predicted, and takes
 * the zeros out of the chain of multiply-adds.
 */
INLINE const struct insn *sparse(const struct insn *insn, size_t count)
{
	const float *value = insn->dense.x, *row = insn->dense.weight;
	const union word *x = (const union word *)base(value);
	size_t inputs = insn->dense.inputs, stride = insn->dense.stride;
	vector sum[DENSE_BLOCK];

	begin_block(insn, sum, count);
	for_each_by(8, i, inputs) {
		if (x[i].bits)
			add_row(sum, count, row, value[i]);
		row = base(row + stride);
	}
	return end_block(insn, sum, count, true);
}

INLINE const struct insn *short_dot(const struct insn *insn, size_t count)
{
	const float *x = insn->dense.x, *w = insn->dense.weight;
	size_t sums = count > PARTIAL_SUMS ? PARTIAL_SUMS : 4;
	float sum[PARTIAL_SUMS];

	sum[0] = madd(w[0], x[0], *insn->dense.bias);
	for_each_unrolled(i, count)
		if (i)
			sum[i % sums] = i < sums ? w[i] * x[i] : madd(w[i], x[i], sum[i % sums]);
	*insn->y = tree_sum(sum, count < sums ? count : sums);
	return proceed(insn);
}

const struct insn *hrpinn_loop_long_dot(const struct insn *insn)
{
	const float *x = insn->dense.x, *w = insn->dense.weight;
	const float *end = x + insn->dense.inputs, *whole = end - insn->dense.inputs % PARTIAL_SUMS;
	float rest = *insn->dense.bias;
	union {
		vector vectors[PARTIAL_SUMS / VECTOR_FLOATS];
		float floats[PARTIAL_SUMS];
	} sum;

	for_each_unrolled(k, PARTIAL_SUMS / VECTOR_FLOATS)
		sum.vectors[k] = vector_at(w, k) * vector_at(x, k);
	for (x += PARTIAL_SUMS, w += PARTIAL_SUMS; x != whole;
	     x += PARTIAL_SUMS, w += PARTIAL_SUMS) {
		for_each_unrolled(k, PARTIAL_SUMS / VECTOR_FLOATS)
			sum.vectors[k] = vector_product_add(vector_at(w, k), vector_at(x, k),
							    sum.vectors[k]);
	}
	for (; x != end; x++, w++)
		rest = madd(*w, *x, rest);
	*insn->y = tree_sum(sum.floats, PARTIAL_SUMS) + rest;
	return proceed(insn);
}

VARIANTS(DENSE_BLOCK, linear, dense, false)
VARIANTS(DENSE_BLOCK, relu, dense, true)
VARIANTS(DENSE_BLOCK, linear_pair, dense_pair, false)
VARIANTS(DENSE_BLOCK, relu_pair, dense_pair, true)
VARIANTS(DENSE_BLOCK, sparse, sparse)
VARIANTS(SMALL_SQUARE, square, square)
VARIANTS(SHORT_DOT, dot, short_dot)

loop_fn *const hrpinn_dense_loops[2][DENSE_BLOCK] = {
	LIST(DENSE_BLOCK, linear),
	LIST(DENSE_BLOCK, relu),
};

loop_fn *const hrpinn_dense_pair_loops[2][DENSE_BLOCK] = {
	LIST(DENSE_BLOCK, linear_pair),
	LIST(DENSE_BLOCK, relu_pair),
};

loop_fn *const hrpinn_sparse_loops[DENSE_BLOCK] = LIST(DENSE_BLOCK, sparse);
loop_fn *const hrpinn_square_loops[SMALL_SQUARE] = LIST(SMALL_SQUARE, square);
loop_fn *const hrpinn_dot_loops[SHORT_DOT] = LIST(SHORT_DOT, dot);
