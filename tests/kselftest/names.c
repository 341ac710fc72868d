// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Kept programs, and what users can do to each other's. */
#include "support/harness.h"

#define FIRST_USER 1000
#define SECOND_USER 1001

static int keep(int fd, const char *name)
{
	return name_ioctl(fd, HRPINN_IOC_KEEP, name, 0);
}

static int replace(int fd, const char *name)
{
	return name_ioctl(fd, HRPINN_IOC_KEEP, name, HRPINN_NAME_REPLACE);
}

static int unload(int fd, const char *name)
{
	return name_ioctl(fd, HRPINN_IOC_UNLOAD, name, 0);
}

static int open_kept(int fd, const char *name)
{
	return name_ioctl(fd, HRPINN_IOC_OPEN, name, 0);
}

/* Leaves the process running as @user. */
static int loaded_by(uid_t user, const struct hrpinn_header *image)
{
	int fd;

	become(0);
	fd = unbound_fd();
	become(user);
	MUST(!load_image(fd, image));
	return fd;
}

static uint32_t id_of(const char *name)
{
	int fd;

	become(0);
	fd = unbound_fd();
	MUST(!open_kept(fd, name));
	return info_of(fd).id;
}

static int padded(int fd, unsigned long command)
{
	struct hrpinn_ioc_name name = { .name = "a", .padding = 1 };

	return ioctl(fd, command, &name);
}

#define LONGEST "n23456789012345678901234567890123456789012345678901234567890123"

REJECTS(keep_unbound, EBADFD, keep(unbound_fd(), "a"))
REJECTS(empty_name, EINVAL, keep(bound_fd(COUNTER), ""))
REJECTS(unterminated_name, EINVAL, keep(bound_fd(COUNTER), LONGEST "4"))
REJECTS(name_like_an_option, EINVAL, keep(bound_fd(COUNTER), "-a"))
REJECTS(unknown_keep_flag, EINVAL, name_ioctl(bound_fd(COUNTER), HRPINN_IOC_KEEP, "a", 2))
REJECTS(open_flag, EINVAL, name_ioctl(unbound_fd(), HRPINN_IOC_OPEN, "a", HRPINN_NAME_REPLACE))
REJECTS(padding, EINVAL, padded(unbound_fd(), HRPINN_IOC_UNLOAD))
REJECTS(name_at_bad_address, EFAULT, ioctl(unbound_fd(), HRPINN_IOC_OPEN, BAD_ADDRESS))
REJECTS(next_at_bad_address, EFAULT, ioctl(unbound_fd(), HRPINN_IOC_NEXT, BAD_ADDRESS))
REJECTS(open_missing, ENOENT, open_kept(unbound_fd(), "missing"))
REJECTS(unload_missing, ENOENT, unload(unbound_fd(), "missing"))
REJECTS(open_when_bound, EBUSY, open_kept(bound_fd(COUNTER), "a"))

TEST(a_name_is_plain_text)
{
	int fd = unbound_fd();

	for (int c = 1; c < 256; c++) {
		char name[] = { 'a', c, '\0' };

		EXPECT_ERRNO(isalnum(c) || strchr("_.+-", c) ? ENOENT : EINVAL, unload(fd, name));
	}
}

/* FIRST_USER keeps the program of @fd as "first". */
FIXTURE(kept)
{
	struct hrpinn_header *image;
	int fd;
	uint32_t id;
};

FIXTURE_SETUP(kept)
{
	self->image = image_of(COUNTER);
	self->fd = loaded_by(FIRST_USER, self->image);
	ASSERT_EQ(0, keep(self->fd, "first"));
	self->id = info_of(self->fd).id;
}

FIXTURE_TEARDOWN_PARENT(kept)
{
	struct hrpinn_ioc_info next = {};
	int fd = unbound_fd();

	while (!ioctl(fd, HRPINN_IOC_NEXT, &next))
		unload(fd, next.name);
}

TEST_F(kept, outlives_its_descriptor)
{
	close(self->fd);
	EXPECT_EQ(self->id, id_of("first"));
}

TEST_F(kept, are_listed_in_order_without_private_ones)
{
	struct hrpinn_ioc_info next = {};

	loaded_by(SECOND_USER, self->image);
	ASSERT_EQ(0, keep(loaded_by(SECOND_USER, self->image), LONGEST));

	ASSERT_EQ(0, ioctl(self->fd, HRPINN_IOC_NEXT, &next));
	EXPECT_STREQ("first", next.name);
	EXPECT_EQ(FIRST_USER, next.owner);
	ASSERT_EQ(0, ioctl(self->fd, HRPINN_IOC_NEXT, &next));
	EXPECT_STREQ(LONGEST, next.name);
	EXPECT_ERRNO(ENOENT, ioctl(self->fd, HRPINN_IOC_NEXT, &next));
}

TEST_F(kept, still_runs_for_its_holder_once_unloaded)
{
	double state = 0;
	struct hrpinn_ioc_step step = { .state = ADDRESS(&state) };

	ASSERT_EQ(0, unload(self->fd, "first"));
	EXPECT_ERRNO(ENOENT, unload(self->fd, "first"));
	EXPECT_EQ(0, ioctl(self->fd, HRPINN_IOC_STEP, &step));
	EXPECT_TRUE(state == 1);
}

TEST_F(kept, second_name)
{
	EXPECT_ERRNO(EBUSY, keep(self->fd, "second"));
}

TEST_F(kept, name_in_use)
{
	EXPECT_ERRNO(EEXIST, keep(loaded_by(FIRST_USER, self->image), "first"));
}

TEST_F(kept, replaced_by_its_owner)
{
	int fd = loaded_by(FIRST_USER, self->image);

	EXPECT_EQ(0, replace(fd, "first"));
	EXPECT_EQ(info_of(fd).id, id_of("first"));
}

TEST_F(kept, replaced_by_another_user)
{
	EXPECT_ERRNO(EPERM, replace(loaded_by(SECOND_USER, self->image), "first"));
	EXPECT_EQ(self->id, id_of("first"));
}

TEST_F(kept, unloaded_by_another_user)
{
	become(SECOND_USER);
	EXPECT_ERRNO(EPERM, unload(self->fd, "first"));
	EXPECT_EQ(self->id, id_of("first"));
}

TEST_F(kept, named_by_another_user)
{
	ASSERT_EQ(0, unload(self->fd, "first"));
	become(SECOND_USER);
	EXPECT_ERRNO(EPERM, keep(self->fd, "second"));
}

TEST_F(kept, unloaded_by_root)
{
	become(0);
	EXPECT_EQ(0, unload(self->fd, "first"));
}

TEST_F(kept, too_many)
{
	for (int i = 1; i < HRPINN_MAX_KEPT; i++) {
		int fd = loaded_by(FIRST_USER, self->image);

		ASSERT_EQ(0, keep(fd, xasprintf("program%d", i)));
		close(fd);
	}
	EXPECT_ERRNO(ENOSPC, keep(loaded_by(FIRST_USER, self->image), "more"));
	EXPECT_EQ(0, replace(loaded_by(FIRST_USER, self->image), "first"));
	EXPECT_EQ(0, keep(loaded_by(SECOND_USER, self->image), "more"));
}

TEST_HARNESS_MAIN
