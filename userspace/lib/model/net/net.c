// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A chain of layers. On its tape, each layer's inputs are followed by that layer's record. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

/* Knots of all layers. Each brings a polynomial piece of up to a kilobyte. */
#define MAX_KNOTS (1 << 18)

const char *const architecture_names[] = { "mlp", "kan", "erkan", "chebykan", "fastkan", NULL };
const char *const base_path_names[] = { "none", "silu", "linear", NULL };
const char *const layer_kind_names[] = { "dense",	  "spline",    "gaussian",
					 "edge_gaussian", "chebyshev", "fastkan",
					 "product",	  "norm",      NULL };

static const struct layer_type *const types[] = {
	[LAYER_DENSE] = &dense_type,	     [LAYER_SPLINE] = &spline_type,
	[LAYER_GAUSSIAN] = &gaussian_type,   [LAYER_EDGE_GAUSSIAN] = &edge_gaussian_type,
	[LAYER_CHEBYSHEV] = &chebyshev_type, [LAYER_FASTKAN] = &fastkan_type,
	[LAYER_PRODUCT] = &product_type,     [LAYER_NORM] = &norm_type,
};

int layer_check_range(const char *what, int value, int low, int high)
{
	if (value < low || value > high)
		return fail(EINVAL, "%s is %d; expected %d to %d", what, value, low, high);
	return 0;
}

int layer_lay_out(struct layer *layer)
{
	int ret = layer_check_range("the number of inputs", layer->in, 1, NET_MAX_WIDTH) ?:
			  layer_check_range("the number of outputs", layer->out, 1, NET_MAX_WIDTH);

	if (ret)
		return ret;
	if (layer->activation != ACT_NONE && layer->kind != LAYER_DENSE)
		return fail(EINVAL, "only a dense layer has an activation");
	if (layer->normalize && layer->kind != LAYER_FASTKAN)
		return fail(EINVAL, "only a FastKAN layer has a LayerNorm of its own");
	layer->type = types[layer->kind];
	layer->terms = 0;
	layer->live = 0;
	layer->extras = 0;
	layer->knots = 0;
	layer->record = 0;
	ret = layer->type->lay_out(layer);
	if (ret)
		return ret;
	layer->bias = layer_weight(layer, layer->in, 0, 0);
	layer->extra = layer->bias + (layer->has_bias ? layer->out : 0);
	layer->count = layer->extra + layer->extras - layer->first;
	return 0;
}

static int prepare(struct layer *layer)
{
	for (size_t k = 0; k < layer->knots; k++)
		if (!(fabs(layer->knot[k]) <= FLT_MAX))
			return fail(EINVAL, "knot %zu is %g; expected a finite float", k,
				    layer->knot[k]);
	return layer->type->prepare ? layer->type->prepare(layer) : 0;
}

static int append(struct net *net, const struct layer *given, size_t *knots)
{
	struct layer layer = *given;
	int ret;

	layer.first = net->weights;
	layer.tape = net->tape;
	ret = layer_lay_out(&layer);
	if (ret)
		return ret;
	if (net->layers && layer.in != net->out)
		return fail(EINVAL, "it has %d inputs, but the layer before it has %d outputs",
			    layer.in, net->out);
	net->weights += layer.count;
	*knots += layer.knots;
	if (net->weights > NET_MAX_WEIGHTS || *knots > MAX_KNOTS)
		return fail(
			EFBIG,
			"it brings the network to %zu weights and %zu knots; the limits are %d and %d",
			net->weights, *knots, NET_MAX_WEIGHTS, MAX_KNOTS);
	layer.knot = xmemdup(given->knot, layer.knots * sizeof(*layer.knot));
	layer.factors = layer.kind == LAYER_PRODUCT ?
				xmemdup(given->factors, layer.out * sizeof(*layer.factors)) :
				NULL;
	layer.cache = NULL;
	net->tape += layer.in + layer.record;
	net->out = layer.out;
	net->layer[net->layers] = layer;
	return prepare(&net->layer[net->layers++]);
}

struct net *net_assemble(const struct layer *layers, int count)
{
	size_t knots = 0;
	struct net *net;

	if (layer_check_range("the number of layers", count, 1, NET_MAX_LAYERS))
		return NULL;
	net = NEW(struct net, 1);
	net->layer = NEW(struct layer, count);
	net->in = layers[0].in;
	for (int l = 0; l < count; l++) {
		if (append(net, &layers[l], &knots)) {
			hrpinn_error_prefix("layer %d", l);
			net_free(net);
			return NULL;
		}
	}
	net->weight = NEW(double, net->weights);
	return net;
}

struct net *net_copy(const struct net *net)
{
	struct net *copy = net_assemble(net->layer, net->layers);

	memcpy(copy->weight, net->weight, net->weights * sizeof(*net->weight));
	return copy;
}

void layers_release(struct layer *layers, int count)
{
	for (int l = 0; l < count; l++) {
		free(layers[l].knot);
		free(layers[l].factors);
		free(layers[l].cache);
	}
}

