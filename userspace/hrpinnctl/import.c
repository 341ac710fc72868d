// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/common/lines.h"
#include "hrpinnctl/common/source.h"
#include "model/hrpinn_import.h"
#include "support/output.h"

static struct hrpinn_numbers listed(struct numbers given)
{
	return (struct hrpinn_numbers){ given.value, given.count };
}

static int convert(const char *source, const char *output, const struct hrpinn_import_options *how,
		   bool json)
{
	char *report __autofree = NULL;
	struct hrpinn_model *model __autofree_model = NULL;
	int ret = output_guard(output, OUTPUT_MODEL, source, how->plant, how->check);

	if (ret)
		return ret;
	model = hrpinn_import(source, how, &report, &cli_reporter);
	ret = !model ? -errno : output ? hrpinn_model_save(model, output) : 0;
	if (!ret)
		report_print(json ? stdout : stderr, json_loads(report, 0, NULL), json);
	return ret;
}

static int import(int argc, char **argv)
{
	struct numbers arities = {}, in[4] = {}, out[2] = {};
	struct hrpinn_import_options how = {};
	const char *output = NULL, *source;
	struct table_lines lines;
	double slope = NAN;
	bool json = false;
	long groups = 0;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &output, "MODEL", "the model to write"),
		OPT_STRING("plant", &how.plant, "FILE",
			   "a plant description whose residual the network is"),
		OPT_STRING("input-names", &how.input_names, "NAME,...",
			   "of a controller's signals; v[3] stands for v_0, v_1 and v_2"),
		OPT_STRING("output-names", &how.output_names, "NAME,...", "likewise"),
		OPT_STRING(
			"check", &how.check, "FILE.csv",
			"compare with rows of inputs and then outputs, as the source computed them"),
		OPT_NUMBER("tolerance", &how.tolerance, "ERROR", 1e-12, 1,
			   "of that check, relative to each output's size (default: 1e-4)"),
		OPT_LINES,
		OPT_STRING("inputs", &how.inputs, "TENSOR,...",
			   "an ONNX graph's inputs, side by side (default: all that are needed)"),
		OPT_STRING("outputs", &how.outputs, "TENSOR,...",
			   "its outputs to take (default: all)"),
		OPT_STRING("part", &how.part, "PREFIX,...",
			   "take only these modules of a state dict, such as actor"),
		OPT_STRING("order", &how.order, "MODULE,...",
			   "its modules in the order that they run; others are left out"),
		OPT_STRING(
			"activation", &how.activations, "NAME,...",
			"of its hidden Linear layers, one for all or one for each, such as relu, tanh, elu, gelu or none"),
		OPT_STRING("input-activation", &how.input_activation, "NAME",
			   "what comes before its first module, or none"),
		OPT_STRING("activation-place", &how.activation_place, "PLACE",
			   "before-norm or after-norm"),
		OPT_NUMBER("slope", &slope, "NUMBER", -1e3, 1e3,
			   "of its leaky ReLUs, or its ELUs' alpha (default: as in PyTorch)"),
		OPT_INTEGER("norm-groups", &groups, "N", 1, 1024,
			    "of its GroupNorms, or 1 for LayerNorms"),
		OPT_NUMBER("epsilon", &how.epsilon, "NUMBER", 1e-37, 1e3,
			   "of its norms (default: 1e-5, as in PyTorch)"),
		OPT_STRING(
			"input-statistics", &how.input_statistics, "MEAN,STD",
			"its buffers that normalise the inputs, or none; a third item is added to STD"),
		OPT_STRING("output-statistics", &how.output_statistics, "MEAN,STD",
			   "those that restore the outputs"),
		OPT_STRING(
			"base-path", &how.base_path, "NAME",
			"a KAN's base activation: none, silu or linear (default: silu, as in the libraries)"),
		OPT_NUMBERS(
			"mult-arity", &arities, "N,...",
			"factors of pykan's product nodes, one for all or one for each (default: 2, as in pykan)"),
		OPT_NUMBERS("input-offset", &in[0], "LIST",
			    "the network sees (physical - offset) / scale"),
		OPT_NUMBERS("input-scale", &in[1], "LIST",
			    "one number for all inputs, or one for each"),
		OPT_NUMBERS("output-offset", &out[0], "LIST",
			    "physical = offset + scale * the network's output"),
		OPT_NUMBERS("output-scale", &out[1], "LIST",
			    "one number for all outputs, or one for each"),
		OPT_FLAG("no-scaling", &how.no_scaling, "the network works in physical units"),
		OPT_NUMBERS("input-low", &in[2], "LIST",
			    "the least physical inputs that it was trained on"),
		OPT_NUMBERS("input-high", &in[3], "LIST", "the greatest"),
		OPT_FLAG("no-hold", &how.no_hold,
			 "let a trained model's network extrapolate beyond its data"),
		OPT_JSON(&json),
		{}
	};

	source = cli_parse(argc, argv, "FILE", options).value[0];
	lines = lines_given();
	how.header_line = lines.header;
	how.first_line = lines.first;
	how.last_line = lines.last;
	how.slope = (struct hrpinn_numbers){ &slope, !isnan(slope) };
	how.norm_groups = groups;
	how.arities = listed(arities);
	how.input_offset = listed(in[0]);
	how.input_scale = listed(in[1]);
	how.input_low = listed(in[2]);
	how.input_high = listed(in[3]);
	how.output_offset = listed(out[0]);
	how.output_scale = listed(out[1]);
	if (!output && !how.check)
		cli_usage_error("expected -o MODEL");
	if (hrpinn_import_validate(&how))
		cli_usage_error("%s", hrpinn_error());
	return convert(source, output, &how, json);
}

COMMAND(import, "import", "make a model of an ONNX graph or a PyTorch state dict");
