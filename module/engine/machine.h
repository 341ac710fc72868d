/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Inside a machine. Binding turns each op into one or more instructions: a loop
 * that was compiled for that shape, and its operands as pointers. Binding is
 * integer code; the loops are in loops/ and alone use the floating-point unit.
 */
#ifndef HRPINN_ENGINE_MACHINE_H
#define HRPINN_ENGINE_MACHINE_H

#include "op.h"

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

struct insn;

/*
 * A loop ends by calling the next, which compiles to a jump. Nothing guarantees
 * that it does, so a chain returns after MAX_CHAIN calls. The result is where to
 * go on, or one of the two values below.
 */
typedef const struct insn *loop_fn(const struct insn *insn);

#define MAX_CHAIN 12
#define ENTRY_DONE ((const struct insn *)0)
#define ENTRY_FAULT ((const struct insn *)1)

/* A float that integer code can copy. */
union word {
	__u32 bits;
	float real;
};

/* What one instruction hands the next: a piece, and x - origin. */
struct pick {
	const float *row;
	union word x;
};

struct insn {
	loop_fn *run;
	float *y;
	union {
		struct {
			const float *x[OP_SUM_TERMS];
			union word value[4];
		} scalar;
		struct {
			double *state[2];
			const double *value; /* the signal's limits, or the op's weight */
		} precise;
		struct {
			const float *x, *bias, *weight;
			size_t stride; /* floats from one row of weights to the next */
			__u32 inputs;
		} dense;
		struct {
			const float *x, *carry; /* the sums of earlier groups */
			const char *data;
			const struct hrpinn_curve *curve;
			const __u32 *index;
			__u32 buckets, width;
		} curves;
		struct {
			const struct pick *pick, *end;
			size_t first, width; /* floats: before its first c[2], and on to c[3] */
		} cubics;
		struct {
			const float *x;
			const void *table;
			const void *also; /* regions: the roots; patches: where a skip lands */
			union word value[4];
			__u32 cells;
			__u16 splits, outputs;
		} plane;
		struct {
			const float *x;
			float *one_x, *one_y; /* in the registers of a single trajectory */
			const struct insn *landing; /* after the op's own instructions */
			__u32 inputs, outputs;
		} each;
		struct {
			double *state;
			const double *weight;
			const float *first; /* the first of the registers listed */
			__u32 states, inputs;
		} advance;
		__s64 *misses_left;
	};
};

/*
 * Takes @steps steps, each with a row unless @row is NULL, and gives how many are
 * left. It stops before one that has no patch, or a tiny or infinite result.
 */
typedef size_t fused_fn(const struct hrpinn_machine *machine, float *row, size_t steps);

/**
 * struct hrpinn_machine - followed in memory by its states, registers, picks and instructions
 * @program: the verified image
 * @entry: the first instruction of each
 * @reg: the register file
 * @state: as the steps carry it
 * @fused: for a step that is only a table over two states and their advance; else NULL
 * @fused_weight: the data of that advance
 * @misses_left: how often a step or its outputs may still find no patch. One time more
 *	makes it negative and is a fault, which the job that set it takes back.
 * @most_misses: of one step and its outputs
 * @atomic: a step changes the states in one op and has no outputs, so a fault needs no undoing
 * @zeros: the carry of a first group
 */
struct hrpinn_machine {
	const struct hrpinn_header *program;
	const struct insn *entry[HRPINN_ENTRIES];
	float *reg;
	double *state;
	fused_fn *fused;
	const double *fused_weight;
	__s64 misses_left;
	__u32 most_misses;
	bool atomic;
	union word zeros[NARROW_PIECES];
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
extern fused_fn *const hrpinn_fused_kernels[2]; /* regions, or patches */
loop_fn hrpinn_loop_long_dot, hrpinn_loop_miss;

struct scalar_loops {
	loop_fn *by_code[HRPINN_OP_PHASE + 1]; /* from MUL on */
	loop_fn *sum[OP_SUM_TERMS + 1]; /* by terms */
	loop_fn *product; /* of two registers as they are */
};

struct state_loops {
	loop_fn *few[2][FEW_STATES]; /* by whether the op lists one register */
	loop_fn *many, *clamp, *wrap;
};

/*
 * The loops of a machine that takes @lanes trajectories side by side. Each of its
 * states and registers is then that many numbers in a row, and @each runs the
 * ops of a network for one trajectory after another. A @patchless one finds no patch.
 */
struct machine_kind {
	size_t lanes;
	bool patchless;
	const struct scalar_loops *scalar;
	const struct state_loops *state;
	loop_fn *each, *pause, *done, *fault;
};

extern const struct machine_kind hrpinn_kind;

size_t hrpinn_bind_size(const struct hrpinn_header *program, const struct machine_kind *kind);
struct hrpinn_machine *hrpinn_bind(void *memory, const struct hrpinn_header *program,
				   const struct machine_kind *kind);

#endif /* HRPINN_ENGINE_MACHINE_H */
