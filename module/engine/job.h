/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A job is a rollout or a batch that can be carried out a little at a time. It
 * gives the module and the library one meaning for every field of a plan.
 * job.c is integer code; only hrpinn_job_advance() reaches the floating-point
 * unit, through the machine.
 */
#ifndef HRPINN_ENGINE_JOB_H
#define HRPINN_ENGINE_JOB_H

#include <linux/errno.h>

#include "../../uapi/hrpinn.h"
#include "engine.h"

/**
 * struct hrpinn_job - trajectories of equal length from one state
 * @machine: runs them
 * @program: the machine's
 * @cost: the verifier's estimate for each entry
 * @count: their number, at least 1
 * @steps: of each
 * @start: the starting state
 * @inputs: @input_rows rows for each, of floats or, under HRPINN_PLAN_DOUBLES, doubles
 * @input_rows: at least 1, if there are inputs
 * @rows: receives hrpinn_plan_rows() rows for each
 * @every: as in a plan
 * @phase: steps since the last row, if the job continues an earlier one
 * @flags: HRPINN_PLAN_*
 * @finals: receives the last finite state of each; may be NULL or, for one, @start
 * @outcomes: receives how each ended; may be NULL
 * @step_cost: of a step, with the loop around it
 * @row_cost: of a row
 * @ended: trajectories that are over
 * @faults: those that a fault ended
 * @steps_taken: by all so far
 * @rows_written: by those that are over
 * @misses: times that there was no patch, so far
 * @out_of_range: one of those left the trained range
 * @taken: steps of the present trajectory
 * @run: the present trajectory
 * @state: its state
 *
 * The caller sets the fields down to @outcomes and calls hrpinn_job_start().
 */
struct hrpinn_job {
	struct hrpinn_machine *machine;
	const struct hrpinn_header *program;
	const __u32 *cost;
	__u64 count;
	__u64 steps;
	const double *start;
	const void *inputs;
	__u64 input_rows;
	void *rows;
	__u64 every;
	__u64 phase;
	__u32 flags;
	double *finals;
	struct hrpinn_ioc_outcome *outcomes;

	__u32 step_cost, row_cost;
	__u64 ended;
	__u64 faults;
	__u64 steps_taken;
	__u64 rows_written;
	__u64 misses;
	bool out_of_range;

	__u64 taken;
	struct hrpinn_run run;
	double state[HRPINN_MAX_STATES];
};

/* Why @count trajectories of @plan cannot be run, as static text; NULL if they can. */
const char *hrpinn_plan_check(const struct hrpinn_header *program,
			      const struct hrpinn_ioc_plan *plan, __u64 count);

/* The rows that @steps steps write, from phase 0. */
static inline __u64 hrpinn_plan_rows(__u64 steps, __u64 every, __u32 flags)
{
	return (every ? steps / every : 0) + !!(flags & HRPINN_PLAN_FIRST_ROW);
}

/* The numbers in a row. */
#define HRPINN_MAX_ROW (HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS)
static inline __u32 hrpinn_row_width(const struct hrpinn_header *program)
{
	return program->states + program->outputs;
}

/* The bytes of each of them, and of an input. */
static inline size_t hrpinn_number_size(__u32 plan_flags)
{
	return plan_flags & HRPINN_PLAN_DOUBLES ? sizeof(double) : sizeof(float);
}

void hrpinn_job_start(struct hrpinn_job *job);
/* Sets @run and @state to the start of trajectory @number. */
void hrpinn_job_prepare(const struct hrpinn_job *job, __u64 number, struct hrpinn_run *run,
			double *state);

/*
 * Works until the job is done or has spent @budget, in the verifier's unit of
 * cost, and returns what it spent. Whatever the budget, it takes one step or
 * writes one first row, which costs at most hrpinn_job_stride().
 *
 * A step costs the same whether or not it finds its patches, but takes many times
 * as long without. So it also stops before a step that would miss more than @misses
 * in all. With fewer than hrpinn_job_stride_misses(), it may get nowhere.
 */
__u64 hrpinn_job_advance(struct hrpinn_job *job, __u32 budget, __u64 misses);
__u32 hrpinn_job_stride(const struct hrpinn_job *job);
__u32 hrpinn_job_stride_misses(const struct hrpinn_job *job);

/* Ends the present trajectory where it stands. */
void hrpinn_job_cut(struct hrpinn_job *job);

static inline bool hrpinn_job_done(const struct hrpinn_job *job)
{
	return job->ended == job->count;
}

/* The positive errno for a @fault that left @state behind. */
__u32 hrpinn_fault_error(const struct hrpinn_header *program, __u32 fault, const double *state);

#endif /* HRPINN_ENGINE_JOB_H */
