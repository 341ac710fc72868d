// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinn_quant.h: quantises a model, and measures the result at points and along rollouts. */
#include <math.h>
#include <string.h>

#include "model/hrpinn_quant.h"
#include "model/net/packing.h"
#include "model/paper/discovery.h"
#include "model/paper/twister.h"
#include "model/quant/divergence.h"
#include "model/quant/quantize.h"
#include "support/encode.h"
#include "support/entry.h"

#define START_SHARE 0.75 /* for plants other than the paper's: of the trained range */
#define USUAL_BITS 8
#define ROWS_PER_REPORT 256

_Static_assert(HRPINN_QUANT_MIN_BITS == PACKING_MIN_BITS &&
		       HRPINN_QUANT_MAX_BITS == PACKING_MAX_BITS,
	       "the limits differ");

static const char *const scheme_names[] = { NULL, "compensated", "tensor" };

static const struct {
	const char *name;
	unsigned int rounded;
	bool weights;
} modes[] = {
	[HRPINN_ROUND_ALL] = { "full", EMULATE_INPUT | EMULATE_ACTIVATIONS | EMULATE_STATE, true },
	[HRPINN_ROUND_RESIDUAL] = { "residual_only", EMULATE_INPUT | EMULATE_ACTIVATIONS, true },
	[HRPINN_ROUND_WEIGHTS] = { "weights_only", 0, true },
	[HRPINN_ROUND_ACTIVATIONS] = { "acts_only", EMULATE_ACTIVATIONS, false },
	[HRPINN_ROUND_INPUTS] = { "input_only", EMULATE_INPUT, false },
};

struct variant {
	enum hrpinn_quant_scheme scheme;
	enum hrpinn_quant_mode mode;
	int bits;
};

struct study {
	struct hrpinn_quant_options options;
	const struct hrpinn_progress *progress;
	const struct model *model;
	const char *origin;
	struct points points;
	struct calibration calibration;
	struct protocol protocol; /* without a truth for a bare network */
	double *start, *tape;
	const char *system; /* if it is one of the paper's */
};

static void study_release(struct study *study)
{
	free(study->protocol.truth);
	free(study->points.x);
	free(study->start);
	free(study->tape);
}

#define __release_study __attribute__((cleanup(study_release)))

static int check_rows(const char *what, const double *value, uint64_t rows, int width)
{
	if (value && (!rows || rows > DIVERGENCE_MAX_VALUES / MAX(width, 1)))
		return fail(EINVAL, "found %ju rows of %s; expected some, of at most %d values",
			    (uintmax_t)rows, what, DIVERGENCE_MAX_VALUES);
	for (size_t k = 0; value && k < rows * width; k++)
		if (!isfinite(value[k]))
			return fail(EINVAL, "row %zu of the %s has %g", k / width, what, value[k]);
	return 0;
}

static void normalize(const struct model *model, double *x, size_t rows)
{
	for (size_t k = 0; k < rows * model->net->in; k++)
		x[k] = port_normalize(&model->in[k % model->net->in], x[k]);
}

/* Checks the options, and calibrates. */
static int study_begin(struct study *study, const struct hrpinn_model *given,
		       const struct hrpinn_quant_options *options)
{
	const struct model *model = given->model;

	study->model = model;
	study->origin = given->origin;
	if (options)
		study->options = *options;
	options = &study->options;
	if (!model->net)
		return fail(EINVAL, "%s: the model has no network to quantise", given->origin);
	if (options->scheme >= ARRAY_SIZE(scheme_names) || options->mode >= ARRAY_SIZE(modes) ||
	    !(options->threshold >= 0) ||
	    (options->bits &&
	     (options->bits < PACKING_MIN_BITS || options->bits > PACKING_MAX_BITS)))
		return fail(
			EINVAL,
			"expected a known scheme and mode, %d to %d bits, and a positive threshold",
			PACKING_MIN_BITS, PACKING_MAX_BITS);
	if (check_rows("points", options->points, options->point_count, model->net->in))
		return -EINVAL;
	study->tape = NEW(double, net_tape_size(model->net));
	if (!options->points) {
		study->points = quantize_usual_points(model);
		calibration_of(&study->calibration, model);
		return 0;
	}
	study->points.count = options->point_count;
	study->points.x =
		xmemdup(options->points, options->point_count * model->net->in * sizeof(double));
	normalize(model, study->points.x, study->points.count);
	calibration_measure(&study->calibration, model->net, study->points.x, study->points.count);
	return 0;
}

static double draw_start(const struct study *study, struct twister *twister, int state,
			 double declared)
{
	const struct plant_signal *signal = &study->model->plant->state[state];
	int port = model_state_port(study->model, state);
	double low, high, value;

	if (study->system)
		return twister_uniform(twister, -PAPER_START_REACH, PAPER_START_REACH);
	if (port < 0)
		return declared;
	training_range(&study->model->in[port], &low, &high);
	value = (low + high + (high - low) * twister_uniform(twister, -START_SHARE, START_SHARE)) /
		2;
	value = port_restore(&study->model->in[port], value);
	return signal->limit ? fmin(fmax(value, signal->low), signal->high) : value;
}

