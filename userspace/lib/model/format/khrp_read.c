// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads version 1 of the HRPINN authors' format, which Documentation/models.rst lays out. */
#include <math.h>

#include "model/format/format.h"
#include "model/quant/calibration.h"

const char *const khrp_systems[] = { "duffing", "vdp", NULL };

/* Its first failure sticks, and later reads give zeros. */
struct cursor {
	const uint8_t *data;
	size_t at, size;
	int status;
};

static const uint8_t *take(struct cursor *cursor, size_t size, const char *what)
{
	if (!cursor->status && size > cursor->size - cursor->at)
		cursor->status = fail(EINVAL, "the file is truncated: it ends at byte %zu, in %s",
				      cursor->size, what);
	if (cursor->status)
		return NULL;
	cursor->at += size;
	return cursor->data + cursor->at - size;
}

static int take_integer(struct cursor *cursor, size_t size, const char *what, int low, int high)
{
	const uint8_t *data = take(cursor, size, what);
	int64_t value = data ? (int64_t)bytes_get(data, size) : low;

	if (value < low || value > high)
		cursor->status = fail(EINVAL, "byte %zu: %s is %jd; expected %d to %d",
				      cursor->at - size, what, (intmax_t)value, low, high);
	return cursor->status ? 0 : (int)value;
}

static float take_float(struct cursor *cursor, const char *what)
{
	const struct tensor one = { .type = TENSOR_F32, .data = take(cursor, sizeof(float), what) };
	float value = one.data ? (float)tensor_value(&one, 0) : 0;

	if (!isfinite(value))
		cursor->status = fail(EINVAL, "byte %zu: %s is %g; expected a finite number",
				      cursor->at - sizeof(float), what, value);
	return value;
}

static struct range take_range(struct cursor *cursor)
{
	struct range range = { .low = take_float(cursor, "a calibration range") };

	range.high = take_float(cursor, "a calibration range");
	return range;
}

static void take_shape(struct cursor *cursor, bool kan, struct layer *layer)
{
	layer->in = take_integer(cursor, 4, "the number of inputs", 1, NET_MAX_WIDTH);
	layer->out = take_integer(cursor, 4, "the number of outputs", 1, NET_MAX_WIDTH);
	if (kan) {
		layer->kind = LAYER_SPLINE;
		layer->base = BASE_SILU;
		layer->grid = take_integer(cursor, 4, "the grid", 1, NET_MAX_GRID);
		layer->order = take_integer(cursor, 4, "the spline order", 0, NET_MAX_ORDER);
	} else {
		layer->has_bias = true;
		layer->activation = take_integer(cursor, 1, "the ReLU flag", 0, 1) ? ACT_RELU :
										     ACT_NONE;
	}
	cursor->status = cursor->status ?: layer_lay_out(layer);
	layer->knot = NEW(double, layer->knots);
	for (size_t k = 0; k < layer->knots; k++)
		layer->knot[k] = take_float(cursor, "a knot");
}

/* [out][in][terms] */
static void take_terms(struct cursor *cursor, const struct layer *layer, int first, int terms,
		       double *weight)
{
	for (int j = 0; j < layer->out; j++)
		for (int i = 0; i < layer->in; i++)
			for (int t = first; t < first + terms; t++)
				weight[layer_weight(layer, i, t, j)] =
					take_float(cursor, "a weight");
}

static void take_weights(struct cursor *cursor, const struct layer *layer, double *weight)
{
	int bases = layer_bases(layer);

	take_terms(cursor, layer, bases, layer->terms - bases, weight);
	take_terms(cursor, layer, 0, bases, weight);
	for (size_t k = layer->bias; k < layer->extra; k++)
		weight[k] = take_float(cursor, "a bias");
}

/* A net needs all its shapes before it has room for weights, so those take a second pass. */
static struct net *take_net(struct cursor *cursor, bool kan, int count,
			    struct calibration *calibration)
{
	struct layer layer[NET_MAX_LAYERS] = {};
	size_t weights_at[NET_MAX_LAYERS];
	struct net *net;

	for (int l = 0; l < count && !cursor->status; l++) {
		take_shape(cursor, kan, &layer[l]);
		weights_at[l] = cursor->at;
		take(cursor, layer[l].count * sizeof(float), "the weights");
		if (kan) {
			calibration->layer[l].base_path = take_range(cursor);
			calibration->layer[l].bases = take_range(cursor);
		}
		calibration->layer[l].output = take_range(cursor);
		if (cursor->status)
			hrpinn_error_prefix("layer %d", l);
	}
	if (!cursor->status && cursor->at < cursor->size)
		cursor->status = fail(EINVAL, "%zu bytes follow the last layer; expected none",
				      cursor->size - cursor->at);
	net = cursor->status ? NULL : net_assemble(layer, count);
	layers_release(layer, count);
	for (int l = 0; net && l < count; l++) {
		cursor->at = weights_at[l];
		take_weights(cursor, &net->layer[l], net->weight);
		if (cursor->status) {
			hrpinn_error_prefix("layer %d", l);
			net_free(net);
			return NULL;
		}
	}
	return net;
}

/* The float nearest to 0.05 stands for 0.05. */
static double take_step(struct cursor *cursor)
{
	float step = take_float(cursor, "the time step");
	char text[NUMBER_TEXT_SIZE];

	if (!cursor->status && !(step >= PLANT_MIN_STEP && step <= PLANT_MAX_STEP))
		cursor->status = fail(EINVAL, "the time step is %g; expected %g to %g seconds",
				      step, PLANT_MIN_STEP, PLANT_MAX_STEP);
	if (cursor->status)
		return 0;
	*format_float(text, step) = '\0';
	return number_scan(text, &(char *){ NULL });
}

struct model *khrp_read(const uint8_t *data, size_t size)
{
	struct cursor cursor = { data, sizeof(KHRP_MAGIC) - 1, size, 0 };
	struct calibration calibration = {};
	double step, least[2], span[2];
	int kan, system, count;
	struct model *model;
	struct net *net;

	take_integer(&cursor, 4, "the version", KHRP_VERSION, KHRP_VERSION);
	kan = take_integer(&cursor, 1, "the kind of network", 0, 1);
	system = take_integer(&cursor, 1, "the system", 0, 1);
	count = take_integer(&cursor, 2, "the number of layers", 1, NET_MAX_LAYERS);
	step = take_step(&cursor);
	for (int i = 0; i < 2; i++)
		least[i] = take_float(&cursor, "a state's minimum");
	for (int i = 0; i < 2; i++)
		span[i] = take_float(&cursor, "a state's span");
	calibration.input = take_range(&cursor);
	net = take_net(&cursor, kan, count, &calibration);
	model = net ? model_create(plant_builtin(khrp_systems[system]), net) : NULL;
	if (!model)
		return NULL;

	model->plant->step = step;
	for (int i = 0; i < 2; i++) {
		model->in[i].scale = span[i] / 2;
		model->in[i].offset = least[i] + span[i] / 2;
		model->in[i].low = fmin(least[i], least[i] + span[i]);
		model->in[i].high = fmax(least[i], least[i] + span[i]);
	}
	calibration.digest = net_digest(net);
	model->calibration = xmemdup(&calibration, sizeof(calibration));
	if (model_check_ports(model)) {
		model_free(model);
		return NULL;
	}
	return model;
}
