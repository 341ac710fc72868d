// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Estimates what native code gains on the U74, from the verifier's costs of the ops on the usual
 * path. The shares below were fitted to the benchmarks' plants.
 */
#include "model/hrpinn_native.h"
#include "module/engine/machine.h"
#include "runtime/handle.h"

/* The usual time of an op, as a share of its worst case. */
struct shares {
	double interpreted, native;
};

static const struct shares of_terms = { 0.55, 0.18 }, of_network = { 0.45, 0.37 },
			   of_others = { 0.35, 0.25 };

double hrpinn_native_gain(const struct hrpinn *handle)
{
	const struct hrpinn_header *program = handle->header;
	struct shares sum = { 20, 20 };

	if (!handle->machine)
		return 0;
	for (const struct hrpinn_op *op = hrpinn_ops(program);
	     op < hrpinn_entry_ops(program, HRPINN_ENTRY_RANGE); op += 1 + op->skip) {
		const struct shares *share = op->code == HRPINN_OP_TERMS ? &of_terms :
					     op_is_vector(op)		 ? &of_network :
									   &of_others;

		sum.interpreted += share->interpreted * hrpinn_op_cost(program, op);
		sum.native += share->native * hrpinn_op_cost(program, op);
	}
	return handle->machine->fused ? 1 : sum.interpreted / sum.native;
}
