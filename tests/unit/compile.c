// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the compiler chooses, and how close each choice stays to the reference. */
#include <math.h>

#include "model/compile/compile.h"
#include "module/engine/op.h"
#include "tests/unit/support/scratch.h"

static struct model *bare(struct net_shape shape)
{
	struct rng rng = rng_seed(shape.width[1], shape.architecture);
	struct net *net = net_create(&shape, &rng);

	assert_non_null(net);
	for (size_t k = 0; k < net->weights; k++)
		net->weight[k] += rng_uniform(&rng, -0.05, 0.05);
	net_round(net);
	return model_create(NULL, net);
}

/* The worst error at @points within @reach of the ports' offsets, in units of their scales. */
static double worst_error(const struct model *model, const struct program *program, double reach,
			  int points)
{
	struct hrpinn *handle =
		hrpinn_open_image(program->image, program->image->size, HRPINN_BACKEND_USER);
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double x[NET_MAX_WIDTH], y[NET_MAX_WIDTH], worst = 0;
	float input[NET_MAX_WIDTH], found[NET_MAX_WIDTH];
	struct rng rng = rng_seed(7, 7);

	while (points--) {
		for (int i = 0; i < model->net->in; i++) {
			input[i] = (float)(model->in[i].offset +
					   model->in[i].scale * rng_uniform(&rng, -reach, reach));
			x[i] = input[i];
		}
		model_network(model, x, y, tape);
		assert_int_equal(hrpinn_step(handle, NULL, input, found), 0);
		for (int j = 0; j < model->net->out; j++)
			worst = fmax(worst, fabs(found[j] - y[j]) /
						    fmax(fabs(y[j]), model->out[j].scale *
									     fmax(1, reach / 10)));
	}
	hrpinn_close(handle);
	return worst;
}

static void expect_method(const struct model *model, struct compile_options options,
			  const char *method, double tolerance)
{
	static const double reach[] = { 1, 3, 1e3, 1e9 };
	struct program program;

	if (compile(model, &options, &program))
		fail_msg("%s", hrpinn_error());
	assert_string_equal(program.method, method);
	for (size_t k = 0; k < ARRAY_SIZE(reach); k++) {
		double error = worst_error(model, &program, reach[k], k < 2 ? 1500 : 200);

		if (!(error <= tolerance))
			fail_msg("%s is off by %g within %g", method, error, reach[k]);
	}
	if (strcmp(method, "layers") != 0)
		assert_true(hrpinn_ops(program.image)->size <=
			    (options.budget ?: COMPILE_DEFAULT_BUDGET));
	program_release(&program);
}

static void expect_accuracy(const struct model *model, double tolerance)
{
	struct program program;
	double error;

	if (compile(model, NULL, &program))
		fail_msg("%s", hrpinn_error());
	error = worst_error(model, &program, 1.5, 500);
	if (!(error <= tolerance))
		fail_msg("%s is off by %g", program.method, error);
	program_release(&program);
}

TEST(regions_are_exact_over_the_whole_plane)
{
	static const struct net_shape shapes[] = {
		{ ARCH_MLP, 2, .width = { 2, 5, 1 } },
		{ ARCH_MLP, 3, .width = { 2, 32, 32, 1 } },
		{ ARCH_MLP, 5, .width = { 2, 7, 7, 7, 7, 3 }, .activation = ACT_LEAKY_RELU },
	};

	for (size_t k = 0; k < ARRAY_SIZE(shapes); k++) {
		struct model *model = bare(shapes[k]);

		model->in[0].offset = 2;
		model->in[1].scale = -40;
		expect_method(model, (struct compile_options){ 0 }, "regions", 5e-6);
		expect_method(model, (struct compile_options){ .budget = 100 }, "layers", 5e-6);
		model_free(model);
	}
}

/* Without biases every line passes through the origin, and two neurons here are the same line. */
TEST(regions_bear_lines_that_meet_or_coincide)
{
	struct model *model = bare((struct net_shape){ ARCH_MLP, 3, .width = { 2, 6, 6, 1 } });
	const struct layer *first = model->net->layer;
	double *weight = model->net->weight;

	for (int l = 0; l < 2; l++)
		memset(weight + first[l].bias, 0, first[l].out * sizeof(*weight));
	for (int i = 0; i < 2; i++) {
		weight[layer_weight(first, i, 0, 1)] = -weight[layer_weight(first, i, 0, 0)];
		weight[layer_weight(first, i, 0, 2)] = i;
		weight[layer_weight(first, i, 0, 3)] = 0;
	}
	expect_method(model, (struct compile_options){ 0 }, "regions", 5e-6);
	model_free(model);
}

