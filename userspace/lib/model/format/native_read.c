// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the native format, which Documentation/models.rst defines. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/format/format.h"
#include "model/net/packing.h"

static json_t *get_json(const struct safetensors *file, const char *key)
{
	const char *text = safetensors_text(file, key);
	json_error_t error = { .text = "it is missing" };
	json_t *value = text ? json_loads(text, JSON_REJECT_DUPLICATES, &error) : NULL;

	if (!value)
		hrpinn_error_set(EINVAL, "metadata \"%s\": %s", key, error.text);
	return value;
}

static int look_up(const char *what, const char *name, const char *const *names)
{
	int index = name_index(name, names);

	return index < 0 ? fail(EINVAL, "the %s \"%s\" is unknown", what, name) : index;
}

/* One that is out of range stays out of range. */
static int narrow(json_int_t value)
{
	return (int)MIN(MAX(value, INT_MIN), INT_MAX);
}

/* NULL unless @array has @count entries. Whatever is no integer becomes -1. */
static int *parse_list(const json_t *array, json_int_t count)
{
	int *list = count > 0 && json_array_size(array) == (size_t)count ? NEW(int, count) : NULL;

	for (int k = 0; list && k < count; k++) {
		const json_t *entry = json_array_get(array, k);

		list[k] = json_is_integer(entry) ? narrow(json_integer_value(entry)) : -1;
	}
	return list;
}

static int parse_layer(struct layer *layer, json_t *object)
{
	const char *kind, *activation = "none", *base = "none";
	json_int_t in, out, grid = 0, order = 0;
	int bias, normalize = 0, index[3];
	json_t *factors = NULL, *sources = NULL;
	double epsilon = 0;
	json_error_t error;

	if (json_unpack_ex(object, &error, JSON_STRICT,
			   "{ss sI sI sb s?s s?F s?I s?I s?s s?b s?o s?o s?F}", "kind", &kind, "in",
			   &in, "out", &out, "bias", &bias, "activation", &activation, "slope",
			   &layer->slope, "grid", &grid, "order", &order, "base", &base,
			   "layer_norm", &normalize, "factors", &factors, "sources", &sources,
			   "epsilon", &epsilon))
		return fail(EINVAL, "its metadata: %s", error.text);
	index[0] = look_up("kind", kind, layer_kind_names);
	index[1] = look_up("activation", activation, all_activation_names);
	index[2] = look_up("base path", base, base_path_names);
	if (index[0] < 0 || index[1] < 0 || index[2] < 0)
		return -EINVAL;
	*layer = (struct layer){
		index[0],     narrow(in),    narrow(out), index[1],	    layer->slope,
		narrow(grid), narrow(order), index[2],	  .has_bias = bias, .normalize = normalize
	};
	layer->epsilon = epsilon;
	layer->factors = parse_list(factors, out);
	layer->source = parse_list(sources, in);
	if (sources && !layer->source)
		return fail(EINVAL, "its metadata: expected a source for each of %d inputs",
			    layer->in);
	return layer_lay_out(layer);
}

struct decoder {
	const struct safetensors *file;
	struct packing *packing; /* NULL for floats */
	double *weight;
	char stem[NATIVE_STEM_SIZE];
};

static int get_floats(const struct decoder *decoder, const char *name, struct shape shape,
		      double *value)
{
	const struct tensor *tensor;

	if (!shape_count(&shape))
		return 0;
	tensor = safetensors_need(decoder->file, decoder->stem, name, shape);
	if (!tensor)
		return -EINVAL;
	tensor_copy(tensor, value);
	return 0;
}

static int get_branches(const struct safetensors *file, struct branch *branch,
			struct wiring *wiring)
{
	json_auto_t *list = NULL;

	if (!safetensors_text(file, "branches"))
		return 0;
	list = get_json(file, "branches");
	if (!list)
		return -EINVAL;
	wiring->branch = branch;
	wiring->branches = (int)MIN(json_array_size(list), NET_MAX_LAYERS);
	for (int b = 0; b < wiring->branches; b++)
		if (json_unpack(json_array_get(list, b), "{si si si !}", "in", &branch[b].in, "out",
				&branch[b].out, "layers", &branch[b].layers))
			return fail(EINVAL,
				    "metadata \"branches\", entry %d: expected in, out and layers",
				    b);
	return 0;
}

/* The lists of inputs and outputs matter here only to a graph; get_ports() checks them. */
static struct net *wire(const struct safetensors *file, const struct layer *layer, int count)
{
	json_auto_t *inputs = get_json(file, "inputs"), *outputs = get_json(file, "outputs");
	json_auto_t *sources = json_array();
	struct wiring wiring = { .in = layer->in, .out = (int)json_array_size(outputs) };
	struct branch branch[NET_MAX_LAYERS];
	int *result __autofree = NULL;

	if (!inputs || !outputs || get_branches(file, branch, &wiring))
		return NULL;
	if (layer->source)
		wiring.in = (int)json_array_size(inputs);
	for (int j = 0; j < wiring.out; j++)
		json_array_append(sources, json_object_get(json_array_get(outputs, j), "source"));
	result = parse_list(sources, wiring.out);
	if (!result && json_array_size(sources)) {
		hrpinn_error_set(EINVAL, "metadata \"outputs\": expected a source for all or none");
		return NULL;
	}
	wiring.result = result;
	return net_assemble_graph(layer, count, &wiring);
}

