// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/harness.h"

#define STEPS 200

REJECTS(unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_BATCH, NULL))
REJECTS(bad_address, EFAULT, ioctl(bound_fd(COUNTER), HRPINN_IOC_BATCH, BAD_ADDRESS))

/* Three trajectories of GROWTH, standing still at 1. */
FIXTURE(batch)
{
	int fd;
	double state, finals[3];
	float gains[3], rows[3][STEPS];
	struct hrpinn_ioc_outcome outcomes[3];
	struct hrpinn_ioc_batch request;
};

FIXTURE_SETUP(batch)
{
	self->fd = bound_fd(GROWTH);
	self->state = 1;
	self->request.plan.state = ADDRESS(&self->state);
	self->request.plan.steps = STEPS;
	self->request.plan.inputs = ADDRESS(self->gains);
	self->request.plan.input_rows = 1;
	self->request.plan.rows = ADDRESS(self->rows);
	self->request.plan.every = 1;
	self->request.count = 3;
	self->request.finals = ADDRESS(self->finals);
	self->request.outcomes = ADDRESS(self->outcomes);
}

FIXTURE_TEARDOWN(batch)
{
}

#define RUN() ioctl(self->fd, HRPINN_IOC_BATCH, &self->request)
#define BATCH_REJECTS(name, error, change)  \
	TEST_F(batch, name)                 \
	{                                   \
		change;                     \
		EXPECT_ERRNO(error, RUN()); \
	}

BATCH_REJECTS(no_trajectories, EINVAL, self->request.count = 0)
BATCH_REJECTS(too_many_trajectories, EINVAL, self->request.count = HRPINN_MAX_TRAJECTORIES + 1)
BATCH_REJECTS(too_many_steps_in_all, EINVAL, self->request.plan.steps = HRPINN_MAX_STEPS / 2)
BATCH_REJECTS(report_past_the_end, EINVAL, self->request.report.trajectories = 3)
BATCH_REJECTS(inputs_at_bad_address, EFAULT, self->request.plan.inputs = BAD_ADDRESS)
BATCH_REJECTS(rows_at_bad_address, EFAULT, self->request.plan.rows = BAD_ADDRESS)
BATCH_REJECTS(finals_at_bad_address, EFAULT, self->request.finals = BAD_ADDRESS)
BATCH_REJECTS(outcomes_at_bad_address, EFAULT, self->request.outcomes = BAD_ADDRESS)

TEST_F(batch, fault_without_outcomes)
{
	self->gains[0] = 1;
	self->request.outcomes = 0;
	EXPECT_ERRNO(ERANGE, RUN());
	EXPECT_TRUE(self->finals[2] == 1);
}

TEST_F(batch, a_fault_ends_only_its_own_trajectory)
{
	self->gains[0] = 1;
	self->gains[1] = NAN;
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(3, self->request.report.trajectories);
	EXPECT_EQ(2, self->request.report.faults);
	EXPECT_EQ(GROWTH_STEPS + STEPS, self->request.report.steps);

	EXPECT_EQ(ERANGE, self->outcomes[0].error);
	EXPECT_EQ(GROWTH_STEPS, self->outcomes[0].rows);
	EXPECT_TRUE(self->finals[0] == ldexp(1, GROWTH_STEPS));
	EXPECT_TRUE(self->rows[0][GROWTH_STEPS] == 0);
	EXPECT_EQ(EDOM, self->outcomes[1].error);
	EXPECT_EQ(0, self->outcomes[1].steps);
	EXPECT_EQ(0, self->outcomes[2].error);
	EXPECT_TRUE(self->rows[2][STEPS - 1] == 1);
	EXPECT_TRUE(self->state == 1);
}

/* One group, several groups, and trajectories too long for the kernel's buffers. */
TEST(each_trajectory_is_a_rollout)
{
	static const struct {
		uint64_t count, steps, every;
	} shapes[] = { { 5, 10, 1 }, { 203, 5, 0 }, { 70, 50, 1 }, { 2, 2100, 3 } };
	struct hrpinn *kernel = handle_of(LEARNED, HRPINN_BACKEND_KERNEL);
	struct hrpinn *user = handle_of(LEARNED, HRPINN_BACKEND_USER);
	const double start[2] = { 0.99, 0.2 };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		uint64_t count = shapes[i].count, steps = shapes[i].steps, every = shapes[i].every;
		size_t floats = 3 * (1 + (every ? steps / every : 0));
		struct hrpinn_batch batch = {
			.state = start,
			.count = count,
			.steps = steps,
			.inputs = random_floats(count * steps),
			.input_rows = steps,
			.rows = NEW(float, count *floats),
			.every = every,
			.finals = NEW(double, count * 2),
			.outcomes = NEW(struct hrpinn_outcome, count),
			.flags = HRPINN_FIRST_ROW | HRPINN_CHECK_RANGE,
		};

		ASSERT_EQ(0, hrpinn_batch(kernel, &batch, NULL));
		for (uint64_t k = 0; k < count; k++) {
			double state[2] = { start[0], start[1] };
			struct hrpinn_result result;
			struct hrpinn_rollout rollout = {
				.state = state,
				.steps = steps,
				.inputs = batch.inputs + k * steps,
				.input_rows = steps,
				.rows = NEW(float, floats),
				.every = every,
				.flags = batch.flags,
			};

			ASSERT_EQ(0, hrpinn_rollout(user, &rollout, &result));
			EXPECT_SAME(state, batch.finals + 2 * k, sizeof(state));
			EXPECT_SAME(rollout.rows, batch.rows + k * floats, floats * sizeof(float));
			EXPECT_EQ(result.rows, batch.outcomes[k].rows);
			EXPECT_EQ(result.out_of_range, batch.outcomes[k].out_of_range);
		}
	}
}

TEST_HARNESS_MAIN
