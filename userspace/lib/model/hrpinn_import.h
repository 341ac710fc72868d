/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libhrpinn-model: models from ONNX graphs and PyTorch's state dicts. See hrpinn_model.h for errors. */
#ifndef HRPINN_IMPORT_LIBRARY_H
#define HRPINN_IMPORT_LIBRARY_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One number for all signals, one for each, or none. */
struct hrpinn_numbers {
	const double *value;
	size_t count;
};

/**
 * struct hrpinn_import_options - what a file does not say. Lists of names have commas between.
 * @inputs: ONNX: the input tensors, in the order wanted. By default all or, with @outputs, those needed.
 * @outputs: ONNX: the output tensors; by default all
 * @part: state dicts, as all down to @arities: the prefixes of the modules to take
 * @order: the modules in the order that they run; others are left out
 * @activations: one for all hidden Linear layers, or one for each
 * @input_activation: what comes before the first module, or "none"
 * @activation_place: "before-norm" or "after-norm"
 * @input_statistics: "MEAN,DEVIATION[,EPSILON]", the tensors that normalise the inputs; or "none"
 * @output_statistics: likewise for those that restore the outputs
 * @base_path: of a KAN: "silu", "linear" or "none"
 * @slope: at most one number: a leaky ReLU's slope, or an ELU's alpha
 * @epsilon: of its norms; 0 for PyTorch's default
 * @norm_groups: of a GroupNorm; 1 for a LayerNorm, and 0 if unknown
 * @arities: the factors of pykan's product nodes
 * @plant: the path of a description whose residual the network is
 * @plant_text: or that description itself
 * @input_names: of a bare network's signals, as a controller needs them
 * @output_names: likewise
 * @input_offset: the file's network sees (physical - offset) / scale
 * @input_scale: see @input_offset
 * @output_offset: physical = offset + scale * the output of the file's network
 * @output_scale: see @output_offset
 * @input_low: the least physical inputs that it was trained on
 * @input_high: the greatest
 * @no_scaling: with a plant, confirms that the network works in physical units
 * @no_hold: takes the holds off a native model, so that its network extrapolates
 * @check: the path of a table of inputs and then outputs, as the source computed them
 * @header_line: of that file, counted from 1; -1 if it has none, and 0 to have it found
 * @first_line: of its rows, or 0
 * @last_line: likewise
 * @check_rows: or such rows in memory, [@check_count][@check_columns]
 * @check_count: see @check_rows
 * @check_columns: see @check_rows
 * @tolerance: of the check, relative to each output's size; 0 for 1e-4
 *
 * Where a state dict leaves a choice that these do not settle, the check settles it.
 * Without a check, the import fails and says what is missing.
 */
struct hrpinn_import_options {
	const char *inputs, *outputs;
	const char *part, *order, *activations, *input_activation, *activation_place;
	const char *input_statistics, *output_statistics, *base_path;
	struct hrpinn_numbers slope;
	double epsilon;
	uint32_t norm_groups;
	struct hrpinn_numbers arities;
	const char *plant, *plant_text, *input_names, *output_names;
	struct hrpinn_numbers input_offset, input_scale, output_offset, output_scale;
	struct hrpinn_numbers input_low, input_high;
	bool no_scaling, no_hold;
	const char *check;
	int64_t header_line, first_line, last_line;
	const double *check_rows;
	size_t check_count, check_columns;
	double tolerance;
};

/* Fails if @options are wrong whatever the file. The calls below do this too. */
int hrpinn_import_validate(const struct hrpinn_import_options *options);

/*
 * Gives a model to free with hrpinn_model_free(). The file may also be a native or .khrp model,
 * to be given another plant, scaling or names. If @report is not NULL, it is set to a JSON text
 * of what was found, which the caller frees with free(). @options and @progress may be NULL.
 */
struct hrpinn_model *hrpinn_import(const char *path, const struct hrpinn_import_options *options,
				   char **report, const struct hrpinn_progress *progress);
/* The same for @size bytes in memory. ONNX's external data is looked for beside @origin. */
struct hrpinn_model *hrpinn_import_parse(const void *data, size_t size, const char *origin,
					 const struct hrpinn_import_options *options, char **report,
					 const struct hrpinn_progress *progress);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_IMPORT_LIBRARY_H */