TEST(patches_stand_in_for_smooth_networks_only)
{
	struct model *smooth = bare((struct net_shape){ ARCH_KAN, 2, .width = { 2, 6, 2 } });
	struct model *kinked =
		bare((struct net_shape){ ARCH_KAN, 2, .width = { 2, 6, 1 }, .order = 1 });

	expect_method(smooth, (struct compile_options){ 0 }, "patches", 5e-5);
	expect_method(smooth, (struct compile_options){ .layers_only = true }, "layers", 2e-5);
	expect_method(smooth, (struct compile_options){ .budget = 200 }, "layers", 2e-5);
	expect_method(kinked, (struct compile_options){ 0 }, "layers", 2e-5);
	model_free(smooth);
	model_free(kinked);
}

TEST(units_of_any_size_keep_their_accuracy)
{
	for (int power = -15; power <= 15; power += 10) {
		struct model *model = bare((struct net_shape){ ARCH_KAN, 2, .width = { 3, 4, 1 } });

		for (int i = 0; i < 3; i++)
			model->in[i].scale = pow(10, power);
		model->out->scale = pow(10, -power);
		expect_method(model, (struct compile_options){ .layers_only = true }, "layers",
			      2e-5);
		expect_accuracy(model, 5e-5);
		model_free(model);
	}
}

/* Such as a pressure of 101325 +- 5 Pa. */
TEST(inputs_far_from_zero_keep_their_accuracy)
{
	static const struct net_shape shapes[] = {
		{ ARCH_MLP, 3, .width = { 2, 16, 16, 1 } },
		{ ARCH_MLP, 3, .width = { 2, 16, 16, 2 }, .activation = ACT_TANH },
		{ ARCH_FASTKAN, 2, .width = { 3, 8, 1 }, .layer_norm = true },
	};

	for (size_t k = 0; k < ARRAY_SIZE(shapes); k++) {
		struct model *model = bare(shapes[k]);

		for (int i = 0; i < model->net->in; i++) {
			model->in[i].offset = 101325.01;
			model->in[i].scale = 5;
		}
		expect_accuracy(model, 5e-5);
		model_free(model);
	}
}

TEST(a_trained_range_out_of_proportion_to_its_scale_misleads_no_table)
{
	struct model *ramps = bare((struct net_shape){ ARCH_MLP, 3, .width = { 2, 16, 16, 1 } });
	struct model *bumps = bare((struct net_shape){ ARCH_ERKAN, 2, .width = { 2, 8, 1 } });

	for (int i = 0; i < 2; i++) {
		ramps->in[i].low = 0.3;
		ramps->in[i].high = 0.3 + 1e-9;
		bumps->in[i].low = -1e5;
		bumps->in[i].high = 3e5;
	}
	expect_accuracy(ramps, 5e-5);
	expect_accuracy(bumps, 5e-5);
	model_free(ramps);
	model_free(bumps);
}

TEST(an_output_that_is_zero_does_not_tighten_the_others)
{
	struct model *model = bare((struct net_shape){ ARCH_KAN, 2, .width = { 3, 8, 2 } });
	const struct layer *last = &model->net->layer[1];
	struct program before, after;

	assert_int_equal(compile(model, NULL, &before), 0);
	for (size_t k = 0; k < last->count; k += last->out)
		model->net->weight[last->first + k] = 0;
	assert_int_equal(compile(model, NULL, &after), 0);
	assert_true(after.image->size <= before.image->size);
	program_release(&before);
	program_release(&after);
	model_free(model);
}

/* The network starts with x * v, which is not computed where there is a patch. */
TEST(the_plant_borrows_no_result_from_behind_a_patch)
{
	const struct layer layers[] = {
		{ LAYER_PRODUCT, 2, 1, .has_bias = true, .factors = (int[]){ 2 } },
		{ LAYER_DENSE, 1, 1, ACT_TANH, .has_bias = true },
	};
	struct plant *plant = plant_parse("version 1\nstep 1 s\nstate x, v\n"
					  "residual r = network(x, v)\nx' = r\nv' = r + x * v\n",
					  "test");
	struct model *model = model_create(plant, net_assemble(layers, ARRAY_SIZE(layers)));
	struct program program;

	for (size_t k = 0; k < model->net->weights; k++)
		model->net->weight[k] = 0.5;
	if (compile(model, NULL, &program))
		fail_msg("%s", hrpinn_error());
	assert_string_equal(program.method, "patches");
	program_release(&program);
	model_free(model);
}

/* The worst error at even steps across [-1.2, 1.2], which leaves no bump of these tests unseen. */
static void expect_on_line(const struct model *model, const char *method, double tolerance)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net)), y;
	struct program program;
	struct hrpinn *handle;

	if (compile(model, NULL, &program))
		fail_msg("%s", hrpinn_error());
	assert_string_equal(program.method, method);
	handle = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	for (int k = -24000; k <= 24000; k++) {
		float x = (float)k / 20000, found;

		model_network(model, &(double){ x }, &y, tape);
		assert_int_equal(hrpinn_step(handle, NULL, &x, &found), 0);
		if (!(fabs(found - y) <= tolerance))
			fail_msg("%s gives %g for %g at %g", method, found, y, x);
	}
	hrpinn_close(handle);
	program_release(&program);
}

