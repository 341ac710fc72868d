// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/regression.h"
#include "hrpinnctl/training/shape.h"
#include "support/output.h"

#define LARGE 1e12
#define SMALL 1e-12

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
		OPT_INTEGER("points", &(a)->points, "N", 10, HRPINN_PINN_MAX_POINTS,              \
			    "collocation points (default: the recipe's)"),                        \
		OPT_INTEGER("seed", &(a)->seed, "N", 0, UINT32_MAX, "(default 0)"),               \
		OPT_JSON(&(a)->json)

static int prepare(struct hrpinn_pinn_options *options, struct arguments *args)
{
	*options = (struct hrpinn_pinn_options){ shape_network(&args->shape), args->recipe,
						 args->iterations, args->seed, args->points };
	cli_catch_interrupts();
	return output_guard(args->output, OUTPUT_MODEL);
}

static int cmd_oscillator(int argc, char **argv)
{
	struct arguments args = { .shape = SHAPE_DEFAULTS };
	struct hrpinn_oscillator o = HRPINN_PAPER_OSCILLATOR;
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
	struct hrpinn_pinn_options settings;
	struct hrpinn_trained trained = {};
	int ret;

	cli_parse(argc, argv, "", options);
	ret = prepare(&settings, &args) ?:
		      hrpinn_pinn_oscillator(&o, &settings, &outcome_reporter, &trained);
	return outcome_deliver(ret, &trained, args.output, args.json);
}

static int cmd_burgers(int argc, char **argv)
{
	struct arguments args = { .shape = SHAPE_DEFAULTS };
	struct hrpinn_burgers b = HRPINN_PAPER_BURGERS;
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
	struct hrpinn_pinn_options settings;
	struct hrpinn_trained trained = {};
	int ret;

	cli_parse(argc, argv, "", options);
	if (b.left >= b.right)
		cli_usage_error("--right: found %g; expected more than --left, %g", b.right,
				b.left);
	ret = prepare(&settings, &args) ?:
		      hrpinn_pinn_burgers(&b, &settings, &outcome_reporter, &trained);
	return outcome_deliver(ret, &trained, args.output, args.json);
}

COMMAND(cmd_oscillator, "pinn oscillator", "solve a damped oscillator with a network of t");
COMMAND(cmd_burgers, "pinn burgers", "solve Burgers' equation with a network of x and t");
