// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Binding a descriptor to a program, and describing it. */
#include <sys/stat.h>

#include "module/engine/engine.h"
#include "support/harness.h"

TEST(only_root_may_open_the_device)
{
	struct stat status;

	ASSERT_EQ(0, stat(HRPINN_DEVICE, &status));
	EXPECT_EQ(S_IFCHR | 0600, status.st_mode);
	EXPECT_EQ(0, status.st_uid);
}

TEST(version)
{
	struct hrpinn_ioc_version version;

	ASSERT_EQ(0, ioctl(unbound_fd(), HRPINN_IOC_VERSION, &version));
	EXPECT_EQ(HRPINN_ABI_VERSION, version.abi);
	EXPECT_EQ(HRPINN_PROGRAM_VERSION, version.program);
}

REJECTS(unknown_ioctl, ENOTTY, ioctl(unbound_fd(), _IO(HRPINN_IOC_MAGIC, 0xff)))
REJECTS(version_at_bad_address, EFAULT, ioctl(unbound_fd(), HRPINN_IOC_VERSION, BAD_ADDRESS))
REJECTS(load_at_bad_address, EFAULT, ioctl(unbound_fd(), HRPINN_IOC_LOAD, BAD_ADDRESS))
REJECTS(load_twice, EBUSY, load_image(bound_fd(COUNTER), image_of(COUNTER)))
REJECTS(info_unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_INFO, NULL))
REJECTS(info_at_bad_address, EFAULT, ioctl(bound_fd(COUNTER), HRPINN_IOC_INFO, BAD_ADDRESS))
REJECTS(read_unbound, EBADFD, ioctl(unbound_fd(), HRPINN_IOC_READ, NULL))

FIXTURE(load)
{
	int fd;
	struct hrpinn_header *image;
	struct hrpinn_ioc_load request;
};

FIXTURE_SETUP(load)
{
	self->fd = unbound_fd();
	self->image = image_of(SPRING);
	self->request.image = ADDRESS(self->image);
	self->request.size = self->image->size;
}

FIXTURE_TEARDOWN(load)
{
}

/* A refusal also leaves the descriptor unbound, and free to try again. */
#define LOAD_REJECTS(name, error, has_cause, change)                                   \
	TEST_F(load, name)                                                             \
	{                                                                              \
		change;                                                                \
		EXPECT_ERRNO(error, ioctl(self->fd, HRPINN_IOC_LOAD, &self->request)); \
		EXPECT_EQ(has_cause, self->request.cause[0] != 0);                     \
		EXPECT_EQ(0, load_image(self->fd, image_of(COUNTER)));                 \
	}

/* The op that writes the states. */
static struct hrpinn_op *sum_of(struct hrpinn_header *image)
{
	struct hrpinn_op *op = (struct hrpinn_op *)hrpinn_ops(image);

	while (op->code != HRPINN_OP_TERMS)
		op++;
	return op;
}

static void spoil_weight(struct hrpinn_header *image, double value)
{
	memcpy((char *)image + sum_of(image)->data, &value, sizeof(value));
}

static void name_unwritten_output(struct hrpinn_header *image)
{
	((struct hrpinn_signal *)hrpinn_outputs(image))->source = hrpinn_doubles(image).end;
	image->scratch++;
}

LOAD_REJECTS(padding, EINVAL, false, self->request.padding = 1)
LOAD_REJECTS(bad_address, EFAULT, false, self->request.image = BAD_ADDRESS)
LOAD_REJECTS(empty, ENOEXEC, true, self->request.size = 0)
LOAD_REJECTS(truncated_header, ENOEXEC, true, self->request.size = sizeof(*self->image) - 1)
LOAD_REJECTS(truncated_data, ENOEXEC, true, self->request.size -= 4)
LOAD_REJECTS(oversized, E2BIG, true, self->request.size = HRPINN_MAX_PROGRAM_SIZE + 1)
LOAD_REJECTS(size_that_would_wrap, E2BIG, true, self->request.size = -1)
LOAD_REJECTS(wrong_magic, ENOEXEC, true, self->image->magic++)
LOAD_REJECTS(wrong_version, ENOEXEC, true, self->image->version++)
LOAD_REJECTS(unknown_flag, ENOEXEC, true, self->image->flags |= 1U << 31)
LOAD_REJECTS(too_many_states, E2BIG, true, self->image->states = HRPINN_MAX_STATES + 1)
LOAD_REJECTS(data_outside, ENOEXEC, true, sum_of(self->image)->data = 1 << 20)
LOAD_REJECTS(misaligned_data, ENOEXEC, true, sum_of(self->image)->data += 4)
LOAD_REJECTS(register_never_written, ENOEXEC, true, name_unwritten_output(self->image))
LOAD_REJECTS(too_few_registers, ENOEXEC, true, self->image->registers = 1)
LOAD_REJECTS(nan_weight, ENOEXEC, true, spoil_weight(self->image, NAN))
LOAD_REJECTS(infinite_weight, ENOEXEC, true, spoil_weight(self->image, INFINITY))
LOAD_REJECTS(escape_in_summary, ENOEXEC, true, self->image->summary[0] = '\033')

TEST_F(load, names_the_op_at_fault)
{
	struct hrpinn_op *op = sum_of(self->image);

	op->code = HRPINN_OPCODES;
	EXPECT_ERRNO(ENOEXEC, ioctl(self->fd, HRPINN_IOC_LOAD, &self->request));
	EXPECT_EQ(op - hrpinn_ops(self->image), self->request.op);
	EXPECT_NE(NULL, strstr(self->request.cause, "code"));
}

TEST_F(load, describes_the_program)
{
	struct hrpinn_ioc_info info;

	become(1000);
	ASSERT_EQ(0, load_image(self->fd, self->image));
	info = info_of(self->fd);
	EXPECT_NE(0, info.id);
	EXPECT_EQ(1000, info.owner);
	EXPECT_LT(0, info.cost[HRPINN_ENTRY_STEP]);
	EXPECT_STREQ("", info.name);
	EXPECT_SAME(self->image, &info.header, sizeof(info.header));
}

TEST_F(load, keeps_its_own_copy)
{
	struct hrpinn_header *copy = xmemdup(self->image, self->request.size);
	struct hrpinn_ioc_read read = { .image = ADDRESS(self->image), .size = copy->size };

	ASSERT_EQ(0, load_image(self->fd, self->image));
	memset(self->image, 0xff, copy->size);
	ASSERT_EQ(0, ioctl(self->fd, HRPINN_IOC_READ, &read));
	EXPECT_SAME(copy, self->image, copy->size);
}

TEST_F(load, read_past_the_image)
{
	struct hrpinn_ioc_read read = { .size = self->image->size + 1 };

	read.image = ADDRESS(xcalloc(read.size, 1));
	ASSERT_EQ(0, load_image(self->fd, self->image));
	EXPECT_ERRNO(EINVAL, ioctl(self->fd, HRPINN_IOC_READ, &read));
}

TEST_F(load, read_to_bad_address)
{
	struct hrpinn_ioc_read read = { .image = BAD_ADDRESS, .size = 4 };

	ASSERT_EQ(0, load_image(self->fd, self->image));
	EXPECT_ERRNO(EFAULT, ioctl(self->fd, HRPINN_IOC_READ, &read));
}

TEST(ids_are_not_reused)
{
	int fd = bound_fd(COUNTER);
	uint32_t id = info_of(fd).id;

	close(fd);
	EXPECT_LT(id, info_of(bound_fd(COUNTER)).id);
}

TEST_HARNESS_MAIN
