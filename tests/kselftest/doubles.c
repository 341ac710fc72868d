// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Format 2 through the ioctls: doubles, tunable parameters, and what a descriptor carries. */
#include "support/harness.h"

/* Its rollouts are many times longer than the descriptor's buffers. */
#define DELAYED                                                                                \
	"step 1 s\nintegrator euler\nstate x\ninput u\nparameter gain = 1 in [0, 2] tunable\n" \
	"next x = gain * delay(u, 3000)\noutput y = x - u\n"
#define LAG 3000
#define STEPS 9000
#define NORTH 5412345.0

static int tune(int fd, uint32_t index, double value, uint32_t count)
{
	struct hrpinn_setting setting[2] = { { .value = 0 }, { .index = index } };
	struct hrpinn_ioc_tune request = { .settings = ADDRESS(setting), .count = count };

	memcpy(&setting[1].value, &value, sizeof(value));
	return ioctl(fd, HRPINN_IOC_TUNE, &request);
}

static double step_with(int fd, double input)
{
	double state = 0;
	struct hrpinn_ioc_step step = { .state = ADDRESS(&state), .inputs = ADDRESS(&input) };

	MUST(!ioctl(fd, HRPINN_IOC_STEP_DOUBLE, &step));
	return state;
}

TEST(the_old_version_stays_and_the_newest_is_told_apart)
{
	struct hrpinn_ioc_version version;

	ASSERT_EQ(0, ioctl(unbound_fd(), HRPINN_IOC_NEWEST, &version));
	EXPECT_EQ(1, version.abi);
	EXPECT_EQ(2, version.program);
	ASSERT_EQ(0, ioctl(unbound_fd(), HRPINN_IOC_VERSION, &version));
	EXPECT_EQ(1, version.program);
}

TEST(a_long_rollout_keeps_its_doubles_and_its_delay_line)
{
	struct hrpinn *program = handle_of(DELAYED, HRPINN_BACKEND_KERNEL);
	static double input[STEPS + 1], rows[STEPS][2];
	double state = 0, output;
	struct hrpinn_rollout_double rollout = {
		&state, STEPS / 2, input, STEPS + 1, rows[0], 1, 0
	};
	int wrong = 0;

	for (int k = 0; k <= STEPS; k++)
		input[k] = NORTH + 1e-3 * k;
	ASSERT_EQ(0, hrpinn_rollout_double(program, &rollout, NULL));
	rollout =
		(struct hrpinn_rollout_double){ &state,		STEPS / 2,	 input + STEPS / 2,
						STEPS / 2 + 1,	rows[STEPS / 2], 1,
						HRPINN_CONTINUE };
	ASSERT_EQ(0, hrpinn_rollout_double(program, &rollout, NULL));
	for (int k = 0; k < STEPS; k++)
		wrong += rows[k][0] != input[MAX(k - LAG, 0)] ||
			 rows[k][1] != rows[k][0] - input[k + 1];
	EXPECT_EQ(0, wrong);

	ASSERT_EQ(0, hrpinn_step_double(program, &state, input, &output));
	EXPECT_TRUE(state == input[STEPS - LAG] && output == state - input[0]);
	ASSERT_EQ(0, hrpinn_reset(program));
	ASSERT_EQ(0, hrpinn_step_double(program, &state, input + 7, NULL));
	EXPECT_TRUE(state == input[7]);
}

TEST(each_trajectory_of_a_batch_starts_afresh)
{
	struct hrpinn *program = handle_of(DELAYED, HRPINN_BACKEND_KERNEL);
	static double input[300][2], rows[300][2][2], finals[300];
	const double state = 0;
	const struct hrpinn_batch_double batch = { &state, 300,	       2, input[0],
						   2,	   rows[0][0], 1, .finals = finals };
	int wrong = 0;

	for (int k = 0; k < 300; k++)
		input[k][0] = NORTH + 1e-3 * k;
	ASSERT_EQ(0, hrpinn_set(program, (const char *[]){ "gain" }, (double[]){ 2 }, 1));
	ASSERT_EQ(0, hrpinn_batch_double(program, &batch, NULL));
	for (int k = 0; k < 300; k++)
		wrong += finals[k] != 2 * input[k][0] || rows[k][1][1] != finals[k];
	EXPECT_EQ(0, wrong);
}

