// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/regression.h"
#include "hrpinnctl/training/shape.h"
#include "support/output.h"

struct arguments {
	const char *path, *output;
	struct column_options columns;
	struct shape_options shape;
	struct hrpinn_fit_options fit;
	int recipe;
	double curriculum, entropy; /* negative for the recipe's */
	bool no_curriculum, no_entropy, json;
	long iterations, seed;
};

/* To the library 0 is the recipe's value, and a negative one is none. */
static double aid(double given, bool none)
{
	return none || !given ? -1 : MAX(given, 0);
}

static int fit_samples(struct arguments *args, const struct table_samples *data)
{
	const struct hrpinn_samples samples = { data->rows, data->inputs, data->x, data->y,
						(const char *const *)data->names };
	struct hrpinn_trained trained;
	int ret;

	args->fit.recipe = args->recipe;
	args->fit.iterations = args->iterations;
	args->fit.seed = args->seed;
	args->fit.curriculum = aid(args->curriculum, args->no_curriculum);
	args->fit.entropy = aid(args->entropy, args->no_entropy);
	cli_catch_interrupts();
	ret = hrpinn_fit(&samples, &args->fit, &outcome_reporter, &trained);
	if (ret == -ERANGE)
		hrpinn_error_prefix("%s", args->path);
	return outcome_deliver(ret, &trained, args->output, args->json);
}

static int cmd_fit(int argc, char **argv)
{
	struct arguments args = { .shape = SHAPE_DEFAULTS, .curriculum = -1, .entropy = -1 };
	const struct cli_option options[] = {
		OPT_STRING("output,o", &args.output, "MODEL", "the model file to write"),
		COLUMN_OPTIONS(&args.columns),
		SHAPE_OPTIONS(&args.shape, "erkan", "the recipe's"),
		OPT_RECIPE(&args.recipe, "default"),
		OPT_ITERATIONS(&args.iterations),
		OPT_NUMBER("curriculum", &args.curriculum, "SIGMA", 0, 10,
			   "fading noise on the scaled inputs (the paper's ER-KAN: 0.1; else 0)"),
		OPT_NUMBER("entropy", &args.entropy, "LAMBDA", 0, 10,
			   "entropy-weighted penalty (the paper's ER-KAN: 1e-4; else 0)"),
		OPT_FLAG("no-curriculum", &args.no_curriculum, "the same as --curriculum 0"),
		OPT_FLAG("no-entropy", &args.no_entropy, "the same as --entropy 0"),
		OPT_FLAG("fixed-widths", &args.fit.fixed_widths, "do not train an ER-KAN's widths"),
		OPT_FLAG("per-edge", &args.fit.per_edge,
			 "give each edge of an ER-KAN its own centres and widths"),
		OPT_FLAG("unscaled", &args.fit.unscaled,
			 "with the paper's recipe, train on the columns as they are"),
		OPT_INTEGER("seed", &args.seed, "N", 0, UINT32_MAX, "(default 0)"),
		OPT_JSON(&args.json),
		{}
	};
	struct table_samples data = {};
	int ret;

	args.path = cli_parse(argc, argv, "DATA.csv", options).value[0];
	if (!args.output)
		cli_usage_error("expected -o MODEL");
	args.fit.network = shape_network(&args.shape);
	ret = output_guard(args.output, OUTPUT_MODEL, args.path) ?:
		      table_samples_read(args.path, &args.columns, &data);
	ret = ret ?: fit_samples(&args, &data);
	table_samples_release(&data);
	return ret;
}

COMMAND(cmd_fit, "fit", "fit a bare network to a table of samples");