void net_free(struct net *net)
{
	if (!net)
		return;
	layers_release(net->layer, net->layers);
	free(net->layer);
	free(net->weight);
	free(net);
}

void net_round(struct net *net)
{
	for (size_t k = 0; k < net->weights; k++)
		net->weight[k] = (float)net->weight[k];
	for (struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		for (size_t k = 0; k < layer->knots; k++)
			layer->knot[k] = (float)layer->knot[k];
		prepare(layer);
	}
}

int net_check_weights(const struct net *net)
{
	for (int l = 0; l < net->layers; l++) {
		const double *weight = net->weight + net->layer[l].first;

		for (size_t k = 0; k < net->layer[l].count; k++)
			if (!(fabs(weight[k]) <= FLT_MAX))
				return fail(EINVAL,
					    "layer %d: a weight is %g; expected a finite float", l,
					    weight[k]);
	}
	return 0;
}

uint64_t net_digest(const struct net *net)
{
	uint64_t digest = 0, bits;

	for (size_t k = 0; k < net->weights; k++) {
		memcpy(&bits, &net->weight[k], sizeof(bits));
		digest = rng_next(&(struct rng){ digest ^ bits });
	}
	return digest;
}

/* The first layer that an MLP would not have, if there is one. */
static const struct layer *defining_layer(const struct net *net)
{
	for (int l = 0; l < net->layers; l++)
		if (net->layer[l].type->architecture != ARCH_MLP)
			return &net->layer[l];
	return net->layer;
}

enum architecture net_architecture(const struct net *net)
{
	return defining_layer(net)->type->architecture;
}

void net_describe(const struct net *net, char *text, size_t size)
{
	const struct layer *layer = defining_layer(net);
	char whole[64 + 4 * NET_MAX_LAYERS], *end = whole;

	end += sprintf(end, "%s %d", architecture_names[net_architecture(net)], net->in);
	for (int l = 0; l < net->layers; l++) {
		bool feeds_products = l + 1 < net->layers &&
				      net->layer[l + 1].kind == LAYER_PRODUCT;

		if (net->layer[l].kind != LAYER_NORM && !feeds_products)
			end += sprintf(end, "-%d", net->layer[l].out);
	}
	if (layer->kind == LAYER_SPLINE)
		sprintf(end, " (grid %d, order %d)", layer->grid, layer->order);
	else if (layer->kind == LAYER_CHEBYSHEV)
		sprintf(end, " (degree %d)", layer->grid);
	else if (layer->kind == LAYER_EDGE_GAUSSIAN)
		sprintf(end, " (%d centres per edge)", layer->grid);
	else if (layer->knots)
		sprintf(end, " (%d centres)", layer->grid);
	else if (layer->activation != ACT_NONE)
		sprintf(end, " (%s)", activation_names[layer->activation]);
	snprintf(text, size, "%s", whole);
}

void layer_start_sums(const struct layer *layer, const double *weight, double *y)
{
	if (layer->has_bias)
		memcpy(y, weight + layer->bias, layer->out * sizeof(*y));
	else
		memset(y, 0, layer->out * sizeof(*y));
}

void layer_bias_gradient(const struct layer *layer, const double *dy, double *dweight)
{
	for (int j = 0; layer->has_bias && j < layer->out; j++)
		dweight[layer->bias + j] += dy[j];
}

size_t net_tape_size(const struct net *net)
{
	return net->tape + net->out;
}

const double *net_layer_input(const struct net *net, const double *tape, int l)
{
	return tape + (l < net->layers ? net->layer[l].tape : net->tape);
}

void net_forward(const struct net *net, const double *x, double *y, double *tape)
{
	memcpy(tape, x, net->in * sizeof(*x));
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		const struct pass pass = { .weight = net->weight,
					   .x = tape,
					   .record = tape + layer->in };

		tape = pass.record + layer->record;
		layer->type->forward(layer, &pass, tape);
	}
	memcpy(y, tape, net->out * sizeof(*y));
}

void net_forward_layer(const struct net *net, int l, const double *x, double *y, double *tape)
{
	const struct pass pass = { .weight = net->weight, .x = x, .record = tape };

	net->layer[l].type->forward(&net->layer[l], &pass, y);
}

void net_backward(const struct net *net, double *tape, const double *dy, double *dx,
		  double *dweight)
{
	struct pass pass = { .weight = net->weight, .dy = dy, .dweight = dweight };
	double between[2][NET_MAX_WIDTH];

	for (int l = net->layers - 1; l >= 0; l--) {
		const struct layer *layer = &net->layer[l];

		pass.x = tape + layer->tape;
		pass.record = tape + layer->tape + layer->in;
		pass.dx = l ? between[l % 2] : dx;
		layer->type->backward(layer, &pass);
		pass.dy = pass.dx;
	}
}

void net_lower(const struct net *net, struct lowering *lowering, const int *x, int *y)
{
	int between[2][NET_MAX_WIDTH];

	for (int l = 0; l < net->layers; l++) {
		net->layer[l].type->lower(&net->layer[l], net->weight, lowering, x, between[l % 2]);
		x = between[l % 2];
	}
	memcpy(y, x, net->out * sizeof(*y));
}
