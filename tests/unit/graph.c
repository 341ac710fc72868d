// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Networks that are graphs, branches or held: in the reference, compiled, differentiated and stored. */
#include <math.h>

#include "model/compile/network.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/scratch.h"

#define IN 3
#define MOST 8 /* inputs or outputs of any net here */
#define POINTS 60

/* Every kind of layer that has no edges, with skips, around @activation. Its sums are near 3. */
static struct net *graph_net(enum activation activation, struct rng *rng)
{
	const double slope = activation == ACT_ELU ? 0.7 : 0.2;
	const struct layer layer[] = {
		{ LAYER_DENSE, IN, 9, activation, slope, .has_bias = true }, /* values 3 to 11 */
		{ LAYER_SUM, 5, 3, ACT_TANH, .has_bias = true, .factors = (int[]){ 2, 1, 2 },
		  .source = (int[]){ 0, 3, 4, 11, 2 } },
		{ LAYER_NORM, 3, 3, .has_bias = true, .epsilon = 0.3 }, /* 15 to 17 */
		{ LAYER_PRODUCT, 3, 2, .has_bias = true, .factors = (int[]){ 2, 1 },
		  .source = (int[]){ 15, 5, 1 } },
		{ LAYER_MAXIMUM, 3, 1, .factors = (int[]){ 3 }, .source = (int[]){ 0, 1, 16 } },
		{ LAYER_CLAMP, 2, 2, .source = (int[]){ 2, 18 } }, /* 21, 22 */
		{ LAYER_DENSE, 7, 2, .has_bias = true,
		  .source = (int[]){ 6, 7, 10, 19, 20, 21, 22 } },
	};
	bool positive = activation >= ACT_LOG && activation <= ACT_RECIPROCAL;
	struct net *net = net_assemble_graph(
		layer, ARRAY_SIZE(layer),
		&(struct wiring){ .in = IN, .out = 3, .result = (int[]){ 24, 8, 23 } });

	assert_non_null(net);
	for (size_t k = 0; k < net->weights; k++)
		net->weight[k] = rng_uniform(rng, -1, 1);
	for (size_t k = 0; k < net->layer->count; k++)
		net->weight[k] = !positive	      ? 2 * net->weight[k] :
				 k < net->layer->bias ? net->weight[k] / 8 :
							3;
	for (size_t k = 0; k < 4; k++)
		net->weight[net->layer[5].extra + k] = k < 2 ? -0.5 : 0.4;
	return net;
}

/* Case @n has a graph beside a chain. Some inputs are held, and all ports are scaled. */
#define CASES ACTIVATIONS
static struct model *sample_model(int n)
{
	struct rng rng = rng_seed(n, 1);
	struct net *part[] = { graph_net(n, &rng),
			       random_net(n % RANDOM_NET_FAMILIES, 1 + n % 3, 2, &rng) };
	struct model *model = model_create(NULL, net_join((const struct net *const *)part, 2));

	for (int i = 0; i < model->net->in; i++) {
		model->in[i].offset = i - 1;
		model->in[i].scale = i % 2 ? -0.5 : 4;
		if (i < IN || n % 2)
			model_hold_input(model, i, port_restore(&model->in[i], -0.9),
					 port_restore(&model->in[i], 1));
	}
	model->out[1].scale = -3;
	model->out[4].offset = 2;
	model_round(model);
	net_free(part[0]);
	net_free(part[1]);
	return model;
}

static void draw_point(const struct model *model, struct rng *rng, double *x)
{
	for (int i = 0; i < model->net->in; i++)
		x[i] = (float)port_restore(&model->in[i], rng_uniform(rng, -1.2, 1.2));
}

/* Sets y[out] and then dy/dx[out][in], in physical units. */
static void reference(const struct model *model, const double *x, double *y)
{
	const struct net *net = model->net;
	double *tape __autofree = NEW(double, net_tape_size(net)), *slope = y + net->out;

	model_network(model, x, y, tape);
	net_jacobian(net, tape, slope);
	for (int k = 0; k < net->out * net->in; k++)
		slope[k] *= model->out[k / net->in].scale / model->in[k % net->in].scale;
}

static void assert_near(double found, double expected, double tolerance, int n)
{
	if (!(fabs(found - expected) <= tolerance * fmax(1, fabs(expected))))
		fail_msg("with %s: found %.9g, expected %.9g", all_activation_names[n], found,
			 expected);
}

TEST(derivatives_match_differences)
{
	for (int n = 0; n < CASES; n++) {
		struct model *model = sample_model(n);
		struct net *net = model->net;
		double *tape __autofree = NEW(double, net_tape_size(net));
		double *dweight __autofree = NEW(double, net->weights);
		double x[MOST], y[3][MOST + MOST * MOST], seed[MOST] = { 1, 0, 1 };
		struct rng rng = rng_seed(n, 2);

		draw_point(model, &rng, x);
		reference(model, x, y[2]);
		for (int i = 0; i < net->in; i++) {
			for (int side = 0; side < 2; side++) {
				x[i] += side ? 2e-6 : -1e-6;
				reference(model, x, y[side]);
			}
			x[i] -= 1e-6;
			for (int j = 0; j < net->out; j++)
				assert_near(y[2][net->out + j * net->in + i],
					    (y[1][j] - y[0][j]) / 2e-6, 1e-6, n);
		}
		model_network(model, x, y[2], tape);
		net_backward(net, tape, seed, NULL, dweight);
		for (size_t k = 0; k < net->branch->weights; k++) {
			for (int side = 0; side < 2; side++) {
				net->weight[k] += side ? 2e-6 : -1e-6;
				model_network(model, x, y[side], tape);
			}
			net->weight[k] -= 1e-6;
			assert_near(dweight[k], (y[1][0] + y[1][2] - y[0][0] - y[0][2]) / 2e-6,
				    1e-6, n);
		}
		model_free(model);
	}
}

