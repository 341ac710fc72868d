/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A directory for a test's files, and cmocka with what it needs. */
#ifndef HRPINN_SCRATCH_H
#define HRPINN_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "support/base.h"
#include "runtime/hrpinn.h"

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* The test runs in an empty working directory, which is removed afterwards. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

int scratch_enter(void **state);
int scratch_leave(void **state);

/* Makes the directories on the way too. */
void put_file(const char *path, const char *text);
void expect_file(const char *path, const char *text);
/* The last failure's message holds @part. */
void expect_error(const char *part);

#endif /* HRPINN_SCRATCH_H */
