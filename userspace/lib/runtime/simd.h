/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A SIMD batch is a machine that steps several trajectories of a batch side by side. */
#ifndef HRPINN_LIB_SIMD_H
#define HRPINN_LIB_SIMD_H

#include "module/engine/job.h"
#include "module/engine/machine.h"

#define SIMD_LANES 8

extern const struct machine_kind hrpinn_kind_simd;

/* As hrpinn_machine_run(), for SIMD_LANES runs. A fault shows in the first, whichever had it. */
__u32 hrpinn_machine_run_simd(struct hrpinn_machine *simd, struct hrpinn_run *runs, __u32 steps);

/* Whether it is quicker for @program than one trajectory after another. */
bool hrpinn_simd_pays(const struct hrpinn_header *program);

/* Carries out a job from its start, to the same bits as hrpinn_job_advance(). @simd may be NULL. */
void hrpinn_simd_finish(struct hrpinn_machine *simd, struct hrpinn_job *job);

#endif /* HRPINN_LIB_SIMD_H */
