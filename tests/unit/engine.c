// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The engine's arithmetic, and batches that go side by side. */
#include <float.h>
#include <math.h>

#include "runtime/simd.h"
#include "runtime/handle.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/support/scratch.h"

#define TRAJECTORIES 27
#define STEPS 40
#define WIDEST_ROW 9

static struct hrpinn *open_plant(const char *equations)
{
	char *text __autofree = xasprintf("version 1\nstep 1 s\nintegrator euler\n%s\n", equations);
	struct plant *plant = plant_parse(text, "test");
	struct program program;
	struct hrpinn *handle;
	struct model *model;

	if (!plant)
		fail_msg("%s", hrpinn_error());
	model = model_create(plant, NULL);
	assert_int_equal(compile(model, NULL, &program), 0);
	handle = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	program_release(&program);
	model_free(model);
	return handle;
}

/* Every 40,009th float: within four units in the last place, or a fault where libm has no float. */
static void check_function(const char *name, double (*exact)(double), float largest, double least)
{
	char *text __autofree = xasprintf("state s\ninput u\ns' = 0\noutput y = %s(u)", name);
	struct hrpinn *handle = open_plant(text);

	for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 40009) {
		float x = (union word){ .bits = bits }.real, y;
		double expected = exact(x), state = 0;

		if (!(fabsf(x) <= largest))
			continue;
		if (hrpinn_step(handle, &state, &x, &y) ?
			    isfinite((float)expected) :
			    !(fabs(y - expected) <= 4 * FLT_EPSILON * fabs(expected) + least))
			fail_msg("%s(%.9g) is %.9g; expected %.9g", name, x, y, expected);
	}
	hrpinn_close(handle);
}

TEST(elementary_functions_match_libm)
{
	check_function("sin", sin, 1e12f, 0);
	check_function("cos", cos, 1e12f, 0);
	check_function("tanh", tanh, FLT_MAX, 0);
	check_function("exp", exp, FLT_MAX, 2e-38);
	check_function("log", log, FLT_MAX, 0);
	check_function("sqrt", sqrt, FLT_MAX, 0);
}

TEST(min_max_and_sign_do_not_hide_a_nan)
{
	static const char *const rates[] = { "min(sqrt(s), 1)", "min(1, sqrt(s))",
					     "max(sqrt(s), 1)", "sign(sqrt(s))" };

	for (size_t k = 0; k < ARRAY_SIZE(rates); k++) {
		char *text __autofree = xasprintf("state s\ns' = %s", rates[k]);
		struct hrpinn *handle = open_plant(text);
		double good = 4, bad = -1;

		assert_int_equal(hrpinn_step(handle, &good, NULL, NULL), 0);
		assert_int_equal(hrpinn_step(handle, &bad, NULL, NULL), -ERANGE);
		hrpinn_close(handle);
	}
}

TEST(a_decaying_state_reaches_zero_without_subnormals)
{
	struct hrpinn *handle = open_plant("state s\ns' = -s / 2");
	double s = -1;

	for (int step = 1; step <= 310; step++) {
		assert_int_equal(hrpinn_step(handle, &s, NULL, NULL), 0);
		assert_true(step <= 300 ? s == -ldexp(1, -step) : s == 0 && !signbit(s));
	}
	hrpinn_close(handle);
}

TEST(a_fault_in_a_later_substep_leaves_the_last_whole_step)
{
	struct hrpinn *handle = open_plant("substeps 4\nstate s\ns' = 4e10 * s");
	double s = 1e-5;
	const struct hrpinn_rollout rollout = { .state = &s, .steps = 5 };
	struct hrpinn_result result;

	assert_int_equal(hrpinn_rollout(handle, &rollout, &result), -ERANGE);
	assert_int_equal(result.steps, 1);
	assert_true(fabs(s / 1e35 - 1) < 1e-8);
	hrpinn_close(handle);
}

TEST(shafts_that_have_turned_far_keep_their_phase_and_their_twist)
{
	struct hrpinn *handle = open_plant("state a, b\na' = 0\nb' = 0\n"
					   "output y = sin(3.1 * a + 1)\noutput z = abs(a - b)");
	double angle[] = { 8640000.3, 8640000.29 };
	float y[2];

	assert_int_equal(hrpinn_step(handle, angle, NULL, y), 0);
	assert_true(fabs(y[0] - sin(3.1 * angle[0] + 1)) < 1e-6);
	assert_true(fabs(y[1] - 0.01) < 1e-8);
	hrpinn_close(handle);
}

struct harvest {
	float rows[TRAJECTORIES][STEPS + 1][WIDEST_ROW];
	double finals[TRAJECTORIES][WIDEST_ROW];
	struct hrpinn_outcome outcomes[TRAJECTORIES];
};

static void run_batch(struct hrpinn *handle, const float *inputs, int every,
		      struct harvest *harvest)
{
	const double start[WIDEST_ROW] = { 0.3, -0.2, 0.1 };
	const struct hrpinn_batch batch = {
		.state = start,
		.count = TRAJECTORIES,
		.steps = STEPS,
		.inputs = inputs,
		.input_rows = STEPS - 5,
		.rows = harvest->rows[0][0],
		.every = every,
		.finals = harvest->finals[0],
		.outcomes = harvest->outcomes,
		.flags = every == 1 ? HRPINN_FIRST_ROW : HRPINN_CHECK_RANGE,
	};

	memset(harvest, 0, sizeof(*harvest));
	assert_int_equal(hrpinn_batch(handle, &batch, NULL), 0);
	assert_int_equal(harvest->outcomes[0].steps, STEPS);
	assert_int_equal(harvest->outcomes[9].error, EDOM);
}

/* Among the trajectories, one meets a NaN, one is thrown far out and many leave the patches. */
TEST(a_simd_batch_gives_the_bits_of_single_trajectories)
{
	static float inputs[TRAJECTORIES][STEPS - 5];
	static struct harvest together, alone;
	struct rng rng = rng_seed(1, 0);

	for (int k = 0; k < TRAJECTORIES; k++)
		for (int step = 0; step < STEPS - 5; step++)
			inputs[k][step] = (float)rng_uniform(&rng, -0.2, 0.1 * k);
	inputs[9][17] = NAN;
	inputs[18][3] = -3e38f;

	for (int which = 0; which < SAMPLES_OF_PROGRAMS; which++) {
		struct hrpinn_header *image __autofree = sample_program(which);
		struct hrpinn *handle = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);
		void *memory __autofree = aligned_alloc(HRPINN_PROGRAM_ALIGN,
							hrpinn_bind_size(image, &hrpinn_kind_simd));

		for (int every = 0; every <= 3 && !image->hidden; every++) {
			handle->simd = hrpinn_bind(memory, image, &hrpinn_kind_simd);
			run_batch(handle, inputs[0], every, &together);
			handle->simd = NULL;
			run_batch(handle, inputs[0], every, &alone);
			assert_memory_equal(&together, &alone, sizeof(alone));
		}
		hrpinn_close(handle);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(elementary_functions_match_libm),
		cmocka_unit_test(min_max_and_sign_do_not_hide_a_nan),
		cmocka_unit_test(a_decaying_state_reaches_zero_without_subnormals),
		cmocka_unit_test(a_fault_in_a_later_substep_leaves_the_last_whole_step),
		cmocka_unit_test(shafts_that_have_turned_far_keep_their_phase_and_their_twist),
		cmocka_unit_test(a_simd_batch_gives_the_bits_of_single_trajectories),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
