// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Compiled physics in double precision, and what a handle carries from step to step. */
#include <math.h>

#include "module/engine/machine.h"
#include "runtime/handle.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/support/scratch.h"

#define EULER "step 1 s\nintegrator euler\n"

static struct hrpinn *open_image(struct hrpinn_header *image)
{
	struct hrpinn *handle = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);

	free(image);
	assert_non_null(handle);
	return handle;
}

static struct plant *parse(const char *text)
{
	struct plant *plant = plant_parse(text, "test");

	if (!plant)
		fail_msg("%s", hrpinn_error());
	return plant;
}

static struct hrpinn *open_plant(const char *text)
{
	return open_image(sample_compile(parse(text), NULL));
}

static void roll(struct hrpinn *handle, double *x, const double *input, uint64_t steps, double *row)
{
	const struct hrpinn_rollout_double rollout = {
		x, steps, input, 1, row, row ? steps : 0, 0
	};

	assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
}

static void expect_close(double found, double expected, double tolerance)
{
	if (!(fabs(found - expected) <= tolerance * fabs(expected)))
		fail_msg("found %.17g; expected %.17g", found, expected);
}

/* The steady torque is the load, 0.02 * 25, however far the shafts have turned. */
TEST(a_gearbox_keeps_its_torque_after_a_month)
{
	struct hrpinn *handle = open_plant(
		"step 1 ms\nstate a1, w1, a2, w2\ntwist = a1 / 10 - a2\n"
		"torque = 200 * (max(twist - 0.001, 0) + min(twist + 0.001, 0)) + 0.5 * (w1 / 10 - w2)\n"
		"a1' = w1\na2' = w2\nw1' = (0.3 - 0.001 * w1 - torque / 10) / 0.001\n"
		"w2' = (torque - 0.02 * w2) / 0.05\noutput T = torque\n");
	double x[] = { 6.5e8, 250, 6.5e7, 25 }, row[5];

	roll(handle, x, NULL, 30000, row);
	expect_close(row[4], 0.5, 1e-3);
	hrpinn_close(handle);
}

/* At rest, i = Is (exp(q v / k T) - 1). */
TEST(constants_in_si_units_are_kept)
{
	struct hrpinn *handle = open_plant(
		"step 0.1 us\nstate v, p\nparameter q = 1.602e-19, k = 1.381e-23, Is = 1e-14, h = 6.626e-34\n"
		"input T, i\nv' = (i - Is * (exp(q * v / (k * T)) - 1)) / 1e-6\np' = h\n");
	double x[2] = { 0 };

	roll(handle, x, (double[]){ 300, 0.05 }, 1000, NULL);
	expect_close(x[0], 1.381e-23 * 300 / 1.602e-19 * log1p(0.05 / 1e-14), 1e-12);
	expect_close(x[1], 6.626e-38, 1e-12);
	hrpinn_close(handle);
}

TEST(a_distant_orbit_closes)
{
	struct hrpinn *handle =
		open_plant("step 24 h\nstate x, y, vx, vy\nr = sqrt(x^2 + y^2)\nx' = vx\ny' = vy\n"
			   "vx' = -1.327e20 * x / r^3\nvy' = -1.327e20 * y / r^3\n");
	double speed = sqrt(1.327e20 / 7.5e12), angle = 40000 * 86400.0 * speed / 7.5e12;
	double x[] = { 7.5e12, 0, 0, speed };

	roll(handle, x, NULL, 40000, NULL);
	expect_close(x[0], 7.5e12 * cos(angle), 1e-9);
	expect_close(x[1], 7.5e12 * sin(angle), 1e-9);
	hrpinn_close(handle);
}

TEST(map_coordinates_are_carried_exactly)
{
	struct hrpinn *handle = open_plant(EULER "state north\ninput target\nnext north = target\n"
						 "output error = target - north\n");
	double x = 5412345.1, target[] = { 5412345.3, 5412345.301 }, rows[2][2];
	const struct hrpinn_rollout_double rollout = { &x,	1, target,	    2,
						       rows[0], 1, HRPINN_FIRST_ROW };

	assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
	assert_true(rows[0][0] == 5412345.1 && rows[0][1] == target[0] - 5412345.1);
	assert_true(rows[1][0] == target[0] && rows[1][1] == target[1] - target[0]);
	assert_int_equal(hrpinn_step_double(handle, &x, (double[]){ 1e39 }, NULL), -EDOM);
	hrpinn_close(handle);
}

