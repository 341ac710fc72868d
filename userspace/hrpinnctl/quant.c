// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/common/scenario.h"
#include "model/hrpinn_quant.h"
#include "support/output.h"
#include "support/table/binding.h"
#include "support/table/table.h"
#include "support/table/writer.h"

#define MAX_STEPS (1 << 25)

/* By the library's enums, less one. */
static const char *const scheme_names[] = { "compensated", "tensor", NULL };
static const char *const mode_names[] = { "full",      "residual_only", "weights_only",
					  "acts_only", "input_only",	NULL };

struct request {
	struct hrpinn_quant_options how;
	const char *source, *output, *starts, *calibrate, *eval;
	struct scenario_options scenario;
	long steps;
	bool normalized, json;
};

/* The columns of the model's signals of @kind, as rows that the caller frees. */
static double *read_rows(const char *path, const struct hrpinn_model *model,
			 enum hrpinn_variable_kind kind, uint64_t *rows)
{
	uint32_t count;
	struct hrpinn_variable *signal __autofree = hrpinn_model_variables(model, kind, &count);
	struct binding *binding __autofree = NEW(struct binding, count + 1);
	struct table *table = table_read(lines_open(path));
	double *value = NULL;
	bool named = false;
	int ret;

	for (uint32_t c = 0; table && c < count; c++) {
		binding[c].name = signal[c].name;
		named |= table_find(table, signal[c].name) != -ENOENT;
	}
	ret = table ? (named ? columns_bind : columns_bind_leading)(table_source(table), binding,
								    (int)count) :
		      -EINVAL;
	if (!ret) {
		*rows = table_rows(table);
		value = NEW(double, *rows *count + 1);
	}
	for (uint32_t c = 0; !ret && c < count; c++) {
		const double *column = table_values(table, binding[c].column, 0, *rows);

		for (size_t row = 0; column && row < *rows; row++)
			value[row * count + c] = column[row];
		ret = column ? 0 : -EINVAL;
	}
	table_free(table);
	if (ret)
		free(value);
	return ret ? NULL : value;
}

static int print_values(const struct hrpinn_model *model, const struct request *request)
{
	uint32_t out;
	uint64_t rows;
	struct hrpinn_variable *signal __autofree =
		hrpinn_model_variables(model, HRPINN_NETWORK_OUTPUTS, &out);
	double *x __autofree = read_rows(request->eval, model, HRPINN_NETWORK_INPUTS, &rows);
	double *y __autofree = x ? NEW(double, rows *out + 1) : NULL;
	struct table_writer writer = { .stream = stdout };

	if (!x || hrpinn_quant_evaluate(model, &request->how, request->normalized, x, rows, y,
					&cli_silent))
		return -errno;
	for (uint32_t j = 0; j < out; j++)
		table_put_text(&writer, signal[j].name);
	for (size_t k = 0; k < rows * out; k++) {
		if (k % out == 0)
			table_end_row(&writer);
		table_put_floats(&writer, &(float){ (float)y[k] }, 1);
	}
	table_end_row(&writer);
	return table_writer_finish(&writer);
}

static int write_model(const struct hrpinn_model *model, const struct request *request,
		       char **report)
{
	struct hrpinn_model *quantized __autofree_model =
		hrpinn_quantize(model, &request->how, report, &cli_reporter);
	int ret = quantized ? hrpinn_model_save(quantized, request->output) : -errno;

	if (!ret && !strcasecmp(strrchr(request->output, '.') ?: "", ".khrp"))
		cli_note(
			"a .khrp file keeps the rounded weights as floats; only a native model shrinks");
	return ret;
}

static int read_scenario(const struct hrpinn_model *model, struct request *request,
			 struct scenario *scenario)
{
	const struct hrpinn_runner_options reference = { .backend = HRPINN_RUN_REFERENCE };
	struct hrpinn_runner *runner __autoclose = hrpinn_runner_create(model, &reference);

	if (!runner || scenario_read(scenario, runner, &request->scenario) ||
	    (request->scenario.inputs &&
	     scenario_steps(scenario, &request->scenario, &request->steps)))
		return -EINVAL;
	request->how.inputs = scenario->inputs;
	request->how.input_rows = scenario->rows;
	request->how.steps = MAX(request->steps, request->scenario.inputs ? 1 : 0);
	return 0;
}

