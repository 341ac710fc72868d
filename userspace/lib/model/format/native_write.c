// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes the native format, which Documentation/models.rst defines. */
#include <math.h>

#include "model/format/format.h"
#include "model/net/packing.h"

static json_t *describe_list(const int *list, int count)
{
	json_t *array = json_array();

	for (int k = 0; k < count; k++)
		json_array_append_new(array, json_integer(list[k]));
	return array;
}

/* Fields that are zero are left out. */
static json_t *describe_layer(const struct layer *layer)
{
	json_t *object = json_pack("{ss, si, si, sb}", "kind", layer_kind_names[layer->kind], "in",
				   layer->in, "out", layer->out, "bias", layer->has_bias);

	if (layer->activation)
		json_object_set_new(object, "activation",
				    json_string(all_activation_names[layer->activation]));
	if (activation_usual_slope(layer->activation) != 0)
		json_object_set_new(object, "slope", json_real(layer->slope));
	if (layer->grid)
		json_object_set_new(object, "grid", json_integer(layer->grid));
	if (layer->order)
		json_object_set_new(object, "order", json_integer(layer->order));
	if (layer->base)
		json_object_set_new(object, "base", json_string(base_path_names[layer->base]));
	if (layer->normalize)
		json_object_set_new(object, "layer_norm", json_true());
	if (layer->epsilon != 0)
		json_object_set_new(object, "epsilon", json_real(layer->epsilon));
	if (layer->factors)
		json_object_set_new(object, "factors", describe_list(layer->factors, layer->out));
	if (layer->source)
		json_object_set_new(object, "sources", describe_list(layer->source, layer->in));
	return object;
}

/* json_real() is NULL for an infinite end of a range, which "o*" then leaves out. */
static json_t *describe_ports(const struct port *port, int count)
{
	json_t *list = json_array();

	for (int i = 0; i < count; i++, port++)
		json_array_append_new(
			list, json_pack("{so, sf, sf, so*, so*}", "name", json_text(port->name),
					"offset", port->offset, "scale", port->scale, "low",
					json_real(port->low), "high", json_real(port->high)));
	return list;
}

static json_t *describe_inputs(const struct model *model)
{
	json_t *list = describe_ports(model->in, model->net->in);
	double low, high;

	for (int i = 0; (model->net->hold || native_implies_hold(model)) && i < model->net->in;
	     i++) {
		model_input_hold(model, i, &low, &high);
		json_object_set_new(json_array_get(list, i), "hold",
				    json_pack("[o? o?]", json_real(low), json_real(high)));
	}
	return list;
}

static json_t *describe_outputs(const struct model *model)
{
	json_t *list = describe_ports(model->out, model->net->out);

	for (int j = 0; model->net->result && j < model->net->out; j++)
		json_object_set_new(json_array_get(list, j), "source",
				    json_integer(model->net->result[j]));
	return list;
}

static json_t *describe_branches(const struct net *net)
{
	json_t *list = json_array();

	for (const struct branch *at = net->branch; at < net->branch + net->branches; at++)
		json_array_append_new(list, json_pack("{si si si}", "in", at->in, "out", at->out,
						      "layers", at->layers));
	return list;
}

/* Metadata holds only strings, so structure goes in as JSON text. */
static void set_json(json_t *metadata, const char *key, json_t *value)
{
	char *text __autofree = json_spell(value);

	json_object_set_new(metadata, key, json_string(text));
}

static json_t *describe(const struct model *model, const struct packing *packing)
{
	json_t *metadata = json_pack("{ss}", NATIVE_VERSION_KEY, NATIVE_VERSION), *layers;
	const struct net *net = model->net;

	if (model->plant) {
		char *text __autofree = plant_text(model->plant);

		json_object_set_new(metadata, "plant", json_text(text));
	}
	if (!net)
		return metadata;
	json_object_set_new(metadata, "architecture",
			    json_string(architecture_names[net_architecture(net)]));
	layers = json_array();
	for (int l = 0; l < net->layers; l++)
		json_array_append_new(layers, describe_layer(&net->layer[l]));
	set_json(metadata, "layers", layers);
	if (net->branches > 1)
		set_json(metadata, "branches", describe_branches(net));
	set_json(metadata, "inputs", describe_inputs(model));
	set_json(metadata, "outputs", describe_outputs(model));
	if (packing)
		set_json(metadata, "quantization",
			 json_pack("{si sb}", "bits", packing->bits, "per_tensor",
				   packing->per_tensor));
	return metadata;
}

