/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The shape of each op, as the verifier, the machine and the compiler all need to know it. */
#ifndef HRPINN_ENGINE_OP_H
#define HRPINN_ENGINE_OP_H

#include "engine.h"
#include "ops.h"

#define OP_SUM_TERMS 3
#define FEW_STATES 8 /* that an advance keeps in registers */

/* The bits of the least double that rounds to an infinite float. */
#define FLOAT_OVERFLOW 0x47effffff0000000ULL

static inline bool bits_are_finite(__u32 bits)
{
	return bits << 1 < 0xff000000;
}

/* Whether the bits of a double round to a finite float. */
static inline bool bits_fit_float(__u64 bits)
{
	return bits << 1 < FLOAT_OVERFLOW << 1;
}

static inline bool double_bits_are_finite(__u64 bits)
{
	return bits << 1 < 0xffe0000000000000ULL;
}

/* An integer that sorts as the double with these bits does. */
static inline __s64 double_bits_rank(__u64 bits)
{
	return bits >> 63 ? -(__s64)(bits << 1 >> 1) : (__s64)bits;
}

enum op_reads {
	READS_FLOATS, /* src[0..inputs) */
	READS_VECTOR, /* @inputs floats from src[0] on */
	READS_LIST, /* the states, and the floats that its data lists */
	READS_STATES, /* src[0..inputs) */
	READS_DOUBLES, /* src[0..inputs) */
	READS_TERMS, /* the double src[0], and those that its terms name */
	READS_BLOCK, /* @inputs doubles from src[0] on */
};

enum op_writes {
	WRITES_FLOATS, /* @outputs of them from dst on */
	WRITES_VECTORS, /* likewise, and spoils the rest of the last vector */
	WRITES_OR_SKIPS, /* likewise and skips the next ops, or writes nothing */
	WRITES_DOUBLES,
	WRITES_STATES, /* or something else that outlasts the step */
};

/* Worst-case U74 cycles with a warm cache, for an op that is sound. */
typedef __u32 op_cost_fn(const struct hrpinn_header *program, const struct hrpinn_op *op);
/* Why @op is unsound, as static text, or NULL. It fits its row, and its data lies in the image. */
typedef const char *op_check_fn(const struct hrpinn_header *program, const struct hrpinn_op *op);

/* A row of ops.h. A simple op has @cycles, and a shaped one @cost and @check. */
struct op_type {
	const char *name;
	enum op_reads reads;
	enum op_writes writes;
	__u32 inputs[2], outputs[2], count[2];
	__u32 values, cycles;
	bool has_data;
	op_cost_fn *cost;
	op_check_fn *check;
};

extern const struct op_type hrpinn_op_types[HRPINN_OPCODES];

#define OP_IGNORE(...)
#define OP_DECLARE(code, name, ...)    \
	op_cost_fn hrpinn_cost_##name; \
	op_check_fn hrpinn_check_##name;
HRPINN_OP_TABLE(OP_IGNORE, OP_DECLARE)

static inline const struct op_type *op_type(const struct hrpinn_op *op)
{
	return &hrpinn_op_types[op->code];
}

/* It gives one float from the floats src[0..inputs). */
static inline bool op_is_scalar(const struct hrpinn_op *op)
{
	return op_type(op)->reads == READS_FLOATS && op_type(op)->writes == WRITES_FLOATS;
}

static inline bool op_is_vector(const struct hrpinn_op *op)
{
	return op_type(op)->reads == READS_VECTOR;
}

static inline bool op_reads_doubles(const struct hrpinn_op *op)
{
	enum op_reads reads = op_type(op)->reads;

	return reads == READS_DOUBLES || reads == READS_TERMS || reads == READS_BLOCK;
}

static inline bool op_writes_doubles(const struct hrpinn_op *op)
{
	return op_type(op)->writes == WRITES_DOUBLES;
}

/* Whether format 1 lacks it. */
static inline bool op_is_double(const struct hrpinn_op *op)
{
	return op_reads_doubles(op) || op_writes_doubles(op);
}

/* The registers from dst on that it writes or spoils. */
static inline __u32 op_extent(const struct hrpinn_op *op)
{
	if (op_type(op)->writes == WRITES_VECTORS)
		return (op->outputs + HRPINN_LANES - 1) / HRPINN_LANES * HRPINN_LANES;
	return op->outputs;
}

static inline const void *op_data(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return (const char *)program + op->data;
}

/* Pieces and map: the inputs that have a curve of their own, and the outputs of each. */
static inline __u32 op_curves(const struct hrpinn_op *op)
{
	return op->code == HRPINN_OP_MAP ? 1 : op->inputs;
}

static inline __u32 op_curve_width(const struct hrpinn_op *op)
{
	return op->code == HRPINN_OP_MAP ? 1 : op->outputs;
}

static inline __u32 piece_size(__u32 width)
{
	return (1 + 4 * width) * sizeof(__u32);
}

/* Advance: the doubles that come before its list of registers. */
static inline __u32 advance_weights(__u32 states, __u32 inputs)
{
	return (1 + states + inputs) * states;
}

static inline const __u16 *advance_list(const struct hrpinn_header *program,
					const struct hrpinn_op *op)
{
	return (const __u16 *)((const __u64 *)op_data(program, op) +
			       advance_weights(program->states, op->inputs));
}

/* The registers that a sound op reads, in whichever file it reads, with repeats: how many, and each. */
__u32 hrpinn_op_sources(const struct hrpinn_op *op);
__u32 hrpinn_op_source(const struct hrpinn_header *program, const struct hrpinn_op *op, __u32 k);

op_cost_fn hrpinn_op_cost;

#endif /* HRPINN_ENGINE_OP_H */
