// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Layers against their formulas, and their derivatives against finite differences. */
#include <math.h>

#include "tests/unit/support/random_net.h"
#include "tests/unit/support/scratch.h"

#define SEEDS 8
#define STEP 1e-6

static void assert_near(double found, double expected, double tolerance)
{
	if (!(fabs(found - expected) <= tolerance * fmax(1, fabs(expected))))
		fail_msg("found %.17g, expected %.17g", found, expected);
}

static void draw(struct rng *rng, double *values, size_t count)
{
	for (size_t k = 0; k < count; k++)
		values[k] = rng_uniform(rng, -1.2, 1.2);
}

/* sum(seed * jet); without @shape, of the plain outputs */
struct objective {
	struct net *net;
	const struct jet_shape *shape;
	double x[3], seed[7 * 2], y[7 * 2], *tape;
};

static double objective_value(struct objective *f)
{
	double sum = 0;

	if (f->shape)
		net_jet_forward(f->net, f->shape, f->x, f->y, f->tape);
	else
		net_forward(f->net, f->x, f->y, f->tape);
	for (int k = 0; k < (f->shape ? jet_rows(f->shape) : 1) * f->net->out; k++)
		sum += f->seed[k] * f->y[k];
	return sum;
}

static double difference(struct objective *f, double *variable)
{
	double at = *variable, above, below;

	*variable = at + STEP;
	above = objective_value(f);
	*variable = at - STEP;
	below = objective_value(f);
	*variable = at;
	return (above - below) / (2 * STEP);
}

TEST(gradients_match_differences)
{
	for (int run = 0; run < SEEDS * RANDOM_NET_FAMILIES; run++) {
		struct rng rng = rng_seed(run, 0);
		struct net *net = random_net(run % RANDOM_NET_FAMILIES, 3, 2, &rng);
		double *tape __autofree = NEW(double, net_tape_size(net));
		double *dweight __autofree = NEW(double, net->weights);
		struct objective f = { .net = net, .tape = tape };
		double dx[3];

		draw(&rng, f.x, 3);
		draw(&rng, f.seed, 2);
		objective_value(&f);
		net_backward(net, tape, f.seed, NULL, dweight);
		net_backward(net, tape, f.seed, dx, dweight);
		for (int i = 0; i < 3; i++)
			assert_near(dx[i], difference(&f, &f.x[i]), 1e-5);
		for (size_t k = 0; k < net->weights; k += 1 + net->weights / 300)
			assert_near(dweight[k] / 2, difference(&f, &net->weight[k]), 1e-5);
		net_free(net);
	}
}

/* Each row of a jet is the difference quotient of the row of one order less. */
static void check_jet_rows(struct objective *f)
{
	const struct jet_shape *shape = f->shape;
	double above[7 * 2], below[7 * 2], x[3];

	objective_value(f);
	for (int d = 0; d < shape->directions; d++) {
		for (int i = 0; i < 3; i++)
			x[i] = f->x[i] + STEP * shape->direction[3 * d + i];
		net_jet_forward(f->net, shape, x, above, f->tape);
		for (int i = 0; i < 3; i++)
			x[i] = f->x[i] - STEP * shape->direction[3 * d + i];
		net_jet_forward(f->net, shape, x, below, f->tape);
		for (int j = 0, first = 2 * (1 + d); j < 2; j++) {
			assert_near(f->y[first + j], (above[j] - below[j]) / (2 * STEP), 1e-5);
			if (d < shape->curved)
				assert_near(f->y[first + 2 * shape->directions + j],
					    (above[first + j] - below[first + j]) / (2 * STEP),
					    1e-5);
		}
	}
}

TEST(jets_match_differences)
{
	int tested = 0;

	for (int run = 0; run < SEEDS * RANDOM_NET_FAMILIES; run++) {
		struct rng rng = rng_seed(run, 1);
		struct net *net = random_net(run % RANDOM_NET_FAMILIES, 3, 2, &rng);
		double direction[3 * 3], plain[2];
		const struct jet_shape shape = { 2 + run % 2, 1 + run % 2, direction };
		double *tape __autofree =
			NEW(double, MAX(net_jet_tape_size(net, &shape), net_tape_size(net)));
		double *dweight __autofree = NEW(double, net->weights);
		struct objective f = { .net = net, .shape = &shape, .tape = tape };

		if (net_has_jets(net)) {
			draw(&rng, f.x, 3);
			draw(&rng, f.seed, ARRAY_SIZE(f.seed));
			draw(&rng, direction, ARRAY_SIZE(direction));
			check_jet_rows(&f);
			net_forward(net, f.x, plain, tape);
			objective_value(&f);
			assert_near(f.y[1], plain[1], 1e-14);
			net_jet_backward(net, &shape, tape, f.seed, dweight);
			for (size_t k = 0; k < net->weights; k += 1 + net->weights / 300)
				assert_near(dweight[k], difference(&f, &net->weight[k]), 1e-4);
			tested++;
		}
		net_free(net);
	}
	assert_true(tested >= SEEDS * 8);
}

static double cox_de_boor(const double *t, int k, double x)
{
	double sum = 0;

	if (!k)
		return t[0] <= x && x < t[1];
	if (t[k] > t[0])
		sum += (x - t[0]) / (t[k] - t[0]) * cox_de_boor(t, k - 1, x);
	if (t[k + 1] > t[1])
		sum += (t[k + 1] - x) / (t[k + 1] - t[1]) * cox_de_boor(t + 1, k - 1, x);
	return sum;
}