static struct hrpinn *open_code(const struct network *network, bool slopes)
{
	const struct net *net = network->model->net;
	int x[MOST], y[MOST + MOST * MOST];
	struct lowering lowering = {};
	struct hrpinn *program;
	struct code code;

	code_init(&lowering.code, net->in);
	for (int i = 0; i < net->in; i++)
		x[i] = value_of_register(&lowering, i, NULL);
	if (slopes)
		network_lower_jacobian(network, &lowering, x, y, y + net->out);
	else
		network_lower(network, &lowering, x, y);
	lower_results(&lowering, y, net->out * (1 + slopes * net->in));
	code = lowering_finish(&lowering);
	program = code_open(&code);
	if (!program)
		fail_msg("%s", hrpinn_error());
	code_release(&code);
	return program;
}

TEST(compiled_values_and_slopes_match_the_reference)
{
	const struct compile_options options = { .budget = 32 << 10 };

	for (int n = 0; n < CASES; n++) {
		struct model *model = sample_model(n);
		struct rng rng = rng_seed(n, 3);
		struct network network;

		if (network_compile(model, &options, &network))
			fail_msg("with %s: %s", all_activation_names[n], hrpinn_error());
		for (int slopes = 0; slopes < 2; slopes++) {
			struct hrpinn *program = open_code(&network, slopes);
			float input[MOST], found[MOST + MOST * MOST];
			double x[MOST], y[MOST + MOST * MOST];

			for (int p = 0; p < POINTS; p++) {
				draw_point(model, &rng, x);
				reference(model, x, y);
				for (int i = 0; i < model->net->in; i++)
					input[i] = (float)x[i];
				assert_int_equal(hrpinn_step(program, NULL, input, found), 0);
				for (size_t k = 0; k < hrpinn_info(program)->outputs; k++)
					assert_near(found[k], y[k], 1e-4, n);
			}
			hrpinn_close(program);
		}
		network_release(&network);
		model_free(model);
	}
}

TEST(a_branch_is_the_net_that_was_joined)
{
	struct rng rng = rng_seed(0, 4);
	struct net *part[] = { random_net(5, 2, 1, &rng), graph_net(ACT_GELU, &rng),
			       random_net(2, 1, 2, &rng) };
	struct net *whole = net_join((const struct net *const *)part, 3);
	double *tape __autofree = NEW(double, net_tape_size(whole));
	double x[MOST] = { 0.3, -0.2, 0.9, 0.1, -0.7, 0.5 }, y[MOST], own[MOST];

	net_forward(whole, x, y, tape);
	for (int b = 0; b < 3; b++) {
		struct net *back = net_branch(whole, b);

		assert_int_equal(back->chain, part[b]->chain);
		assert_int_equal(net_digest(back), net_digest(part[b]));
		net_forward(part[b], x + whole->branch[b].first_in, own, tape);
		assert_memory_equal(own, y + whole->branch[b].first_out, back->out * sizeof(*y));
		net_free(back);
		net_free(part[b]);
	}
	net_free(whole);
}

TEST(a_file_keeps_wiring_branches_and_holds)
{
	for (int n = 0; n < CASES; n++) {
		struct model *model = sample_model(n), *back;
		double x[MOST], y[2][MOST + MOST * MOST] = {};
		const char *path = "graph.safetensors";
		struct rng rng = rng_seed(n, 5);

		assert_int_equal(model_write(model, path), 0);
		back = model_read(path);
		assert_int_equal(back->net->branches, 2);
		assert_memory_equal(back->net->hold, model->net->hold,
				    model->net->in * sizeof(struct hold));
		draw_point(model, &rng, x);
		reference(model, x, y[0]);
		reference(back, x, y[1]);
		assert_memory_equal(y[0], y[1], sizeof(*y));
		model_free(model);
		model_free(back);
	}
}

TEST(bad_wiring_is_refused)
{
	const struct layer ahead = { LAYER_DENSE, 1, 1, .source = (int[]){ 2 } };
	const struct layer two[] = { { LAYER_DENSE, 1, 1, .source = (int[]){ 0 } },
				     { LAYER_DENSE, 1, 1, .source = (int[]){ 0 } } };
	const struct branch branch[] = { { .in = 1, .out = 1, .layers = 1 },
					 { .in = 1, .out = 1, .layers = 1 } };

	assert_null(net_assemble_graph(&ahead, 1, &(struct wiring){ .in = 2 }));
	expect_error("it names value 2; expected 0 to 1");
	assert_null(
		net_assemble_graph(two, 2, &(struct wiring){ 2, 2, (int[]){ 2, 3 }, 2, branch }));
	expect_error("branch 1 reads a value of another");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(derivatives_match_differences),
		cmocka_unit_test(compiled_values_and_slopes_match_the_reference),
		cmocka_unit_test(a_branch_is_the_net_that_was_joined),
		scratch_test(a_file_keeps_wiring_branches_and_holds),
		cmocka_unit_test(bad_wiring_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
