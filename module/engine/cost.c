// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Bounds on the cycles that the model of the U74 gives each op on its slowest path. */
#include "op.h"

#define SEARCH_STEP_COST 18

static __u32 curves_cost(const struct hrpinn_op *op, const struct hrpinn_curve *curve)
{
	__u32 cost = 40 + 3 * op->outputs;

	for (__u32 i = 0; i < op->inputs; i++) {
		cost += 110 + 6 * op_curve_width(op);
		for (__u32 left = curve[i % op_curves(op)].pieces; left > 1; left -= left / 2)
			cost += SEARCH_STEP_COST;
	}
	return cost;
}

__u32 hrpinn_op_cost(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	static const __u8 fixed[HRPINN_OPCODES] = {
		[HRPINN_OP_SUM] = 26,	[HRPINN_OP_MUL] = 22,	 [HRPINN_OP_DIV] = 44,
		[HRPINN_OP_MIN] = 36,	[HRPINN_OP_MAX] = 36,	 [HRPINN_OP_SQRT] = 42,
		[HRPINN_OP_ABS] = 18,	[HRPINN_OP_SIGN] = 34,	 [HRPINN_OP_SIN] = 110,
		[HRPINN_OP_COS] = 120,	[HRPINN_OP_TANH] = 140,	 [HRPINN_OP_EXP] = 110,
		[HRPINN_OP_LOG] = 140,	[HRPINN_OP_CHECK] = 26,	 [HRPINN_OP_DIFFERENCE] = 20,
		[HRPINN_OP_PHASE] = 56, [HRPINN_OP_LIMIT] = 150,
	};
	const struct hrpinn_regions *regions = op_data(program, op);
	__u32 blocks = (op->outputs + 15) / 16, states = program->states;

	switch (op->code) {
	case HRPINN_OP_DOT:
		return 90 + 3 * op->inputs;
	case HRPINN_OP_DENSE:
		return 20 + 6 * op->inputs + blocks * (30 + 10 * op->inputs) +
		       op->outputs * (3 + op->inputs);
	case HRPINN_OP_PIECES:
	case HRPINN_OP_MAP:
		return curves_cost(op, op_data(program, op));
	case HRPINN_OP_REGIONS:
		return 70 + 20 * regions->levels + 18 * op->outputs;
	case HRPINN_OP_PATCHES:
		return 40 + 45 * op->outputs;
	case HRPINN_OP_ADVANCE:
		if (states <= FEW_STATES)
			return 14 + 16 * states + (12 + states) * (states + op->inputs);
		return 40 + 24 * states + (states + 7) / 8 * (40 + 20 * (states + op->inputs));
	default:
		return fixed[op->code];
	}
}
