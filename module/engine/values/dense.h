/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Dense layers and dot products. A block is @count vectors of outputs, summed in registers. */
#ifndef HRPINN_VALUES_DENSE_H
#define HRPINN_VALUES_DENSE_H

#include "vector.h"

#define VALUE_RELU 1 /* HRPINN_OP_RELU */
#define VALUE_SPARSE 2 /* HRPINN_OP_SPARSE */

/* Where a block's operands start. Its rows of weights lie @stride floats apart. */
struct block {
	float *y;
	const float *x, *bias, *weight;
	size_t inputs, stride;
};

INLINE void add_row(vector *sum, size_t count, const float *row, float x)
{
	for_each_unrolled(k, count)
		sum[k] = vector_madd(vector_at(row, k), x, sum[k]);
}

/* Gives the row after them. */
INLINE const float *add_rows(vector *sum, size_t count, const float *row, size_t stride,
			     const float *x, size_t rows)
{
	for_each_unrolled(i, rows) {
		add_row(sum, count, row, x[i]);
		row = base(row + stride);
	}
	return row;
}

INLINE void begin_block(const struct block *block, vector *sum, size_t count)
{
	for_each_unrolled(k, count)
		sum[k] = vector_at(block->bias, k);
}

INLINE void end_block(const struct block *block, vector *sum, size_t count, _Bool relu)
{
	for_each_unrolled(k, count)
		vector_put(block->y, k, relu ? vector_relu(sum[k]) : sum[k]);
}

/*
 * A weight costs one load and one multiply-add, which the U74 issues together.
 * Each turn waits once for its first loads, so it takes four rows, or eight in a wide layer.
 */
INLINE void dense_block(const struct block *block, size_t count, _Bool relu)
{
	const float *x = block->x, *row = block->weight;
	const float *fours = x + (block->inputs & ~(size_t)3), *end = x + block->inputs;
	const float *eights = x + (block->inputs & ~(size_t)7);
	vector sum[DENSE_BLOCK];

	begin_block(block, sum, count);
	for (; VECTOR_FLOATS == 1 && count == DENSE_BLOCK && x != eights; x += 8)
		row = add_rows(sum, count, row, block->stride, x, 8);
	for (; x != fours; x += 4)
		row = add_rows(sum, count, row, block->stride, x, 4);
	for (; x != end; x++, row += block->stride)
		add_row(sum, count, row, *x);
	end_block(block, sum, count, relu);
}

/* For few inputs of a known number and stride, so that nothing but the weights needs an address. */
INLINE void small_block(const struct block *block, size_t count, _Bool relu)
{
	vector sum[DENSE_BLOCK];

	begin_block(block, sum, count);
	for_each_by(8, i, block->inputs)
		add_row(sum, count, block->weight + i * block->stride, block->x[i]);
	end_block(block, sum, count, relu);
}

/*
 * Which inputs are zero changes slowly, so a branch for each is well predicted, and takes
 * the zeros out of the chain of multiply-adds.
 */
INLINE void sparse_block(const struct block *block, size_t count)
{
	typedef unsigned int __attribute__((__may_alias__)) word;
	const word *bits = (const word *)base(block->x);
	const float *row = block->weight;
	vector sum[DENSE_BLOCK];

	begin_block(block, sum, count);
	for_each_by(8, i, block->inputs) {
		if (bits[i])
			add_row(sum, count, row, block->x[i]);
		row = base(row + block->stride);
	}
	end_block(block, sum, count, 1);
}

/* @count is at most SHORT_DOT. Two @outputs share the loads of @x, and wait for their sums together. */
INLINE void short_dots(float *y, const float *x, const float *w, const float *bias, size_t count,
		       size_t outputs)
{
	size_t sums = count > PARTIAL_SUMS ? PARTIAL_SUMS : 4;
	float sum[2][PARTIAL_SUMS];

	for_each_unrolled(i, count) {
		for_each_unrolled(j, outputs) {
			float weight = w[j * count + i], *into = &sum[j][i % sums];

			*into = i && i < sums ? weight * x[i] :
						madd(weight, x[i], i ? *into : bias[j]);
		}
	}
	for_each_unrolled(j, outputs)
		y[j] = tree_sum(sum[j], count < sums ? count : sums);
}

INLINE float long_dot(const float *x, const float *w, float rest, size_t count)
{
	const float *end = x + count, *whole = end - count % PARTIAL_SUMS;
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
	return tree_sum(sum.floats, PARTIAL_SUMS) + rest;
}

INLINE void value_dot(float *y, const float *x, const void *data, const struct shape *op)
{
	if (op->inputs <= SHORT_DOT)
		short_dots(y, x, data, op->value, op->inputs, op->outputs);
	for (size_t j = 0; op->inputs > SHORT_DOT && j < op->outputs; j++)
		y[j] = long_dot(x, (const float *)data + j * op->inputs, op->value[j], op->inputs);
}

INLINE void any_block(float *y, const float *x, const float *bias, const struct shape *op,
		      size_t count)
{
	const struct block block = { y, x, bias, bias + op->outputs, op->inputs, op->outputs };

	if (op->flags & VALUE_SPARSE && op->inputs >= SPARSE_WIDTH && op->outputs >= SPARSE_WIDTH)
		sparse_block(&block, count);
	else if (op->inputs <= SMALL_SQUARE * VECTOR_FLOATS)
		small_block(&block, count, op->flags & VALUE_RELU);
	else
		dense_block(&block, count, op->flags & VALUE_RELU);
}

INLINE void value_dense(float *y, const float *x, const void *data, const struct shape *op)
{
	for_each_part(first, count, VECTORS(op->outputs), DENSE_BLOCK,
		      any_block(y + first * VECTOR_FLOATS, x,
				(const float *)data + first * VECTOR_FLOATS, op, count));
}

#endif /* HRPINN_VALUES_DENSE_H */
