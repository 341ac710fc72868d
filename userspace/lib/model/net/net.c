// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Putting a network together, and its weights as a whole. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/net/layer.h"

/* Knots of all layers. Each brings a polynomial piece of up to a kilobyte. */
#define MAX_KNOTS (1 << 18)

/* Gives NULL for a list that is just the last @width of the values before @end. */
static int *copy_values(const int *list, int count, int width, int end)
{
	for (int k = 0; list && k < count; k++)
		if (count != width || list[k] != end - count + k)
			return xmemdup(list, count * sizeof(*list));
	return NULL;
}

static int check_values(const struct net *net, const int *list, int count)
{
	for (int k = 0; k < count; k++)
		if (list[k] < 0 || list[k] >= net->values)
			return fail(EINVAL, "it names value %d; expected 0 to %d", list[k],
				    net->values - 1);
	return 0;
}

/* The width of the last layer so far. */
static int last_width(const struct net *net)
{
	return net->layers ? net->layer[net->layers - 1].out : net->in;
}

static int append(struct net *net, const struct layer *given, size_t *knots)
{
	struct layer layer = *given;
	int ret;

	layer.first = net->weights;
	ret = layer_lay_out(&layer) ?: check_values(net, layer.source, layer.source ? layer.in : 0);
	if (ret)
		return ret;
	if (!layer.source && layer.in != last_width(net))
		return fail(EINVAL, "it has %d inputs, but the layer before it has %d outputs",
			    layer.in, last_width(net));
	net->weights += layer.count;
	*knots += layer.knots;
	if (net->weights > NET_MAX_WEIGHTS || *knots > MAX_KNOTS)
		return fail(
			EFBIG,
			"it brings the network to %zu weights and %zu knots; the limits are %d and %d",
			net->weights, *knots, NET_MAX_WEIGHTS, MAX_KNOTS);
	layer.knot = xmemdup(given->knot, layer.knots * sizeof(*layer.knot));
	layer.factors = layer.type->grouped ?
				xmemdup(given->factors, layer.out * sizeof(*layer.factors)) :
				NULL;
	layer.source = copy_values(given->source, layer.in, last_width(net), net->values);
	layer.cache = NULL;
	layer.value = net->values;
	net->values += layer.out;
	net->chain &= !layer.source;
	net->layer[net->layers] = layer;
	return layer_prepare(&net->layer[net->layers++]);
}

static int set_results(struct net *net, const struct wiring *wiring)
{
	int ret;

	net->out = wiring->result ? wiring->out : last_width(net);
	ret = layer_check_range("the number of outputs", net->out, 1, NET_MAX_WIDTH) ?:
		      check_values(net, wiring->result, wiring->result ? net->out : 0);
	if (ret)
		return fail_in(ret, "the list of results");
	net->result = copy_values(wiring->result, net->out, last_width(net), net->values);
	net->chain &= !net->result;
	return 0;
}

struct net *net_assemble_graph(const struct layer *layers, int count, const struct wiring *wiring)
{
	size_t knots = 0;
	struct net *net;
	int ret = 0;

	if (layer_check_range("the number of layers", count, 1, NET_MAX_LAYERS) ||
	    layer_check_range("the number of inputs", wiring->in, 1, NET_MAX_WIDTH))
		return NULL;
	net = NEW(struct net, 1);
	net->layer = NEW(struct layer, count);
	net->in = wiring->in;
	net->values = net->in;
	net->chain = true;
	for (int l = 0; !ret && l < count; l++) {
		ret = append(net, &layers[l], &knots);
		if (ret)
			hrpinn_error_prefix("layer %d", l);
	}
	if (ret || set_results(net, wiring) || net_set_branches(net, wiring)) {
		net_free(net);
		return NULL;
	}
	net_lay_out_tape(net);
	net->weight = NEW(double, net->weights);
	return net;
}

struct net *net_assemble(const struct layer *layers, int count)
{
	return net_assemble_graph(layers, count,
				  &(struct wiring){ .in = count > 0 ? layers->in : 0 });
}

struct net *net_copy(const struct net *net)
{
	const struct wiring wiring = { net->in, net->out, net->result, net->branches, net->branch };
	struct net *copy = net_assemble_graph(net->layer, net->layers, &wiring);

	memcpy(copy->weight, net->weight, net->weights * sizeof(*net->weight));
	if (net->hold)
		copy->hold = xmemdup(net->hold, net->in * sizeof(*net->hold));
	return copy;
}

struct hold net_hold(const struct net *net, int i)
{
	return net->hold ? net->hold[i] : (struct hold){ -INFINITY, INFINITY };
}

void net_set_hold(struct net *net, int i, double low, double high)
{
	struct hold *hold = NEW(struct hold, net->in);
	bool any = false;

	for (int k = 0; k < net->in; k++) {
		hold[k] = k == i ? (struct hold){ (float)low, (float)high } : net_hold(net, k);
		any |= isfinite(hold[k].low) || isfinite(hold[k].high);
	}
	free(net->hold);
	net->hold = any ? hold : NULL;
	if (!any)
		free(hold);
}

void net_free(struct net *net)
{
	if (!net)
		return;
	layers_release(net->layer, net->layers);
	free(net->layer);
	free(net->result);
	free(net->branch);
	free(net->hold);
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
		layer_prepare(layer);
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
