// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Steps, rollouts and batches on both backends. None of them allocates or locks. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include "runtime/simd.h"
#include "runtime/error.h"
#include "runtime/fpenv.h"
#include "runtime/handle.h"

#define SAME_FIELD(field) \
	(offsetof(struct hrpinn_outcome, field) == offsetof(struct hrpinn_ioc_outcome, field))

_Static_assert(sizeof(struct hrpinn_outcome) == sizeof(struct hrpinn_ioc_outcome) &&
		       SAME_FIELD(steps) && SAME_FIELD(rows) && SAME_FIELD(error) &&
		       SAME_FIELD(out_of_range),
	       "outcomes are passed through as they are");

#define SAME_FLAG(flag) (HRPINN_##flag == HRPINN_PLAN_##flag)

_Static_assert(SAME_FLAG(FIRST_ROW) && SAME_FLAG(CHECK_RANGE) && SAME_FLAG(COUNT_CYCLES) &&
		       SAME_FLAG(MASK_IRQS) && SAME_FLAG(CONTINUE),
	       "flags are passed through as they are");

/* Rollouts and batches of both precisions name these fields alike. */
#define PLAN_OF(request, precision)                               \
	((struct hrpinn_ioc_plan){                                \
		.state = (uintptr_t)(request)->state,             \
		.steps = (request)->steps,                        \
		.inputs = (uintptr_t)(request)->inputs,           \
		.input_rows = (request)->input_rows,              \
		.rows = (uintptr_t)(request)->rows,               \
		.every = (request)->every,                        \
		.flags = plan_flags((request)->flags, precision), \
	})

#define BATCH_OF(batch, precision)                        \
	((struct hrpinn_ioc_batch){                       \
		.plan = PLAN_OF(batch, precision),        \
		.count = (batch)->count,                  \
		.finals = (uintptr_t)(batch)->finals,     \
		.outcomes = (uintptr_t)(batch)->outcomes, \
	})

/* Only the call says how large its numbers are. From a caller, that flag is an unknown one. */
static uint32_t plan_flags(uint32_t flags, uint32_t precision)
{
	return flags & HRPINN_PLAN_DOUBLES ? UINT32_MAX : flags | precision;
}

static void *pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Reading the clock can cost more than a short rollout, so it is done only if @timed. */
static void run_in_process(struct hrpinn *program, const struct hrpinn_ioc_batch *batch, bool timed,
			   struct hrpinn_ioc_report *report)
{
	struct hrpinn_job job;
	unsigned long saved = hrpinn_fpenv_enter();

	/* An initialiser would also clear the room for every state, at the cost of a few steps. */
	job.machine = program->machine;
	job.program = program->header;
	job.cost = program->cost;
	job.count = batch->count;
	job.steps = batch->plan.steps;
	job.start = pointer(batch->plan.state);
	job.inputs = pointer(batch->plan.inputs);
	job.input_rows = batch->plan.input_rows;
	job.rows = pointer(batch->plan.rows);
	job.every = batch->plan.every;
	job.phase = 0;
	job.flags = batch->plan.flags;
	job.finals = pointer(batch->finals);
	job.outcomes = pointer(batch->outcomes);
	hrpinn_job_start(&job);
	report->start_ns = timed ? now_ns() : 0;
	hrpinn_simd_finish(program->simd, &job);
	report->end_ns = timed ? now_ns() : 0;
	hrpinn_fpenv_leave(saved);

	report->busy_ns = report->end_ns - report->start_ns;
	report->steps = job.steps_taken;
	report->rows = job.rows_written;
	report->faults = job.faults;
	report->flags = HRPINN_REPORT_UNCOUNTED;
	if (job.out_of_range)
		report->flags |= HRPINN_REPORT_OUT_OF_RANGE;
}

static void fill_result(struct hrpinn_result *result, const struct hrpinn_ioc_report *report,
			uint32_t flags)
{
	if (!result)
		return;
	*result = (struct hrpinn_result){
		.steps = report->steps,
		.rows = report->rows,
		.faults = report->faults,
		.sections = report->sections,
		.start_ns = report->start_ns,
		.end_ns = report->end_ns,
		.busy_ns = report->busy_ns,
		.max_section_ns = report->max_section_ns,
		.cycles = report->cycles,
		.instructions = report->instructions,
		.counted = flags & HRPINN_COUNT_CYCLES && report->sections &&
			   !(report->flags & HRPINN_REPORT_UNCOUNTED),
		.out_of_range = report->flags & HRPINN_REPORT_OUT_OF_RANGE,
	};
}

static int check_plan(const struct hrpinn *program, const struct hrpinn_ioc_plan *plan,
		      uint64_t count, struct hrpinn_result *result)
{
	const char *cause = hrpinn_plan_check(program->header, plan, count);

	if (result)
		*result = (struct hrpinn_result){};
	if (cause)
		return fail(EINVAL, "%s", cause);
	if (program->fd < 0 && plan->flags & HRPINN_MASK_IRQS)
		return fail(EOPNOTSUPP, "only the kernel backend can mask interrupts");
	return 0;
}

static int domain_fail(const struct hrpinn *program, const double *state, uint64_t steps)
{
	for (uint32_t i = 0; i < program->info.states; i++) {
		if (!isfinite((float)state[i]))
			return fail(EDOM, "state %s: found %g, expected a finite float",
				    hrpinn_signal_name(program, i), state[i]);
	}
	return fail(EDOM, "an input of step %" PRIu64 " is not finite, or is beyond 3.4e38",
		    steps + 1);
}

