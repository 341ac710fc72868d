// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/training/regression.h"
#include "train/fit/compiled.h"

struct arguments {
	const char *path, *output;
	struct column_options columns;
	struct shape_options shape;
	int recipe;
	double curriculum, entropy; /* negative for the recipe's */
	bool no_curriculum, no_entropy, fixed_widths, per_edge, unscaled, json;
	long iterations, seed;
};

static struct fit_options choose_options(const struct arguments *args,
					 const struct samples *samples)
{
	struct fit_options options = fit_defaults(args->recipe, args->shape.architecture,
						  samples->inputs, samples->rows);

	reshape(&options.shape, &args->shape);
	options.shape.per_edge = args->per_edge;
	options.fixed_widths = args->fixed_widths;
	options.unscaled = args->unscaled;
	if (args->curriculum >= 0 || args->no_curriculum)
		options.curriculum = args->no_curriculum ? 0 : args->curriculum;
	if (args->entropy >= 0 || args->no_entropy)
		options.entropy = args->no_entropy ? 0 : args->entropy;
	options.iterations = (int)args->iterations ?: options.iterations;
	options.seed = args->seed;
	options.monitor = cli_monitor("fit");
	return options;
}

static json_t *name_ports(struct model *model, const struct named_samples *data)
{
	json_t *inputs = json_array();

	for (int i = 0; i <= model->net->in; i++) {
		struct port *port = i < model->net->in ? &model->in[i] : model->out;
		json_t *name = report_text(data->name[i]);

		if (*data->name[i])
			snprintf(port->name, sizeof(port->name), "%s", json_string_value(name));
		json_decref(name);
		if (port != model->out)
			json_array_append_new(inputs, json_string(port->name));
	}
	return json_pack("{s:o, s:s, s:I}", "inputs", inputs, "target", model->out->name, "rows",
			 (json_int_t)data->samples.rows);
}

/* A column such as a time stamp can vary by less than a float resolves. */
static int check_precision(const struct model *model, const char *path, double exact,
			   double compiled)
{
	if (compiled <= 1.5 * exact + 1e-3 * model->out->scale)
		return 0;
	return fail(
		ERANGE,
		"%s: the fit's error is %.3g, but %.3g in the floats that programs use; subtract the offset from a column that varies little beside its size",
		path, exact, compiled);
}

static int deliver(const struct arguments *args, const struct named_samples *data,
		   struct model *model, const struct fit_report *result)
{
	json_t *report = name_ports(model, data);
	struct compiled_score score;
	int ret = compiled_score(model, &data->samples, &score);

	ret = ret ?: check_precision(model, args->path, result->rmse, sqrt(score.mse));
	ret = ret ?: model_write(model, args->output);
	if (ret) {
		json_decref(report);
		return ret;
	}

	json_object_update_new(report, report_network(model, args->recipe, result->iterations));
	json_object_set_new(report, "rmse", report_number(sqrt(score.mse)));
	if (args->recipe == RECIPE_PAPER) {
		json_object_set_new(report, "held_out_rmse", report_number(result->held_out_rmse));
	} else {
		json_object_set_new(report, "noise", report_number(result->noise));
		json_object_set_new(report, "effective_weights", report_number(result->freedom));
	}
	json_object_set_new(report, "worst_case_cost_cycles", json_integer(score.cycles));
	report_print(args->json ? stdout : stderr, report, args->json);
	if (result->stopped)
		return fail(EINTR, "interrupted; %s holds the best network so far", args->output);
	return 0;
}

static int fit_file(const struct arguments *args)
{
	struct named_samples data;
	struct fit_options options;
	struct fit_report result;
	struct model *model;
	int ret = samples_read(args->path, &args->columns, &data);

	if (ret)
		return ret;
	options = choose_options(args, &data.samples);
	cli_catch_interrupts();
	model = fit(&data.samples, &options, &result);
	ret = model ? deliver(args, &data, model, &result) : -errno;
	model_free(model);
	samples_release(&data.samples);
	return ret;
}

static int cmd_fit(int argc, char **argv)
{
	struct arguments args = { .shape.architecture = ARCH_ERKAN,
				  .curriculum = -1,
				  .entropy = -1 };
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
		OPT_FLAG("fixed-widths", &args.fixed_widths, "do not train an ER-KAN's widths"),
		OPT_FLAG("per-edge", &args.per_edge,
			 "give each edge of an ER-KAN its own centres and widths"),
		OPT_FLAG("unscaled", &args.unscaled,
			 "with the paper's recipe, train on the columns as they are"),
		OPT_INTEGER("seed", &args.seed, "N", 0, UINT32_MAX, "(default 0)"),
		OPT_JSON(&args.json),
		{}
	};

	args.path = cli_parse(argc, argv, "DATA.csv", options).value[0];
	if (!args.output)
		cli_usage_error("expected -o MODEL");
	if ((args.per_edge || args.fixed_widths) && args.shape.architecture != ARCH_ERKAN)
		cli_usage_error("--per-edge and --fixed-widths are for --arch erkan");
	if (args.unscaled && args.recipe != RECIPE_PAPER)
		cli_usage_error("--unscaled is for --recipe paper");
	return output_check(args.output, args.path) ?: fit_file(&args);
}

COMMAND(cmd_fit, "fit", "fit a bare network to a table of samples");
