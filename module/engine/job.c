// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "job.h"
#include "machine.h"

#define PLAN_FLAGS                                                                    \
	(HRPINN_PLAN_FIRST_ROW | HRPINN_PLAN_CHECK_RANGE | HRPINN_PLAN_COUNT_CYCLES | \
	 HRPINN_PLAN_MASK_IRQS | HRPINN_PLAN_DOUBLES | HRPINN_PLAN_CONTINUE)

/* Estimated U74 cycles that the verifier's costs leave out. */
#define ATOMIC_LOOP_COST 16
#define LOOP_COST 44
#define VALUE_COST 4
#define TRAJECTORY_COST 200

const char *hrpinn_plan_check(const struct hrpinn_header *program,
			      const struct hrpinn_ioc_plan *plan, __u64 count)
{
	if (plan->flags & ~PLAN_FLAGS || plan->padding)
		return "unknown flags";
	if (!count || count > HRPINN_MAX_TRAJECTORIES)
		return "a batch holds from 1 to 2^24 trajectories";
	if (count > 1 && plan->flags & HRPINN_PLAN_CONTINUE)
		return "only a single trajectory can continue";
	if (plan->steps > HRPINN_MAX_STEPS / count)
		return "a call takes at most 2^48 steps";
	if (plan->input_rows > HRPINN_MAX_STEPS / count + 1)
		return "a call reads at most 2^48 rows of inputs";
	if (program->states && !plan->state)
		return "the program has states, but no state was given";
	if (program->inputs && (!plan->inputs || !plan->input_rows))
		return "the program has inputs, but no row of them was given";
	if (!plan->rows && hrpinn_plan_rows(plan->steps, plan->every, plan->flags))
		return "rows were asked for, but no room for them was given";
	return NULL;
}

__u32 hrpinn_fault_error(const struct hrpinn_header *program, __u32 fault, const double *state)
{
	__u32 i;

	if (!fault)
		return 0;
	if (fault == HRPINN_FAULT_INPUT)
		return EDOM;

	/* A run keeps its last finite state, so any other is the one it was given. */
	for (i = 0; i < program->states; i++) {
		__u64 bits;

		__builtin_memcpy(&bits, &state[i], sizeof(bits));
		if (!bits_fit_float(bits))
			return EDOM;
	}
	return ERANGE;
}

static __u32 step_cost(const struct hrpinn_job *job)
{
	__u32 cost = (job->machine->atomic ? ATOMIC_LOOP_COST : LOOP_COST) +
		     job->cost[HRPINN_ENTRY_STEP] +
		     VALUE_COST * (job->program->states + job->program->inputs);

	return job->flags & HRPINN_PLAN_CHECK_RANGE ? cost + job->cost[HRPINN_ENTRY_RANGE] : cost;
}

static __u32 row_cost(const struct hrpinn_job *job)
{
	return job->cost[HRPINN_ENTRY_OUTPUT] +
	       VALUE_COST * (hrpinn_row_width(job->program) + job->program->outputs +
			     job->program->hidden);
}

static __u32 first_row_cost(const struct hrpinn_job *job)
{
	return job->row_cost + job->step_cost - job->cost[HRPINN_ENTRY_STEP];
}

static __u32 trajectory_cost(const struct hrpinn_job *job)
{
	return TRAJECTORY_COST + VALUE_COST * (job->program->states + 2 * job->program->hidden);
}

__u32 hrpinn_job_stride(const struct hrpinn_job *job)
{
	return job->step_cost + job->row_cost;
}

__u32 hrpinn_job_stride_misses(const struct hrpinn_job *job)
{
	return job->machine->most_misses;
}

/*
 * The most steps that fit in @budget with their rows. An average would not do:
 * the outputs may cost a thousand times what a step does.
 */
static __u64 affordable_steps(const struct hrpinn_job *job, __u64 budget)
{
	__u64 step = job->step_cost, row = job->row_cost;
	__u64 steps = budget / step, to_row = job->every - job->run.phase;

	if (job->every == 1)
		return budget / (step + row);
	if (!job->every || to_row > steps)
		return steps;
	if (to_row * step + row > budget)
		return to_row - 1;
	if (job->every > steps)
		return to_row;
	budget -= to_row * step + row;
	return to_row + budget / (job->every * step + row) * job->every;
}

static void copy_state(const struct hrpinn_job *job, double *to, const double *from)
{
	__u32 i;

	for (i = 0; i < job->program->states; i++)
		__builtin_memcpy(&to[i], &from[i], sizeof(*to));
}