/* Explains the positive errno @error of a call that completed @steps. */
static int run_fail(const struct hrpinn *program, int error, const double *state, uint64_t steps)
{
	switch (error) {
	case EDOM:
		return domain_fail(program, state, steps);
	case ERANGE:
		return fail(error, "the model blew up at step %" PRIu64 ": %s", steps + 1,
			    "a state or an output is no longer finite");
	case EINTR:
		return fail(error, "interrupted after %" PRIu64 " steps", steps);
	case EPERM:
		return fail(error, "masking interrupts needs CAP_SYS_ADMIN");
	default:
		return hrpinn_device_fail("running the program");
	}
}

static int rollout_in_process(struct hrpinn *program, struct hrpinn_ioc_rollout *request,
			      bool timed)
{
	struct hrpinn_ioc_outcome outcome = {};
	const struct hrpinn_ioc_batch batch = {
		.plan = request->plan,
		.count = 1,
		.finals = request->plan.state,
		.outcomes = (uintptr_t)&outcome,
	};

	run_in_process(program, &batch, timed, &request->report);
	return (int)outcome.error;
}

static int run_rollout(struct hrpinn *program, struct hrpinn_ioc_plan plan,
		       struct hrpinn_result *result)
{
	struct hrpinn_ioc_rollout request = { .plan = plan };
	int error, ret = check_plan(program, &plan, 1, result);

	if (ret)
		return ret;
	if (program->fd < 0)
		error = rollout_in_process(program, &request, result);
	else
		error = ioctl(program->fd, HRPINN_IOC_ROLLOUT, &request) ? errno : 0;

	fill_result(result, &request.report, plan.flags);
	return error ? run_fail(program, error, pointer(plan.state), request.report.steps) : 0;
}

int hrpinn_rollout(struct hrpinn *program, const struct hrpinn_rollout *rollout,
		   struct hrpinn_result *result)
{
	return run_rollout(program, PLAN_OF(rollout, 0), result);
}

int hrpinn_rollout_double(struct hrpinn *program, const struct hrpinn_rollout_double *rollout,
			  struct hrpinn_result *result)
{
	return run_rollout(program, PLAN_OF(rollout, HRPINN_PLAN_DOUBLES), result);
}

static int run_batch(struct hrpinn *program, struct hrpinn_ioc_batch request,
		     struct hrpinn_result *result)
{
	int error, ret = check_plan(program, &request.plan, request.count, result);

	if (ret)
		return ret;
	if (program->fd < 0) {
		run_in_process(program, &request, result, &request.report);
		error = request.report.faults && !request.outcomes ? ERANGE : 0;
	} else {
		error = ioctl(program->fd, HRPINN_IOC_BATCH, &request) ? errno : 0;
	}

	fill_result(result, &request.report, request.plan.flags);
	if (error == ERANGE)
		return fail(error, "%llu of %llu trajectories met a number that is not finite",
			    request.report.faults, request.count);
	return error ? run_fail(program, error, pointer(request.plan.state), request.report.steps) :
		       0;
}

int hrpinn_batch(struct hrpinn *program, const struct hrpinn_batch *batch,
		 struct hrpinn_result *result)
{
	return run_batch(program, BATCH_OF(batch, 0), result);
}

int hrpinn_batch_double(struct hrpinn *program, const struct hrpinn_batch_double *batch,
			struct hrpinn_result *result)
{
	return run_batch(program, BATCH_OF(batch, HRPINN_PLAN_DOUBLES), result);
}

/* @size is that of each input and output. */
static inline int step_in_process(struct hrpinn *program, double *state, const void *inputs,
				  void *outputs, size_t size)
{
	const struct hrpinn_header *header = program->header;
	void *row = outputs ? program->row : NULL;
	unsigned long saved = hrpinn_fpenv_enter();
	uint32_t fault = size == sizeof(double) ?
				 hrpinn_machine_step_double(program->machine, state, inputs, row) :
				 hrpinn_machine_step(program->machine, state, inputs, row);

	hrpinn_fpenv_leave(saved);
	if (fault)
		return (int)hrpinn_fault_error(header, fault, state);
	if (outputs)
		memcpy(outputs, (char *)row + header->states * size, header->outputs * size);
	return 0;
}

static inline int run_step(struct hrpinn *program, double *state, const void *inputs, void *outputs,
			   size_t size)
{
	struct hrpinn_ioc_step step = {
		.state = (uintptr_t)state,
		.inputs = (uintptr_t)inputs,
		.outputs = (uintptr_t)outputs,
	};
	unsigned long command = size == sizeof(double) ? HRPINN_IOC_STEP_DOUBLE : HRPINN_IOC_STEP;
	int error;

	if ((program->info.states && !state) || (program->info.inputs && !inputs))
		return fail(EINVAL, "the program needs %u states and %u inputs, but was given NULL",
			    program->info.states, program->info.inputs);
	if (program->fd < 0)
		error = step_in_process(program, state, inputs, outputs, size);
	else
		error = ioctl(program->fd, command, &step) ? errno : 0;
	return error ? run_fail(program, error, state, 0) : 0;
}

int hrpinn_step(struct hrpinn *program, double *state, const float *inputs, float *outputs)
{
	return run_step(program, state, inputs, outputs, sizeof(float));
}

int hrpinn_step_double(struct hrpinn *program, double *state, const double *inputs, double *outputs)
{
	return run_step(program, state, inputs, outputs, sizeof(double));
}
