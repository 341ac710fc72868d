// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The parts of fit and pinn that their commands' results cannot vouch for. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "train/fit/fit.h"
#include "train/fit/modes.h"
#include "train/optimise/erkan_aids.h"
#include "train/pinn/exact.h"

#define UNUSED __attribute__((unused))
#define assert_near(a, b, tolerance) assert_true(fabs((a) - (b)) <= (tolerance))

static void oscillator_satisfies_its_equation(void **state UNUSED)
{
	static const double zetas[] = { 0, 0.15, 1, 3 };
	const double h = 1e-4;

	for (size_t k = 0; k < ARRAY_SIZE(zetas); k++) {
		struct hrpinn_oscillator o = { zetas[k], 2, 0.7, -1.5, 10 };

		for (int step = 0; step < 20; step++) {
			double t = step / 2.0, x = oscillator_exact(&o, t);
			double before = oscillator_exact(&o, t - h);
			double after = oscillator_exact(&o, t + h);
			double v = (after - before) / (2 * h),
			       a = (after - 2 * x + before) / (h * h);

			assert_near(a + 4 * o.zeta * v + 4 * x, 0, 1e-5);
			if (step)
				continue;
			assert_near(x, 0.7, 1e-15);
			assert_near(v, -1.5, 1e-6);
		}
	}
}

static void check_burgers(const struct hrpinn_burgers *b, double x, double t)
{
	double h = 1e-3 * b->viscosity, u = burgers_exact(b, x, t);
	double left = burgers_exact(b, x - h, t), right = burgers_exact(b, x + h, t);
	double ut = (burgers_exact(b, x, t + h) - burgers_exact(b, x, t - h)) / (2 * h);
	double transport = u * (right - left) / (2 * h);

	assert_near(ut + transport, b->viscosity * (left - 2 * u + right) / (h * h),
		    1e-5 * (1 + fabs(transport)));
}

static void cole_hopf_satisfies_burgers_equation(void **state UNUSED)
{
	const struct hrpinn_burgers cases[] = { HRPINN_PAPER_BURGERS, { 0.05, -2, 1, 4, 2 } };

	for (const struct hrpinn_burgers *b = cases; b < cases + ARRAY_SIZE(cases); b++) {
		double middle = (b->left + b->right) / 2, half = middle - b->left;

		for (int k = 1; k <= 10; k++) {
			double t = b->duration * k / 10, s = pow(0.5, k);

			check_burgers(b, middle + half * s, t);
			check_burgers(b, b->left + half * s, b->duration / 2);
			assert_near(burgers_exact(b, b->left, t), 0, 1e-12);
			assert_near(burgers_exact(b, b->right, t), 0, 1e-12);
			assert_near(burgers_exact(b, middle + half * s, 1e-9),
				    -b->amplitude * sin(M_PI * s), 1e-7);
		}
	}
}

static struct net *create(struct net_shape shape)
{
	struct rng rng = rng_seed(1, 0);
	struct net *net = net_create(&shape, &rng);

	assert_non_null(net);
	return net;
}

static void the_papers_shapes_have_the_counts_in_the_manual(void **state UNUSED)
{
	static const size_t weights[] = {
		[ARCH_MLP] = 4353, [ARCH_KAN] = 576, [ARCH_ERKAN] = 561, [ARCH_CHEBYKAN] = 320
	};

	for (size_t a = 0; a < ARRAY_SIZE(weights); a++) {
		struct net *net = create(paper_shape(a, 1));

		assert_int_equal(net->weights, weights[a]);
		net_free(net);
	}
}

/* The weights are linear in the amplitudes, so g . (w - origin) = project(g) . amplitudes. */
static void check_projection(struct net *net, bool fixed_widths)
{
	double *g __autofree = NEW(double, 3 * net->weights);
	double *projected = g + net->weights, by_weights = 0, by_modes = 0;
	struct kernel kernel = { 0.5, false };
	struct rng rng = rng_seed(2, 0);
	struct modes modes;

	modes_init(&modes, net, kernel, kernel, 4, fixed_widths);
	for (size_t k = 0; k < modes.count; k++)
		modes.amplitude[k] = rng_normal(&rng);
	modes_apply(&modes);
	for (size_t k = 0; k < net->weights; k++) {
		g[k] = rng_normal(&rng);
		by_weights += g[k] * (net->weight[k] - modes.origin[k]);
	}
	modes_project(&modes, g, projected);
	for (size_t k = 0; k < modes.count; k++)
		by_modes += projected[k] * modes.amplitude[k];
	assert_true(fabs(by_weights) > 0.01);
	assert_near(by_modes, by_weights, 1e-9 * fabs(by_weights));
	modes_release(&modes);
	net_free(net);
}

static void gradients_pass_through_the_modes(void **state UNUSED)
{
	for (int a = 0; architecture_names[a]; a++) {
		check_projection(create(stack_shape(a, 2, 3, 2)), false);
		check_projection(create(stack_shape(a, 2, 3, 2)), true);
	}
}

static void curriculum_noise_fades_as_a_square(void **state UNUSED)
{
	double x[4000] = {}, squares = 0;
	struct rng rng = rng_seed(3, 0);

	assert_near(curriculum_sigma(0.1, 0), 0.1, 1e-15);
	assert_near(curriculum_sigma(0.1, 0.5), 0.025, 1e-15);
	assert_near(curriculum_sigma(0.1, 1.5), 0, 0);
	curriculum_perturb(&rng, 0.025, x, ARRAY_SIZE(x));
	for (size_t k = 0; k < ARRAY_SIZE(x); k++)
		squares += x[k] * x[k] / 4000;
	assert_near(sqrt(squares), 0.025, 0.001);
}

static void the_penalty_weighs_an_edge_by_its_entropy(void **state UNUSED)
{
	struct net *net = create(stack_shape(ARCH_MLP, 2, 0, 0));
	/* The first edge answers four samples alike, the second only two of them. */
	const double x[] = { 1, 1, -1, 1, 1, 0, -1, 0 };
	double entropy[3], gradient[3] = {};

	memcpy(net->weight, (double[]){ 2, -3, 5 }, sizeof(entropy));
	entropy_measure(net, x, 4, entropy);
	assert_near(entropy_penalty(net, entropy, 0.1, gradient), 0.1 * (2 + 0.5 * 3), 1e-12);
	assert_near(gradient[0], 0.1, 1e-12);
	assert_near(gradient[1], -0.05, 1e-12);
	assert_near(gradient[2], 0, 0);
	net_free(net);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(oscillator_satisfies_its_equation),
		cmocka_unit_test(cole_hopf_satisfies_burgers_equation),
		cmocka_unit_test(the_papers_shapes_have_the_counts_in_the_manual),
		cmocka_unit_test(gradients_pass_through_the_modes),
		cmocka_unit_test(curriculum_noise_fades_as_a_square),
		cmocka_unit_test(the_penalty_weighs_an_edge_by_its_entropy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
