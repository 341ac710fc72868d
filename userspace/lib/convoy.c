// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "lib/convoy.h"

/* Steps that each trajectory takes alone when the convoy is held up. */
#define DETOUR 16
/* Values that can be copied to and from a network's ops in the time that one scalar op saves. */
#define COPIES_PER_OP 6

bool hrpinn_convoy_pays(const struct hrpinn_header *program)
{
	const struct hrpinn_op *op = hrpinn_ops(program);
	long gain = 0;

	for (__u32 k = 0; k < program->ops[HRPINN_ENTRY_STEP]; k += 1 + op[k].skip)
		gain += op_is_vector(&op[k]) ? -(op[k].inputs + op[k].outputs) : COPIES_PER_OP;
	return LANES > 1 && gain > 0;
}

struct group {
	struct hrpinn_run run[CONVOY_WAYS];
	__u64 taken[CONVOY_WAYS];
	double state[CONVOY_WAYS][HRPINN_MAX_STATES];
};

/* A fault or a missing patch holds it up. Gives whether all trajectories are still in step. */
static bool drive(struct hrpinn_machine *convoy, const struct hrpinn_job *job, struct group *group)
{
	__u32 wanted = MIN(job->steps - group->taken[0], UINT32_MAX);
	__u32 taken = hrpinn_machine_run_convoy(convoy, group->run, wanted);
	bool held_up = group->run->fault, in_step = true;

	group->run->fault = HRPINN_FAULT_NONE;
	for (int way = 0; way < CONVOY_WAYS; way++) {
		group->taken[way] += taken;
		if (held_up)
			group->taken[way] += hrpinn_machine_run(job->machine, &group->run[way],
								MIN(wanted - taken, DETOUR));
		in_step &= !group->run[way].fault;
	}
	return in_step;
}

/* The job ends each trajectory itself, from wherever the convoy has brought it. */
static void finish_trajectory(struct hrpinn_job *job, struct group *group, int way)
{
	struct hrpinn_run *run = &group->run[way];

	while (!run->fault && group->taken[way] < job->steps)
		group->taken[way] += hrpinn_machine_run(
			job->machine, run, MIN(job->steps - group->taken[way], UINT32_MAX));
	memcpy(job->state, run->state, job->program->states * sizeof(*job->state));
	job->run = *run;
	job->taken = group->taken[way];
	job->steps_taken += job->taken;
	hrpinn_job_cut(job);
}

void hrpinn_convoy_finish(struct hrpinn_machine *convoy, struct hrpinn_job *job)
{
	struct group group;

	while (convoy && job->count - job->ended >= CONVOY_WAYS) {
		for (int way = 0; way < CONVOY_WAYS; way++) {
			hrpinn_job_prepare(job, job->ended + way, &group.run[way],
					   group.state[way]);
			group.taken[way] = 0;
		}
		while (drive(convoy, job, &group) && group.taken[0] < job->steps)
			;
		for (int way = 0; way < CONVOY_WAYS; way++)
			finish_trajectory(job, &group, way);
	}
	while (!hrpinn_job_done(job))
		hrpinn_job_advance(job, UINT32_MAX, HRPINN_ANY_MISSES);
}
