/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a bound descriptor runs its program in, and the ioctls that do so. */
#ifndef HRPINN_WORKSPACE_H
#define HRPINN_WORKSPACE_H

#include "pace.h"

#define HRPINN_BUFFER_INPUT_BYTES 8192 /* or two rows, if those are more */
#define HRPINN_BUFFER_ROW_BYTES (44 << 10) /* and a first row */
#define HRPINN_BUFFER_FINALS 512
#define HRPINN_BUFFER_OUTCOMES 96

/*
 * A section cannot touch user memory, so everything passes through these
 * buffers, however long the call.
 */
struct hrpinn_workspace {
	struct hrpinn_runner *runner;
	u64 stamps[2];
	double state[HRPINN_MAX_STATES];
	void *inputs, *rows;
	size_t input_bytes;
	double finals[HRPINN_BUFFER_FINALS];
	struct hrpinn_ioc_outcome outcomes[HRPINN_BUFFER_OUTCOMES];
	struct hrpinn_pace pace;
	struct hrpinn_job job;
	u64 buffers[];
};

static_assert(HRPINN_BUFFER_ROW_BYTES >= HRPINN_MAX_ROW * sizeof(double));
static_assert(HRPINN_BUFFER_ROW_BYTES >= HRPINN_MAX_TUNABLES * sizeof(struct hrpinn_setting));
static_assert(HRPINN_BUFFER_FINALS >= 2 * HRPINN_MAX_STATES);

int hrpinn_ioctl_step(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user);
int hrpinn_ioctl_step_double(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user);
int hrpinn_ioctl_rollout(struct hrpinn_workspace *space, struct hrpinn_ioc_rollout __user *user);
int hrpinn_ioctl_batch(struct hrpinn_workspace *space, struct hrpinn_ioc_batch __user *user);

#endif /* HRPINN_WORKSPACE_H */
