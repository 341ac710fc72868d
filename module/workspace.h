/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a bound descriptor runs its program in, and the ioctls that do so. */
#ifndef HRPINN_WORKSPACE_H
#define HRPINN_WORKSPACE_H

#include "pace.h"

#define HRPINN_BUFFER_INPUTS 2048
#define HRPINN_BUFFER_ROWS 8192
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
	float inputs[HRPINN_BUFFER_INPUTS];
	float rows[HRPINN_BUFFER_ROWS + HRPINN_MAX_ROW]; /* and a first row */
	double finals[HRPINN_BUFFER_FINALS];
	struct hrpinn_ioc_outcome outcomes[HRPINN_BUFFER_OUTCOMES];
	struct hrpinn_pace pace;
	struct hrpinn_job job;
};

static_assert(HRPINN_BUFFER_INPUTS >= 2 * HRPINN_MAX_INPUTS);
static_assert(HRPINN_BUFFER_ROWS >= HRPINN_MAX_ROW);

int hrpinn_ioctl_step(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user);
int hrpinn_ioctl_rollout(struct hrpinn_workspace *space, struct hrpinn_ioc_rollout __user *user);
int hrpinn_ioctl_batch(struct hrpinn_workspace *space, struct hrpinn_ioc_batch __user *user);

#endif /* HRPINN_WORKSPACE_H */
