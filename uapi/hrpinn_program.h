/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The program format: what the compiler emits and the kernel verifies and runs.
 *
 * An image is little-endian and holds, in this order: the header, one signal
 * for each state, input and output, the ops, and the data that ops refer to.
 * Offsets count bytes from the start of the image. Reals are IEEE 754; those
 * that code without a floating-point unit handles are declared as their bits.
 *
 * Ops work on one file of float registers, which starts with the states, the
 * inputs at the start of the step and the inputs at its end (only with
 * HRPINN_PROGRAM_INTERPOLATES). No op has those as its destination, and no other
 * register keeps its value from one entry to the next. The states are carried in
 * double precision; their registers hold the nearest floats.
 */
#ifndef _UAPI_HRPINN_PROGRAM_H
#define _UAPI_HRPINN_PROGRAM_H

#include <linux/types.h>

#define HRPINN_PROGRAM_MAGIC 0x47505248 /* "HRPG" */
#define HRPINN_PROGRAM_VERSION 1

#define HRPINN_MAX_STATES 32
#define HRPINN_MAX_INPUTS 256 /* a bare network's; a plant has at most 16 */
#define HRPINN_MAX_OUTPUTS 256
#define HRPINN_MAX_WIDTH 256 /* inputs or outputs of one op */
#define HRPINN_MAX_REGISTERS 4096
#define HRPINN_MAX_OPS 16384
#define HRPINN_MAX_PROGRAM_SIZE (64 << 20)
#define HRPINN_MAX_COST 1500000 /* estimated U74 cycles for a step and its outputs */
#define HRPINN_SIGNAL_NAME_SIZE 32
#define HRPINN_SUMMARY_SIZE 64

/* Images start on a cache line, so that a table can keep a record within one. */
#define HRPINN_PROGRAM_ALIGN 64

/* A step reads the inputs at both of its ends. */
#define HRPINN_PROGRAM_INTERPOLATES (1 << 0)
/* Some output depends directly on an input. */
#define HRPINN_PROGRAM_FEEDTHROUGH (1 << 1)

/**
 * enum hrpinn_entry - the op lists of a program, in the order they are stored
 * @HRPINN_ENTRY_STEP: advances the states
 * @HRPINN_ENTRY_OUTPUT: computes the outputs from the states and inputs
 * @HRPINN_ENTRY_RANGE: leaves a positive number in the range register if the
 *	network's inputs are outside those it was trained on; may be empty
 * @HRPINN_ENTRIES: their number
 */
enum hrpinn_entry {
	HRPINN_ENTRY_STEP,
	HRPINN_ENTRY_OUTPUT,
	HRPINN_ENTRY_RANGE,
	HRPINN_ENTRIES
};

/**
 * struct hrpinn_header - the start of an image
 * @magic: HRPINN_PROGRAM_MAGIC
 * @version: HRPINN_PROGRAM_VERSION
 * @size: of the whole image
 * @flags: HRPINN_PROGRAM_*
 * @step: the time step in seconds, as the bits of a double; 0 without states
 * @step_ns: the same, rounded to nanoseconds
 * @states: number of states; 0 for a bare network
 * @inputs: number of inputs
 * @outputs: number of outputs
 * @registers: size of the register file
 * @output_register: the first of @outputs consecutive result registers
 * @range_register: the result of HRPINN_ENTRY_RANGE
 * @ops: number of ops in each entry
 * @parameters: of the model; only shown
 * @error: the compiler's measured error, as the bits of a float; only shown
 * @padding: must be zero
 * @summary: the network's shape in printable ASCII, NUL-padded; only shown
 */
struct hrpinn_header {
	__u32 magic;
	__u32 version;
	__u32 size;
	__u32 flags;
	__aligned_u64 step;
	__aligned_u64 step_ns;
	__u32 states;
	__u32 inputs;
	__u32 outputs;
	__u32 registers;
	__u32 output_register;
	__u32 range_register;
	__u32 ops[HRPINN_ENTRIES];
	__u32 parameters;
	__u32 error;
	__u32 padding[5];
	char summary[HRPINN_SUMMARY_SIZE];
};