void hrpinn_job_prepare(const struct hrpinn_job *job, __u64 number, struct hrpinn_run *run,
			double *state)
{
	const struct hrpinn_header *program = job->program;
	__u64 rows = hrpinn_plan_rows(job->steps, job->every, job->flags);
	size_t size = hrpinn_number_size(job->flags);

	copy_state(job, state, job->start);
	*run = (struct hrpinn_run){
		.state = state,
		.input_rows = 1,
		.every = job->every,
		.phase = job->phase,
	};
	if (program->inputs) {
		run->inputs = (const float *)((const char *)job->inputs +
					      number * job->input_rows * program->inputs * size);
		run->input_rows = job->input_rows;
	}
	if (job->rows)
		run->rows = (float *)((char *)job->rows +
				      number * rows * hrpinn_row_width(program) * size);
	if (job->flags & HRPINN_PLAN_FIRST_ROW)
		run->flags |= HRPINN_RUN_FIRST_ROW;
	if (job->flags & HRPINN_PLAN_CHECK_RANGE)
		run->flags |= HRPINN_RUN_CHECK_RANGE;
	if (job->flags & HRPINN_PLAN_DOUBLES)
		run->flags |= HRPINN_RUN_DOUBLES;
}

static void begin_trajectory(struct hrpinn_job *job)
{
	job->taken = 0;
	if (!(job->flags & HRPINN_PLAN_CONTINUE))
		hrpinn_machine_reset(job->machine);
	hrpinn_job_prepare(job, job->ended, &job->run, job->state);
}

void hrpinn_job_start(struct hrpinn_job *job)
{
	job->step_cost = step_cost(job);
	job->row_cost = row_cost(job);
	job->ended = 0;
	job->faults = 0;
	job->steps_taken = 0;
	job->rows_written = 0;
	job->misses = 0;
	job->out_of_range = false;
	begin_trajectory(job);
}

void hrpinn_job_cut(struct hrpinn_job *job)
{
	struct hrpinn_ioc_outcome outcome = {
		.steps = job->taken,
		.error = hrpinn_fault_error(job->program, job->run.fault, job->run.state),
		.out_of_range = job->run.out_of_range,
	};

	if (!(job->run.flags & HRPINN_RUN_FIRST_ROW))
		outcome.rows = hrpinn_plan_rows(job->phase + job->taken, job->every, job->flags);
	if (job->finals)
		copy_state(job, job->finals + job->ended * job->program->states, job->state);
	if (job->outcomes)
		job->outcomes[job->ended] = outcome;

	job->faults += !!outcome.error;
	job->rows_written += outcome.rows;
	job->out_of_range |= job->run.out_of_range;
	if (++job->ended < job->count)
		begin_trajectory(job);
}

/* Takes the present trajectory as far as @budget allows, or a stride if @forced. */
static __u64 advance_trajectory(struct hrpinn_job *job, __u64 budget, bool forced)
{
	__u64 spent = job->run.flags & HRPINN_RUN_FIRST_ROW ? first_row_cost(job) : 0;
	__u64 phase = job->run.phase, steps = 0;

	if (spent > budget && !forced)
		return 0;
	if (spent < budget)
		steps = affordable_steps(job, budget - spent);
	if (!steps && !spent) {
		if (!forced)
			return 0;
		steps = 1;
	}
	if (steps > job->steps - job->taken)
		steps = job->steps - job->taken;

	steps = hrpinn_machine_run(job->machine, &job->run, steps);
	job->taken += steps;
	job->steps_taken += steps;
	spent += steps * job->step_cost;
	spent += hrpinn_plan_rows(phase + steps, job->every, 0) * job->row_cost;

	if (job->machine->misses_left < 0) {
		job->run.fault = HRPINN_FAULT_NONE;
		return spent;
	}
	if (job->run.fault) {
		hrpinn_job_cut(job);
		return spent + hrpinn_job_stride(job) + trajectory_cost(job);
	}
	if (job->taken == job->steps) {
		hrpinn_job_cut(job);
		return spent + trajectory_cost(job);
	}
	return spent;
}

/* The one loop over trajectories. */
__u64 hrpinn_job_advance(struct hrpinn_job *job, __u32 budget, __u64 misses)
{
	__s64 *left = &job->machine->misses_left;
	__u64 spent = 0, more;

	*left = (__s64)misses;
	do {
		more = advance_trajectory(job, budget - spent, !spent);
		spent += more;
	} while (more && spent < budget && *left >= 0 && !hrpinn_job_done(job));
	job->misses += *left < 0 ? misses : misses - *left;
	*left = HRPINN_ANY_MISSES;
	return spent;
}
