// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/harness.h"

#define STEPS 200

REJECTS(unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_ROLLOUT, NULL))
REJECTS(bad_address, EFAULT, ioctl(bound_fd(COUNTER), HRPINN_IOC_ROLLOUT, BAD_ADDRESS))

/* GROWTH, standing still at 1. */
FIXTURE(rollout)
{
	int fd;
	double state;
	float gains[STEPS], rows[STEPS + 1];
	struct hrpinn_ioc_rollout request;
};

FIXTURE_SETUP(rollout)
{
	self->fd = bound_fd(GROWTH);
	self->state = 1;
	self->request.plan = (struct hrpinn_ioc_plan){
		.state = ADDRESS(&self->state),
		.steps = STEPS,
		.inputs = ADDRESS(self->gains),
		.input_rows = STEPS,
		.rows = ADDRESS(self->rows),
		.every = 1,
	};
}

FIXTURE_TEARDOWN(rollout)
{
}

#define RUN() ioctl(self->fd, HRPINN_IOC_ROLLOUT, &self->request)
#define ROLLOUT_REJECTS(name, error, change) \
	TEST_F(rollout, name)                \
	{                                    \
		change;                      \
		EXPECT_ERRNO(error, RUN());  \
	}

ROLLOUT_REJECTS(unknown_flag, EINVAL, self->request.plan.flags = 1 << 4)
ROLLOUT_REJECTS(padding, EINVAL, self->request.plan.padding = 1)
ROLLOUT_REJECTS(too_many_steps, EINVAL, self->request.plan.steps = HRPINN_MAX_STEPS + 1)
ROLLOUT_REJECTS(too_many_input_rows, EINVAL, self->request.plan.input_rows = -1)
ROLLOUT_REJECTS(no_state, EINVAL, self->request.plan.state = 0)
ROLLOUT_REJECTS(no_inputs, EINVAL, self->request.plan.input_rows = 0)
ROLLOUT_REJECTS(no_room_for_rows, EINVAL, self->request.plan.rows = 0)
ROLLOUT_REJECTS(state_at_bad_address, EFAULT, self->request.plan.state = BAD_ADDRESS)
ROLLOUT_REJECTS(inputs_at_bad_address, EFAULT, self->request.plan.inputs = BAD_ADDRESS)
ROLLOUT_REJECTS(rows_at_bad_address, EFAULT, self->request.plan.rows = BAD_ADDRESS)
ROLLOUT_REJECTS(rows_in_the_kernel, EFAULT, self->request.plan.rows = -4096)
ROLLOUT_REJECTS(report_flag, EINVAL, self->request.report.flags = 1 << 2)
ROLLOUT_REJECTS(report_padding, EINVAL, self->request.report.padding = 1)
ROLLOUT_REJECTS(report_past_the_steps, EINVAL, self->request.report.steps = STEPS + 1)
ROLLOUT_REJECTS(report_past_the_rows, EINVAL, self->request.report.rows = STEPS + 1)
ROLLOUT_REJECTS(report_of_a_finished_call, EINVAL, MUST(!RUN()))
ROLLOUT_REJECTS(nan_state, EDOM, self->state = NAN)
ROLLOUT_REJECTS(nan_input, EDOM, self->gains[STEPS / 2] = NAN)

TEST_F(rollout, masking_interrupts_unprivileged)
{
	self->request.plan.flags = HRPINN_PLAN_MASK_IRQS;
	become(1000);
	EXPECT_ERRNO(EPERM, RUN());
}

TEST_F(rollout, reports_its_steps_sections_and_time)
{
	const struct hrpinn_ioc_report *report = &self->request.report;
	uint64_t before = monotonic_ns();

	self->request.plan.flags = HRPINN_PLAN_FIRST_ROW | HRPINN_PLAN_MASK_IRQS;
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(STEPS, report->steps);
	EXPECT_EQ(STEPS + 1, report->rows);
	EXPECT_EQ(1, report->trajectories);
	EXPECT_EQ(0, report->faults);
	EXPECT_LE(1, report->sections);
	EXPECT_LE(before, report->start_ns);
	EXPECT_LE(report->end_ns, monotonic_ns());
	EXPECT_LT(0, report->max_section_ns);
	EXPECT_LE(report->max_section_ns, report->busy_ns);
	EXPECT_LE(report->busy_ns, report->end_ns - report->start_ns);
}

