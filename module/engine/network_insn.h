/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernels of networks, and their operands: at most 48 bytes for an instruction. */
#ifndef HRPINN_ENGINE_NETWORK_INSN_H
#define HRPINN_ENGINE_NETWORK_INSN_H

#include "insn.h"

/* The binder is compiled without the kernels' flags. */
#define HRPINN_ASSUME_AVX2
#include "values/blocks.h"

/* Room for a struct located, which one instruction hands the next. */
struct pick {
	const float *row;
	union word x;
};

struct dense_operands {
	const float *x, *bias, *weight;
	size_t stride; /* floats from one row of weights to the next */
	__u32 inputs;
};

struct curves_operands {
	const float *x, *carry; /* the sums of earlier groups */
	const char *data;
	const struct hrpinn_curve *curve;
	const __u32 *index;
	__u32 buckets, width;
};

struct cubics_operands {
	const struct pick *pick, *end;
	size_t first, width; /* floats: before its first c[2], and on to c[3] */
};

/* The uniform op uses these too, with @outputs whole groups. */
struct plane_operands {
	const float *x;
	const void *table;
	const void *also; /* regions: the roots; patches: where a skip lands */
	union word value[4];
	__u32 cells;
	__u16 splits, outputs;
};

/* Tables of loops are indexed by a count less one, unless they say otherwise. */
extern loop_fn *const hrpinn_dot_loops[2][SHORT_DOT];
extern loop_fn *const hrpinn_dense_loops[2][DENSE_BLOCK]; /* by ReLU */
extern loop_fn *const hrpinn_dense_pair_loops[2][DENSE_BLOCK]; /* for two inputs */
extern loop_fn *const hrpinn_square_loops[SMALL_SQUARE];
extern loop_fn *const hrpinn_sparse_loops[DENSE_BLOCK];
extern loop_fn *const hrpinn_narrow_loops[NARROW_PIECES][CURVE_GROUP];
extern loop_fn *const hrpinn_map_loops[CURVE_GROUP];
extern loop_fn *const hrpinn_locate_loops[CURVE_GROUP];
extern loop_fn *const hrpinn_cubic_loops[2][PIECES_BLOCK]; /* by whether there are two inputs */
extern loop_fn *const hrpinn_regions_loops[2]; /* one output, or several */
extern loop_fn *const hrpinn_patches_loops[2];
extern loop_fn
	*const hrpinn_hyperpatches_loops[2][4]; /* by 3 or 4 inputs; the last is for any outputs */
extern loop_fn *const hrpinn_uniform_loops[UNIFORM_GROUP]; /* by what is left after whole groups */
loop_fn hrpinn_loop_clamp, hrpinn_loop_long_dot, hrpinn_loop_miss;

#endif /* HRPINN_ENGINE_NETWORK_INSN_H */
