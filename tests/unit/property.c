// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Random plants and networks, stored, read back and compiled, agree with the reference.
 * HRPINN_SEEDS=N tries N seeds instead of the usual number.
 */
#include <math.h>

#include "support/encode.h"
#include "model/compile/compile.h"
#include "model/reference.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/scratch.h"

#define TOLERANCE 1e-4 /* relative, or absolute below 1 */
#define MAX_SIGNALS 6
#define POINTS 100

struct author {
	struct rng *rng;
	FILE *text;
	int states, inputs, residuals;
};

static int seeds(void)
{
	return (int)strtol(getenv("HRPINN_SEEDS") ?: "156", NULL, 10);
}

static int below(struct rng *rng, size_t count)
{
	return (int)(rng_next(rng) % count);
}

static void write_leaf(const struct author *author)
{
	int kind = below(author->rng, 6);

	if (kind == 0)
		fprintf(author->text, "(%.3f)", rng_uniform(author->rng, -2, 2));
	else if (kind == 1)
		fputs("p", author->text);
	else if (kind == 2 && author->inputs)
		fprintf(author->text, "u%d", below(author->rng, author->inputs));
	else if (kind == 3 && author->residuals)
		fprintf(author->text, "r%d", below(author->rng, author->residuals));
	else
		fprintf(author->text, "s%d", below(author->rng, author->states));
}

/* Each form is defined everywhere and continuous, so that a rounding error stays small. */
static void write_expression(const struct author *author, int depth)
{
	static const char *const forms[] = {
		"(@ + @)",
		"(@ - @)",
		"(@ * @ / 2)",
		"(@ / (1 + @^2))",
		"(-@)",
		"min(@, @)",
		"max(@, @)",
		"abs(@)",
		"sqrt(0.5 + abs(@))",
		"sin(@)",
		"cos(@)",
		"tanh(@)",
		"exp(-abs(@))",
		"exp(sin(@))",
		"log(1 + @^2)",
		"(tanh(@)^3)",
		"((1 + abs(@))^0.7)",
		"((1.5 + cos(@))^sin(@))",
		"(sign(s0) * s0 * tanh(@))",
		"(0.3 * @ + 0.1)",
	};

	if (!depth || !below(author->rng, 5)) {
		write_leaf(author);
		return;
	}
	for (const char *at = forms[below(author->rng, ARRAY_SIZE(forms))]; *at; at++)
		if (*at == '@')
			write_expression(author, depth - 1);
		else
			putc(*at, author->text);
}

static void write_residual(struct author *author)
{
	int residuals = 1 + below(author->rng, 2), features = 1 + below(author->rng, 3);

	for (int k = 0; k < features; k++) {
		fprintf(author->text, "f%d = s%d + 0.%d * ", k, k % author->states, k);
		write_expression(author, 1);
		putc('\n', author->text);
	}
	fputs(residuals > 1 ? "residual r0, r1 = network(" : "residual r0 = network(",
	      author->text);
	for (int k = 0; k < features; k++)
		fprintf(author->text, "%s%c%d", k ? ", " : "",
			k < author->states && below(author->rng, 2) ? 's' : 'f', k);
	fputs(")\n", author->text);
	author->residuals = residuals;
}

static char *write_plant(struct rng *rng, bool learned)
{
	static const char *const limits[] = { "", "", "", " in [-1.5, 1.5]", " wraps" };
	struct author author = { .rng = rng, .states = 1 + below(rng, 4) };
	struct buffer text;

	author.text = buffer_open(&text);
	author.inputs = below(rng, 3);
	fprintf(author.text, "version 1\nstep %.3f s\n", rng_uniform(rng, 0.02, 0.15));
	fprintf(author.text, "integrator %s\n", integrator_names[below(rng, 4)]);
	fprintf(author.text, "substeps %d\n", 1 + below(rng, 3));
	fprintf(author.text, "inputs %s\n", input_mode_names[author.inputs && below(rng, 2)]);
	fprintf(author.text, "parameter p = %.4f\n", rng_uniform(rng, -1.5, 1.5));
	for (int k = 0; k < author.states; k++)
		fprintf(author.text, "state s%d%s\n", k, limits[below(rng, ARRAY_SIZE(limits))]);
	for (int k = 0; k < author.inputs; k++)
		fprintf(author.text, "input u%d\n", k);
	if (learned)
		write_residual(&author);
	for (int k = 0; k < author.states; k++) {
		fprintf(author.text, "s%d' = ", k);
		if (k + 1 < author.states && !below(rng, 3)) {
			fprintf(author.text, "s%d\n", k + 1);
			continue;
		}
		write_expression(&author, 3);
		for (int r = 0; k + 1 == author.states && r < author.residuals; r++)
			fprintf(author.text, " + tanh(r%d)", r);
		putc('\n', author.text);
	}
	for (int k = below(rng, 3); k > 0; k--) {
		fprintf(author.text, "output y%d = ", k);
		write_expression(&author, 2);
		putc('\n', author.text);
	}
	buffer_close(&text);
	return text.data;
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
	if (!(fabs(gap) <= TOLERANCE * fmax(1, fabs(expected))))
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

static void check_step(const struct model *model, struct hrpinn *handle, int seed, struct rng *rng)
{
	double found[MAX_SIGNALS], expected[MAX_SIGNALS], output[MAX_SIGNALS], u[2 * MAX_SIGNALS];
	struct reference *reference = reference_create(model);
	float input[2 * MAX_SIGNALS], row[2 * MAX_SIGNALS];
	const struct plant *plant = model->plant;
	const struct hrpinn_rollout rollout = { found, 1, input, 2, row, 1, 0 };

	for (int k = 0; k < plant->states; k++) {
		found[k] = rng_uniform(rng, -1.5, 1.5);
		expected[k] = found[k];
	}
	for (int k = 0; k < 2 * plant->inputs; k++) {
		input[k] = (float)rng_uniform(rng, -1.5, 1.5);
		u[k] = input[k];
	}
	assert_int_equal(hrpinn_rollout(handle, &rollout, NULL), 0);
	reference_step(reference, expected, u, u + plant->inputs);
	for (int k = 0; k < plant->states; k++)
		expect_close(model, seed, plant->state[k].name, found[k] - expected[k],
			     expected[k]);
	reference_output(reference, found, u + plant->inputs, output);
	for (int k = 0; k < plant->outputs; k++)
		expect_close(model, seed, plant->output[k].name, row[plant->states + k] - output[k],
			     output[k]);
	reference_free(reference);
}

TEST(plants_agree_with_the_reference)
{
	for (int seed = 0; seed < seeds(); seed++) {
		struct rng rng = rng_seed(seed, 1);
		char *text __autofree = write_plant(&rng, seed % 3);
		struct plant *plant = plant_parse(text, "random");
		struct hrpinn *handle;
		struct net *net = NULL;
		struct model *model;

		if (!plant)
			fail_msg("seed %d: %s\n%s", seed, hrpinn_error(), text);
		if (plant->residuals)
			net = random_net(seed % RANDOM_NET_FAMILIES, plant->features,
					 plant->residuals, &rng);
		model = model_create(plant, net);
		handle = build(model, seed, &rng);
		for (int point = 0; point < POINTS; point++)
			check_step(model, handle, seed, &rng);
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