TEST(a_bare_network_takes_and_gives_map_coordinates)
{
	struct rng rng = rng_seed(1, 0);
	struct model *model = model_create(
		NULL,
		net_create(&(struct net_shape){ ARCH_MLP, 2, { 2, 8, 1 }, .activation = ACT_TANH },
			   &rng));
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	struct program program;
	struct hrpinn *handle;

	model->in[0].offset = 5412345;
	model->out[0].offset = -7e6;
	assert_int_equal(compile(model, NULL, &program), 0);
	handle = open_image(program.image);
	for (int k = 0; k < 20; k++) {
		double x[] = { 5412345 + rng_uniform(&rng, -1, 1), 0.3 }, found, expected;

		model_network(model, x, &expected, tape);
		assert_int_equal(hrpinn_step_double(handle, NULL, x, &found), 0);
		assert_true(fabs(found - expected) < 1e-4);
	}
	hrpinn_close(handle);
	model_free(model);
}

/* Regrouped, each of these would land on the wrong side for some of the arguments. */
TEST(arithmetic_before_a_jump_or_a_root_is_done_as_written)
{
	struct hrpinn *handle = open_plant(
		EULER "input a, b, n\noutput level = sqrt(19.62 * (a - b))\n"
		      "output circle = sqrt(a^2 - b^2)\noutput whole = floor(n / 49)\n"
		      "output rest = mod(n, 49)\noutput above = if(0.1 * a > 0.1 * b, 1, 0)\n"
		      "output angle = acos(a / abs(b))\n");

	for (int k = 1; k < 300; k++) {
		double y[6];

		assert_int_equal(hrpinn_step_double(handle, NULL,
						    (double[]){ k / 7.0, k / 7.0, 49 * k }, y),
				 0);
		assert_true(y[0] == 0 && y[1] == 0 && y[2] == k && y[3] == 0 && y[4] == 0 &&
			    y[5] == 0);
	}
	hrpinn_close(handle);
}

TEST(a_singular_matrix_is_a_fault_at_its_step)
{
	struct hrpinn *handle = open_plant(
		EULER "state n, x[2]\nn' = 1\nx' = solve([[5 - n, 2], [1, 1]], [1, 0])\n");
	double x[3] = { 0 };
	struct hrpinn_result result;

	assert_int_equal(hrpinn_rollout_double(
				 handle, &(struct hrpinn_rollout_double){ x, .steps = 9 }, &result),
			 -ERANGE);
	assert_int_equal(result.steps, 3);
	expect_close(x[1], 1.0 / 3 + 1.0 / 2 + 1, 1e-15);
	hrpinn_close(handle);
}

static struct hrpinn *open_delay(int steps)
{
	char *text __autofree = xasprintf(EULER "state x\ninput u\nnext x = delay(u, %d)\n", steps);

	return open_plant(text);
}

TEST(the_longest_delay_costs_what_a_short_one_does)
{
	struct hrpinn *handle = open_delay(4096), *brief = open_delay(3);
	double x = 0;

	assert_int_equal(hrpinn_info(handle)->cost, hrpinn_info(brief)->cost);
	for (int round = 0; round < 2; round++) {
		for (int k = 0; k < 20000; k++) {
			assert_int_equal(hrpinn_step_double(handle, &x, (double[]){ 7 + round + k },
							    NULL),
					 0);
			assert_true(x == 7 + round + MAX(k - 4096, 0));
		}
		assert_int_equal(hrpinn_reset(handle), 0);
	}
	hrpinn_close(handle);
	hrpinn_close(brief);
}

TEST(a_rollout_starts_afresh_unless_it_continues)
{
	struct hrpinn *handle = open_delay(3);
	double x = 0, input[] = { 1, 2, 3, 4, 5, 6 }, finals[2];
	struct hrpinn_rollout_double rollout = { &x, 2, input, .input_rows = 2 };
	struct hrpinn_batch_double batch = { &x, 2, 3, input, 3, .finals = finals };

	assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
	rollout = (struct hrpinn_rollout_double){ &x, 3, input + 2, 3, .flags = HRPINN_CONTINUE };
	assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
	assert_true(x == 2);
	rollout.flags = 0;
	assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
	assert_true(x == 3);
	assert_int_equal(hrpinn_batch_double(handle, &batch, NULL), 0);
	assert_true(finals[0] == 1 && finals[1] == 4);
	batch.flags = HRPINN_CONTINUE;
	assert_int_equal(hrpinn_batch_double(handle, &batch, NULL), -EINVAL);
	hrpinn_close(handle);
}

