/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernels of networks, and their operands: at most 48 bytes for an instruction. */
#ifndef HRPINN_ENGINE_NETWORK_INSN_H
#define HRPINN_ENGINE_NETWORK_INSN_H

#include "insn.h"

/* The floats in a vector, and the most vectors that a loop keeps in registers. */
#if defined(__x86_64__)
#define VECTOR_FLOATS 8
#define DENSE_BLOCK 8
#define PIECES_BLOCK 4
#elif defined(__aarch64__)
#define VECTOR_FLOATS 4
#define DENSE_BLOCK 16
#define PIECES_BLOCK 8
#else
#define VECTOR_FLOATS 1
#define DENSE_BLOCK 16
#define PIECES_BLOCK 8
#endif

#define CURVE_GROUP 8 /* inputs whose lookups overlap */
#define NARROW_PIECES 3 /* up to this many outputs are summed group by group */
#define SMALL_SQUARE 8 /* vectors */
#define SHORT_DOT 16

/* What one instruction hands the next: a piece, and x - origin. */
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

struct plane_operands {
	const float *x;
	const void *table;
	const void *also; /* regions: the roots; patches: where a skip lands */
	union word value[4];
	__u32 cells;
	__u16 splits, outputs;
};

/* Tables of loops are indexed by a count less one, unless they say otherwise. */
extern loop_fn *const hrpinn_dot_loops[SHORT_DOT];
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
loop_fn hrpinn_loop_long_dot, hrpinn_loop_miss;

#endif /* HRPINN_ENGINE_NETWORK_INSN_H */