/* The signal stays within [low, high]. */
#define HRPINN_SIGNAL_BOUNDED (1 << 0)
/* The signal wraps around into [low, high), as an angle does. */
#define HRPINN_SIGNAL_WRAPS (1 << 1)

/**
 * struct hrpinn_signal - a state, an input or an output
 * @name: NUL-padded and NUL-terminated, without control characters
 * @low: lower limit, as the bits of a double; may be infinite if only bounded
 * @high: upper limit, likewise
 * @flags: at most one of HRPINN_SIGNAL_*
 * @padding: must be zero
 */
struct hrpinn_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	__aligned_u64 low;
	__aligned_u64 high;
	__u32 flags;
	__u32 padding;
};

/*
 * Below, y[j] is register dst + j and x[i] is register src[0] + i. The operands
 * of a scalar op are a = value[0] * register src[0] + value[1] and, if it has
 * two, b = value[2] * register src[1] + value[3]. Such an op has as many inputs
 * as operands, and one output.
 */
enum hrpinn_opcode {
	/* y = value[3] + sum over k < inputs of value[k] * register src[k]; at most 3 terms */
	HRPINN_OP_SUM,
	HRPINN_OP_MUL,
	HRPINN_OP_DIV,
	HRPINN_OP_MIN, /* these two give NaN if either operand is NaN */
	HRPINN_OP_MAX,
	HRPINN_OP_SQRT,
	HRPINN_OP_ABS,
	HRPINN_OP_SIGN,
	HRPINN_OP_SIN,
	HRPINN_OP_COS,
	HRPINN_OP_TANH,
	HRPINN_OP_EXP,
	HRPINN_OP_LOG,
	/* y = a, and the entry faults unless that is finite */
	HRPINN_OP_CHECK,
	/* y = state src[0] - state src[1], taken in double precision */
	HRPINN_OP_DIFFERENCE,
	/* y = w * state src[0] modulo 2 pi, likewise; value[0..2) are the double w */
	HRPINN_OP_PHASE,
	/* y = value[0] + w . x; data: float w[inputs] */
	HRPINN_OP_DOT,
	/* y = b + x W; data: float b[outputs], W[inputs][outputs] */
	HRPINN_OP_DENSE,
	/* y[j] = sum over i of curve_ij(x[i]); data: see struct hrpinn_curve */
	HRPINN_OP_PIECES,
	/* y[i] = curve(x[i]); data: as for pieces with one input and one output */
	HRPINN_OP_MAP,
	/* y = a piecewise affine function of x[0] and x[1]; data: struct hrpinn_regions */
	HRPINN_OP_REGIONS,
	/* y = a polynomial of x[0] and x[1], where there is one; data: struct hrpinn_patch */
	HRPINN_OP_PATCHES,
	/*
	 * states = c + states A + r B in double precision, where r lists registers; a fault
	 * if a state would be no finite float. States below 2^-100 become 0. Steps only.
	 * Data: double c[states], A[states][states], B[inputs][states]; __u16 r[inputs].
	 */
	HRPINN_OP_ADVANCE,
	/* Clamps or wraps state src[0] as its signal says. Steps only. */
	HRPINN_OP_LIMIT,
	HRPINN_OPCODES
};

/* Dense: results that are not positive become 0. */
#define HRPINN_OP_RELU (1 << 0)
/* Dense with ReLU: a hint that many inputs are 0. It changes no result. */
#define HRPINN_OP_SPARSE (1 << 1)

/*
 * Dense and pieces ops may work on whole vectors of this many floats. They spoil
 * the registers up to the next multiple of it after dst, and their data ends in
 * this many spare floats.
 */
#define HRPINN_LANES 8