TEST_F(rollout, of_no_steps_gives_the_first_row)
{
	self->request.plan.steps = 0;
	self->request.plan.flags = HRPINN_PLAN_FIRST_ROW;
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(1, self->request.report.rows);
	EXPECT_TRUE(self->rows[0] == 1 && self->rows[1] == 0);
}

TEST_F(rollout, that_blows_up_keeps_the_rows_before)
{
	self->gains[0] = 1;
	self->request.plan.input_rows = 1;
	EXPECT_ERRNO(ERANGE, RUN());
	EXPECT_EQ(GROWTH_STEPS, self->request.report.steps);
	EXPECT_EQ(GROWTH_STEPS, self->request.report.rows);
	EXPECT_EQ(1, self->request.report.faults);
	EXPECT_TRUE(self->state == ldexp(1, GROWTH_STEPS));
	for (int i = 0; i < STEPS; i++)
		EXPECT_TRUE(self->rows[i] == (i < GROWTH_STEPS ? ldexpf(2, i) : 0));
}

TEST_F(rollout, decays_to_zero_without_subnormals)
{
	static double gain = -0.999, rows[STEPS];

	self->request.plan.flags = HRPINN_PLAN_DOUBLES;
	self->request.plan.inputs = ADDRESS(&gain);
	self->request.plan.input_rows = 1;
	self->request.plan.rows = ADDRESS(rows);
	ASSERT_EQ(0, RUN());
	for (int i = 0; i < STEPS; i++)
		EXPECT_NE(FP_SUBNORMAL, fpclassify(rows[i]));
	EXPECT_TRUE(self->state == 0);
}

/* Lengths on both sides of what the kernel's buffers hold. */
TEST(agrees_with_the_library)
{
	static const char *const plants[] = { SPRING "inputs interpolated\n", LEARNED };
	static const struct {
		uint64_t steps, every, input_rows;
	} shapes[] = {
		{ 1, 1, 1 },	   { 2730, 1, 1 },    { 2731, 1, 2048 },    { 3000, 1, 2049 },
		{ 4500, 7, 4501 }, { 4500, 0, 2500 }, { 4500, 2500, 9000 }, { 10, 11, 5 },
	};
	float *inputs = random_floats(9000);

	for (size_t p = 0; p < ARRAY_SIZE(plants); p++) {
		struct hrpinn *programs[] = { handle_of(plants[p], HRPINN_BACKEND_KERNEL),
					      handle_of(plants[p], HRPINN_BACKEND_USER) };

		for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
			double states[2][2] = { { 1, 0.5 }, { 1, 0.5 } };
			struct hrpinn_result results[2];
			static float rows[2][3100 * 3];

			memset(rows, 0, sizeof(rows));
			for (int b = 0; b < 2; b++) {
				struct hrpinn_rollout rollout = {
					.state = states[b],
					.steps = shapes[i].steps,
					.inputs = inputs,
					.input_rows = shapes[i].input_rows,
					.rows = rows[b],
					.every = shapes[i].every,
					.flags = (i + p) % 2 ? HRPINN_FIRST_ROW : 0,
				};

				ASSERT_EQ(0, hrpinn_rollout(programs[b], &rollout, &results[b]));
			}
			EXPECT_EQ(shapes[i].steps, results[0].steps);
			EXPECT_EQ(results[1].rows, results[0].rows);
			EXPECT_SAME(states[1], states[0], sizeof(*states));
			EXPECT_SAME(rows[1], rows[0], sizeof(*rows));
		}
	}
}

TEST(says_on_request_whether_it_left_the_trained_range)
{
	struct hrpinn *program = handle_of(LEARNED, HRPINN_BACKEND_KERNEL);

	for (int far = 0; far < 2; far++) {
		for (int asked = 0; asked < 2; asked++) {
			double state[2] = { far ? 2 : 0.1, 0 };
			struct hrpinn_result result;
			float input = 0;
			struct hrpinn_rollout rollout = {
				.state = state,
				.steps = 10,
				.inputs = &input,
				.input_rows = 1,
				.flags = asked ? HRPINN_CHECK_RANGE : 0,
			};

			ASSERT_EQ(0, hrpinn_rollout(program, &rollout, &result));
			EXPECT_EQ(far && asked, result.out_of_range);
		}
	}
}

TEST_HARNESS_MAIN
