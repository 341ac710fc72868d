/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the parts of the verifier share. */
#ifndef HRPINN_ENGINE_VERIFY_H
#define HRPINN_ENGINE_VERIFY_H

#include "op.h"

#define SIGNAL_LIMITS (HRPINN_SIGNAL_BOUNDED | HRPINN_SIGNAL_WRAPS)

/* Causes that several checks give. */
#define wrong_size "the size of an op's data does not suit its shape"
#define wrong_width "an op has the wrong number of inputs or outputs"
#define not_finite "a constant or weight is not finite"
#define unused_field "an op sets a field or flag that its code does not use"
#define no_such_state "an op names a state that the program does not have"

/* For loops over tables, at their @turn. */
static inline void pause_at_times(__u64 turn)
{
	if (turn % 1024 == 1023)
		hrpinn_verify_pause();
}

/* The offset at which data may start. */
static inline __u32 hrpinn_ops_end(const struct hrpinn_header *program)
{
	__u32 end = sizeof(*program) + hrpinn_signal_count(program) * sizeof(struct hrpinn_signal) +
		    (program->hidden + program->tunables + program->constants) * sizeof(__u64);

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		end += program->ops[entry] * sizeof(struct hrpinn_op);
	return end;
}

/* Each gives the cause of a refusal as static text, or NULL. */
const char *hrpinn_check_header(const struct hrpinn_header *program, size_t size, bool *too_large);
/* That no op of sound ones reads a register without a value. Sets @op if one is at fault. */
const char *hrpinn_check_flow(const struct hrpinn_header *program, int *op);

#endif /* HRPINN_ENGINE_VERIFY_H */