static struct net *get_layout(struct decoder *decoder)
{
	json_auto_t *list = get_json(decoder->file, "layers");
	struct layer layer[NET_MAX_LAYERS] = {};
	int count = (int)json_array_size(list), ret = list ? 0 : -EINVAL;
	struct net *net;

	for (int l = 0; !ret && l < MIN(count, NET_MAX_LAYERS); l++) {
		snprintf(decoder->stem, sizeof(decoder->stem), NATIVE_STEM, l);
		ret = parse_layer(&layer[l], json_array_get(list, l));
		if (ret) {
			hrpinn_error_prefix("layer %d", l);
			break;
		}
		layer[l].knot = NEW(double, layer[l].knots);
		ret = get_floats(decoder, "knots", native_knot_shape(&layer[l]), layer[l].knot);
	}
	net = ret ? NULL : wire(decoder->file, layer, count);
	layers_release(layer, NET_MAX_LAYERS);
	return net;
}

static int code_at(const uint8_t *data, size_t index, int bits)
{
	size_t first = index * bits;
	uint32_t field = bytes_get(data + first / 8, howmany(first % 8 + bits, 8)) >> first % 8;

	return (int32_t)(field << (32 - bits)) >> (32 - bits);
}

static int get_codes(const struct decoder *decoder, const struct part *part, const double *scale)
{
	const struct tensor *codes = safetensors_find(decoder->file, decoder->stem, part->name);
	struct packing *packing = decoder->packing;
	size_t size = howmany(part_count(part) * packing->bits, 8);

	if (!codes)
		return -EINVAL;
	if (codes->type < TENSOR_U8 || tensor_check_size(codes, size))
		return fail(EINVAL, "tensor %s is %s of type %s; expected %zu integers of %d bits",
			    codes->name, shape_spell(&codes->shape).text,
			    tensor_type_names[codes->type], part_count(part), packing->bits);
	for (size_t k = 0; k < part_count(part); k++) {
		size_t w = part_weight(part, k);

		packing->scale[w] = (float)scale[packing_group(packing, part, k)];
		if (packing->scale[w] < FLT_MIN)
			return fail(EINVAL, "tensor %s has the scale %g; expected a positive one",
				    codes->name, packing->scale[w]);
		decoder->weight[w] =
			packing_value(packing, w, code_at(codes->data, k, packing->bits));
	}
	return 0;
}

static int get_part(const struct decoder *decoder, const struct part *part)
{
	struct shape shape = SHAPE(part->layer->in, part->terms, part->layer->out);
	char *scale_name __autofree = xasprintf("%s_scale", part->name);
	double *value __autofree = NEW(double, part_count(part));

	if (decoder->packing) {
		shape.size[1] = 1;
		packing_groups(decoder->packing, part, &shape.size[0], &shape.size[2]);
		return get_floats(decoder, scale_name, shape, value) ?:
			       get_codes(decoder, part, value);
	}
	if (get_floats(decoder, part->name, shape, value))
		return -EINVAL;
	for (size_t k = 0; k < part_count(part); k++)
		decoder->weight[part_weight(part, k)] = value[k];
	return 0;
}

static int get_layer(const struct decoder *decoder, const struct layer *layer)
{
	struct part part[2];

	for (int p = 0, parts = layer_parts(layer, part); p < parts; p++)
		if (get_part(decoder, &part[p]))
			return -EINVAL;
	return get_floats(decoder, "bias", SHAPE(layer->extra - layer->bias), decoder->weight + layer->bias) ?:
		       get_floats(decoder, "extra", SHAPE(layer->extras),
				  decoder->weight + layer->extra);
}

static int get_packing(const struct safetensors *file, struct model *model)
{
	json_auto_t *object = NULL;
	json_int_t bits;
	int per_tensor;

	if (!safetensors_text(file, "quantization"))
		return 0;
	object = get_json(file, "quantization");
	if (!object)
		return -EINVAL;
	if (json_unpack(object, "{sI sb !}", "bits", &bits, "per_tensor", &per_tensor) ||
	    bits < PACKING_MIN_BITS || bits > PACKING_MAX_BITS)
		return fail(
			EINVAL,
			"metadata \"quantization\": expected per_tensor, and bits from %d to %d",
			PACKING_MIN_BITS, PACKING_MAX_BITS);
	model->packing = packing_create(model->net, (int)bits, per_tensor);
	return 0;
}

/* @other is the key that only this side's entries may have, which is read elsewhere. */
static int get_ports(const struct safetensors *file, const char *key, const char *other,
		     struct port *port, int count)
{
	json_auto_t *list = get_json(file, key);
	json_error_t error;
	const char *name;
	json_t *unread;

