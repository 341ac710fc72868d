// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Rollouts and batches: moves their inputs and rows through the workspace's
 * buffers. Short trajectories go through in groups, a long one in pieces.
 */
#include <linux/capability.h>
#include <linux/uaccess.h>

#include "section.h"
#include "workspace.h"

/* A call in progress. A rollout is a batch of one whose final state replaces its first. */
struct call {
	struct hrpinn_workspace *space;
	const struct hrpinn_program *program;
	struct hrpinn_ioc_batch request;
	u32 states;
	u32 input_size, row_size; /* bytes of a row of each */
	u64 rows; /* of one trajectory */
};

static int get_array(void *to, u64 array, u64 first, u64 count, size_t size)
{
	return copy_from_user(to, u64_to_user_ptr(array + first * size), count * size) ? -EFAULT :
											 0;
}

static int put_array(u64 array, u64 first, const void *from, u64 count, size_t size)
{
	return copy_to_user(u64_to_user_ptr(array + first * size), from, count * size) ? -EFAULT :
											 0;
}

static int get_inputs(struct call *call, u64 first, u64 count)
{
	if (!call->input_size)
		return 0;
	return get_array(call->space->inputs, call->request.plan.inputs, first, count,
			 call->input_size);
}

static int put_rows(struct call *call, u64 first, u64 buffered, u64 count)
{
	return put_array(call->request.plan.rows, first,
			 call->space->rows + buffered * call->row_size, count, call->row_size);
}

static struct hrpinn_job *job_for(struct call *call, u64 count)
{
	const struct hrpinn_ioc_plan *plan = &call->request.plan;
	struct hrpinn_workspace *space = call->space;
	struct hrpinn_job *job = &space->job;

	job->machine = space->runner->machine;
	job->program = call->program->header;
	job->cost = call->program->cost;
	job->count = count;
	job->steps = plan->steps;
	job->start = space->state;
	job->inputs = space->inputs;
	job->input_rows = plan->input_rows;
	job->rows = space->rows;
	job->every = plan->every;
	job->phase = 0;
	job->flags = plan->flags;
	job->finals = space->finals;
	job->outcomes = space->outcomes;
	return job;
}

static int run_job(struct call *call, struct hrpinn_job *job)
{
	hrpinn_job_start(job);
	return hrpinn_pace_run(&call->space->pace, call->program, job, &call->request.report);
}

/* Shortens @job to what is left after @done, and then to what the buffers hold. */
static void take_piece(const struct call *call, struct hrpinn_job *job,
		       const struct hrpinn_ioc_outcome *done)
{
	job->steps -= done->steps;
	if (done->steps)
		job->flags |= HRPINN_PLAN_CONTINUE;
	if (done->rows)
		job->flags &= ~HRPINN_PLAN_FIRST_ROW;
	if (job->every) {
		u32 room = HRPINN_BUFFER_ROW_BYTES / call->row_size;

		job->phase = done->steps % job->every;
		if (job->steps / job->every >= room)
			job->steps = room * job->every;
	}
	if (call->input_size) {
		u32 room = call->space->input_bytes / call->input_size;

		job->input_rows -= min(done->steps, job->input_rows - 1);
		if (job->input_rows > room)
			job->steps = min_t(u64, job->steps, room - 1);
		job->input_rows = min(job->input_rows, job->steps + 1);
	}
}

/*
 * Takes trajectory @index on from @done. On every return, @done and the
 * workspace's first final state agree with the rows that userspace has.
 */
static int run_pieces(struct call *call, u64 index, struct hrpinn_ioc_outcome *done)
{
	const struct hrpinn_ioc_plan *plan = &call->request.plan;
	struct hrpinn_workspace *space = call->space;
	size_t state_size = call->states * sizeof(double);
	struct hrpinn_ioc_outcome piece;
	int ret;

	memcpy(space->finals, space->state, state_size);
	do {
		struct hrpinn_job *job = job_for(call, 1);
		u64 row = index * plan->input_rows + min(done->steps, plan->input_rows - 1);

		job->start = space->finals;
		job->finals = space->finals + call->states;
		job->outcomes = &piece;
		take_piece(call, job, done);
		if (get_inputs(call, row, job->input_rows))
			return -EFAULT;

		ret = run_job(call, job);
		if (ret)
			hrpinn_job_cut(job);
		if (put_rows(call, index * call->rows + done->rows, 0, piece.rows))
			return -EFAULT;

		memcpy(space->finals, job->finals, state_size);
		done->steps += piece.steps;
		done->rows += piece.rows;
		done->error = piece.error;
		done->out_of_range |= piece.out_of_range;
	} while (!ret && !done->error && done->steps < plan->steps);
	return ret;
}

/* Runs *@count whole trajectories from @first on, and leaves there how many userspace has. */
static int run_group(struct call *call, u64 first, u64 *count)
{
	struct hrpinn_job *job = job_for(call, *count);
	int ret, fault = 0;
	u64 i;

	*count = 0;
	if (get_inputs(call, first * job->input_rows, job->count * job->input_rows))
		return -EFAULT;
	ret = run_job(call, job);

	if (!job->faults)
		fault = put_rows(call, first * call->rows, 0, job->ended * call->rows);
	for (i = 0; job->faults && i < job->ended && !fault; i++)
		fault = put_rows(call, (first + i) * call->rows, i * call->rows,
				 job->outcomes[i].rows);
	if (fault)
		return fault;
	*count = job->ended;
	return ret;
}

