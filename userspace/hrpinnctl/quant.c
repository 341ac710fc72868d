// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/scenario.h"
#include "model/quant/divergence.h"
#include "model/quant/packing.h"
#include "model/quant/quantize.h"
#include "train/discovery.h"
#include "train/twister.h"

#define START_SHARE 0.75 /* for other plants: of the range that the network was trained on */

static const int widths[] = { 16, 8, 6, 4 };

enum scheme {
	SCHEME_COMPENSATED,
	SCHEME_TENSOR,
	SCHEMES
};
static const char *const scheme_names[] = { "compensated", "tensor", NULL };

enum mode {
	MODE_FULL,
	MODE_RESIDUAL,
	MODE_WEIGHTS,
	MODE_ACTIVATIONS,
	MODE_INPUT,
	MODES
};
static const char *const mode_names[] = { "full",      "residual_only", "weights_only",
					  "acts_only", "input_only",	NULL };
static const unsigned int mode_rounds[MODES] = {
	[MODE_FULL] = EMULATE_INPUT | EMULATE_ACTIVATIONS | EMULATE_STATE,
	[MODE_RESIDUAL] = EMULATE_INPUT | EMULATE_ACTIVATIONS,
	[MODE_ACTIVATIONS] = EMULATE_ACTIVATIONS,
	[MODE_INPUT] = EMULATE_INPUT,
};

/* In a request, -1 stands for all. */
struct variant {
	int scheme, mode;
	long bits;
};

struct request {
	struct variant only;
	const char *source, *output, *starts, *calibrate, *eval;
	struct scenario_options scenario;
	long steps;
	double threshold;
	bool normalized, json;
};

struct study {
	const struct request *request;
	const struct model *model;
	struct points points;
	struct calibration calibration;
	struct scenario scenario;
	struct protocol protocol; /* without starts for a bare network */
	double *start, *tape;
	const char *system; /* if it is one of the paper's */
};

/* Columns go by name if the header has one of the names, and by place if it has none. */
static double *read_columns(const char *path, const char *const *name, int count, size_t *rows)
{
	struct table *table = table_load(path);
	double *value = NULL;
	bool named = false;
	int ret = table ? 0 : -EINVAL;

	for (int c = 0; table && c < count; c++)
		named |= table_find(table, name[c]) != -ENOENT;
	if (!ret && table_columns(table) < count)
		ret = fail(EINVAL, "%s: found %d columns; expected %d", path, table_columns(table),
			   count);
	if (!ret) {
		*rows = table_rows(table);
		value = NEW(double, *rows *count);
	}
	for (int c = 0; !ret && c < count; c++) {
		int place = named ? table_find(table, name[c]) : c;
		const double *column = place < 0 ? NULL : table_values(table, place, 0, *rows);

		for (size_t row = 0; column && row < *rows; row++)
			value[row * count + c] = column[row];
		ret = column ? 0 : -EINVAL;
	}
	table_free(table);
	if (ret)
		free(value);
	return ret ? NULL : value;
}

static int read_points(const struct model *model, const char *path, bool normalized,
		       struct points *points)
{
	const int in = model->net->in;
	const char *name[NET_MAX_WIDTH];

	for (int i = 0; i < in; i++)
		name[i] = model->in[i].name;
	points->x = read_columns(path, name, in, &points->count);
	for (size_t k = 0; points->x && !normalized && k < points->count * in; k++)
		points->x[k] = port_normalize(&model->in[k % in], points->x[k]);
	return points->x ? 0 : -EINVAL;
}

static int calibrate(struct study *study)
{
	const char *path = study->request->calibrate;

	if (!path) {
		study->points = quantize_usual_points(study->model);
		calibration_of(&study->calibration, study->model);
		return 0;
	}
	if (read_points(study->model, path, false, &study->points))
		return -EINVAL;
	calibration_measure(&study->calibration, study->model->net, study->points.x,
			    study->points.count);
	return 0;
}

static double draw_start(const struct study *study, struct twister *twister, int state)
{
	const struct plant_signal *signal = &study->model->plant->state[state];
	int port = model_state_port(study->model, state);
	double low, high, value;

	if (study->system)
		return twister_uniform(twister, -PAPER_START_REACH, PAPER_START_REACH);
	if (port < 0)
		return study->scenario.state[state];
	training_range(&study->model->in[port], &low, &high);
	value = (low + high + (high - low) * twister_uniform(twister, -START_SHARE, START_SHARE)) /
		2;
	value = port_restore(&study->model->in[port], value);
	return signal->limit ? fmin(fmax(value, signal->low), signal->high) : value;
}