/**
 * struct hrpinn_op - one op; what its code does not use must be zero
 * @code: enum hrpinn_opcode
 * @flags: HRPINN_OP_RELU, HRPINN_OP_SPARSE
 * @inputs: how many values it reads
 * @outputs: how many registers it writes; they do not overlap those it reads
 * @dst: the first of them
 * @src: registers, or states where the code says so
 * @skip: patches: how many of the next ops are left out when there is a patch
 * @same: 0 if the data lies after that of all earlier ops, or else 1 + the
 *	number of an earlier op with the same data, code and shape
 * @data: offset of its data, a multiple of 16
 * @size: of its data
 * @count: pieces and map: buckets, a power of two; regions and patches: cells along each axis
 * @value: floats. Regions and patches: scale and offset for x[0], then for x[1].
 */
struct hrpinn_op {
	__u16 code;
	__u16 flags;
	__u16 inputs;
	__u16 outputs;
	__u16 dst;
	__u16 src[3];
	__u16 skip;
	__u16 same;
	__u32 data;
	__u32 size;
	__u32 count;
	__u32 value[4];
};

/*
 * Tables are indexed without converting a float: fma(x, scale, offset) is meant
 * to be 1.5 * 2^23 plus the number of a bucket or cell, so that its bits are
 * HRPINN_BUCKET_ZERO plus that number.
 */
#define HRPINN_BUCKET_ZERO 0x4b400000
#define HRPINN_MAX_BUCKETS 4096
#define HRPINN_MAX_CELLS 1024
#define HRPINN_MAX_PIECES 65536
/* In an index: the bucket holds more than one piece. */
#define HRPINN_SEARCH 0xffffffff

/**
 * struct hrpinn_curve - the piecewise cubics that leave one input
 * @scale: finds the bucket
 * @offset: likewise
 * @pieces: their number, at least 1
 * @starts: where float start[pieces] lies, counted from the op's data
 *
 * The data is one of these for each input, then __u32 index[inputs][buckets],
 * then for each input its starts followed by its pieces. A piece is the floats
 * origin and c[4][outputs], for sum over k of c[k] (x - origin)^k. The index
 * gives where a bucket's piece lies. For HRPINN_SEARCH, and outside the buckets,
 * the piece is the last that starts at or before x, or else the first.
 */
struct hrpinn_curve {
	__u32 scale;
	__u32 offset;
	__u32 pieces;
	__u32 starts;
};

/**
 * struct hrpinn_plane - a split of a tree, or one output of a leaf
 * @a: float
 * @b: float
 * @c: float
 * @child: a split leads to child[1] if a x[0] + c < b x[1], and else to child[0]
 *
 * A leaf is one plane for each output, with y = a x[0] + b x[1] + c.
 */
struct hrpinn_plane {
	__u32 a;
	__u32 b;
	__u32 c;
	__u16 child[2];
};

#define HRPINN_MAX_LEVELS 29

/**
 * struct hrpinn_regions - a grid with a binary tree in each cell
 * @planes: their number
 * @levels: of the deepest tree
 * @level_start: the first split of each level, and then the first leaf. The
 *	children of a split lie in later levels or among the leaves.
 *
 * The planes follow, and then __u16 root[cells][cells]. The cells on the border
 * reach to infinity.
 */
struct hrpinn_regions {
	__u16 planes;
	__u16 levels;
	__u16 level_start[HRPINN_MAX_LEVELS + 1];
};

#define HRPINN_PATCH_DEGREE 4
#define HRPINN_PATCH_TERMS 15

/**
 * struct hrpinn_patch - one output in one cell; the data is [cells][cells][outputs] of them
 * @missing: 1 in a cell's first patch if the next ops are to compute y, else 0
 * @c: floats, of u^i v^j by i and then j, with i + j <= 4. In a cell, u and v
 *	run from -1/2 to 1/2.
 */
struct hrpinn_patch {
	__u32 missing;
	__u32 c[HRPINN_PATCH_TERMS];
};

#endif /* _UAPI_HRPINN_PROGRAM_H */
