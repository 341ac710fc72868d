/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the parts of the verifier share. */
#ifndef HRPINN_ENGINE_VERIFY_H
#define HRPINN_ENGINE_VERIFY_H

#include "engine.h"

/* The offset at which data may start. */
static inline __u32 hrpinn_ops_end(const struct hrpinn_header *program)
{
	__u32 end = sizeof(*program) + (program->states + program->inputs + program->outputs) *
					       sizeof(struct hrpinn_signal);

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		end += program->ops[entry] * sizeof(struct hrpinn_op);
	return end;
}

/* Each gives the cause of a refusal as static text, or NULL. */
const char *hrpinn_check_header(const struct hrpinn_header *program, size_t size, bool *too_large);
/* The fields of @op, apart from which registers hold values and where its data lies. */
const char *hrpinn_check_op(const struct hrpinn_header *program, const struct hrpinn_op *op);

#endif /* HRPINN_ENGINE_VERIFY_H */
