// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/simd.h"

/* Steps that each trajectory takes alone when the SIMD batch is held up. */
#define DETOUR 16
/* Values that can be copied to and from a network's ops in the time that one scalar op saves. */
#define COPIES_PER_OP 6

bool hrpinn_simd_pays(const struct hrpinn_header *program)
{
	const struct hrpinn_op *op = hrpinn_ops(program);
	long gain = 0;

	for (__u32 k = 0; k < program->ops[HRPINN_ENTRY_STEP]; k += 1 + op[k].skip)
		gain += op_is_vector(&op[k]) ? -(op[k].inputs + op[k].outputs) : COPIES_PER_OP;
	return VECTOR_FLOATS > 1 && gain > 0 && !program->hidden && !program->history;
}

struct group {
	struct hrpinn_run run[SIMD_LANES];
	__u64 taken[SIMD_LANES];
	double state[SIMD_LANES][HRPINN_MAX_STATES];
};

/* A fault or a missing patch holds it up. Gives whether all trajectories are still in step. */
static bool drive(struct hrpinn_machine *simd, const struct hrpinn_job *job, struct group *group)
{
	__u32 wanted = MIN(job->steps - group->taken[0], UINT32_MAX);
	__u32 taken = hrpinn_machine_run_simd(simd, group->run, wanted);
	bool held_up = group->run->fault, in_step = true;

	group->run->fault = HRPINN_FAULT_NONE;
	for (int lane = 0; lane < SIMD_LANES; lane++) {
		group->taken[lane] += taken;
		if (held_up)
			group->taken[lane] += hrpinn_machine_run(job->machine, &group->run[lane],
								 MIN(wanted - taken, DETOUR));
		in_step &= !group->run[lane].fault;
	}
	return in_step;
}

/* The job ends each trajectory itself, from wherever the SIMD batch has brought it. */
static void finish_trajectory(struct hrpinn_job *job, struct group *group, int lane)
{
	struct hrpinn_run *run = &group->run[lane];

	while (!run->fault && group->taken[lane] < job->steps)
		group->taken[lane] += hrpinn_machine_run(
			job->machine, run, MIN(job->steps - group->taken[lane], UINT32_MAX));
	memcpy(job->state, run->state, job->program->states * sizeof(*job->state));
	job->run = *run;
	job->taken = group->taken[lane];
	job->steps_taken += job->taken;
	hrpinn_job_cut(job);
}

void hrpinn_simd_finish(struct hrpinn_machine *simd, struct hrpinn_job *job)
{
	struct group group;

	while (simd && job->count - job->ended >= SIMD_LANES) {
		for (int lane = 0; lane < SIMD_LANES; lane++) {
			hrpinn_job_prepare(job, job->ended + lane, &group.run[lane],
					   group.state[lane]);
			group.taken[lane] = 0;
		}
		while (drive(simd, job, &group) && group.taken[0] < job->steps)
			;
		for (int lane = 0; lane < SIMD_LANES; lane++)
			finish_trajectory(job, &group, lane);
	}
	while (!hrpinn_job_done(job))
		hrpinn_job_advance(job, UINT32_MAX, HRPINN_ANY_MISSES);
}