struct encoder {
	struct safetensors_writer file;
	const struct packing *packing; /* NULL for floats */
	const double *weight;
	char stem[NATIVE_STEM_SIZE];
};

static void put_floats(struct encoder *encoder, const char *name, struct shape shape,
		       const double *value)
{
	size_t count = shape_count(&shape);
	FILE *stream;

	if (!count)
		return;
	stream = safetensors_add(&encoder->file, encoder->stem, name, TENSOR_F32, shape);
	for (size_t k = 0; k < count; k++)
		bytes_put_float(stream, (float)value[k]);
}

static void put_codes(struct encoder *encoder, const struct part *part, struct shape shape)
{
	const struct packing *packing = encoder->packing;
	size_t count = part_count(part);
	enum tensor_type type = packing->bits == 8 ? TENSOR_I8 : TENSOR_I16;
	int bits = packing->bits, held = 0;
	uint32_t pending = 0;
	FILE *stream;

	if (bits % 8) {
		type = TENSOR_U8;
		shape = SHAPE(howmany(count * bits, 8));
	}
	stream = safetensors_add(&encoder->file, encoder->stem, part->name, type, shape);
	for (size_t k = 0; k < count; k++) {
		size_t w = part_weight(part, k);
		int code = nearest_code(encoder->weight[w] / packing->scale[w], bits);

		pending |= (code & ((1U << bits) - 1)) << held;
		for (held += bits; held >= 8; held -= 8, pending >>= 8)
			bytes_put(stream, pending, 1);
	}
	bytes_put(stream, pending, held > 0);
}

static void put_part(struct encoder *encoder, const struct part *part)
{
	struct shape shape = SHAPE(part->layer->in, part->terms, part->layer->out);
	char *scale_name __autofree = xasprintf("%s_scale", part->name);
	double *value __autofree = NEW(double, part_count(part));
	const struct packing *packing = encoder->packing;

	if (!packing) {
		for (size_t k = 0; k < part_count(part); k++)
			value[k] = encoder->weight[part_weight(part, k)];
		put_floats(encoder, part->name, shape, value);
		return;
	}
	put_codes(encoder, part, shape);
	for (size_t k = 0; k < part_count(part); k++)
		value[packing_group(packing, part, k)] = packing->scale[part_weight(part, k)];
	shape.size[1] = 1;
	packing_groups(packing, part, &shape.size[0], &shape.size[2]);
	put_floats(encoder, scale_name, shape, value);
}

static void put_layer(struct encoder *encoder, const struct layer *layer)
{
	struct part part[2];

	for (int p = 0, parts = layer_parts(layer, part); p < parts; p++)
		put_part(encoder, &part[p]);
	put_floats(encoder, "bias", SHAPE(layer->extra - layer->bias),
		   encoder->weight + layer->bias);
	put_floats(encoder, "extra", SHAPE(layer->extras), encoder->weight + layer->extra);
	put_floats(encoder, "knots", native_knot_shape(layer), layer->knot);
}

int native_write(const struct model *model, FILE *stream)
{
	const struct net *net = model->net;
	struct encoder encoder = {
		.packing = packing_holds(model->packing, net) ? model->packing : NULL,
		.weight = net ? net->weight : NULL,
	};

	safetensors_begin(&encoder.file, describe(model, encoder.packing));
	for (int l = 0; net && l < net->layers; l++) {
		snprintf(encoder.stem, sizeof(encoder.stem), NATIVE_STEM, l);
		put_layer(&encoder, &net->layer[l]);
	}
	safetensors_end(&encoder.file, stream);
	return 0;
}
