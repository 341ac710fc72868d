// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Networks side by side. */
#include <string.h>

#include "model/net/layer.h"

/* The number that value @v of @net has within @branch, or -1 if it is another's. */
static int own_value(const struct net *net, const struct branch *branch, int v)
{
	const struct layer *first = &net->layer[branch->first_layer];
	const struct layer *last = first + branch->layers - 1;

	if (v >= branch->first_in && v < branch->first_in + branch->in)
		return v - branch->first_in;
	return v >= first->value && v < last->value + last->out ? branch->in + v - first->value :
								  -1;
}

static bool is_closed(const struct net *net, const struct branch *branch)
{
	for (int l = branch->first_layer; l < branch->first_layer + branch->layers; l++)
		for (int i = 0; i < net->layer[l].in; i++)
			if (own_value(net, branch, layer_source(&net->layer[l], i)) < 0)
				return false;
	for (int j = 0; j < branch->out; j++)
		if (own_value(net, branch, net_result(net, branch->first_out + j)) < 0)
			return false;
	return true;
}

int net_set_branches(struct net *net, const struct wiring *wiring)
{
	const struct branch whole = { .in = net->in, .out = net->out, .layers = net->layers };
	const struct branch *given = wiring->branch ?: &whole;
	struct branch next = {};

	net->branches = wiring->branch ? wiring->branches : 1;
	net->branch = NEW(struct branch, net->branches);
	for (int b = 0; b < net->branches; b++) {
		const struct layer *last;

		next.in = given[b].in;
		next.out = given[b].out;
		next.layers = given[b].layers;
		if (layer_check_range("its inputs", next.in, 1, net->in - next.first_in) ||
		    layer_check_range("its outputs", next.out, 1, net->out - next.first_out) ||
		    layer_check_range("its layers", next.layers, 1, net->layers - next.first_layer))
			return fail_in(-EINVAL, "branch %d", b);
		if (!is_closed(net, &next))
			return fail(EINVAL, "branch %d reads a value of another", b);
		last = &net->layer[next.first_layer + next.layers - 1];
		next.weights = last->first + last->count - next.first_weight;
		net->branch[b] = next;
		next.first_in += next.in;
		next.first_out += next.out;
		next.first_layer += next.layers;
		next.first_weight += next.weights;
	}
	if (next.first_in != net->in || next.first_out != net->out ||
	    next.first_layer != net->layers)
		return fail(EINVAL, "the branches do not make up the whole network");
	return 0;
}

/* Frees the layers of a net that was assembled from them, which own only their sources. */
static void free_rewired(struct layer *layer, int count)
{
	for (int l = 0; l < count; l++)
		free(layer[l].source);
	free(layer);
}

static void copy_holds(struct net *to, int first_to, const struct net *from, int first, int count)
{
	for (int i = 0; from->hold && i < count; i++)
		net_set_hold(to, first_to + i, from->hold[first + i].low,
			     from->hold[first + i].high);
}

struct net *net_branch(const struct net *net, int b)
{
	const struct branch *branch = &net->branch[b];
	struct layer *layer = NEW(struct layer, branch->layers);
	int *result __autofree = NEW(int, branch->out);
	struct net *part;

	for (int l = 0; l < branch->layers; l++) {
		const struct layer *old = &net->layer[branch->first_layer + l];

		layer[l] = *old;
		layer[l].source = NEW(int, old->in);
		for (int i = 0; i < old->in; i++)
			layer[l].source[i] = own_value(net, branch, layer_source(old, i));
	}
	for (int j = 0; j < branch->out; j++)
		result[j] = own_value(net, branch, net_result(net, branch->first_out + j));
	part = net_assemble_graph(layer, branch->layers,
				  &(struct wiring){
					  .in = branch->in, .out = branch->out, .result = result });
	free_rewired(layer, branch->layers);
	memcpy(part->weight, net->weight + branch->first_weight, part->weights * sizeof(double));
	copy_holds(part, 0, net, branch->first_in, branch->in);
	return part;
}

/* Value @v of a part whose inputs start at @input, and whose layers' outputs at @value. */
static int joined_value(const struct net *part, int v, int input, int value)
{
	return v < part->in ? input + v : value + v - part->in;
}

struct net *net_join(const struct net *const *parts, int count)
{
	struct branch *branch __autofree = NULL;
	int layers = 0, input = 0, value = 0;
	int *result __autofree = NULL;
	struct layer *layer = NULL;
	struct wiring wiring = {};
	size_t weights = 0;
	struct net *net;

	for (int p = 0; p < count; p++)
		value += parts[p]->in;
	wiring.in = value;
	for (const struct net *const *at = parts; at < parts + count; at++) {
		const struct net *part = *at;

		for (const struct layer *old = part->layer; old < part->layer + part->layers;
		     old++) {
			struct layer *new = APPEND(layer, layers);

			*new = *old;
			new->source = NEW(int, old->in);
			for (int i = 0; i < old->in; i++)
				new->source[i] =
					joined_value(part, layer_source(old, i), input, value);
		}
		for (int j = 0; j < part->out; j++)
			*APPEND(result, wiring.out) =
				joined_value(part, net_result(part, j), input, value);
		for (int b = 0; b < part->branches; b++)
			*APPEND(branch, wiring.branches) = part->branch[b];
		input += part->in;
		value += part->values - part->in;
	}
	wiring.result = result;
	wiring.branch = branch;
	net = net_assemble_graph(layer, layers, &wiring);
	free_rewired(layer, layers);
	input = 0;
	for (int p = 0; net && p < count; p++) {
		memcpy(net->weight + weights, parts[p]->weight, parts[p]->weights * sizeof(double));
		copy_holds(net, input, parts[p], 0, parts[p]->in);
		weights += parts[p]->weights;
		input += parts[p]->in;
	}
	return net;
}

void net_scale_outputs(struct net *net, double factor)
{
	for (const struct branch *branch = net->branch; branch < net->branch + net->branches;
	     branch++) {
		const struct layer *last = &net->layer[branch->first_layer + branch->layers - 1];

		for (size_t k = last->first; k < last->extra; k++)
			net->weight[k] *= factor;
	}
}
