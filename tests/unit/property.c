// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Random plants and networks, stored, read back and compiled, agree with the reference.
 * HRPINN_SEEDS=N tries N seeds instead of the usual number.
 */
#include <math.h>

#include "model/compile/compile.h"
#include "model/reference.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/random_plant.h"
#include "tests/unit/support/scratch.h"

#define TOLERANCE 1e-4 /* relative, or absolute below 1 */
#define PHYSICS_TOLERANCE 1e-10 /* where no network rounds to floats */
#define MAX_SIGNALS 6
#define MAX_ROW 20
#define POINTS 100

static int seeds(void)
{
	return (int)strtol(getenv("HRPINN_SEEDS") ?: "156", NULL, 10);
}

static int below(struct rng *rng, size_t count)
{
	return (int)(rng_next(rng) % count);
}

static void scale_ports(struct port *port, int count, struct rng *rng)
{
	for (int i = 0; i < count; i++) {
		port[i].offset = rng_uniform(rng, -0.5, 0.5);
		port[i].scale = rng_uniform(rng, 0.7, 2) * (below(rng, 8) ? 1 : -1);
		if (below(rng, 4)) {
			port[i].low = port[i].offset - fabs(port[i].scale);
			port[i].high = port[i].offset + fabs(port[i].scale);
		}
	}
}

/* The program comes from the stored model, while the reference evaluates the one in memory. */
static struct hrpinn *build(struct model *model, int seed, struct rng *rng)
{
	const struct compile_options options = { .layers_only = seed % 2 };
	struct hrpinn *handle;
	struct program program;
	struct model *stored;

	if (model->net) {
		scale_ports(model->in, model->net->in, rng);
		scale_ports(model->out, model->net->out, rng);
	}
	assert_int_equal(model_write(model, "model.safetensors"), 0);
	stored = model_read("model.safetensors");
	assert_non_null(stored);
	if (compile(stored, &options, &program))
		fail_msg("seed %d: %s\n%s", seed, hrpinn_error(),
			 model->plant ? model->plant->text : "");
	handle = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	assert_non_null(handle);
	program_release(&program);
	model_free(stored);
	return handle;
}

static void expect_close(const struct model *model, int seed, const char *name, double gap,
			 double expected)
{
	if (!(fabs(gap) <= (model->net ? TOLERANCE : PHYSICS_TOLERANCE) * fmax(1, fabs(expected))))
		fail_msg("seed %d: %s is off by %.3g from %.9g\n%s", seed, name, gap, expected,
			 model->plant ? model->plant->text : "");
}

static void check_network(const struct model *model, struct hrpinn *handle, int seed,
			  struct rng *rng)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double x[MAX_SIGNALS], expected[MAX_SIGNALS];
	float input[MAX_SIGNALS], found[MAX_SIGNALS];

	for (int point = 0; point < POINTS; point++) {
		double reach = point % 4 ? 2 : 10;

		for (int i = 0; i < model->net->in; i++) {
			input[i] = (float)rng_uniform(rng, -reach, reach);
			x[i] = input[i];
		}
		model_network(model, x, expected, tape);
		assert_int_equal(hrpinn_step(handle, x, input, found), 0);
		for (int j = 0; j < model->net->out; j++)
			expect_close(model, seed, model->out[j].name, found[j] - expected[j],
				     expected[j]);
	}
}

TEST(networks_agree_with_the_reference)
{
	for (int seed = 0; seed < seeds(); seed++) {
		struct rng rng = rng_seed(seed, 0);
		int in = 1 + below(&rng, MAX_SIGNALS), out = 1 + below(&rng, 3);
		struct model *model =
			model_create(NULL, random_net(seed % RANDOM_NET_FAMILIES, in, out, &rng));
		struct hrpinn *handle = build(model, seed, &rng);

		check_network(model, handle, seed, &rng);
		hrpinn_close(handle);
		model_free(model);
	}
}

/* The steps go on from each other's inputs, which fills the delay lines, but not from their states. */
static void check_steps(const struct model *model, struct hrpinn *handle, int seed, struct rng *rng)
{
	double found[MAX_ROW], expected[MAX_ROW], output[MAX_ROW], row[MAX_ROW];
	struct reference *reference = reference_create(model);
	double input[(POINTS + 1) * MAX_SIGNALS], *u = input;
	const struct plant *plant = model->plant;

	for (size_t k = 0; k < ARRAY_SIZE(input); k++)
		input[k] = rng_uniform(rng, -1.5, 1.5);
	for (int point = 0; point < POINTS; point++, u += plant->inputs) {
		const struct hrpinn_rollout_double rollout = { found,	       1, u, 2, row, 1,
							       HRPINN_CONTINUE };

		random_state(plant, rng, found);
		memcpy(expected, found, sizeof(found));
		assert_int_equal(hrpinn_rollout_double(handle, &rollout, NULL), 0);
		reference_step(reference, expected, u, u + plant->inputs);
		for (int k = 0; k < plant->states; k++)
			expect_close(model, seed, plant->state[k].name, found[k] - expected[k],
				     expected[k]);
		reference_output(reference, found, u + plant->inputs, output);
		for (int k = 0; k < plant->outputs; k++)
			expect_close(model, seed, plant->output[k].name,
				     row[plant->states + k] - output[k], output[k]);
	}
	reference_free(reference);
}

/* As training does. The program must get the new values through the stored text. */
static void move_parameters(struct plant *plant, struct rng *rng)
{
	for (int i = 0; i < plant->parameters; i++)
		plant->parameter[i].value *= rng_uniform(rng, 0.5, 1);
}

static void tune(struct plant *plant, struct hrpinn *handle, struct rng *rng)
{
	const char *name = "gain_1";
	double value = rng_uniform(rng, -1, 1);

	assert_int_equal(hrpinn_set(handle, &name, &value, 1), 0);
	assert_int_equal(plant_set_parameter(plant, plant_find_parameter(plant, "gain[1]"), value),
			 0);
}

TEST(plants_agree_with_the_reference)
{
	for (int seed = 0; seed < seeds(); seed++) {
		struct rng rng = rng_seed(seed, 1);
		struct model *model =
			random_model(&rng, seed % 3 ? seed % RANDOM_NET_FAMILIES : -1);
		struct hrpinn *handle;

		move_parameters(model->plant, &rng);
		handle = build(model, seed, &rng);
		tune(model->plant, handle, &rng);
		check_steps(model, handle, seed, &rng);
		hrpinn_close(handle);
		model_free(model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(networks_agree_with_the_reference),
		scratch_test(plants_agree_with_the_reference),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
