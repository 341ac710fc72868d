// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/output.h"
#include "hrpinnctl/training/regression.h"
#include "train/fit/compiled.h"
#include "train/pinn/pinn.h"

#define LARGE 1e12
#define SMALL 1e-12
/* Unless the user cut it short, the default recipe has failed with a larger relative error. */
#define FAILED 0.05

struct arguments {
	const char *output;
	struct shape_options shape;
	int recipe;
	long points, iterations, seed;
	bool json;
};

#define PINN_OPTIONS(a)                                                                           \
	OPT_STRING("output,o", &(a)->output, "MODEL", "the model file to write (default: none)"), \
		SHAPE_OPTIONS(&(a)->shape, "erkan", "the recipe's"),                              \
		OPT_RECIPE(&(a)->recipe, "default"), OPT_ITERATIONS(&(a)->iterations),            \
		OPT_INTEGER("points", &(a)->points, "N", 10, PINN_MAX_POINTS,                     \
			    "collocation points (default: the recipe's)"),                        \
		OPT_INTEGER("seed", &(a)->seed, "N", 0, UINT32_MAX, "(default 0)"),               \
		OPT_JSON(&(a)->json)

static int prepare(struct pinn_options *options, const struct arguments *args)
{
	if (args->shape.activation == ACT_RELU || args->shape.activation == ACT_LEAKY_RELU)
		cli_usage_error("--activation: found %s; expected one with a second derivative",
				activation_names[args->shape.activation]);
	reshape(&options->shape, &args->shape);
	options->points = (size_t)args->points ?: options->points;
	options->iterations = (int)args->iterations ?: options->iterations;
	options->seed = args->seed;
	options->monitor = cli_monitor("pinn");
	cli_catch_interrupts();
	return args->output ? output_check(args->output, NULL) : 0;
}

static void print_report(const struct arguments *args, const struct model *model,
			 const struct pinn_report *result, const struct compiled_score *score)
{
	json_t *report = report_network(model, args->recipe, result->iterations);

	json_object_set_new(report, "loss", report_number(result->loss));
	json_object_set_new(report, "mse", report_number(score->mse));
	json_object_set_new(report, "relative_l2", report_number(score->relative));
	json_object_set_new(report, "max_error", report_number(score->worst));
	json_object_set_new(report, "worst_case_cost_cycles", json_integer(score->cycles));
	report_print(args->json ? stdout : stderr, report, args->json);
}

/* Takes over @model and @exact. */
static int deliver(const struct arguments *args, struct model *model,
		   const struct pinn_report *result, struct samples exact)
{
	bool whole = args->recipe == RECIPE_DEFAULT && !args->iterations && !result->stopped;
	struct compiled_score score;
	int ret = compiled_score(model, &exact, &score);

	if (!ret)
		print_report(args, model, result, &score);
	if (!ret && whole && score.relative > FAILED)
		ret = fail(
			ERANGE,
			"the solution is off by %.3g%%, so no model was written; try larger --widths, more --points or more --iterations",
			100 * score.relative);
	if (!ret && args->output)
		ret = model_write(model, args->output);
	if (!ret && result->stopped)
		ret = fail(EINTR, "interrupted; the result is the network so far");
	samples_release(&exact);
	model_free(model);
	return ret;
}

static int cmd_oscillator(int argc, char **argv)
{
	struct arguments args = { .shape.architecture = ARCH_ERKAN };
	struct oscillator o = paper_oscillator;
	const struct cli_option options[] = {
		OPT_NUMBER("zeta", &o.zeta, "Z", 0, 20, "damping ratio (default 0.15)"),
		OPT_NUMBER("omega", &o.omega, "W", SMALL, LARGE,
			   "undamped frequency in rad/s (default 2)"),
		OPT_NUMBER("position", &o.position, "X", -LARGE, LARGE, "at t = 0 (default 1)"),
		OPT_NUMBER("velocity", &o.velocity, "V", -LARGE, LARGE, "at t = 0 (default 0)"),
		OPT_SECONDS("duration", &o.duration, SMALL, LARGE, "(default 10 s)"),
		PINN_OPTIONS(&args),
		{}
	};
	struct pinn_options settings;
	struct pinn_report result;
	struct model *model;

	cli_parse(argc, argv, "", options);
	settings = oscillator_defaults(&o, args.recipe, args.shape.architecture);
	if (prepare(&settings, &args))
		return -errno;
	model = oscillator_solve(&o, &settings, &result);
	return model ? deliver(&args, model, &result, oscillator_grid(&o)) : -errno;
}

static int cmd_burgers(int argc, char **argv)
{
	struct arguments args = { .shape.architecture = ARCH_ERKAN };
	struct burgers b = paper_burgers;
	const struct cli_option options[] = {
		OPT_NUMBER("viscosity", &b.viscosity, "NU", SMALL, LARGE, "(default 0.01 / pi)"),
		OPT_NUMBER("amplitude", &b.amplitude, "A", -LARGE, LARGE,
			   "u starts as one period of -A sin over the domain (default 1)"),
		OPT_NUMBER("left", &b.left, "X", -LARGE, LARGE, "the domain's start (default -1)"),
		OPT_NUMBER("right", &b.right, "X", -LARGE, LARGE, "and its end (default 1)"),
		OPT_SECONDS("duration", &b.duration, SMALL, LARGE, "(default 1 s)"),
		PINN_OPTIONS(&args),
		{}
	};
	struct pinn_options settings;
	struct pinn_report result;
	struct model *model;

	cli_parse(argc, argv, "", options);
	if (b.left >= b.right)
		cli_usage_error("--right: found %g; expected more than --left, %g", b.right,
				b.left);
	settings = burgers_defaults(args.recipe, args.shape.architecture);
	if (prepare(&settings, &args))
		return -errno;
	model = burgers_solve(&b, &settings, &result);
	return model ? deliver(&args, model, &result, burgers_grid(&b)) : -errno;
}

COMMAND(cmd_oscillator, "pinn oscillator", "solve a damped oscillator with a network of t");
COMMAND(cmd_burgers, "pinn burgers", "solve Burgers' equation with a network of x and t");