TEST(splines_follow_the_recursion)
{
	for (int run = 0; run < 6 * (NET_MAX_ORDER + 1); run++) {
		struct rng rng = rng_seed(run, 2);
		double knot[6 + 2 * NET_MAX_ORDER + 1], term[NET_MAX_TERMS];
		struct layer layer = { LAYER_SPLINE,	 1,	      1, .grid = 1 + run % 6,
				       .order = run / 6, .knot = knot };
		int knots = layer.grid + 2 * layer.order + 1;
		struct net *net;

		random_knots(knot, knots, &rng);
		net = net_assemble(&layer, 1);
		for (int point = 0; point < 2 * knots; point++) {
			double x = point < knots ? knot[point] : rng_uniform(&rng, -3, 3);

			net_edge_terms(net, 0, 0, 0, x, term);
			for (int n = 0; n < layer.grid + layer.order; n++)
				assert_near(term[n], cox_de_boor(knot + n, layer.order, x), 1e-11);
		}
		net_free(net);
	}
}

TEST(erkan_follows_its_equation)
{
	struct rng rng = rng_seed(0, 3);
	struct net *net = net_create(&(struct net_shape){ ARCH_ERKAN, 1, .width = { 2, 1 } }, &rng);
	double *tape __autofree = NEW(double, net_tape_size(net));
	double x[2] = { 0.3, -0.8 }, y, expected = 0.25;

	net->weight[net->layer->bias] = expected;
	for (int i = 0; i < 2; i++)
		for (int g = 0; g < 8; g++)
			expected += net->weight[layer_weight(net->layer, i, g, 0)] *
				    exp(-pow(x[i] - (g / 3.5 - 1), 2) / (2 * pow(1. / 8, 2)));
	net_forward(net, x, &y, tape);
	assert_near(y, expected, 1e-6);
	net_free(net);
	net = net_create(&(struct net_shape){ ARCH_ERKAN, 2, .width = { 1, 32, 1 } }, &rng);
	assert_int_equal(net->weights, 561);
	net_free(net);
}

TEST(edges_add_up_to_the_layer)
{
	for (int family = 0; family < RANDOM_NET_FAMILIES; family++) {
		struct rng rng = rng_seed(family, 4);
		struct net *net = random_net(family, 3, 2, &rng);
		const struct layer *layer = net->layer;
		double *tape __autofree = NEW(double, net_tape_size(net));
		double x[3] = { 0.4, -0.1, 0.9 }, y[2], edge[NET_MAX_WIDTH], term[NET_MAX_TERMS];
		double sum = layer->has_bias ? net->weight[layer->bias] : 0;

		net_forward(net, x, y, tape);
		for (int i = 0; i < 3; i++) {
			double by_terms = 0;

			net_edges(net, 0, i, x[i], edge);
			net_edge_terms(net, 0, i, 0, x[i], term);
			for (int t = 0; t < layer->terms; t++)
				by_terms += term[t] * net->weight[layer_weight(layer, i, t, 0)];
			assert_near(by_terms, edge[0], 1e-12);
			sum += edge[0];
		}
		if (layer->activation == ACT_NONE && !layer->normalize)
			assert_near(sum, net_layer_input(net, tape, 1)[0], 1e-12);
		net_free(net);
	}
}

/* One cubic across the samples lies in every cubic spline space, so any grid can keep it. */
TEST(grid_update_keeps_the_function)
{
	struct rng rng = rng_seed(0, 5);
	struct net *net = net_create(
		&(struct net_shape){ ARCH_KAN, 2, .width = { 2, 4, 1 }, .span = 20 }, &rng);
	double x[2 * 200], before[200], after, *tape __autofree = NEW(double, net_tape_size(net));

	for (size_t k = 0; k < net->weights; k++)
		net->weight[k] = rng_uniform(&rng, -0.5, 0.5);
	draw(&rng, x, ARRAY_SIZE(x));
	for (size_t s = 0; s < 200; s++)
		net_forward(net, x + 2 * s, &before[s], tape);
	assert_true(net_update_grids(net, x, 200, 0.02) < 1e-4);
	assert_near(net->layer->knot[3], -1.2, 0.05);
	assert_near(net->layer->knot[8], 1.2, 0.05);
	for (size_t s = 0; s < 200; s++) {
		net_forward(net, x + 2 * s, &after, tape);
		assert_near(after, before[s], 1e-3);
	}
	/* Samples that are all the same must not collapse the grid. */
	assert_true(net_update_grids(net, x, 1, 0) < 1e-4);
	net_free(net);
}

static void assert_refused(const struct net_shape *shape, const char *message)
{
	struct rng rng = rng_seed(0, 6);

	assert_null(net_create(shape, &rng));
	assert_string_equal(hrpinn_error(), message);
}

TEST(bad_shapes_are_named)
{
	assert_refused(&(struct net_shape){ ARCH_MLP, 2, .width = { 2, 1025, 1 } },
		       "layer 0: the number of outputs is 1025; expected 1 to 1024");
	assert_refused(&(struct net_shape){ ARCH_KAN, 1, .width = { 2, 1 }, .order = 11 },
		       "layer 0: the spline order is 11; expected 0 to 10");
	assert_refused(&(struct net_shape){ ARCH_KAN, 9, .width = { 2, 1 } },
		       "the number of layers is 9; expected 1 to 8");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gradients_match_differences),
		cmocka_unit_test(jets_match_differences),
		cmocka_unit_test(splines_follow_the_recursion),
		cmocka_unit_test(erkan_follows_its_equation),
		cmocka_unit_test(edges_add_up_to_the_layer),
		cmocka_unit_test(grid_update_keeps_the_function),
		cmocka_unit_test(bad_shapes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