TEST(one_held_input_makes_one_curve)
{
	static const struct net_shape shapes[] = {
		{ ARCH_KAN, 2, .width = { 1, 8, 1 } },
		{ ARCH_ERKAN, 2, .width = { 1, 4, 1 } },
		{ ARCH_MLP, 3, .width = { 1, 16, 16, 1 } },
		{ ARCH_MLP, 3, .width = { 1, 9, 9, 1 }, .activation = ACT_TANH },
	};

	for (size_t k = 0; k < ARRAY_SIZE(shapes); k++) {
		struct model *model = bare(shapes[k]);

		model->in->scale = k % 2 ? -0.9 : 0.9;
		expect_on_line(model, "layers", 1e-5);
		model_hold_input(model, 0, -0.8, 1);
		expect_on_line(model, "curve", 1e-5);
		model_free(model);
	}
}

/* Two steep units after a gentle one make a bump about 0.002 wide at 0.31. */
TEST(a_narrow_bump_survives_in_layers_and_in_a_curve)
{
	struct model *model =
		bare((struct net_shape){ ARCH_MLP, 3, .width = { 1, 1, 2, 1 }, ACT_TANH });
	const double weight[] = { 1, 0, 800, 800, -239.5, -241, 1, -1, 1 };

	memcpy(model->net->weight, weight, sizeof(weight));
	expect_on_line(model, "layers", 1e-4);
	model_hold_input(model, 0, -1, 1);
	expect_on_line(model, "curve", 1e-5);
	model_free(model);
}

TEST(more_narrow_gaussians_than_a_table_can_follow_are_refused)
{
	struct model *model = bare((struct net_shape){
		ARCH_ERKAN, 1, .width = { 1, 40 }, .grid = 64, .sigma = 1e-6, .per_edge = true });
	struct program program;

	assert_int_equal(compile(model, NULL, &program), -E2BIG);
	model_free(model);
}

/* Each width takes another of the loops that are compiled for a size. */
TEST(every_width_agrees_with_the_reference)
{
	const struct compile_options options = { .layers_only = true };

	for (int width = 1; width <= 72; width += width < 34 ? 1 : 2) {
		const struct net_shape shapes[] = {
			{ ARCH_MLP, 4, .width = { 2, width, width, 73 - width, 1 } },
			{ ARCH_MLP, 2, .width = { 3, width, width }, .activation = ACT_TANH },
			{ ARCH_KAN, 2, .width = { 1 + width % 9, width, 1 + width % 4 },
			  .grid = 2 },
		};

		for (size_t k = 0; k < ARRAY_SIZE(shapes); k++) {
			struct model *model = bare(shapes[k]);
			struct program program;

			assert_int_equal(compile(model, &options, &program), 0);
			assert_true(worst_error(model, &program, 2, 20) < 2e-5);
			program_release(&program);
			model_free(model);
		}
	}
}

TEST(a_step_past_the_cost_limit_is_refused)
{
	const struct net_shape shape = { ARCH_MLP, 3, .width = { 1, 256, 256, 1 } };
	struct plant *plant = plant_parse("version 1\nstep 1 s\nsubsteps 8\nstate s\n"
					  "residual r = network(s)\ns' = r\n",
					  "test");
	struct rng rng = rng_seed(1, 0);
	struct model *model = model_create(plant, net_create(&shape, &rng));
	struct program program;

	assert_int_equal(compile(model, NULL, &program), -E2BIG);
	expect_error("1500000 cycles");
	model_free(model);
}

/* The output is the small difference of two large terms. */
TEST(a_network_that_floats_cannot_follow_is_refused)
{
	struct model *model = bare((struct net_shape){ ARCH_MLP, 2, .width = { 1, 2, 1 } });
	const double weight[] = { 1, 0, 1e7, 1e7, 1, -1, 0 };
	struct program program;

	memcpy(model->net->weight, weight, sizeof(weight));
	assert_int_equal(compile(model, NULL, &program), -ERANGE);
	expect_error("single precision");
	model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(regions_are_exact_over_the_whole_plane),
		cmocka_unit_test(regions_bear_lines_that_meet_or_coincide),
		cmocka_unit_test(patches_stand_in_for_smooth_networks_only),
		cmocka_unit_test(units_of_any_size_keep_their_accuracy),
		cmocka_unit_test(inputs_far_from_zero_keep_their_accuracy),
		cmocka_unit_test(a_trained_range_out_of_proportion_to_its_scale_misleads_no_table),
		cmocka_unit_test(an_output_that_is_zero_does_not_tighten_the_others),
		cmocka_unit_test(the_plant_borrows_no_result_from_behind_a_patch),
		cmocka_unit_test(one_held_input_makes_one_curve),
		cmocka_unit_test(a_narrow_bump_survives_in_layers_and_in_a_curve),
		cmocka_unit_test(more_narrow_gaussians_than_a_table_can_follow_are_refused),
		cmocka_unit_test(every_width_agrees_with_the_reference),
		cmocka_unit_test(a_step_past_the_cost_limit_is_refused),
		cmocka_unit_test(a_network_that_floats_cannot_follow_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
