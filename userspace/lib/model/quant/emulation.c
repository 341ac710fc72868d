// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/quant/emulation.h"
#include "model/net/packing.h"

/* The codes span the range, stretched to hold zero and shifted so that one of them is zero. */
static void round_values(double *value, int count, struct range range, int bits)
{
	double low = fmin(range.low, 0), high = fmax(range.high, 0);
	double step = fmax((high - low) / ((1 << bits) - 1), PACKING_MIN_SCALE);
	int zero = nearest_code(-(1 << (bits - 1)) - low / step, bits);

	for (int k = 0; k < count; k++) {
		double steps = roundf((float)value[k] / (float)step);

		value[k] = (float)step * (float)(nearest_code(steps + zero, bits) - zero);
	}
}

/*
 * The paper sums in floats: the bases, the base path, then both with the bias. At 16 bits that
 * decides some codes, and a later layer may magnify one code into several.
 */
static void sum_rounded_terms(const struct emulation *emulation, int l, const double *x, double *y)
{
	const struct net *net = emulation->model->net;
	const struct layer *layer = &net->layer[l];
	float sum[2][NET_MAX_WIDTH] = {};
	int bases = layer_bases(layer);
	double term[NET_MAX_TERMS];

	for (int i = 0; i < layer->in; i++) {
		net_edge_terms(net, l, i, 0, x[i], term);
		if (!layer_is_linear(layer)) {
			round_values(term, bases, emulation->calibration->layer[l].bases,
				     emulation->bits);
			round_values(term + bases, layer->terms - bases,
				     emulation->calibration->layer[l].base_path, emulation->bits);
		}
		for (int t = 0; t < layer->terms; t++) {
			const double *weight = net->weight + layer_weight(layer, i, t, 0);
			float *into = sum[t >= bases];

			for (int j = 0; term[t] != 0 && j < layer->out; j++)
				into[j] = fmaf((float)term[t], (float)weight[j], into[j]);
		}
	}
	for (int j = 0; j < layer->out; j++)
		y[j] = sum[0][j] + sum[1][j] +
		       (layer->has_bias ? (float)net->weight[layer->bias + j] : 0);
	layer_activate(layer, y);
}

void emulation_forward(const struct emulation *emulation, const double *x, double *y)
{
	const struct net *net = emulation->model->net;
	double *value __autofree = NEW(double, net->values);
	double in[NET_MAX_OPERANDS];

	memcpy(value, x, net->in * sizeof(*x));
	if (emulation->rounded & EMULATE_INPUT)
		round_values(value, net->in, emulation->calibration->input, emulation->bits);
	if (!(emulation->rounded & EMULATE_ACTIVATIONS)) {
		net_forward(net, value, y, emulation->tape);
		return;
	}
	for (int i = 0; i < net->in; i++)
		value[i] = hold_value(net_hold(net, i), value[i]);
	for (int l = 0; l < net->layers; l++) {
		const struct layer *layer = &net->layer[l];
		double *out = value + layer->value;

		for (int i = 0; i < layer->in; i++)
			in[i] = value[layer_source(layer, i)];
		if (layer_shares_terms(layer))
			sum_rounded_terms(emulation, l, in, out);
		else
			net_forward_layer(net, l, in, out, emulation->tape);
		round_values(out, layer->out, emulation->calibration->layer[l].output,
			     emulation->bits);
	}
	for (int j = 0; j < net->out; j++)
		y[j] = value[net_result(net, j)];
}

void emulation_network(void *emulation, const double *x, double *y)
{
	const struct model *model = ((const struct emulation *)emulation)->model;
	double normalized[NET_MAX_WIDTH];

	for (int i = 0; i < model->net->in; i++)
		normalized[i] = port_normalize(&model->in[i], x[i]);
	emulation_forward(emulation, normalized, y);
	for (int j = 0; j < model->net->out; j++)
		y[j] = port_restore(&model->out[j], y[j]);
}

void emulation_round_state(const struct emulation *emulation, double *state)
{
	const struct model *model = emulation->model;

	for (int k = 0; emulation->rounded & EMULATE_STATE && k < model->plant->states; k++) {
		int i = model_state_port(model, k);

		if (i < 0 || !isfinite(state[k]))
			continue;
		state[k] = port_normalize(&model->in[i], state[k]);
		round_values(&state[k], 1, emulation->calibration->input, emulation->bits);
		state[k] = port_restore(&model->in[i], state[k]);
	}
}
