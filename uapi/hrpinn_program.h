/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The program format: what the compiler emits and the kernel verifies and runs.
 *
 * An image is little-endian and holds, in this order: the header; one signal for
 * each state, input, output and tunable parameter; the ops; a double for each hidden
 * value, tunable parameter and constant; and the data that ops refer to. Offsets
 * count bytes from the start of the image. Reals are IEEE 754; those that code
 * without a floating-point unit handles are declared as their bits.
 *
 * Ops work on two files of registers. Physics uses the doubles:
 *
 *	states, hidden values, inputs, inputs at the step's end, tunables, constants, scratch
 *
 * and networks use the floats, which start with the floats nearest to those doubles:
 *
 *	states, inputs, inputs at the step's end, scratch
 *
 * The inputs at the step's end exist only with HRPINN_PROGRAM_INTERPOLATES. Only scratch
 * is an op's destination, and it keeps no value from one entry to the next, except under
 * HRPINN_PROGRAM_OUTPUTS_FIRST. States, hidden values, inputs and outputs must be within
 * the range of a float.
 *
 * Format 1 is the part of format 2 that names no double register. A bare network needs
 * no more than that.
 */
#ifndef _UAPI_HRPINN_PROGRAM_H
#define _UAPI_HRPINN_PROGRAM_H

#include <linux/types.h>

#define HRPINN_PROGRAM_MAGIC 0x47505248 /* "HRPG" */
#define HRPINN_PROGRAM_VERSION 1 /* the format that every module runs */
#define HRPINN_PROGRAM_VERSION_2 2

#define HRPINN_MAX_STATES 128
#define HRPINN_MAX_INPUTS 1024
#define HRPINN_MAX_OUTPUTS 2048
#define HRPINN_MAX_TUNABLES 1024
#define HRPINN_MAX_HIDDEN 8192
#define HRPINN_MAX_HISTORY (1 << 19) /* doubles, of all delay lines together */
#define HRPINN_MAX_WIDTH 1024 /* inputs or outputs of one op */
#define HRPINN_MAX_REGISTERS 16384 /* of floats, of double constants, and of double scratch */
#define HRPINN_MAX_OPS 65535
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
/*
 * A step follows the outputs for the same states and inputs, and may read what they left in
 * scratch. A controller's commands can then go out before the model predicts. Format 2 only.
 */
#define HRPINN_PROGRAM_OUTPUTS_FIRST (1 << 2)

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
 * @version: HRPINN_PROGRAM_VERSION or HRPINN_PROGRAM_VERSION_2
 * @size: of the whole image
 * @flags: HRPINN_PROGRAM_*
 * @step: the time step in seconds, as the bits of a double; 0 for a bare network
 * @step_ns: the same, rounded to nanoseconds
 * @states: number of states; 0 for a bare network
 * @inputs: number of inputs
 * @outputs: number of outputs
 * @registers: size of the file of floats
 * @output_register: format 1: the first of @outputs consecutive floats; format 2: 0
 * @range_register: the result of HRPINN_ENTRY_RANGE: a float in format 1, a double in 2
 * @ops: number of ops in each entry
 * @parameters: of the model; only shown
 * @error: the compiler's measured error, as the bits of a float; only shown
 * @tunables: number of parameters that can be set while it runs. In format 1, this and
 *	the next four are 0.
 * @hidden: number of values that are carried like states, but by the machine
 * @constants: number of double registers that never change
 * @scratch: number of double registers that ops write
 * @history: doubles in all delay lines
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
	__u16 tunables;
	__u16 hidden;
	__u16 constants;
	__u16 scratch;
	__u32 history;
	__u32 padding[2];
	char summary[HRPINN_SUMMARY_SIZE];
};

/* The signal stays within [low, high]. */
#define HRPINN_SIGNAL_BOUNDED (1 << 0)
/* The signal wraps around into [low, high), as an angle does. */
#define HRPINN_SIGNAL_WRAPS (1 << 1)
/* A state has a declared starting value. This and the next three need format 2. */
#define HRPINN_SIGNAL_STARTS (1 << 2)
/* An input may be NaN, for a sample that is missing. */
#define HRPINN_SIGNAL_OPTIONAL (1 << 3)
/* An output is positive while an alarm is up. */
#define HRPINN_SIGNAL_ALARM (1 << 4)
/* An output is an element of a Jacobian. */
#define HRPINN_SIGNAL_JACOBIAN (1 << 5)

/**
 * struct hrpinn_signal - a state, an input, an output or a tunable parameter
 * @name: NUL-padded and NUL-terminated, without control characters
 * @low: lower limit, as the bits of a double; may be infinite if only bounded
 * @high: upper limit, likewise
 * @flags: HRPINN_SIGNAL_*; never both bounded and wrapping
 * @source: format 2: the double register of an output, or the tunable or constant that a
 *	state with HRPINN_SIGNAL_STARTS starts from. Otherwise 0.
 */
struct hrpinn_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	__aligned_u64 low;
	__aligned_u64 high;
	__u32 flags;
	union {
		__u32 source;
		__u32 padding; /* its name in format 1 */
	};
};