static double *choose_starts(const struct study *study, size_t *count)
{
	const struct plant *plant = study->model->plant;
	const char *name[HRPINN_MAX_STATES];
	struct twister twister;
	double *start;

	for (int k = 0; k < plant->states; k++)
		name[k] = plant->state[k].name;
	if (study->request->starts)
		return read_columns(study->request->starts, name, plant->states, count);
	*count = PAPER_STARTS;
	start = NEW(double, *count * plant->states);
	twister_seed(&twister, PAPER_START_SEED);
	for (int k = 0; k < PAPER_STARTS * plant->states; k++)
		start[k] = draw_start(study, &twister, k % plant->states);
	return start;
}

static int prepare_protocol(struct study *study, const struct runner *runner)
{
	const struct request *request = study->request;
	struct protocol *protocol = &study->protocol;
	long steps = request->steps < 0 && !request->scenario.inputs ? PAPER_STEPS : request->steps;

	if (scenario_read(&study->scenario, runner, &request->scenario) ||
	    scenario_steps(&study->scenario, &request->scenario, &steps))
		return -EINVAL;
	study->system = discovery_system(study->model);
	study->start = choose_starts(study, &protocol->starts);
	protocol->start = study->start;
	protocol->steps = steps;
	protocol->inputs = study->scenario.inputs;
	protocol->input_rows = study->scenario.rows;
	protocol->threshold = request->threshold;
	return study->start ? protocol_prepare(protocol, study->model) : -EINVAL;
}

static struct model *quantize(const struct study *study, const struct variant *variant)
{
	if (variant->scheme == SCHEME_COMPENSATED)
		return quantize_compensated(study->model, (int)variant->bits, &study->points);
	return quantize_per_tensor(study->model, (int)variant->bits);
}

static struct emulation emulate(const struct study *study, const struct model *quantized,
				const struct variant *variant)
{
	return (struct emulation){ variant->mode <= MODE_WEIGHTS ? quantized : study->model,
				   &study->calibration, (int)variant->bits,
				   mode_rounds[variant->mode], study->tape };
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
				(json_int_t)variant->bits, "mode", mode_names[variant->mode],
				"weight_bytes", (json_int_t)packing_bytes(packing, quantized->net));

	report_add_number(row, "rms_error", rms_error(study, &emulation));
	if (study->protocol.truth) {
		struct divergence found = protocol_measure(&study->protocol, &emulation);

		report_add_number(row, "diverged", found.share);
		report_add_number(row, "median_step", found.step);
		report_add_number(row, "median_mse", found.mean_square);
		report_add_number(row, "median_peak", found.peak);
	}
	if (study->system)
		report_add_number(row, "r2",
				  discovery_r2(discovery_truth(study->system), residual_at,
					       &emulation));
	return row;
}

/* Unless a mode is asked for, the compensated scheme is measured as it is deployed. */
static bool is_wanted(const struct variant *only, const struct variant *variant)
{
	if (only->mode >= 0)
		return variant->mode == only->mode;
	return variant->scheme == SCHEME_TENSOR || variant->mode == MODE_WEIGHTS;
}

static json_t *compare_all(const struct study *study)
{
	const struct variant *only = &study->request->only;
	size_t count = only->bits < 0 ? ARRAY_SIZE(widths) : 1;
	json_t *rows = json_array();

	for (size_t k = 0; k < count * SCHEMES; k++) {
		struct variant variant = { (int)(k % SCHEMES), 0,
					   only->bits < 0 ? widths[k / SCHEMES] : only->bits };
		struct model *quantized;

		if (only->scheme >= 0 && variant.scheme != only->scheme)
			continue;
		cli_progress((double)k / (double)(count * SCHEMES), "%ld bits", variant.bits);
		quantized = quantize(study, &variant);
		for (; variant.mode < MODES; variant.mode++)
			if (is_wanted(only, &variant))
				json_array_append_new(rows, measure(study, quantized, &variant));
		model_free(quantized);
	}
	return rows;
}

static void report(const struct study *study, json_t *rows)
{
	const struct request *request = study->request;
	const struct net *net = study->model->net;
	json_t *object = json_pack("{so ss sI}", "model", report_text(request->source),
				   "arithmetic", "floating point; only the values are rounded",
				   "float_weight_bytes", (json_int_t)packing_bytes(NULL, net));

	if (study->system)
		report_add_number(object, "float_r2",
				  discovery_model_r2(discovery_truth(study->system), study->model));
	if (study->protocol.truth) {
		report_add_count(object, "starts", study->protocol.starts);
		report_add_count(object, "steps", study->protocol.steps);
		report_add_number(object, "threshold", study->protocol.threshold);
	}
	json_object_set_new(object, "results", rows);
	report_print(request->output && !request->json ? stderr : stdout, object, request->json);
}