TEST(tunables_are_set_all_at_once_and_within_bounds)
{
	struct hrpinn *handle = open_plant(
		EULER "parameter k[2] = [2, 3] in [0, 10] tunable\nparameter c = 5 tunable\n"
		      "state x = c, y = 4, z\nx' = k[0]\ny' = k[1] * c\nz' = 0\n");
	const char *const names[] = { "c", "k[1]", "c", "x" };
	double x[3], finals[9][3];
	struct hrpinn_signal_info info;

	assert_int_equal(hrpinn_set(handle, names, (double[]){ -1, 10.5 }, 2), -EDOM);
	expect_error("k_1: found 10.5, expected a finite number in [0, 10]");
	assert_int_equal(hrpinn_set(handle, names, (double[]){ NAN }, 1), -EDOM);
	assert_int_equal(hrpinn_set(handle, names, (double[]){ 1, 1, 1 }, 3), -EINVAL);
	assert_int_equal(hrpinn_set(handle, names + 2, (double[]){ 1, 1 }, 2), -ENOENT);
	expect_error("k_0, k_1, c");
	hrpinn_start_state(handle, x);
	assert_true(x[0] == 5 && x[1] == 4 && x[2] == 0);

	assert_int_equal(hrpinn_set(handle, names, (double[]){ -1, 10 }, 2), 0);
	assert_int_equal(hrpinn_signal_info(handle, 4, &info), 0);
	assert_true(!strcmp(info.name, "k_1") && info.value == 10 && info.high == 10);
	hrpinn_start_state(handle, x);
	assert_int_equal(hrpinn_batch_double(handle,
					     &(struct hrpinn_batch_double){ x, 9, 1,
									    .finals = finals[0] },
					     NULL),
			 0);
	for (int k = 0; k < 9; k++)
		assert_true(finals[k][0] == 1 && finals[k][1] == -6);
	hrpinn_close(handle);
}

static struct hrpinn *open_counter(bool outputs_first)
{
	struct plant *plant =
		parse(EULER "state x, n = 10\ninput u\nnext x = n + delay(u, 1)\nnext n = n + 1\n"
			    "output y = n + sqrt(u)\n");

	plant->state[1].hidden = true;
	plant->outputs_first = outputs_first;
	return open_image(sample_compile(plant, NULL));
}

TEST(a_fault_in_the_outputs_takes_back_the_hidden_values)
{
	struct hrpinn *handle = open_counter(false);
	double x = 0, y;

	assert_int_equal(hrpinn_info(handle)->states, 1);
	assert_int_equal(hrpinn_step_double(handle, &x, (double[]){ 4 }, &y), 0);
	assert_true(x == 14 && y == 13);
	assert_int_equal(hrpinn_step_double(handle, &x, (double[]){ -1 }, &y), -ERANGE);
	assert_int_equal(hrpinn_step_double(handle, &x, (double[]){ 9 }, &y), 0);
	assert_true(x == 15 && y == 15);
	hrpinn_close(handle);
}

TEST(outputs_that_come_first_belong_to_the_old_state)
{
	struct hrpinn *first = open_counter(true), *last = open_counter(false);
	double x[2] = { 0 }, y, input[] = { 4, 9, 16, 25, 36 }, rows[2][5][2] = { 0 };

	assert_int_equal(hrpinn_step_double(first, x, input, &y), 0);
	assert_true(x[0] == 14 && y == 12);
	assert_int_equal(hrpinn_machine_outputs(first->machine, x, input + 1, &y), 0);
	assert_true(x[0] == 14 && y == 14);
	assert_int_equal(hrpinn_machine_advance(first->machine, x), 0);
	assert_true(x[0] == 15);
	for (uint64_t every = 1; every <= 2; every++) {
		for (int k = 0; k < 2; k++) {
			const struct hrpinn_rollout_double rollout = {
				&x[k], 4, input, 5, rows[k][0], every, HRPINN_FIRST_ROW
			};

			x[k] = 0;
			assert_int_equal(hrpinn_rollout_double(k ? last : first, &rollout, NULL),
					 0);
		}
		assert_memory_equal(rows[0], rows[1], sizeof(rows[0]));
	}
	hrpinn_close(first);
	hrpinn_close(last);
}

