// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/plant/plant.h"
#include "support/harness.h"

REJECTS(unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_STEP, NULL))
REJECTS(bad_address, EFAULT, ioctl(bound_fd(COUNTER), HRPINN_IOC_STEP, BAD_ADDRESS))
REJECTS(misaligned, EINVAL, ioctl(bound_fd(COUNTER), HRPINN_IOC_STEP, (char *)NEW(double, 8) + 4))

FIXTURE(step)
{
	int fd;
	double state[2];
	float input, output;
	struct hrpinn_ioc_step request;
};

FIXTURE_SETUP(step)
{
	self->fd = bound_fd(SPRING);
	self->state[0] = 1;
	self->state[1] = 0.5;
	self->input = 0.25;
	self->request.state = ADDRESS(self->state);
	self->request.inputs = ADDRESS(&self->input);
	self->request.outputs = ADDRESS(&self->output);
}

FIXTURE_TEARDOWN(step)
{
}

/* A refusal also leaves the state as it was. */
#define STEP_REJECTS(name, error, change)                                              \
	TEST_F(step, name)                                                             \
	{                                                                              \
		double before[2];                                                      \
                                                                                       \
		change;                                                                \
		memcpy(before, self->state, sizeof(before));                           \
		EXPECT_ERRNO(error, ioctl(self->fd, HRPINN_IOC_STEP, &self->request)); \
		EXPECT_SAME(before, self->state, sizeof(before));                      \
	}

STEP_REJECTS(state_at_bad_address, EFAULT, self->request.state = BAD_ADDRESS)
STEP_REJECTS(state_in_the_kernel, EFAULT, self->request.state = -4096)
STEP_REJECTS(inputs_at_bad_address, EFAULT, self->request.inputs = BAD_ADDRESS)
STEP_REJECTS(outputs_at_bad_address, EFAULT, self->request.outputs = BAD_ADDRESS)
STEP_REJECTS(stamps_at_bad_address, EFAULT, self->request.stamps = BAD_ADDRESS)
STEP_REJECTS(misaligned_state, EINVAL, self->request.state += 4)
STEP_REJECTS(misaligned_inputs, EINVAL, self->request.inputs++)
STEP_REJECTS(nan_state, EDOM, self->state[1] = NAN)
STEP_REJECTS(state_beyond_a_float, EDOM, self->state[0] = 1e39)
STEP_REJECTS(infinite_input, EDOM, self->input = INFINITY)
STEP_REJECTS(state_overflows, ERANGE, self->state[0] = self->state[1] = 3.4e38)
STEP_REJECTS(output_overflows, ERANGE, self->input = 1e30)

TEST_F(step, agrees_with_the_library)
{
	struct hrpinn *user = handle_of(SPRING, HRPINN_BACKEND_USER);
	double state[2] = { 1, 0.5 };
	float output;

	for (int i = 0; i < 100; i++) {
		ASSERT_EQ(0, ioctl(self->fd, HRPINN_IOC_STEP, &self->request));
		ASSERT_EQ(0, hrpinn_step(user, state, &self->input, &output));
	}
	EXPECT_TRUE(state[0] != 1);
	EXPECT_SAME(state, self->state, sizeof(state));
	EXPECT_SAME(&output, &self->output, sizeof(output));
}

TEST_F(step, is_stamped)
{
	uint64_t before = monotonic_ns(), stamps[2];

	self->request.outputs = 0;
	self->request.stamps = ADDRESS(stamps);
	ASSERT_EQ(0, ioctl(self->fd, HRPINN_IOC_STEP, &self->request));
	EXPECT_LE(before, stamps[0]);
	EXPECT_LE(stamps[0], stamps[1]);
	EXPECT_LE(stamps[1], monotonic_ns());
}

/* More values than are copied one by one. */
TEST(most_states)
{
	char *plant = "step 1 s\nintegrator euler\n";
	double state[PLANT_MAX_STATES] = {};
	struct hrpinn_ioc_step step = { .state = ADDRESS(state) };

	for (int i = 0; i < PLANT_MAX_STATES; i++)
		plant = xasprintf("%sstate s%d\ns%d' = %d\n", plant, i, i, i);
	ASSERT_EQ(0, ioctl(bound_fd(plant), HRPINN_IOC_STEP, &step));
	for (int i = 0; i < PLANT_MAX_STATES; i++)
		EXPECT_TRUE(state[i] == i);
}

TEST_HARNESS_MAIN
