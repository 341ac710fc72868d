/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The shape of each op, as the verifier, the machine and the compiler all need to know it. */
#ifndef HRPINN_ENGINE_OP_H
#define HRPINN_ENGINE_OP_H

#include "engine.h"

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

/* It reads the registers src[0..inputs). */
static inline bool op_is_scalar(const struct hrpinn_op *op)
{
	return op->code <= HRPINN_OP_CHECK;
}

/* It reads @inputs registers from src[0] on. */
static inline bool op_is_vector(const struct hrpinn_op *op)
{
	return op->code >= HRPINN_OP_DOT && op->code <= HRPINN_OP_PATCHES;
}

/* The registers from dst on that it writes or spoils. */
static inline __u32 op_extent(const struct hrpinn_op *op)
{
	if (op->code == HRPINN_OP_DENSE || op->code == HRPINN_OP_PIECES)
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

/* Worst-case U74 cycles with a warm cache, for an op whose data is sound. */
__u32 hrpinn_op_cost(const struct hrpinn_header *program, const struct hrpinn_op *op);

/* Why the data of @op, which lies in the image, is unsound, as static text; NULL if it is sound. */
const char *hrpinn_op_check_data(const struct hrpinn_header *program, const struct hrpinn_op *op);

#endif /* HRPINN_ENGINE_OP_H */
