// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Dense layers and dot products, and the uniform curves that follow them. */
#include "kernel.h"
#include "../values/dense.h"
#include "../values/elements.h"

_Static_assert(VALUE_RELU == HRPINN_OP_RELU && VALUE_SPARSE == HRPINN_OP_SPARSE,
	       "the flags differ");

INLINE struct block block_of(const struct insn *insn)
{
	return (struct block){ insn->y,
			       insn->dense.x,
			       insn->dense.bias,
			       insn->dense.weight,
			       insn->dense.inputs,
			       insn->dense.stride };
}

INLINE const struct insn *dense(const struct insn *insn, size_t count, bool relu)
{
	const struct block block = block_of(insn);

	dense_block(&block, count, relu);
	return proceed(insn);
}

/* The usual hidden layer, as wide as the one before. */
INLINE const struct insn *square(const struct insn *insn, size_t count)
{
	struct block block = block_of(insn);

	block.inputs = count * VECTOR_FLOATS;
	block.stride = block.inputs;
	block.weight = block.bias + block.inputs;
	small_block(&block, count, true);
	return proceed(insn);
}

INLINE const struct insn *dense_pair(const struct insn *insn, size_t count, bool relu)
{
	struct block block = block_of(insn);

	block.inputs = 2;
	small_block(&block, count, relu);
	return proceed(insn);
}

INLINE const struct insn *sparse(const struct insn *insn, size_t count)
{
	const struct block block = block_of(insn);

	sparse_block(&block, count);
	return proceed(insn);
}

INLINE const struct insn *dot(const struct insn *insn, size_t count, size_t outputs)
{
	short_dots(insn->y, insn->dense.x, insn->dense.weight, insn->dense.bias, count, outputs);
	return proceed(insn);
}

const struct insn *hrpinn_loop_long_dot(const struct insn *insn)
{
	*insn->y =
		long_dot(insn->dense.x, insn->dense.weight, *insn->dense.bias, insn->dense.inputs);
	return proceed(insn);
}

INLINE const struct insn *uniform(const struct insn *insn, size_t one_more)
{
	const struct uniform curve = uniform_of(insn->plane.table, insn->plane.cells,
						insn->plane.value[0].real,
						insn->plane.value[1].real);

	uniform_run(insn->y, insn->plane.x, &curve, insn->plane.outputs, one_more - 1);
	return proceed(insn);
}

VARIANTS(UNIFORM_GROUP, uniform, uniform)
VARIANTS(DENSE_BLOCK, linear, dense, false)
VARIANTS(DENSE_BLOCK, relu, dense, true)
VARIANTS(DENSE_BLOCK, linear_pair, dense_pair, false)
VARIANTS(DENSE_BLOCK, relu_pair, dense_pair, true)
VARIANTS(DENSE_BLOCK, sparse, sparse)
VARIANTS(SMALL_SQUARE, square, square)
VARIANTS(SHORT_DOT, dot, dot, 1)
VARIANTS(SHORT_DOT, dot_pair, dot, 2)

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
loop_fn *const hrpinn_dot_loops[2][SHORT_DOT] = { LIST(SHORT_DOT, dot), LIST(SHORT_DOT, dot_pair) };
loop_fn *const hrpinn_uniform_loops[UNIFORM_GROUP] = LIST(UNIFORM_GROUP, uniform);