static int serve(struct request *request)
{
	struct hrpinn_model *model __autofree_model = hrpinn_model_read(request->source);
	double *points __autofree = NULL, *starts __autofree = NULL;
	struct hrpinn_quant_options *how = &request->how;
	struct scenario scenario __release_scenario = {};
	char *report __autofree = NULL;
	struct hrpinn_model_info info;

	if (!model)
		return -EINVAL;
	hrpinn_model_info(model, &info);
	if (!info.has_network)
		return fail(EINVAL, "%s: the model has no network to quantise", request->source);
	if (request->calibrate)
		points = read_rows(request->calibrate, model, HRPINN_NETWORK_INPUTS,
				   &how->point_count);
	if (request->calibrate && !points)
		return -EINVAL;
	how->points = points;
	if (request->eval)
		return print_values(model, request);
	if (request->starts && info.has_plant)
		starts = read_rows(request->starts, model, HRPINN_STATES, &how->start_count);
	if (info.has_plant &&
	    ((request->starts && !starts) || read_scenario(model, request, &scenario)))
		return -EINVAL;
	how->starts = starts;
	if (!request->output)
		report = hrpinn_quant_study(model, how, &cli_reporter);
	if (request->output ? write_model(model, request, &report) : !report)
		return -EINVAL;
	report_print(request->output && !request->json ? stderr : stdout,
		     json_loads(report, 0, NULL), request->json);
	return 0;
}

static int quant(int argc, char **argv)
{
	struct request request = { .steps = -1 };
	int scheme = -1, mode = -1;
	long bits = 0;
	const struct cli_option options[] = {
		OPT_STRING(
			"output,o", &request.output, "MODEL",
			"write the model with quantised weights, instead of comparing all schemes"),
		OPT_INTEGER("bits", &bits, "N", HRPINN_QUANT_MIN_BITS, HRPINN_QUANT_MAX_BITS,
			    "of each value (default: 8; to compare, 16, 8, 6 and 4)"),
		OPT_CHOICE("scheme", &scheme, scheme_names,
			   "of the weights (default: compensated; to compare, both)"),
		OPT_CHOICE("mode", &mode, mode_names,
			   "what is rounded (default: weights_only; to compare, all)"),
		OPT_STRING("calibrate", &request.calibrate, "POINTS.csv",
			   "typical inputs of the network (default: its trained range)"),
		OPT_STRING(
			"starts", &request.starts, "FILE.csv",
			"starting states (default: the paper's 20, or as many in the trained range)"),
		OPT_INTEGER("steps", &request.steps, "N", 1, MAX_STEPS,
			    "of each rollout (default: 2000, or the rows of --inputs)"),
		OPT_NUMBER(
			"threshold", &request.how.threshold, "DISTANCE", 1e-300, 1e6,
			"in normalised state, beyond which a rollout has diverged (default: 0.1)"),
		OPT_INPUTS(&request.scenario),
		OPT_STRING(
			"eval", &request.eval, "POINTS.csv",
			"print the quantised network's outputs at these rows, instead of comparing"),
		OPT_FLAG("normalized", &request.normalized,
			 "with --eval, the network's own units, without the model's scaling"),
		OPT_JSON(&request.json),
		{}
	};

	request.source = cli_parse(argc, argv, "MODEL", options).value[0];
	request.how.scheme = scheme + 1;
	request.how.mode = mode + 1;
	request.how.bits = bits;
	if (request.output && request.eval)
		cli_usage_error("give either -o or --eval");
	if (request.output && mode >= 0 && request.how.mode != HRPINN_ROUND_WEIGHTS)
		cli_usage_error("--mode %s is only emulated; a model holds quantised weights alone",
				mode_names[mode]);
	return output_guard(request.output, OUTPUT_MODEL, request.source, request.calibrate, request.starts, request.scenario.inputs) ?:
		       serve(&request);
}

COMMAND(quant, "quant", "quantise a model's weights, or measure what few bits do to it");