/* How many whole trajectories the buffers hold; perhaps none. */
static u64 group_size(const struct call *call)
{
	u64 inputs = call->request.plan.input_rows * call->input_size;
	u64 rows = call->rows * call->row_size;
	u64 size = HRPINN_BUFFER_OUTCOMES;

	if (call->states)
		size = min_t(u64, size, HRPINN_BUFFER_FINALS / call->states);
	if (inputs)
		size = min_t(u64, size, call->space->input_bytes / inputs);
	if (rows)
		size = min(size, HRPINN_BUFFER_ROW_BYTES / rows);
	return size;
}

static void note_progress(struct call *call, const struct hrpinn_ioc_outcome *outcome)
{
	struct hrpinn_ioc_report *report = &call->request.report;

	report->steps += outcome->steps;
	report->rows += outcome->rows;
	if (outcome->out_of_range)
		report->flags |= HRPINN_REPORT_OUT_OF_RANGE;
}

static void note_end(struct call *call, const struct hrpinn_ioc_outcome *outcome)
{
	call->request.report.trajectories++;
	hrpinn_count(call->program, HRPINN_EVENT_ROLLOUTS, 1);
	if (outcome->error) {
		call->request.report.faults++;
		hrpinn_note_fault(call->program, outcome->error, outcome->steps);
	}
}

/* Hands over the ends of @count trajectories from @first on. */
static int put_ends(struct call *call, u64 first, u64 count)
{
	const struct hrpinn_ioc_batch *request = &call->request;
	const struct hrpinn_workspace *space = call->space;
	u64 i;

	if (request->finals &&
	    put_array(request->finals, first, space->finals, count, call->states * sizeof(double)))
		return -EFAULT;
	if (request->outcomes &&
	    put_array(request->outcomes, first, space->outcomes, count, sizeof(*space->outcomes)))
		return -EFAULT;
	for (i = 0; i < count; i++) {
		note_progress(call, &space->outcomes[i]);
		note_end(call, &space->outcomes[i]);
	}
	return 0;
}

/* A signal drops the trajectory in hand, which the repeated call begins again. */
static int run_batch(struct call *call)
{
	struct hrpinn_ioc_batch *request = &call->request;
	struct hrpinn_ioc_outcome *outcome = call->space->outcomes;
	u64 size = group_size(call), first, count;
	int ret;

	while ((first = request->report.trajectories) < request->count) {
		if (size) {
			count = min(size, request->count - first);
			ret = run_group(call, first, &count);
		} else {
			*outcome = (struct hrpinn_ioc_outcome){};
			ret = run_pieces(call, first, outcome);
			count = !ret;
		}
		ret = put_ends(call, first, count) ?: ret;
		if (ret)
			return ret;
	}
	return request->report.faults && !request->outcomes ? -ERANGE : 0;
}

static int run_rollout(struct call *call)
{
	struct hrpinn_ioc_report *report = &call->request.report;
	struct hrpinn_ioc_outcome done = { .steps = report->steps, .rows = report->rows };
	int ret = run_pieces(call, 0, &done);

	report->steps = 0;
	report->rows = 0;
	note_progress(call, &done);
	if (!ret)
		note_end(call, &done);
	if (put_array(call->request.plan.state, 0, call->space->finals, call->states,
		      sizeof(double)))
		return -EFAULT;
	return ret ?: -(int)done.error;
}

static bool report_is_resumable(const struct call *call)
{
	const struct hrpinn_ioc_report *report = &call->request.report;
	u64 count = call->request.count;

	return !(report->flags & ~(HRPINN_REPORT_OUT_OF_RANGE | HRPINN_REPORT_UNCOUNTED)) &&
	       !report->padding && report->trajectories < count &&
	       report->steps <= count * call->request.plan.steps &&
	       report->rows <= count * call->rows;
}

static int carry_out(struct call *call, int (*run)(struct call *call),
		     struct hrpinn_ioc_report __user *user_report)
{
	struct hrpinn_ioc_report *report = &call->request.report;
	const struct hrpinn_ioc_plan *plan = &call->request.plan;
	struct hrpinn_workspace *space = call->space;
	const struct hrpinn_header *header = space->runner->program->header;
	int ret;

	if (hrpinn_plan_check(header, plan, call->request.count))
		return -EINVAL;
	call->program = space->runner->program;
	call->states = header->states;
	call->input_size = header->inputs * hrpinn_number_size(plan->flags);
	call->row_size = hrpinn_row_width(header) * hrpinn_number_size(plan->flags);
	call->rows = hrpinn_plan_rows(plan->steps, plan->every, plan->flags);
	if (!report_is_resumable(call))
		return -EINVAL;
	if (plan->flags & HRPINN_PLAN_MASK_IRQS && !capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (get_array(space->state, plan->state, 0, call->states, sizeof(double)))
		return -EFAULT;

	hrpinn_pace_begin(&space->pace, plan->flags);
	ret = run(call);
	hrpinn_pace_end(&space->pace, plan->flags, report);

	trace_hrpinn_rollout(call->program, ret == -ERESTARTNOHAND ? EINTR : -ret, report);
	return copy_to_user(user_report, report, sizeof(*report)) ? -EFAULT : ret;
}

int hrpinn_ioctl_rollout(struct hrpinn_workspace *space, struct hrpinn_ioc_rollout __user *user)
{
	struct call call = { .space = space, .request.count = 1 };

	if (copy_from_user(&call.request.plan, &user->plan, sizeof(user->plan)) ||
	    copy_from_user(&call.request.report, &user->report, sizeof(user->report)))
		return -EFAULT;
	return carry_out(&call, run_rollout, &user->report);
}

int hrpinn_ioctl_batch(struct hrpinn_workspace *space, struct hrpinn_ioc_batch __user *user)
{
	struct call call = { .space = space };

	if (copy_from_user(&call.request, user, sizeof(*user)))
		return -EFAULT;
	return carry_out(&call, run_batch, &user->report);
}
