// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of ops as data, and what follows from it. */
#include "op.h"

#define PAIR(least, most) { least, most }
#define SIMPLE_TYPE(code, title, from, to, in, out, used, time)                         \
	[HRPINN_OP_##code] = { #title,	     READS_##from,   WRITES_##to,   { in, in }, \
			       { out, out }, .values = used, .cycles = time },
#define SHAPED_TYPE(code, title, from, to, in, out, counts, used, data) \
	[HRPINN_OP_##code] = { #title,                                  \
			       READS_##from,                            \
			       WRITES_##to,                             \
			       PAIR in,                                 \
			       PAIR out,                                \
			       PAIR counts,                             \
			       .values = used,                          \
			       .has_data = data,                        \
			       .cost = hrpinn_cost_##title,             \
			       .check = hrpinn_check_##title },

const struct op_type hrpinn_op_types[HRPINN_OPCODES] = { HRPINN_OP_TABLE(SIMPLE_TYPE,
									 SHAPED_TYPE) };

#define ROW(code, ...) ROW_##code,
#define HAS_COST(code, title, from, to, in, out, used, time) \
	_Static_assert(time > 0, #title " has a cost");

enum {
	HRPINN_OP_TABLE(ROW, ROW) ROWS
};

_Static_assert((int)ROWS == (int)HRPINN_OPCODES, "every op has one row");
HRPINN_OP_TABLE(HAS_COST, OP_IGNORE)

__u32 hrpinn_op_cost(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return op_type(op)->cost ? op_type(op)->cost(program, op) : op_type(op)->cycles;
}

__u32 hrpinn_op_sources(const struct hrpinn_op *op)
{
	return op_type(op)->reads == READS_TERMS ? 1 + 2 * op->count : op->inputs;
}

__u32 hrpinn_op_source(const struct hrpinn_header *program, const struct hrpinn_op *op, __u32 k)
{
	const struct hrpinn_term *term = op_data(program, op);

	switch (op_type(op)->reads) {
	case READS_VECTOR:
	case READS_BLOCK:
		return op->src[0] + k;
	case READS_LIST:
		return advance_list(program, op)[k];
	case READS_TERMS:
		if (!k)
			return op->src[0];
		term += (k - 1) / 2;
		return k % 2 && term->factor != HRPINN_NO_FACTOR ? term->factor : term->x;
	default:
		return op->src[k];
	}
}
