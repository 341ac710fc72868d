// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/eigenvalues.h"
#include "model/reference.h"
#include "model/step_check.h"
#include "tests/unit/support/scratch.h"

#define STEPS 20
#define MOTOR                              \
	"step 1 ms\nstate i, w\ninput u\n" \
	"i' = (u - 2 * i - 0.05 * w) / 0.00072\nw' = (0.05 * i - 1e-5 * w) / 1.2e-4\n"
#define SPRING(k) "step 1\nstate x = 1, v\nx' = v\nv' = -" #k " * x\n"

static const double input[] = { 6 };

static int check(struct plant *plant, int *substeps)
{
	const struct model model = { .plant = plant };
	double start[PLANT_MAX_STATES];

	assert_non_null(plant);
	plant_start(plant, start);
	return model_check_step(&model, start, input, substeps);
}

/* The first state at each step, by a thousand steps of RK4 for each if @substeps is 0. */
static void follow(const char *text, int substeps, double *first)
{
	struct plant *plant = plant_parse(text, "p");
	const struct model model = { .plant = plant };
	double state[PLANT_MAX_STATES];
	struct reference *reference;

	plant->substeps = substeps ?: 1;
	if (!substeps) {
		plant->step /= 1000;
		plant->integrator = INTEGRATOR_RK4;
	}
	reference = reference_create(&model);
	plant_start(plant, state);
	for (int k = 0; k < STEPS; k++) {
		for (int part = 0; part < (substeps ? 1 : 1000); part++)
			reference_step(reference, state, input, NULL);
		first[k] = state[0];
	}
	reference_free(reference);
	plant_free(plant);
}

static double error_with(const char *text, int substeps)
{
	double found[STEPS], exact[STEPS], worst = 0, size = 0;

	follow(text, substeps, found);
	follow(text, 0, exact);
	for (int k = 0; k < STEPS; k++) {
		worst = fmax(worst, isfinite(found[k]) ? fabs(found[k] - exact[k]) : INFINITY);
		size = fmax(size, fabs(exact[k]));
	}
	return worst / size;
}

TEST(a_long_step_is_refused_with_substeps_that_work)
{
	static const char *const plants[] = {
		MOTOR,
		MOTOR "integrator heun",
		MOTOR "integrator euler",
		SPRING(4),
		SPRING(0.25) "integrator heun",
		SPRING(1) "integrator semi-implicit",
		SPRING(4) "integrator implicit",
		"step 0.1\nstate x\ninput u\nx' = u - 1000 * x^3",
		"step 0.1\nsubsteps 3\nstate x\ninput u\nx' = u - 1000 * x^3",
		"step 1\nintegrator implicit\nstate x = 1\nx' = -100 * x^21",
	};

	for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
		struct plant *plant = plant_parse(plants[i], "p");
		int own = plant->substeps, substeps, again;

		if (check(plant, &substeps) != -ERANGE)
			fail_msg("passed: %s", plants[i]);
		expect_error("write 'substeps");
		if (!(error_with(plants[i], own) > 0.1 && error_with(plants[i], substeps) < 0.02))
			fail_msg("%s\nis off by %g, and by %g in %d substeps", plants[i],
				 error_with(plants[i], own), error_with(plants[i], substeps),
				 substeps);
		plant->substeps = substeps;
		assert_int_equal(check(plant, &again), 0);
		assert_int_equal(again, substeps);
		plant_free(plant);
	}
}

TEST(a_very_stiff_plant_is_sent_to_the_implicit_method)
{
	struct plant *plant = plant_parse("step 1\nstate x\nx' = -1000 * x", "p");
	int substeps;

	assert_int_equal(check(plant, &substeps), -ERANGE);
	assert_int_equal(substeps, 0);
	expect_error("'integrator implicit'");
	plant->integrator = INTEGRATOR_IMPLICIT;
	assert_int_equal(check(plant, NULL), 0);
	plant_free(plant);
}

TEST(sound_steps_pass)
{
	static const char *const plants[] = {
		MOTOR "substeps 2",
		MOTOR "integrator implicit",
		SPRING(0.25),
		SPRING(0.0025) "integrator euler",
		"step 1\nintegrator euler\nstate x\ninput u\nx' = u - x",
		"step 1\nstate x\ninput u\nnext x = u - 30 * x",
		"step 0.01\nstate v\nv' = -tanh(v / 1e-4)",
		"step 1\nstate level in [0, 1] = 1e-9\nlevel' = -0.01 * sqrt(level)",
		"step 1\nstate r, v\nr' = v\nv' = -1 / r^2",
		"step 1\nstate x, v\nx' = 1e9 * v\nv' = -1e-11 * x",
	};

	for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
		struct plant *plant = plant_parse(plants[i], "p");

		if (check(plant, NULL))
			fail_msg("%s\n%s", plants[i], hrpinn_error());
		plant_free(plant);
	}
}

#define N 9

/* The sum of the eigenvalues' k-th powers is the trace of the matrix's, and N such sums fix them. */
TEST(eigenvalues_give_the_traces_of_powers)
{
	for (int seed = 0; seed < 300; seed++) {
		double a[N][N], scaled[N][N], power[N][N], unit[N];
		struct rng rng = rng_seed(seed, 0);
		double complex value[N];

		for (int i = 0; i < N; i++)
			unit[i] = pow(10, rng_uniform(&rng, -6, 6));
		for (int i = 0; i < N; i++) {
			for (int j = 0; j < N; j++) {
				a[i][j] = rng_next(&rng) % (1 + seed % 6) ?
						  0 :
						  rng_uniform(&rng, -1, 1);
				a[i][j] = seed ? a[i][j] : j == (i + 1) % N;
				scaled[i][j] = a[i][j] * unit[i] / unit[j];
				power[i][j] = a[i][j];
			}
		}
		assert_true(eigenvalues(*scaled, N, value));
		for (int k = 1; k <= N; k++) {
			double complex gap = 0;
			double next[N][N] = {};

			for (int i = 0; i < N; i++)
				gap += cpow(value[i], k) - power[i][i];
			assert_true(cabs(gap) < 1e-8);
			for (int i = 0; i < N * N * N; i++)
				next[i / N / N][i % N] += power[i / N / N][i / N % N] *
							  a[i / N % N][i % N];
			memcpy(power, next, sizeof(power));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_step_is_refused_with_substeps_that_work),
		cmocka_unit_test(a_very_stiff_plant_is_sent_to_the_implicit_method),
		cmocka_unit_test(sound_steps_pass),
		cmocka_unit_test(eigenvalues_give_the_traces_of_powers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
