/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the ops of networks are cut into blocks. Integer code may include this. */
#ifndef HRPINN_VALUES_BLOCKS_H
#define HRPINN_VALUES_BLOCKS_H

typedef __SIZE_TYPE__ size_t;

/*
 * The floats in a vector, and the most vectors that a loop keeps in registers. None of these
 * changes a result.
 */
#if defined(__x86_64__) && (defined(__FMA__) && defined(__AVX2__) || defined(HRPINN_ASSUME_AVX2))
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

#define SPARSE_WIDTH (VECTOR_FLOATS > 1 ? 4 : 12) /* from which skipping zeros pays */
#define SMALL_SQUARE 8 /* vectors */
#define UNIFORM_GROUP 8

/* These fix the order of sums, so they are the same everywhere. */
#define CURVE_GROUP 8 /* inputs whose lookups overlap */
#define NARROW_PIECES 3 /* up to this many outputs are summed group by group */
#define SHORT_DOT 16
#define PARTIAL_SUMS 8

/* The fewest parts of at most @most that make up @whole. They are nearly equal, longer ones first. */
#define PARTS(whole, most) (((whole) + (most) - 1) / (most))
#define VECTORS(floats) PARTS(floats, VECTOR_FLOATS)

#endif /* HRPINN_VALUES_BLOCKS_H */
