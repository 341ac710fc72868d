/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kselftest harness, for the one file of a test program. */
#ifndef HRPINN_TESTS_HARNESS_H
#define HRPINN_TESTS_HARNESS_H

#include <math.h>

#include "kernel.h"

#include <kselftest_harness.h>

/* An emulated kernel with every checker on is a hundred times slower than a board's. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#define EXPECT_ERRNO(error, call)         \
	do {                              \
		long result_ = (call);    \
		int errno_ = errno;       \
                                          \
		EXPECT_EQ(-1, result_);   \
		EXPECT_EQ(error, errno_); \
	} while (0)

#define EXPECT_SAME(a, b, size) EXPECT_EQ(0, memcmp(a, b, size))

/* A test of one line: @call fails with @error. */
#define REJECTS(name, error, call)         \
	TEST(name)                         \
	{                                  \
		EXPECT_ERRNO(error, call); \
	}

#endif /* HRPINN_TESTS_HARNESS_H */
