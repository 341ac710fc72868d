// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What libhrpinn adds to the ioctls: names on both backends, and messages with the cure. */
#include "support/harness.h"

#define EXPECT_FAILURE(error, words, call)                      \
	do {                                                    \
		EXPECT_EQ(-(error), call);                      \
		EXPECT_NE(NULL, strstr(hrpinn_error(), words)); \
	} while (0)

static int open_image(const struct hrpinn_header *image)
{
	return hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL) ? 0 : -errno;
}

FIXTURE(library)
{
	unsigned int old_limit;
	struct hrpinn *program;
};

FIXTURE_SETUP(library)
{
	self->old_limit = set_parameter("memory_limit_mb", 1);
	self->program = handle_of(SPRING, HRPINN_BACKEND_KERNEL);
	ASSERT_EQ(0, hrpinn_keep(self->program, "spring", false));
}

FIXTURE_TEARDOWN_PARENT(library)
{
	set_parameter("memory_limit_mb", self->old_limit);
	hrpinn_unload("spring");
}

TEST_F(library, lists_what_is_kept)
{
	struct hrpinn_info *infos;
	size_t count;

	ASSERT_EQ(0, hrpinn_list(&infos, &count));
	ASSERT_EQ(1, count);
	EXPECT_STREQ("spring", infos->name);
	EXPECT_EQ(hrpinn_info(self->program)->id, infos->id);
	EXPECT_TRUE(infos->step == 0.01);
	ASSERT_EQ(0, hrpinn_unload("spring"));
	ASSERT_EQ(0, hrpinn_list(&infos, &count));
	EXPECT_EQ(0, count);
}

TEST_F(library, opens_a_name_on_both_backends)
{
	double states[2][2] = { { 1, 0 }, { 1, 0 } };
	float input = 0;

	for (int backend = HRPINN_BACKEND_KERNEL; backend <= HRPINN_BACKEND_USER; backend++) {
		struct hrpinn *program = hrpinn_open_name("spring", backend);

		ASSERT_NE(NULL, program);
		EXPECT_STREQ("power", hrpinn_signal_name(program, 3));
		EXPECT_EQ(0, hrpinn_step(program, states[backend], &input, NULL));
	}
	EXPECT_SAME(states[0], states[1], sizeof(*states));
}

TEST_F(library, explains_a_name_in_use)
{
	EXPECT_FAILURE(EEXIST, "replace",
		       hrpinn_keep(handle_of(COUNTER, HRPINN_BACKEND_KERNEL), "spring", false));
}

TEST_F(library, explains_the_memory_limit)
{
	EXPECT_FAILURE(EDQUOT, "memory_limit_mb", open_image(image_of_size(1 << 20)));
}

TEST(explains_a_bad_name)
{
	EXPECT_FAILURE(EINVAL, "letters", hrpinn_unload("a b"));
}

TEST(explains_a_closed_device)
{
	become(1000);
	EXPECT_FAILURE(EACCES, "group", open_image(image_of(COUNTER)));
}

TEST(passes_on_the_verifiers_cause)
{
	struct hrpinn_header *image = image_of(COUNTER);
	char *in_process;

	image->registers = 0;
	ASSERT_EQ(NULL, hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER));
	in_process = xstrdup(hrpinn_error());
	EXPECT_FAILURE(ENOEXEC, in_process, open_image(image));
}

TEST_HARNESS_MAIN
