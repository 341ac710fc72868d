/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A convoy is a machine that steps several trajectories of a batch side by side. */
#ifndef HRPINN_LIB_CONVOY_H
#define HRPINN_LIB_CONVOY_H

#include "module/engine/job.h"
#include "module/engine/machine.h"

#define CONVOY_WAYS 8

extern const struct machine_kind hrpinn_kind_convoy;

/* As hrpinn_machine_run(), for CONVOY_WAYS runs. A fault shows in the first, whichever had it. */
__u32 hrpinn_machine_run_convoy(struct hrpinn_machine *convoy, struct hrpinn_run *runs,
				__u32 steps);

/* Whether it is quicker for @program than one trajectory after another. */
bool hrpinn_convoy_pays(const struct hrpinn_header *program);

/* Carries out a job from its start, to the same bits as hrpinn_job_advance(). @convoy may be NULL. */
void hrpinn_convoy_finish(struct hrpinn_machine *convoy, struct hrpinn_job *job);

#endif /* HRPINN_LIB_CONVOY_H */