TEST(settings_apply_together_and_to_one_descriptor)
{
	int fd = bound_fd(DELAYED), other = unbound_fd();

	ASSERT_EQ(0, name_ioctl(fd, HRPINN_IOC_KEEP, "delayed", HRPINN_NAME_REPLACE));
	ASSERT_EQ(0, name_ioctl(other, HRPINN_IOC_OPEN, "delayed", 0));
	ASSERT_EQ(0, name_ioctl(fd, HRPINN_IOC_UNLOAD, "delayed", 0));
	EXPECT_ERRNO(EDOM, tune(fd, 0, 2.5, 2));
	EXPECT_ERRNO(EDOM, tune(fd, 0, NAN, 2));
	EXPECT_ERRNO(EDOM, tune(fd, 1, 1, 2));
	EXPECT_TRUE(step_with(fd, 3) == 3);
	ASSERT_EQ(0, tune(fd, 0, 0.5, 2));
	EXPECT_TRUE(step_with(fd, 3) == 1.5);
	EXPECT_TRUE(step_with(other, 3) == 3);
}

TEST(the_widest_rows_pass_through_the_buffers)
{
	enum {
		WIDTH = 32,
		ROWS = 300
	};
	static double input[ROWS][WIDTH], rows[2][ROWS][3 * WIDTH];

	for (int k = 0; k < ROWS * WIDTH; k++)
		input[k / WIDTH][k % WIDTH] = sin(k);
	for (int backend = 0; backend < 2; backend++) {
		struct hrpinn *program = handle_of(
			"step 0.1 s\nstate x[32], v[32]\ninput u[32]\nx' = v\nv' = u - sin(x)\noutput y = u * v\n",
			backend);
		double state[2 * WIDTH] = { 0 };
		const struct hrpinn_rollout_double rollout = {
			state, ROWS, input[0], ROWS, rows[backend][0], 1, 0
		};

		ASSERT_EQ(0, hrpinn_rollout_double(program, &rollout, NULL));
	}
	EXPECT_TRUE(rows[0][ROWS - 1][3 * WIDTH - 1] != 0);
	EXPECT_SAME(rows[0], rows[1], sizeof(rows[0]));
}

TEST(a_program_in_the_kernel_can_be_listed)
{
	EXPECT_STREQ(hrpinn_dump(handle_of(LEARNED, HRPINN_BACKEND_USER)),
		     hrpinn_dump(handle_of(LEARNED, HRPINN_BACKEND_KERNEL)));
}

REJECTS(tune_unbound, EBADFD, tune(unbound_fd(), 0, 1, 1))
REJECTS(tune_too_many, EINVAL, tune(bound_fd(DELAYED), 0, 1, HRPINN_MAX_TUNABLES + 1))
REJECTS(tune_padding, EINVAL,
	ioctl(bound_fd(DELAYED), HRPINN_IOC_TUNE, &(struct hrpinn_ioc_tune){ .padding = 1 }))
REJECTS(tune_bad_address, EFAULT,
	ioctl(bound_fd(DELAYED), HRPINN_IOC_TUNE,
	      &(struct hrpinn_ioc_tune){ BAD_ADDRESS, .count = 1 }))
REJECTS(reset_unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_RESET))
REJECTS(misaligned_doubles, EINVAL,
	ioctl(bound_fd(DELAYED), HRPINN_IOC_STEP_DOUBLE, &(struct hrpinn_ioc_step){ .inputs = 4 }))

TEST_HARNESS_MAIN