/*
 * Up to HRPINN_OP_LIMIT, y[j] is float dst + j and x[i] is float src[0] + i. The operands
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
	/* y[j] = value[j] + w[j] . x, for one output or two; data: float w[outputs][inputs] */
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
	 * if a state would be no finite float. States below 2^-100 (format 1) or 2^-300
	 * become 0. Steps only.
	 * Data: double c[states], A[states][states], B[inputs][states]; __u16 r[inputs].
	 */
	HRPINN_OP_ADVANCE,
	/* Clamps or wraps state src[0] as its signal says. Steps only. */
	HRPINN_OP_LIMIT,

	/* Format 2. Here y is double dst, and a, b and c are the doubles src[0..inputs). */

	/* y = a + the sum of count terms; data: struct hrpinn_term[count] */
	HRPINN_OP_TERMS,
	HRPINN_OP_QUOTIENT, /* y = a / b */
	HRPINN_OP_ROOT,
	HRPINN_OP_INVERSE_ROOT, /* y = 1 / sqrt a */
	HRPINN_OP_MAGNITUDE,
	HRPINN_OP_SIGNUM,
	HRPINN_OP_FLOOR,
	HRPINN_OP_MISSING, /* y = 1 if a is NaN, else 0 */
	HRPINN_OP_SINCOS, /* y[0] = sin a, y[1] = cos a */
	HRPINN_OP_HYPERBOLIC, /* y = tanh a */
	HRPINN_OP_EXPONENTIAL,
	HRPINN_OP_LOGARITHM,
	HRPINN_OP_POWER, /* y = a^b */
	HRPINN_OP_ATAN2,
	HRPINN_OP_LESSER, /* these three give NaN if either operand is NaN */
	HRPINN_OP_GREATER,
	HRPINN_OP_LESS, /* y = a < b ? 1 : 0 */
	HRPINN_OP_SELECT, /* y = a ? b : c, or NaN if a is */
	HRPINN_OP_OUTSIDE, /* y = b <= a && a <= c ? 0 : 1 */
	HRPINN_OP_BOUND, /* y = a, held within [b, c] if it is finite */
	HRPINN_OP_WRAP, /* y = a, wrapped into [b, c) if it is finite */
	/* y = 1 / a if |a| > 2^-46 |b| and (a < 0) == (c < 0), or else NaN: a singular matrix */
	HRPINN_OP_PIVOT,
	/* y = the last i in [0, count - 2] with knot[i] <= a, or 0; data: double knot[count] */
	HRPINN_OP_INTERVAL,
	/* y = element[a], or the nearest that exists; data: double element[count] */
	HRPINN_OP_ELEMENT,
	/*
	 * y = what a delay line was given a steps ago, or at the first step if that is later;
	 * for the present step, b. The line is the count doubles of history from number
	 * value[0] on. Its count is a power of two, and a is held below that.
	 */
	HRPINN_OP_PAST,
	/* Gives a to such a line. Steps only. */
	HRPINN_OP_PUSH,
	/* float dst = a; a fault unless that is finite */
	HRPINN_OP_NARROW,
	/* y = float src[0] */
	HRPINN_OP_WIDEN,
	/*
	 * The states and hidden values all become the scratch from src[0] on, or none does
	 * and it is a fault, as for HRPINN_OP_ADVANCE. Only as the last op of a step.
	 */
	HRPINN_OP_COMMIT,
	/* y[i] = x[i] within its limits, or NaN; data: float low and high for each input */
	HRPINN_OP_CLAMP,
	/*
	 * y[i] = sum over k of c[k] x[i]^k; data: float c[count][4], for a power of two of cells.
	 * The cell is floor(fma(x[i], value[0], value[1])) - 2048, or else the nearest that exists.
	 */
	HRPINN_OP_UNIFORM,
	/* As patches, for three or four inputs; data: struct hrpinn_hypergrid */
	HRPINN_OP_HYPERPATCHES,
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
 * @count: pieces and map: buckets, a power of two; regions and patches: cells along each axis;
 *	others: as their code says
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

#define HRPINN_MAX_TERMS 4
#define HRPINN_MAX_ELEMENTS 65536
#define HRPINN_NO_FACTOR 0xffff

/**
 * struct hrpinn_term - adds to a sum, as sum = fma(weight * factor, x, sum)
 * @weight: the bits of a finite double
 * @factor: a double register, or HRPINN_NO_FACTOR for 1
 * @x: a double register
 * @padding: must be zero
 */
struct hrpinn_term {
	__aligned_u64 weight;
	__u16 factor;
	__u16 x;
	__u32 padding;
};

/*
 * Tables are indexed without converting a float: fma(x, scale, offset) is meant
 * to be 1.5 * 2^23 plus the number of a bucket or cell, so that its bits are
 * HRPINN_BUCKET_ZERO plus that number.
 */
#define HRPINN_BUCKET_ZERO 0x4b400000
#define HRPINN_MAX_BUCKETS 4096
#define HRPINN_MAX_UNIFORM 2048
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

#define HRPINN_HYPERPATCH_WORDS(inputs) ((inputs) == 3 ? 36 : 71)

/**
 * struct hrpinn_hypergrid - the start of the data of hyperpatches; unused axes are zero
 * @scale: floats. Along axis i, cell k is where fma(x[i], scale[i], offset[i]) rounds to k.
 * @offset: likewise
 * @cells: along each axis
 * @stride: the words from one cell to the next along each axis; the last axis is contiguous
 *
 * Each cell then has a record for each output, like &struct hrpinn_patch but of
 * HRPINN_HYPERPATCH_WORDS(): its terms go by the first input's power, then the second's, and so on.
 */
struct hrpinn_hypergrid {
	__u32 scale[4];
	__u32 offset[4];
	__u32 cells[4];
	__u32 stride[4];
};

#endif /* _UAPI_HRPINN_PROGRAM_H */