TEST(only_an_optional_input_may_be_missing)
{
	struct hrpinn *handle = open_image(sample_program(SAMPLE_FILTER));
	double x[2] = { 0.5, 0 }, y[2];

	assert_int_equal(hrpinn_step_double(handle, x, (double[]){ NAN }, y), 0);
	assert_true(y[0] == 0.5);
	assert_int_equal(hrpinn_step_double(handle, x, (double[]){ INFINITY }, y), -EDOM);
	hrpinn_close(handle);
	handle = open_counter(true);
	assert_int_equal(hrpinn_step_double(handle, x, (double[]){ NAN }, y), -EDOM);
	hrpinn_close(handle);
}

static unsigned int cost_of_chain(int states)
{
	char *text __autofree = xasprintf("step 0.1 s\nstate x[%d]\ninput u\nx' = [u", states);
	struct hrpinn *handle;
	unsigned int cost;

	for (int i = 1; i < states; i++) {
		char *before __autofree = text;

		text = xasprintf("%s, x[%d] - x[%d]^2%s", before, i - 1, i,
				 i + 1 < states ? "" : "]\n");
	}
	handle = open_plant(text);
	cost = hrpinn_info(handle)->cost;
	hrpinn_close(handle);
	return cost;
}

TEST(the_cost_follows_the_terms)
{
	assert_in_range(cost_of_chain(64), 3 * cost_of_chain(16), 4.5 * cost_of_chain(16));
}

/* The fused path watches the range by itself, and must agree with the range's own entry. */
TEST(every_path_finds_the_same_step_out_of_range)
{
	struct plant *plant = parse(
		"step 0.01 s\nintegrator euler\nstate x, v\nresidual r = network(x, v)\nx' = 1\nv' = r / 9 - v\n");
	struct hrpinn *handle = open_image(
		sample_compile(plant, &(struct net_shape){ ARCH_MLP, 2, .width = { 2, 4, 1 } }));

	assert_non_null(handle->machine->box);
	for (uint64_t steps = 95; steps < 110; steps++) {
		double x[2] = { 0.005, 0 };
		const struct hrpinn_rollout rollout = { x, steps, .flags = HRPINN_CHECK_RANGE };
		struct hrpinn_result result;

		assert_int_equal(hrpinn_rollout(handle, &rollout, &result), 0);
		assert_int_equal(result.out_of_range, steps > 100);
		expect_close(x[0], 0.005 + 0.01 * (double)steps, 1e-12);
	}
	hrpinn_close(handle);
}

TEST(the_listing_is_that_of_the_verifier_s_example)
{
	struct hrpinn *handle =
		open_plant("step 0.1 s\nintegrator euler\nstate x\ninput u\nx' = u - sin(x)\n");
	char *text __autofree = hrpinn_dump(handle);

	assert_non_null(strstr(
		text,
		"     0  d0, d1 = sincos x\n     1  d2 = x + 0.1 u - 0.1 d0\n     2  commit d2\n"));
	hrpinn_close(handle);
	for (int which = 0; which < SAMPLES_OF_PROGRAMS; which++) {
		struct hrpinn *sample = open_image(sample_program(which));
		char *listing __autofree = hrpinn_dump(sample);

		for (const struct hrpinn_op *op = hrpinn_ops(sample->header);
		     op < hrpinn_entry_ops(sample->header, HRPINN_ENTRIES); op++)
			assert_true(op->code == HRPINN_OP_TERMS ||
				    strstr(listing, op_type(op)->name));
		hrpinn_close(sample);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gearbox_keeps_its_torque_after_a_month),
		cmocka_unit_test(constants_in_si_units_are_kept),
		cmocka_unit_test(a_distant_orbit_closes),
		cmocka_unit_test(map_coordinates_are_carried_exactly),
		cmocka_unit_test(a_bare_network_takes_and_gives_map_coordinates),
		cmocka_unit_test(arithmetic_before_a_jump_or_a_root_is_done_as_written),
		cmocka_unit_test(a_singular_matrix_is_a_fault_at_its_step),
		cmocka_unit_test(the_longest_delay_costs_what_a_short_one_does),
		cmocka_unit_test(a_rollout_starts_afresh_unless_it_continues),
		cmocka_unit_test(tunables_are_set_all_at_once_and_within_bounds),
		cmocka_unit_test(a_fault_in_the_outputs_takes_back_the_hidden_values),
		cmocka_unit_test(outputs_that_come_first_belong_to_the_old_state),
		cmocka_unit_test(only_an_optional_input_may_be_missing),
		cmocka_unit_test(the_cost_follows_the_terms),
		cmocka_unit_test(every_path_finds_the_same_step_out_of_range),
		cmocka_unit_test(the_listing_is_that_of_the_verifier_s_example),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
