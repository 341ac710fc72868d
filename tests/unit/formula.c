// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Formulas, evaluated as hrpinn_formula.h describes them, against the reference. */
#include <glob.h>
#include <math.h>
#include <string.h>

#include "model/api/runner.h"
#include "model/hrpinn_formula.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/scratch.h"

#define STEPS 12

static double apply(const char *name, double a, double b, double c)
{
	const struct {
		const char *name;
		double value;
	} all[] = {
		{ "neg", -a },
		{ "sqrt", sqrt(a) },
		{ "fabs", fabs(a) },
		{ "sign", (a > 0) - (a < 0) },
		{ "sin", sin(a) },
		{ "cos", cos(a) },
		{ "tanh", tanh(a) },
		{ "exp", exp(a) },
		{ "log", log(a) },
		{ "floor", floor(a) },
		{ "isnan", !!isnan(a) },
		{ "add", a + b },
		{ "sub", a - b },
		{ "mul", a * b },
		{ "div", a / b },
		{ "pow", pow(a, b) },
		{ "fmin", fmin(a, b) },
		{ "fmax", fmax(a, b) },
		{ "atan2", atan2(a, b) },
		{ "less", a < b },
		{ "select", a == 1 ? b : c },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (!strcmp(all[i].name, name))
			return all[i].value;
	fail_msg("unknown operation %s", name);
	return NAN;
}

/* The caller frees the results. */
static double *evaluate(const struct hrpinn_model *model, enum hrpinn_formula_kind kind,
			const double *x, const double *u)
{
	struct hrpinn_formula *formula = must_have(hrpinn_model_formula(model, kind));
	double *value __autofree = NEW(double, formula->operations);
	double *result = NEW(double, formula->results);

	for (uint32_t n = 0; n < formula->operations; n++) {
		const struct hrpinn_operation *op = &formula->operation[n];
		const uint32_t *at = op->operand;

		if (op->operands)
			value[n] = apply(op->name, value[at[0]], value[at[1]], value[at[2]]);
		else if (!strcmp(op->name, "constant"))
			value[n] = op->value;
		else if (!strcmp(op->name, "parameter"))
			value[n] = model->model->plant->parameter[(int)op->value].value;
		else
			value[n] = (strcmp(op->name, "state") != 0 ? u : x)[(int)op->value];
	}
	for (uint32_t i = 0; i < formula->results; i++)
		result[i] = value[formula->result[i]];
	hrpinn_formula_free(formula);
	return result;
}

static void expect_near(const char *what, const double *found, const double *exact, size_t count,
			double tolerance)
{
	for (size_t i = 0; i < count; i++)
		if (!(fabs(found[i] - exact[i]) <= tolerance * (1 + fabs(exact[i]))))
			fail_msg("%s, %zu: found %.15g, expected %.15g", what, i, found[i],
				 exact[i]);
}

/* Takes over @model. Its inputs are drawn from @low to @high. */
static void follow(struct hrpinn_model *model, double low, double high, double tolerance)
{
	const struct hrpinn_runner_options options = { .backend = HRPINN_RUN_REFERENCE };
	struct hrpinn_runner *runner __close_runner = must_have(runner_take_model(model, &options));
	const struct hrpinn_info *info = &runner->info;
	double state[PLANT_MAX_STATES], u[PLANT_MAX_INPUTS], outputs[PLANT_MAX_OUTPUTS];
	struct rng rng = rng_seed(1, 0);
	double *x = NULL;

	hrpinn_runner_typical_state(runner, state);
	for (int k = 0; k < STEPS; k++) {
		double *before __autofree = x, *y __autofree = NULL;

		for (uint32_t i = 0; i < info->inputs; i++)
			u[i] = rng_uniform(&rng, low, high);
		if (info->step && !k)
			before = evaluate(model, HRPINN_FORMULA_START, state, u);
		x = info->step ? evaluate(model, HRPINN_FORMULA_STEP, before, u) : NULL;
		y = evaluate(model, x ? HRPINN_FORMULA_OUTPUTS : HRPINN_FORMULA_NETWORK, x, u);
		assert_int_equal(hrpinn_runner_step(runner, state, u, outputs), 0);
		expect_near(model->origin, x, state, info->states, tolerance);
		expect_near(model->origin, y, outputs, info->outputs, tolerance);
	}
	free(x);
}

static void shipped_models_follow_the_reference(void **)
{
	glob_t found;

	assert_int_equal(glob("models/{*.plant,emps*,casc*.safetensors}", GLOB_BRACE, NULL, &found),
			 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		follow(hrpinn_model_read(found.gl_pathv[i]), 0, 1, 1e-10);
	globfree(&found);
}

static void limits_tables_and_delays_follow_the_reference(void **)
{
	static const char text[] = "step 1\n"
				   "state a wraps, b in [-0.5, 0.5], c\n"
				   "input u, w\n"
				   "parameter lag = 2.3 in [0, 5] tunable\n"
				   "table f = [[-1, 3], [0, 1], [0.2, 4], [0.7, -2], [1, 0]]\n"
				   "a' = f(u) + delay(w, 3)\n"
				   "b' = delay(u, lag)\n"
				   "next c = if(u < 0, log(-u), sqrt(u)) + atan2(a, b)\n"
				   "output y = delay(w, 1) + mod(c, 0.3)\n";
	struct hrpinn_model *model = hrpinn_model_parse(text, strlen(text), NULL);

	if (!model)
		fail_msg("%s", hrpinn_error());
	follow(model, -1.3, 1.3, 1e-10);
}

static void every_architecture_follows_its_network(void **)
{
	struct rng rng = rng_seed(2, 0);

	for (int family = 0; family < RANDOM_NET_FAMILIES; family++) {
		struct model *model = model_create(NULL, random_net(family, 3, 2, &rng));

		model->in[1].offset = 0.3;
		model->in[2].scale = 0.5;
		model->out[1].scale = -7;
		follow(model_wrap(model, "a network"), -3, 3, 1e-9);
	}
}

static void every_activation_follows_its_network(void **)
{
	for (enum activation activation = 0; activation < ACTIVATIONS; activation++) {
		const struct layer layer = { .kind = LAYER_DENSE,
					     .in = 1,
					     .out = 3,
					     .activation = activation,
					     .slope = 0.3 };
		struct net *net = must_have(net_assemble(&layer, 1));
		bool positive = activation == ACT_LOG || activation == ACT_SQRT;

		for (size_t k = 0; k < net->weights; k++)
			net->weight[k] = pow(3, (double)k);
		follow(model_wrap(model_create(NULL, net), all_activation_names[activation]),
		       positive ? 0.1 : -1, 1, 1e-7);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shipped_models_follow_the_reference),
		cmocka_unit_test(limits_tables_and_delays_follow_the_reference),
		cmocka_unit_test(every_architecture_follows_its_network),
		cmocka_unit_test(every_activation_follows_its_network),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