static void draw_starts(struct study *study)
{
	const struct plant *plant = study->model->plant;
	double declared[PLANT_MAX_STATES];
	struct twister twister;

	plant_start(plant, declared);
	study->start = NEW(double, (size_t)PAPER_STARTS * plant->states);
	twister_seed(&twister, PAPER_START_SEED);
	for (int k = 0; k < PAPER_STARTS * plant->states; k++)
		study->start[k] =
			draw_start(study, &twister, k % plant->states, declared[k % plant->states]);
}

static int prepare_protocol(struct study *study)
{
	static const double no_inputs[PLANT_MAX_INPUTS];
	const struct hrpinn_quant_options *options = &study->options;
	const struct plant *plant = study->model->plant;

	if (!plant || !plant->states)
		return 0;
	if (plant->states > PLANT_MAX_STATES || plant->inputs > PLANT_MAX_INPUTS)
		return fail(EINVAL,
			    "%s has too many signals; quantise the model that it was made from",
			    study->origin);
	if (check_rows("starts", options->starts, options->start_count, plant->states) ||
	    check_rows("inputs", options->inputs, options->input_rows, plant->inputs))
		return -EINVAL;
	study->system = discovery_system(study->model);
	if (!options->starts)
		draw_starts(study);
	study->protocol = (struct protocol){
		.start = options->starts ?: study->start,
		.starts = options->starts ? options->start_count : PAPER_STARTS,
		.steps = MIN(options->steps ?: PAPER_STEPS, DIVERGENCE_MAX_VALUES),
		.inputs = options->inputs ?: no_inputs,
		.input_rows = options->inputs ? options->input_rows : 1,
		.threshold = options->threshold ?: PAPER_THRESHOLD,
	};
	return protocol_prepare(&study->protocol, study->model);
}

static struct variant single_variant(const struct hrpinn_quant_options *options)
{
	return (struct variant){ options->scheme ?: HRPINN_SCHEME_COMPENSATED,
				 options->mode ?: HRPINN_ROUND_WEIGHTS,
				 (int)options->bits ?: USUAL_BITS };
}

static struct model *quantize(const struct study *study, const struct variant *variant)
{
	if (variant->scheme == HRPINN_SCHEME_COMPENSATED)
		return quantize_compensated(study->model, variant->bits, &study->points,
					    study->progress);
	return quantize_per_tensor(study->model, variant->bits);
}

static struct emulation emulate(const struct study *study, const struct model *quantized,
				const struct variant *variant)
{
	return (struct emulation){ modes[variant->mode].weights ? quantized : study->model,
				   &study->calibration, variant->bits, modes[variant->mode].rounded,
				   study->tape };
}

static void add_number(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(value) ?: json_null());
}

static double residual_at(void *emulation, double x, double v)
{
	double y;

	emulation_network(emulation, (double[]){ x, v }, &y);
	return y;
}

/* In physical units, over the points that calibrate. */
static double rms_error(const struct study *study, const struct emulation *emulation)
{
	const struct net *net = study->model->net;
	double exact[NET_MAX_WIDTH], found[NET_MAX_WIDTH], sum = 0;

	for (size_t s = 0; s < study->points.count; s++) {
		net_forward(net, study->points.x + s * net->in, exact, study->tape);
		emulation_forward(emulation, study->points.x + s * net->in, found);
		for (int j = 0; j < net->out; j++)
			sum += pow((found[j] - exact[j]) * study->model->out[j].scale, 2);
	}
	return sqrt(sum / (double)(study->points.count * net->out));
}

static json_t *measure(const struct study *study, const struct model *quantized,
		       const struct variant *variant)
{
	struct emulation emulation = emulate(study, quantized, variant);
	const struct packing *packing = emulation.model == quantized ? quantized->packing : NULL;
	json_t *row = json_pack("{ss sI ss sI}", "scheme", scheme_names[variant->scheme], "bits",
				(json_int_t)variant->bits, "mode", modes[variant->mode].name,
				"weight_bytes", (json_int_t)packing_bytes(packing, quantized->net));

	add_number(row, "rms_error", rms_error(study, &emulation));
	if (study->protocol.truth) {
		struct divergence found = protocol_measure(&study->protocol, &emulation);

		add_number(row, "diverged", found.share);
		add_number(row, "median_step", found.step);
		add_number(row, "median_mse", found.mean_square);
		add_number(row, "median_peak", found.peak);
	}
	if (study->system)
		add_number(row, "r2",
			   discovery_r2(discovery_truth(study->system), residual_at, &emulation));
	return row;
}

