// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libhrpinn's in-process backend. The selftests compare the kernel's with it. */
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tests/kselftest/support/kernel.h"

#undef fail
#include <cmocka.h>

#define TEST(name) static void name(void **unused __attribute__((unused)))

#define expect_failure(error, words, call)                       \
	do {                                                     \
		assert_int_equal(call, -(error));                \
		if (!strstr(hrpinn_error(), words))              \
			fail_msg("message: %s", hrpinn_error()); \
	} while (0)

static int status_of(struct hrpinn *program)
{
	int ret = program ? 0 : -errno;

	hrpinn_close(program);
	return ret;
}

static int open_image(const void *image, size_t size)
{
	return status_of(hrpinn_open_image(image, size, HRPINN_BACKEND_USER));
}

static int open_file(const char *path)
{
	return status_of(hrpinn_open_file(path, HRPINN_BACKEND_USER));
}

TEST(describes_a_program)
{
	static const char *const names[] = { "x", "v", "u", "power" };
	struct hrpinn *program = handle_of(LEARNED, HRPINN_BACKEND_USER);
	const struct hrpinn_info *info = hrpinn_info(program);

	assert_true(info->states == 2 && info->inputs == 1 && info->outputs == 1);
	assert_true(info->step == 0.01 && info->feedthrough && !info->interpolates);
	assert_int_equal(info->parameters, 17);
	assert_int_equal(info->id, 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(hrpinn_signal_name(program, i), names[i]);
	assert_null(hrpinn_signal_name(program, ARRAY_SIZE(names)));
	hrpinn_close(program);
}

TEST(refuses_bad_images)
{
	struct hrpinn_header *image __autofree = image_of(SPRING);

	for (size_t size = 0; size < image->size; size++)
		expect_failure(ENOEXEC, "program refused: ", open_image(image, size));
	expect_failure(E2BIG, "at most", open_image(image, HRPINN_MAX_PROGRAM_SIZE + 1));
	expect_failure(EINVAL, "backend 7", status_of(hrpinn_open_image(image, image->size, 7)));
}

TEST(opens_files)
{
	struct hrpinn_header *image __autofree = image_of(COUNTER);
	char path[] = "/tmp/hrpinn-library-XXXXXX";

	close(mkstemp(path));
	expect_failure(ENOEXEC, path, open_file(path));
	assert_int_equal(file_write(path, image, image->size), 0);
	assert_int_equal(open_file(path), 0);
	unlink(path);
	expect_failure(ENOENT, path, open_file(path));
	expect_failure(EINVAL, "not a regular file", open_file("/dev/zero"));
}

TEST(a_failed_step_changes_nothing)
{
	struct hrpinn *program = handle_of(SPRING, HRPINN_BACKEND_USER);
	double state[2] = { 1, 2 };
	float input = 1e30, output = 7;

	expect_failure(ERANGE, "step 1", hrpinn_step(program, state, &input, &output));
	input = NAN;
	expect_failure(EDOM, "input", hrpinn_step(program, state, &input, &output));
	expect_failure(EINVAL, "NULL", hrpinn_step(program, state, NULL, &output));
	assert_true(state[0] == 1 && state[1] == 2 && output == 7);
	input = 0;
	state[1] = 1e39;
	expect_failure(EDOM, "state v", hrpinn_step(program, state, &input, &output));
	hrpinn_close(program);
}

TEST(holds_the_last_input_and_thins_rows)
{
	struct hrpinn *program = handle_of(GROWTH, HRPINN_BACKEND_USER);
	const float gains[] = { 1, 2, 3 }, expected[] = { 1, 6, 96, 0 };
	struct hrpinn_result result;
	float rows[4] = {};
	double state = 1;
	struct hrpinn_rollout rollout = {
		.state = &state,
		.steps = 5,
		.inputs = gains,
		.input_rows = 3,
		.rows = rows,
		.every = 2,
		.flags = HRPINN_FIRST_ROW | HRPINN_COUNT_CYCLES,
	};

	assert_int_equal(hrpinn_rollout(program, &rollout, &result), 0);
	assert_memory_equal(rows, expected, sizeof(rows));
	assert_true(state == 384 && result.steps == 5 && result.rows == 3 && !result.counted);

	state = 1;
	rollout.input_rows = 1;
	rollout.every = 0;
	rollout.steps = 1000;
	expect_failure(ERANGE, "step 128", hrpinn_rollout(program, &rollout, &result));
	assert_true(result.steps == GROWTH_STEPS && result.faults == 1);
	rollout.flags = HRPINN_MASK_IRQS;
	expect_failure(EOPNOTSUPP, "kernel", hrpinn_rollout(program, &rollout, NULL));
	rollout.input_rows = 0;
	expect_failure(EINVAL, "inputs", hrpinn_rollout(program, &rollout, NULL));
	expect_failure(EOPNOTSUPP, "kernel", hrpinn_keep(program, "a", false));
	hrpinn_close(program);
}

TEST(a_batch_finishes_despite_faults)
{
	struct hrpinn *program = handle_of(GROWTH, HRPINN_BACKEND_USER);
	float gains[21] = { [3] = 1, [9] = NAN };
	struct hrpinn_outcome outcomes[21];
	double state = 1, finals[21];
	struct hrpinn_batch batch = {
		.state = &state,
		.count = 21,
		.steps = 200,
		.inputs = gains,
		.input_rows = 1,
		.finals = finals,
	};

	expect_failure(ERANGE, "2 of 21", hrpinn_batch(program, &batch, NULL));
	batch.outcomes = outcomes;
	assert_int_equal(hrpinn_batch(program, &batch, NULL), 0);
	for (int k = 0; k < 21; k++) {
		assert_int_equal(outcomes[k].error, k == 3 ? ERANGE : k == 9 ? EDOM : 0);
		assert_int_equal(outcomes[k].steps, k == 3 ? GROWTH_STEPS : k == 9 ? 0 : 200);
		assert_true(finals[k] == (k == 3 ? ldexp(1, GROWTH_STEPS) : 1));
	}
	hrpinn_close(program);
}

TEST(ignores_and_keeps_the_rounding_mode)
{
	static const int modes[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
	struct hrpinn *program = handle_of(SPRING, HRPINN_BACKEND_USER);
	double states[ARRAY_SIZE(modes)][2] = {};
	float input = 1;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		volatile float one = 1, tiny = 1e-30F, before, after;

		fesetround(modes[i]);
		before = (one + tiny) + (-one - tiny) + (one - tiny);
		for (int k = 0; k < 100; k++)
			hrpinn_step(program, states[i], &input, NULL);
		after = (one + tiny) + (-one - tiny) + (one - tiny);
		fesetround(FE_TONEAREST);
		assert_true(before == after && states[i][0] > 0);
		assert_memory_equal(states[i], states[0], sizeof(*states));
	}
	hrpinn_close(program);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(describes_a_program),
		cmocka_unit_test(refuses_bad_images),
		cmocka_unit_test(opens_files),
		cmocka_unit_test(a_failed_step_changes_nothing),
		cmocka_unit_test(holds_the_last_input_and_thins_rows),
		cmocka_unit_test(a_batch_finishes_despite_faults),
		cmocka_unit_test(ignores_and_keeps_the_rounding_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
