// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who pays for memory, how much of it a user can hold, and what can be read from it. */
#include <sys/stat.h>

#include "support/harness.h"

#define MIB (1 << 20)
#define GROUP "/sys/fs/cgroup/hrpinn-test"

/* The cap has room for one @image, and not for two. */
FIXTURE(cap)
{
	unsigned int old_limit;
	struct hrpinn_header *image;
	int fd[2];
};

FIXTURE_SETUP(cap)
{
	self->old_limit = set_parameter("memory_limit_mb", 2);
	self->image = image_of_size(MIB * 9 / 10);
	self->fd[0] = unbound_fd();
	self->fd[1] = unbound_fd();
	become(1000);
	ASSERT_EQ(0, load_image(self->fd[0], self->image));
}

FIXTURE_TEARDOWN_PARENT(cap)
{
	set_parameter("memory_limit_mb", self->old_limit);
	name_ioctl(unbound_fd(), HRPINN_IOC_UNLOAD, "large", 0);
}

TEST_F(cap, refuses_a_second_program)
{
	EXPECT_ERRNO(EDQUOT, load_image(self->fd[1], self->image));
}

TEST_F(cap, is_for_each_user)
{
	become(1001);
	EXPECT_EQ(0, load_image(self->fd[1], self->image));
}

TEST_F(cap, is_given_back_on_close)
{
	close(self->fd[0]);
	EXPECT_EQ(0, load_image(self->fd[1], self->image));
}

TEST_F(cap, is_given_back_after_a_refusal)
{
	close(self->fd[0]);
	self->image->magic++;
	ASSERT_EQ(-1, load_image(self->fd[1], self->image));
	self->image->magic--;
	EXPECT_EQ(0, load_image(self->fd[1], self->image));
}

TEST_F(cap, counts_a_kept_program_until_it_is_unloaded)
{
	ASSERT_EQ(0, name_ioctl(self->fd[0], HRPINN_IOC_KEEP, "large", 0));
	close(self->fd[0]);
	EXPECT_ERRNO(EDQUOT, load_image(self->fd[1], self->image));
	ASSERT_EQ(0, name_ioctl(self->fd[1], HRPINN_IOC_UNLOAD, "large", 0));
	EXPECT_EQ(0, load_image(self->fd[1], self->image));
}

TEST_F(cap, counts_descriptors_on_the_program_of_another)
{
	int opened = 0, fd, ret;

	ASSERT_EQ(0, name_ioctl(self->fd[0], HRPINN_IOC_KEEP, "large", 0));
	do {
		become(0);
		fd = unbound_fd();
		become(1001);
		ret = name_ioctl(fd, HRPINN_IOC_OPEN, "large", 0);
	} while (!ret && ++opened < 100);
	EXPECT_ERRNO(EDQUOT, ret);
	EXPECT_LT(0, opened);
}

FIXTURE(cgroup){};

FIXTURE_SETUP(cgroup)
{
	if (write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory"))
		SKIP(return, "the kernel has no memory controller");
	ASSERT_EQ(0, mkdir(GROUP, 0755));
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	rmdir(GROUP);
}

TEST_F(cgroup, pays_for_a_program)
{
	struct hrpinn_header *image = image_of_size(8 * MIB);
	int fd = unbound_fd();

	ASSERT_EQ(0, write_text(GROUP "/cgroup.procs", "0"));
	ASSERT_EQ(0, load_image(fd, image));
	EXPECT_LE(8 * MIB, read_number(GROUP "/memory.current"));
}

/* The counter moves in batches of up to 64 pages for each CPU. */
TEST_F(cgroup, pays_nothing_for_the_length_of_a_rollout)
{
	size_t width = 32, steps = 2 * MIB / (width * sizeof(float));
	float *rows = memset(xcalloc(2, MIB), 1, 2 * MIB);
	double state = 0;
	struct hrpinn_ioc_rollout rollout = {
		.plan.state = ADDRESS(&state),
		.plan.steps = steps,
		.plan.rows = ADDRESS(rows),
		.plan.every = 1,
	};
	const char *peak = GROUP "/memory.peak";
	char *plant = COUNTER;
	int fd;

	for (size_t i = 1; i < width; i++)
		plant = xasprintf("%soutput copy%zu = n\n", plant, i);
	fd = bound_fd(plant);
	if (access(peak, R_OK))
		SKIP(return, "the kernel keeps no peak");
	pin_to_cpu(0);
	ASSERT_EQ(0, write_text(GROUP "/cgroup.procs", "0"));
	ASSERT_EQ(0, ioctl(fd, HRPINN_IOC_ROLLOUT, &rollout));
	EXPECT_GE(MIB / 2, read_number(peak));
	EXPECT_TRUE(rows[steps * width - 1] == steps);
}

/* The kernel's buffer still holds the first call's rows when the second one ends early. */
TEST(old_rows_are_never_copied_out)
{
	float gains[] = { 0, 0, NAN, 0 }, rows[4], untouched[4] = {};
	struct hrpinn_outcome outcome;
	double state = 1;
	struct hrpinn_batch batch = {
		.state = &state,
		.count = 1,
		.steps = 4,
		.inputs = gains,
		.input_rows = 1,
		.rows = rows,
		.every = 1,
		.outcomes = &outcome,
	};
	struct hrpinn *program = handle_of(GROWTH, HRPINN_BACKEND_KERNEL);

	ASSERT_EQ(0, hrpinn_batch(program, &batch, NULL));
	memset(rows, 0, sizeof(rows));
	batch.input_rows = 4;
	ASSERT_EQ(0, hrpinn_batch(program, &batch, NULL));
	ASSERT_GT(4, outcome.rows);
	EXPECT_SAME(untouched, rows + outcome.rows, (4 - outcome.rows) * sizeof(*rows));
}

TEST(a_description_has_no_stale_bytes)
{
	struct hrpinn_ioc_info info, expected = {};
	int fd = bound_fd(COUNTER);

	ASSERT_EQ(0, name_ioctl(fd, HRPINN_IOC_KEEP, "a_rather_long_name", 0));
	ASSERT_EQ(0, name_ioctl(fd, HRPINN_IOC_UNLOAD, "a_rather_long_name", 0));
	memset(&info, 0xff, sizeof(info));
	ASSERT_EQ(0, ioctl(fd, HRPINN_IOC_INFO, &info));
	expected.id = info.id;
	memcpy(expected.cost, info.cost, sizeof(info.cost));
	expected.header = *image_of(COUNTER);
	EXPECT_SAME(&expected, &info, sizeof(info));
}

TEST_HARNESS_MAIN