static char *report_of(const struct study *study, json_t *rows)
{
	json_t *object = json_pack("{so ss sI}", "model", json_text(study->origin), "arithmetic",
				   "floating point; only the values are rounded",
				   "float_weight_bytes",
				   (json_int_t)packing_bytes(NULL, study->model->net));

	if (study->system)
		add_number(object, "float_r2",
			   discovery_model_r2(discovery_truth(study->system), study->model));
	if (study->protocol.truth)
		json_object_update_new(object, json_pack("{sI sI sf}", "starts",
							 (json_int_t)study->protocol.starts,
							 "steps", (json_int_t)study->protocol.steps,
							 "threshold", study->protocol.threshold));
	json_object_set_new(object, "results", rows);
	return json_spell(object);
}

/* Unless a mode is asked for, the compensated scheme is measured as it is deployed. */
static bool is_wanted(const struct hrpinn_quant_options *only, const struct variant *variant)
{
	if (only->mode)
		return variant->mode == only->mode;
	return variant->scheme == HRPINN_SCHEME_TENSOR || variant->mode == HRPINN_ROUND_WEIGHTS;
}

static int measure_modes(const struct study *study, struct variant variant, double done,
			 json_t *rows)
{
	struct model *quantized = quantize(study, &variant);
	int ret = quantized ? 0 : -EINTR;

	for (variant.mode = HRPINN_ROUND_ALL; !ret && variant.mode < ARRAY_SIZE(modes);
	     variant.mode++) {
		ret = progress_report(study->progress, done, "%d bits", variant.bits);
		if (!ret && is_wanted(&study->options, &variant))
			json_array_append_new(rows, measure(study, quantized, &variant));
	}
	model_free(quantized);
	return ret;
}

char *hrpinn_quant_study(const struct hrpinn_model *model,
			 const struct hrpinn_quant_options *options,
			 const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	static const int widths[] = { 16, 8, 6, 4 };
	struct study study __release_study = { .progress = progress };
	json_auto_t *rows = json_array();
	size_t count;

	if (study_begin(&study, model, options) || prepare_protocol(&study))
		return NULL;
	count = 2 * (study.options.bits ? 1 : ARRAY_SIZE(widths));
	for (size_t k = 0; k < count; k++) {
		const struct variant variant = { HRPINN_SCHEME_COMPENSATED + k % 2,
						 .bits = (int)study.options.bits ?: widths[k / 2] };

		if ((!study.options.scheme || variant.scheme == study.options.scheme) &&
		    measure_modes(&study, variant, (double)k / (double)count, rows))
			return NULL;
	}
	return report_of(&study, json_incref(rows));
}

struct hrpinn_model *hrpinn_quantize(const struct hrpinn_model *model,
				     const struct hrpinn_quant_options *options, char **report,
				     const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	struct study study __release_study = { .progress = progress };
	int ret = study_begin(&study, model, options);
	const struct variant variant = single_variant(&study.options);
	struct model *quantized;

	if (!ret && variant.mode != HRPINN_ROUND_WEIGHTS)
		ret = fail(EINVAL,
			   "the mode %s is only emulated; a model holds quantised weights alone",
			   modes[variant.mode].name);
	if (!ret && report)
		ret = prepare_protocol(&study);
	/* A model that blows up from those starts can be quantised all the same. */
	if (ret == -ERANGE) {
		progress_note(progress, "%s, so divergence is not measured", hrpinn_error());
		free(study.protocol.truth);
		study.protocol.truth = NULL;
	} else if (ret) {
		return NULL;
	}
	quantized = quantize(&study, &variant);
	if (quantized && report)
		*report = report_of(&study, json_pack("[o]", measure(&study, quantized, &variant)));
	return model_wrap(quantized, model->origin);
}

int hrpinn_quant_evaluate(const struct hrpinn_model *model,
			  const struct hrpinn_quant_options *options, bool normalized,
			  const double *x, uint64_t count, double *y,
			  const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct study study __release_study = { .progress = progress };
	int ret = study_begin(&study, model, options) ?:
			  check_rows("points", x, count, model->model->net->in);
	const struct variant variant = single_variant(&study.options);
	struct model *quantized = ret ? NULL : quantize(&study, &variant);
	struct emulation emulation;

	if (!quantized)
		return ret ?: -EINTR;
	emulation = emulate(&study, quantized, &variant);
	for (uint64_t s = 0; !ret && s < count;
	     s++, x += quantized->net->in, y += quantized->net->out) {
		if (normalized)
			emulation_forward(&emulation, x, y);
		else
			emulation_network(&emulation, x, y);
		if (s % ROWS_PER_REPORT == 0)
			ret = progress_report(progress, (double)s / (double)count, "evaluating");
	}
	model_free(quantized);
	return ret;
}
