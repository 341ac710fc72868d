// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Passes through the graph. A tape holds the values, their gradients, the inputs before their
 * holds, room for the gradient of one layer's inputs, and then each layer's record. A layer with
 * a list of sources keeps a copy of its inputs before its record.
 */
#include <string.h>

#include "model/net/layer.h"

static size_t unheld_at(const struct net *net)
{
	return 2 * (size_t)net->values;
}

static size_t scratch_at(const struct net *net)
{
	return unheld_at(net) + net->in;
}

void net_lay_out_tape(struct net *net)
{
	int widest = 0;

	for (int l = 0; l < net->layers; l++)
		widest = MAX(widest, net->layer[l].in);
	net->tape = scratch_at(net) + (net->chain ? 0 : widest);
	for (struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		layer->tape = layer->source ? net->tape : (size_t)(layer->value - layer->in);
		layer->record_at = net->tape + (layer->source ? layer->in : 0);
		net->tape = layer->record_at + layer->record;
	}
}

size_t net_tape_size(const struct net *net)
{
	return net->tape;
}

const double *net_layer_input(const struct net *net, const double *tape, int l)
{
	return tape + net->layer[l].tape;
}

const double *net_layer_output(const struct net *net, const double *tape, int l)
{
	return tape + net->layer[l].value;
}

void net_forward(const struct net *net, const double *x, double *y, double *tape)
{
	for (int i = 0; i < net->in; i++) {
		tape[unheld_at(net) + i] = x[i];
		tape[i] = net->hold ? hold_value(net->hold[i], x[i]) : x[i];
	}
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		const struct pass pass = { .weight = net->weight,
					   .x = tape + layer->tape,
					   .record = tape + layer->record_at };

		for (int i = 0; layer->source && i < layer->in; i++)
			tape[layer->tape + i] = tape[layer->source[i]];
		layer->type->forward(layer, &pass, tape + layer->value);
	}
	for (int j = 0; j < net->out; j++)
		y[j] = tape[net_result(net, j)];
}

void net_forward_layer(const struct net *net, int l, const double *x, double *y, double *tape)
{
	const struct pass pass = { .weight = net->weight, .x = x, .record = tape };

	net->layer[l].type->forward(&net->layer[l], &pass, y);
}

static bool all_zero(const double *values, int count)
{
	while (count && values[count - 1] == 0)
		count--;
	return !count;
}

/* In a chain each value has one reader, which sets its gradient. Otherwise the readers add to it. */
void net_backward(const struct net *net, double *tape, const double *dy, double *dx,
		  double *dweight)
{
	struct pass pass = { .weight = net->weight, .dweight = dweight };
	double *gradient = tape + net->values;

	if (!net->chain)
		memset(gradient, 0, net->values * sizeof(*gradient));
	for (int j = 0; !net->chain && j < net->out; j++)
		gradient[net_result(net, j)] += dy[j];
	for (int l = net->layers - 1; l >= 0; l--) {
		const struct layer *layer = &net->layer[l];

		pass.x = tape + layer->tape;
		pass.record = tape + layer->record_at;
		pass.dy = net->chain && l == net->layers - 1 ? dy : gradient + layer->value;
		if (net->chain)
			pass.dx = l || dx ? gradient + layer->tape : NULL;
		else if (all_zero(pass.dy, layer->out))
			continue;
		else
			pass.dx = tape + scratch_at(net);
		layer->type->backward(layer, &pass);
		for (int i = 0; !net->chain && i < layer->in; i++)
			gradient[layer_source(layer, i)] += pass.dx[i];
	}
	for (int i = 0; dx && i < net->in; i++)
		dx[i] = net->hold && tape[i] != tape[unheld_at(net) + i] ? 0 : gradient[i];
}

void net_jacobian(const struct net *net, double *tape, double *jacobian)
{
	double dy[NET_MAX_WIDTH];

	memset(dy, 0, net->out * sizeof(*dy));
	for (int j = 0; j < net->out; j++) {
		dy[j] = 1;
		net_backward(net, tape, dy, jacobian + (size_t)j * net->in, NULL);
		dy[j] = 0;
	}
}

void net_emit(const struct net *net, struct emitter *to, const int *x, int *y)
{
	int *value __autofree = NEW(int, net->values);

	for (int i = 0; i < net->in; i++)
		value[i] = emit_clamp(to, x[i], net_hold(net, i));
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++) {
		int *input __autofree = NEW(int, layer->in);

		for (int i = 0; i < layer->in; i++)
			input[i] = value[layer_source(layer, i)];
		layer->type->emit(layer, net->weight, to, input, value + layer->value);
	}
	for (int j = 0; j < net->out; j++)
		y[j] = value[net_result(net, j)];
}
