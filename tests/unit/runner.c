// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libhrpinn-model's runners: what a C caller relies on, and that verification can fail. */
#include <math.h>
#include <string.h>

#include "model/api/runner.h"
#include "tests/unit/support/scratch.h"

#define RAMP "step 1\nstate x\ninput u\nx' = delay(u, 2)\n"
#define TINY "step 1 ms\nstate x\ninput u\nresidual r = network(u)\nx' = r\n"

static const struct hrpinn_runner_options in_process = { .backend = HRPINN_RUN_USER };

static struct hrpinn_runner *open_text(const char *text, enum hrpinn_runner_backend backend)
{
	const struct hrpinn_runner_options options = { .backend = backend };
	struct hrpinn_runner *runner =
		runner_take_model(hrpinn_model_parse(text, strlen(text), NULL), &options);

	assert_non_null(runner);
	return runner;
}

static void a_description_needs_no_terminator(void **)
{
	struct hrpinn_model *model = hrpinn_model_parse(RAMP "junk", strlen(RAMP), "ramp");
	char *text __autofree = hrpinn_model_description(model);

	assert_string_equal(text, RAMP);
	hrpinn_model_free(model);
	assert_null(hrpinn_model_parse(RAMP "junk", strlen(RAMP) + 4, "ramp"));
	assert_non_null(strstr(hrpinn_error(), "ramp:5:"));
}

static void a_rollout_starts_afresh_unless_it_continues(void **)
{
	for (int backend = HRPINN_RUN_USER; backend <= HRPINN_RUN_REFERENCE; backend++) {
		struct hrpinn_runner *runner __close_runner = open_text(RAMP, backend);
		double x = 0, u = 1;
		struct hrpinn_trajectory run = {
			.state = &x, .steps = 3, .inputs = &u, .input_rows = 1
		};

		assert_int_equal(hrpinn_runner_rollout(runner, &run, NULL, NULL), 0);
		u = 10;
		run.flags = HRPINN_CONTINUE;
		assert_int_equal(hrpinn_runner_rollout(runner, &run, NULL, NULL), 0);
		assert_float_equal(x, 3 + 1 + 1 + 10, 1e-9);
		u = 100;
		run.flags = 0;
		assert_int_equal(hrpinn_runner_rollout(runner, &run, NULL, NULL), 0);
		assert_float_equal(x, 15 + 300, 1e-9);
	}
}

static bool stop_at_third(void *calls, double, const char *)
{
	return ++*(int *)calls < 3;
}

static int refuse_rows(void *, const double *, size_t)
{
	return -ENOSPC;
}

static void progress_or_a_sink_ends_a_rollout(void **)
{
	struct hrpinn_runner *runner __close_runner = open_text(RAMP, HRPINN_RUN_USER);
	double x = 0, u = 1;
	struct hrpinn_trajectory run = {
		.state = &x, .steps = 1ULL << 40, .inputs = &u, .input_rows = 1
	};
	int calls = 0;
	const struct hrpinn_progress progress = { .report = stop_at_third, .context = &calls };
	struct hrpinn_result result;

	assert_int_equal(hrpinn_runner_rollout(runner, &run, &progress, &result), -EINTR);
	assert_int_equal(calls, 3);
	assert_int_equal(llround(x), result.steps);
	run.every = 1;
	assert_int_equal(hrpinn_runner_rollout(runner, &run, NULL, NULL), -EINVAL);
	run.sink = refuse_rows;
	assert_int_equal(hrpinn_runner_rollout(runner, &run, NULL, NULL), -ENOSPC);
}

/* The program stays as it was compiled, so a change to the model is an error of the compiler's. */
static void verification_sees_an_error_in_tiny_values(void **)
{
	for (int with_plant = 0; with_plant < 2; with_plant++) {
		const struct net_shape shape = { ARCH_MLP, 2, .width = { 1, 4, 1 },
						 .activation = ACT_TANH };
		struct rng rng = rng_seed(1, 0);
		struct model *model = model_create(with_plant ? plant_parse(TINY, "tiny") : NULL,
						   net_create(&shape, &rng));
		struct hrpinn_runner *runner __close_runner = NULL;
		struct hrpinn_verification found;

		model->out->scale = 1e-5;
		runner = runner_take_model(model_wrap(model, "tiny"), &in_process);
		assert_int_equal(hrpinn_runner_verify(runner, NULL, NULL, &found), 0);
		assert_string_equal(found.failure, "");
		model->out->scale *= 1.002;
		assert_int_equal(hrpinn_runner_verify(runner, NULL, NULL, &found), 0);
		assert_int_equal(found.reference, HRPINN_DIFFERS);
		assert_string_not_equal(found.failure, "");
	}
}

static void verification_sees_a_centimetre_in_map_coordinates(void **)
{
	struct hrpinn_runner *runner __close_runner =
		open_text("step 10 ms\nstate x = 5412345\nparameter to = 5412346\nx' = to - x\n",
			  HRPINN_RUN_USER);
	struct hrpinn_verification found;

	assert_int_equal(hrpinn_model_set(runner->model, "to", 5412346.01), 0);
	assert_int_equal(hrpinn_runner_verify(runner, NULL, NULL, &found), 0);
	assert_int_equal(found.reference, HRPINN_DIFFERS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_description_needs_no_terminator),
		cmocka_unit_test(a_rollout_starts_afresh_unless_it_continues),
		cmocka_unit_test(progress_or_a_sink_ends_a_rollout),
		cmocka_unit_test(verification_sees_an_error_in_tiny_values),
		cmocka_unit_test(verification_sees_a_centimetre_in_map_coordinates),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