static int print_values(const struct study *study, const struct emulation *emulation)
{
	const struct model *model = study->model;
	bool normalized = study->request->normalized;
	char text[NET_MAX_WIDTH * NUMBER_TEXT_SIZE];
	const int out = model->net->out;
	double y[NET_MAX_WIDTH];
	struct points points;

	if (read_points(model, study->request->eval, normalized, &points))
		return -EINVAL;
	for (int j = 0; j < out; j++) {
		table_write_text(stdout, model->out[j].name);
		putchar(j + 1 < out ? ',' : '\n');
	}
	for (size_t s = 0; s < points.count; s++) {
		char *end = text;

		emulation_forward(emulation, points.x + s * model->net->in, y);
		for (int j = 0; j < out; j++) {
			end = format_float(
				end,
				(float)(normalized ? y[j] : port_restore(&model->out[j], y[j])));
			*end++ = j + 1 < out ? ',' : '\n';
		}
		fwrite(text, 1, end - text, stdout);
	}
	free(points.x);
	return 0;
}

static int use_one(const struct study *study)
{
	const struct request *request = study->request;
	const struct variant *only = &request->only;
	const struct variant variant = { MAX(only->scheme, 0),
					 only->mode < 0 ? MODE_WEIGHTS : only->mode,
					 only->bits < 0 ? 8 : only->bits };
	struct model *quantized = quantize(study, &variant);
	struct emulation emulation = emulate(study, quantized, &variant);
	int ret = request->eval ? print_values(study, &emulation) :
				  model_write(quantized, request->output);

	if (!ret && request->output && model_path_is_khrp(request->output))
		cli_note(
			"a .khrp file keeps the rounded weights as floats; only a native model shrinks");
	if (!ret && request->output)
		report(study, json_pack("[o]", measure(study, quantized, &variant)));
	model_free(quantized);
	return ret;
}

static int run_study(struct study *study, const struct runner *runner)
{
	const struct request *request = study->request;
	int ret = calibrate(study);

	if (!ret && study->model->plant && !request->eval)
		ret = prepare_protocol(study, runner);
	/* A model that blows up from those starts can be quantised all the same. */
	if (ret == -ERANGE && request->output) {
		cli_note("%s, so divergence is not measured", hrpinn_error());
		free(study->protocol.truth);
		study->protocol.truth = NULL;
	} else if (ret) {
		return ret;
	}
	if (request->output || request->eval)
		return use_one(study);
	report(study, compare_all(study));
	return 0;
}

static int serve(const struct request *request)
{
	const struct runner_options how = { .backend = BACKEND_REFERENCE };
	struct model *model = model_read(request->source);
	struct runner *runner __autoclose = model ? runner_create(model, request->source, &how) :
						    NULL;
	struct study study = { .request = request, .model = model };
	int ret;

	if (!runner)
		return -EINVAL;
	if (!model->net)
		return fail(EINVAL, "%s: the model has no network to quantise", request->source);
	study.tape = NEW(double, net_tape_size(model->net));
	ret = run_study(&study, runner);
	scenario_release(&study.scenario);
	free(study.protocol.truth);
	free(study.points.x);
	free(study.start);
	free(study.tape);
	return ret;
}

static int quant(int argc, char **argv)
{
	struct request request = { .only = { -1, -1, -1 },
				   .steps = -1,
				   .threshold = PAPER_THRESHOLD };
	const struct cli_option options[] = {
		OPT_STRING(
			"output,o", &request.output, "MODEL",
			"write the model with quantised weights, instead of comparing all schemes"),
		OPT_INTEGER("bits", &request.only.bits, "N", PACKING_MIN_BITS, PACKING_MAX_BITS,
			    "of each value (default: 8; to compare, 16, 8, 6 and 4)"),
		OPT_CHOICE("scheme", &request.only.scheme, scheme_names,
			   "of the weights (default: compensated; to compare, both)"),
		OPT_CHOICE("mode", &request.only.mode, mode_names,
			   "what is rounded (default: weights_only; to compare, all)"),
		OPT_STRING("calibrate", &request.calibrate, "POINTS.csv",
			   "typical inputs of the network (default: its trained range)"),
		OPT_STRING(
			"starts", &request.starts, "FILE.csv",
			"starting states (default: the paper's 20, or as many in the trained range)"),
		OPT_INTEGER("steps", &request.steps, "N", 1, DIVERGENCE_MAX_VALUES,
			    "of each rollout (default: 2000, or the rows of --inputs)"),
		OPT_NUMBER(
			"threshold", &request.threshold, "DISTANCE", 0, 1e6,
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
	if (request.output && request.eval)
		cli_usage_error("give either -o or --eval");
	if (request.output && request.only.mode >= 0 && request.only.mode != MODE_WEIGHTS)
		cli_usage_error("--mode %s is only emulated; a model holds quantised weights alone",
				mode_names[request.only.mode]);
	if (request.output && output_spares(request.output, request.source, request.calibrate,
					    request.starts, request.scenario.inputs))
		return -EINVAL;
	return serve(&request);
}

COMMAND(quant, "quant", "quantise a model's weights, or measure what few bits do to it");