	if (!list)
		return -EINVAL;
	if (json_array_size(list) != (size_t)count)
		return fail(EINVAL, "metadata \"%s\" lists %zu; the network has %d", key,
			    json_array_size(list), count);
	for (int i = 0; i < count; i++, port++) {
		if (json_unpack_ex(json_array_get(list, i), &error, JSON_STRICT,
				   "{ss sF sF s?F s?F s?o}", "name", &name, "offset", &port->offset,
				   "scale", &port->scale, "low", &port->low, "high", &port->high,
				   other, &unread))
			return fail(EINVAL, "metadata \"%s\", entry %d: %s", key, i, error.text);
		if (strlen(name) >= sizeof(port->name))
			return fail(EINVAL,
				    "metadata \"%s\": the name \"%s\" is longer than %zu bytes",
				    key, name, sizeof(port->name) - 1);
		memset(port->name, 0, sizeof(port->name));
		memcpy(port->name, name, strlen(name));
	}
	return 0;
}

/* Whether @value has more digits than a float or a person would give it. */
static bool is_computed(double value)
{
	char typed[NUMBER_TEXT_SIZE];
	double back;

	snprintf(typed, sizeof(typed), "%.10g", value);
	return (float)value != value && parse_number(typed, &back) && back != value;
}

/*
 * The first release's trainer listed no holds. Its files are known by their scaling: it maps the
 * trained range to exactly [-1, 1], and gives the residuals a computed scale and no offset.
 */
bool native_implies_hold(const struct model *model)
{
	bool computed = false;

	for (const struct port *port = model->in; port < model->in + model->net->in; port++)
		if (port->offset != (port->low + port->high) / 2 ||
		    (port->scale != (port->high - port->low) / 2 && port->low != port->high))
			return false;
	for (int j = 0; j < model->net->out; j++) {
		if (model->out[j].offset != 0)
			return false;
		computed |= is_computed(model->out[j].scale);
	}
	return model->plant && computed;
}

static bool parse_end(const json_t *end, double *value)
{
	if (json_is_number(end))
		*value = json_number_value(end);
	return json_is_number(end) || json_is_null(end);
}

static int get_holds(const struct safetensors *file, struct model *model)
{
	json_auto_t *list = get_json(file, "inputs");
	bool implied = native_implies_hold(model);

	for (int i = 0; i < model->net->in; i++) {
		const json_t *hold = json_object_get(json_array_get(list, i), "hold");
		double low = -INFINITY, high = INFINITY;

		if (hold &&
		    (json_array_size(hold) != 2 || !parse_end(json_array_get(hold, 0), &low) ||
		     !parse_end(json_array_get(hold, 1), &high) || low > high))
			return fail(
				EINVAL,
				"metadata \"inputs\", entry %d: expected a hold of two ends, the lower first",
				i);
		if (hold)
			model_hold_input(model, i, low, high);
		else if (implied)
			model_hold_input(model, i, model->in[i].low, model->in[i].high);
	}
	return 0;
}

static int get_network(struct decoder *decoder, struct model *model)
{
	const char *said = safetensors_text(decoder->file, "architecture") ?: "";
	const char *found = architecture_names[net_architecture(model->net)];
	struct net *net = model->net;

	if (strcmp(said, found))
		return fail(EINVAL,
			    "metadata \"architecture\" is \"%s\", but the layers make \"%s\"", said,
			    found);
	if (get_ports(decoder->file, "inputs", "hold", model->in, net->in) ||
	    get_ports(decoder->file, "outputs", "source", model->out, net->out) ||
	    get_packing(decoder->file, model))
		return -EINVAL;
	decoder->packing = model->packing;
	decoder->weight = net->weight;
	for (int l = 0; l < net->layers; l++) {
		snprintf(decoder->stem, sizeof(decoder->stem), NATIVE_STEM, l);
		if (get_layer(decoder, &net->layer[l]))
			return -EINVAL;
	}
	if (model->packing)
		model->packing->digest = net_digest(net);
	return model_check_ports(model)		       ?:
		       get_holds(decoder->file, model) ?:
							 net_check_weights(net);
}

static int check_version(const char *version)
{
	if (!version)
		return fail(
			EINVAL,
			"found tensors without a model's metadata; \"hrpinnctl import\" makes a model of a state dict");
	if (strcmp(version, NATIVE_VERSION))
		return fail(EINVAL, "the model has format version %s; expected " NATIVE_VERSION,
			    version);
	return 0;
}

struct model *native_read(const struct safetensors *file)
{
	const char *text = safetensors_text(file, "plant");
	struct decoder decoder = { .file = file };
	struct plant *plant = NULL;
	struct net *net = NULL;
	struct model *model;

	if (check_version(safetensors_text(file, NATIVE_VERSION_KEY)))
		return NULL;
	if (text) {
		plant = plant_parse(text, "its plant");
		if (!plant)
			return NULL;
	}
	if (plant && !safetensors_text(file, "architecture")) {
		plant_drop_residual(plant);
	} else {
		net = get_layout(&decoder);
		if (!net) {
			plant_free(plant);
			return NULL;
		}
	}
	model = model_create(plant, net);
	if (model && ((net && get_network(&decoder, model)) ||
		      safetensors_check_used(file, "the model that the metadata describes"))) {
		model_free(model);
		return NULL;
	}
	return model;
}
