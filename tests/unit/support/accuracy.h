/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Holds the engine's elementary functions against libm's long doubles, in either precision. */
#ifndef HRPINN_ACCURACY_H
#define HRPINN_ACCURACY_H

#include <float.h>
#include <math.h>

#include "module/engine/values/real.h"
#include "tests/unit/support/scratch.h"

#define POINTS 20000
#define EPSILON BY_PRECISION(DBL_EPSILON, FLT_EPSILON)
#define LEAST BY_PRECISION(DBL_TRUE_MIN, FLT_TRUE_MIN)

/* First the edge cases; then in turn any bits, a moderate size, and close to 1 or to a right angle. */
static real argument(struct rng *rng, size_t k)
{
	static const real edges[] = { 0,
				      -0.0,
				      1,
				      -1,
				      2,
				      -3,
				      0.5,
				      INFINITY,
				      -INFINITY,
				      NAN,
				      LEAST,
				      -LEAST,
				      BY_PRECISION(DBL_MAX, FLT_MAX),
				      BY_PRECISION(709.7, 88.7),
				      BY_PRECISION(-744, -103) };

	if (k < ARRAY_SIZE(edges))
		return edges[k];
	switch (k % 4) {
	case 0:
		return bits_real((real_word)rng_next(rng));
	case 1:
		return (real)(rng_normal(rng) * exp2(rng_uniform(rng, -10, 10)));
	case 2:
		return (real)(1 + rng_normal(rng) * exp2(rng_uniform(rng, -40, 0)));
	default:
		return (real)(floor(exp2(rng_uniform(rng, 0, 45))) * M_PI_2);
	}
}

/* Within @units of EPSILON relative to the result, and @slack more. */
static void expect_near(const char *name, real a, real b, real found, long double exact,
			double units, double slack)
{
	/* The error may carry a result that is just finite over the edge. */
	long double nearest = isinf(found) ? copysignl(BY_PRECISION(DBL_MAX, FLT_MAX), found) :
					     found;

	if (isnan(exact) ? isnan(found) :
			   found == (real)exact ||
				   (isfinite(exact) &&
				    fabsl(nearest - exact) <=
					    units * EPSILON * fabsl(exact) + LEAST + slack))
		return;
	fail_msg("%s(%a, %a) is %.17g; expected %.17Lg", name, (double)a, (double)b, (double)found,
		 exact);
}

TEST(functions_of_one_argument)
{
	struct rng rng = rng_seed(1, 0);

	for (size_t k = 0; k < POINTS; k++) {
		real a = argument(&rng, k);
		/* Cody and Waite's two parts of pi leave this much, which shows only beside a zero. */
		double slack = sincos_is_ordinary(a) ? fabs(a) * EPSILON * EPSILON : 0;

		expect_near("sin", a, 0, value_sincos(a).sin, sinl(a), 3, slack);
		expect_near("cos", a, 0, value_sincos(a).cos, cosl(a), 3, slack);
		expect_near("exp", a, 0, value_exponential(a), expl(a), 2, 0);
		expect_near("tanh", a, 0, value_hyperbolic(a), tanhl(a), 3, 0);
		expect_near("log", a, 0, value_logarithm(a), logl(a), 3, 0);
		expect_near("1 / sqrt", a, 0, value_inverse_root(a), 1 / sqrtl(a), 2, 0);
		expect_near("floor", a, 0, value_floor(a), floorl(a), 0, 0);
	}
}

TEST(functions_of_two_arguments)
{
	struct rng rng = rng_seed(2, 0);

	for (size_t k = 0; k < POINTS; k++) {
		real a = argument(&rng, k < 400 ? k / 20 : k),
		     b = argument(&rng, k < 400 ? k % 20 : k / 4);
		long double exponent = fabsl(b * logl(fabsl(a)));

		expect_near("atan2", a, b, value_atan2(a, b), atan2l(a, b), 3, 0);
		if (a == 0 && signbit(a))
			continue;
		expect_near("pow", a, b, value_power(a, b), powl(a, b),
			    2 + 3 * (double)fminl(exponent, 800), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_of_one_argument),
		cmocka_unit_test(functions_of_two_arguments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif /* HRPINN_ACCURACY_H */
