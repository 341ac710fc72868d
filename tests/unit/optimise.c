// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <omp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "train/optimise/normal.h"

#define UNUSED __attribute__((unused))

/* r = A w - b */
struct linear {
	struct problem problem;
	double *a, *b, *decay;
	int validations;
	double second[2];
};

static void residuals(void *context, size_t item, double *r, double *jacobian,
		      double *scratch UNUSED)
{
	const struct linear *linear = context;
	size_t n = linear->problem.weights;

	*r = -linear->b[item];
	for (size_t i = 0; i < n; i++)
		*r += linear->a[item * n + i] * linear->problem.weight[i];
	if (jacobian)
		memcpy(jacobian, linear->a + item * n, n * sizeof(double));
}

static struct linear *linear_create(size_t items, size_t n, bool uneven)
{
	struct linear *linear = NEW(struct linear, 1);
	struct rng rng = rng_seed(1, 0);

	linear->a = NEW(double, items *n);
	linear->b = NEW(double, items);
	linear->decay = NEW(double, n);
	for (size_t i = 0; i < items * n; i++)
		linear->a[i] = rng_normal(&rng);
	for (size_t i = 0; i < items; i++)
		linear->b[i] = rng_normal(&rng);
	for (size_t i = 0; i < n; i++)
		linear->decay[i] = uneven ? rng_uniform(&rng, 0.1, 2) : 0.5;
	linear->problem = (struct problem){ .context = linear,
					    .weights = n,
					    .weight = NEW(double, n),
					    .decay = linear->decay,
					    .items = items,
					    .rows = 1,
					    .residuals = residuals };
	return linear;
}

static void linear_free(struct linear *linear)
{
	free(linear->a);
	free(linear->b);
	free(linear->decay);
	free(linear->problem.weight);
	free(linear);
}

static double steepest(const struct problem *problem)
{
	double *gradient __autofree = NEW(double, problem->weights), worst = 0;

	problem_gradient(problem, NULL, problem->items, gradient);
	problem_penalty(problem, gradient, NULL);
	for (size_t i = 0; i < problem->weights; i++)
		worst = fmax(worst, fabs(gradient[i]));
	return worst;
}

static void one_undamped_step_solves_a_linear_problem_in_each_form(void **state UNUSED)
{
	static const size_t shape[][2] = { { 1500, 20 }, { 700, 300 }, { 300, 600 } };

	for (size_t k = 0; k < 2 * ARRAY_SIZE(shape); k++) {
		struct linear *linear = linear_create(shape[k / 2][0], shape[k / 2][1], k % 2);
		struct problem *problem = &linear->problem;
		struct normal *normal = normal_create(problem, 0);
		double before = normal_build(normal), gain;

		normal_solve(normal, 3, problem->weight);
		gain = normal_solve(normal, 0, problem->weight);
		assert_true(steepest(problem) < 1e-12);
		assert_true(fabs(before - gain - normal_build(normal)) < 1e-12);
		normal_free(normal);
		linear_free(linear);
	}
}

/* One residual a'w has a'C^-1 a = s, and so s / (1 + s) degrees of freedom. */
static void freedom_matches_its_closed_form(void **state UNUSED)
{
	for (int k = 0; k < 4; k++) {
		struct linear *linear = linear_create(1, k < 2 ? 1 : 5, k % 2);
		struct normal *normal = normal_create(&linear->problem, 0);
		double s = 0, log_det;

		for (size_t i = 0; i < linear->problem.weights; i++)
			s += linear->a[i] * linear->a[i] / linear->decay[i];
		normal_build(normal);
		assert_true(fabs(normal_freedom(normal, 0, &log_det) - s / (1 + s)) < 1e-12);
		assert_true(fabs(log_det - log1p(s)) < 1e-12);
		normal_free(normal);
		linear_free(linear);
	}
}

static void every_optimiser_converges_to_the_same_bits_on_any_threads(void **state UNUSED)
{
	static const struct optimise_options options[] = {
		{ .tolerance = 1e-12 },
		{ .sketch = 200, .tolerance = 1e-12 },
		{ .optimiser = OPTIMISER_ADAM, .batch = 200, .clip = 1 },
	};

	for (size_t k = 0; k < ARRAY_SIZE(options); k++) {
		struct linear *one = linear_create(400, 270, true);
		struct linear *three = linear_create(400, 270, true);

		omp_set_num_threads(1);
		assert_int_equal(optimise(&one->problem, &options[k], NULL), 0);
		omp_set_num_threads(3);
		assert_int_equal(optimise(&three->problem, &options[k], NULL), 0);
		assert_memory_equal(one->problem.weight, three->problem.weight,
				    270 * sizeof(double));
		assert_true(steepest(&one->problem) < 1e-3);
		linear_free(one);
		linear_free(three);
	}
}

static double best_at_second_iteration(void *context)
{
	struct linear *linear = context;

	if (linear->validations == 2)
		memcpy(linear->second, linear->problem.weight, sizeof(linear->second));
	return abs(linear->validations++ - 2);
}

static void the_best_validated_weights_are_kept(void **state UNUSED)
{
	struct optimise_options options = { .optimiser = OPTIMISER_ADAM, .patience = 4 };
	struct linear *linear = linear_create(10, 2, false);
	struct progress result;

	linear->problem.validate = best_at_second_iteration;
	assert_int_equal(optimise(&linear->problem, &options, &result), 0);
	assert_int_equal(result.best_iteration, 2);
	assert_int_equal(result.iteration, 6);
	assert_memory_equal(linear->problem.weight, linear->second, sizeof(linear->second));
	linear_free(linear);
}

static void a_loss_that_is_never_finite_fails(void **state UNUSED)
{
	struct linear *linear = linear_create(10, 2, false);

	linear->b[3] = NAN;
	assert_int_equal(optimise(&linear->problem, &(struct optimise_options){}, NULL), -ERANGE);
	linear_free(linear);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_undamped_step_solves_a_linear_problem_in_each_form),
		cmocka_unit_test(freedom_matches_its_closed_form),
		cmocka_unit_test(every_optimiser_converges_to_the_same_bits_on_any_threads),
		cmocka_unit_test(the_best_validated_weights_are_kept),
		cmocka_unit_test(a_loss_that_is_never_finite_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
