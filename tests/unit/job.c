// SPDX-License-Identifier: GPL-2.0 OR MIT
/* However a job is cut, it gives the same results and stays within its budgets. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "runtime/handle.h"
#include "module/engine/job.h"
#include "tests/kselftest/support/kernel.h"

#undef fail
#include <cmocka.h>

#define COUNT 19
#define STEPS 40

struct results {
	float rows[COUNT * (STEPS + 1) * 3];
	double finals[COUNT * 2];
	struct hrpinn_ioc_outcome outcomes[COUNT];
};

static struct hrpinn_job job_of(struct hrpinn *program, uint64_t count, const double *start)
{
	return (struct hrpinn_job){
		.machine = program->machine,
		.program = program->header,
		.cost = program->cost,
		.count = count,
		.steps = STEPS,
		.start = start,
	};
}

static void start_into(struct hrpinn_job *job, struct results *results)
{
	memset(results, 0, sizeof(*results));
	job->rows = results->rows;
	job->finals = results->finals;
	job->outcomes = results->outcomes;
	hrpinn_job_start(job);
}

static void run(struct hrpinn_job job, uint32_t budget, struct results *results)
{
	start_into(&job, results);
	while (!hrpinn_job_done(&job)) {
		uint64_t steps = job.steps_taken;

		assert_true(hrpinn_job_advance(&job, budget, HRPINN_ANY_MISSES) > 0);
		steps = job.steps_taken - steps;
		assert_true(steps <= 1 || steps * job.cost[HRPINN_ENTRY_STEP] <= budget);
	}
	assert_int_equal(job.faults, 1);
}

static void any_budget_gives_the_same_results(void **unused __attribute__((unused)))
{
	struct hrpinn *program = handle_of(LEARNED "inputs interpolated\n", HRPINN_BACKEND_USER);
	float *inputs __autofree = random_floats(COUNT * STEPS);
	static const uint64_t everies[] = { 0, 1, 3, STEPS + 1 };
	static struct results whole, cut;
	const double start[2] = { 0.9, 0.9 };
	struct hrpinn_job job = job_of(program, COUNT, start);

	job.inputs = inputs;
	job.input_rows = STEPS;
	inputs[5 * STEPS + 17] = NAN;
	for (size_t i = 0; i < ARRAY_SIZE(everies) * 4; i++) {
		job.every = everies[i / 4];
		job.flags = i & (HRPINN_PLAN_FIRST_ROW | HRPINN_PLAN_CHECK_RANGE);
		run(job, UINT32_MAX, &whole);
		for (uint32_t budget = 0; budget < 1000000; budget = 2 * budget + 37) {
			run(job, budget, &cut);
			assert_memory_equal(&whole, &cut, sizeof(cut));
		}
	}
	hrpinn_close(program);
}

/* Gives how often a patch was missed. */
static uint64_t run_missing(struct hrpinn_job job, uint64_t misses, struct results *results)
{
	start_into(&job, results);
	while (!hrpinn_job_done(&job)) {
		uint64_t before = job.misses;

		assert_true(hrpinn_job_advance(&job, UINT32_MAX, misses) > 0);
		assert_true(job.misses - before <= misses);
	}
	assert_int_equal(job.faults, 0);
	return job.misses;
}

static void any_limit_on_misses_gives_the_same_results(void **unused __attribute__((unused)))
{
	static const char *const plants[] = {
		"step 20 ms\n" DRIFTING,
		"step 20 ms\n" DRIFTING "substeps 3\noutput y = r\n",
	};
	static struct results whole, cut;
	const double start[2] = { 0.7, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(plants) * 12; i++) {
		struct hrpinn_header *image __autofree = image_with_patches(plants[i / 12]);
		struct hrpinn *program = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);
		struct hrpinn_job job = job_of(program, 3, start);
		uint64_t least = hrpinn_job_stride_misses(&job);

		job.every = i / 4 % 3;
		job.flags = i & (HRPINN_PLAN_FIRST_ROW | HRPINN_PLAN_CHECK_RANGE);
		assert_in_range(run_missing(job, HRPINN_ANY_MISSES, &whole), 3,
				3 * least * (STEPS - 10));
		for (uint64_t misses = least; misses < least + 5; misses++) {
			run_missing(job, misses, &cut);
			assert_memory_equal(&whole, &cut, sizeof(cut));
		}
		hrpinn_close(program);
	}
}

static void patches_can_be_put_aside(void **unused __attribute__((unused)))
{
	struct hrpinn_header *image __autofree = image_with_patches("step 1 ms\n" DRIFTING);
	struct hrpinn *program = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);
	static struct results results;
	const double start[2] = { 0, 0 };
	const struct hrpinn_job job = job_of(program, 1, start);

	hrpinn_machine_use_patches(program->machine, false);
	assert_int_equal(run_missing(job, HRPINN_ANY_MISSES, &results), STEPS);
	hrpinn_machine_use_patches(program->machine, true);
	assert_int_equal(run_missing(job, HRPINN_ANY_MISSES, &results), 0);
	hrpinn_close(program);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_budget_gives_the_same_results),
		cmocka_unit_test(any_limit_on_misses_gives_the_same_results),
		cmocka_unit_test(patches_can_be_put_aside),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
