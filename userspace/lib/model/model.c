// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/model.h"
#include "model/net/packing.h"
#include "model/net/ranges.h"

static struct port *create_ports(int count, const struct plant_signal *signal, const char *stem)
{
	struct port *port = NEW(struct port, count);

	for (int i = 0; i < count; i++) {
		port[i] = (struct port){ .scale = 1, .low = -INFINITY, .high = INFINITY };
		if (signal)
			snprintf(port[i].name, sizeof(port[i].name), "%s", signal[i].name);
		else
			snprintf(port[i].name, sizeof(port[i].name), "%s%d", stem, i);
	}
	return port;
}

/* No residual may see the features of another line. */
static int check_branches(const struct plant *plant, const struct net *net)
{
	for (int k = 1; k < plant->networks; k++) {
		int b = 0;

		while (b < net->branches &&
		       (net->branch[b].first_in != plant->network[k].first_feature ||
			net->branch[b].first_out != plant->network[k].first_residual))
			b++;
		if (b == net->branches)
			return fail(EINVAL,
				    "the plant has %d residual lines; expected a network for each",
				    plant->networks);
	}
	return 0;
}

static int check_fit(const struct plant *plant, const struct net *net)
{
	if (!plant && !net)
		return fail(EINVAL, "the model has neither a plant nor a network");
	if (!plant)
		return 0;
	if (!net && plant->residuals)
		return fail(
			EINVAL,
			"the plant has a residual but no network; 'hrpinnctl train' or 'hrpinnctl import' gives it one");
	if (net && !plant->residuals)
		return fail(EINVAL, "the plant has no residual for the network to fill");
	if (net && (net->in != plant->features || net->out != plant->residuals))
		return fail(
			EINVAL,
			"the network has %d inputs and %d outputs; the plant's residual needs %d and %d",
			net->in, net->out, plant->features, plant->residuals);
	return net ? check_branches(plant, net) : 0;
}

struct model *model_create(struct plant *plant, struct net *net)
{
	struct model *model = NEW(struct model, 1);

	model->plant = plant;
	model->net = net;
	if (check_fit(plant, net)) {
		model_free(model);
		return NULL;
	}
	if (net) {
		model->in = create_ports(net->in, plant ? plant->feature : NULL, "in");
		model->out = create_ports(net->out, plant ? plant->residual : NULL, "out");
	}
	return model;
}

struct model *model_copy(const struct model *model)
{
	struct model *copy = NEW(struct model, 1);

	if (model->plant)
		copy->plant = plant_copy(model->plant);
	if (model->net) {
		copy->net = net_copy(model->net);
		copy->in = xmemdup(model->in, model->net->in * sizeof(*model->in));
		copy->out = xmemdup(model->out, model->net->out * sizeof(*model->out));
	}
	if (model->calibration)
		copy->calibration = xmemdup(model->calibration, sizeof(*model->calibration));
	if (model->packing)
		copy->packing = xmemdup(model->packing, packing_size(model->net));
	return copy;
}

void model_free(struct model *model)
{
	if (!model)
		return;
	plant_free(model->plant);
	net_free(model->net);
	free(model->in);
	free(model->out);
	free(model->calibration);
	free(model->packing);
	free(model);
}

static int check_ports(const struct port *port, int count, const char *side)
{
	for (int i = 0; i < count; i++, port++) {
		if (!(fabs(port->offset) <= FLT_MAX && fabs(port->scale) <= FLT_MAX &&
		      fabs(port->scale) >= FLT_MIN))
			return fail(
				EINVAL,
				"%s %s has offset %g and scale %g; expected finite floats and a scale other than zero",
				side, port->name, port->offset, port->scale);
		if (!(port->low <= port->high))
			return fail(EINVAL,
				    "%s %s has the range %g to %g; expected the lower end first",
				    side, port->name, port->low, port->high);
	}
	return 0;
}

int model_check_ports(const struct model *model)
{
	if (!model->net)
		return 0;
	return check_ports(model->in, model->net->in, "input") ?:
		       check_ports(model->out, model->net->out, "output");
}

void model_round(struct model *model)
{
	if (model->net)
		net_round(model->net);
}

void model_hold_input(struct model *model, int i, double low, double high)
{
	double a = port_normalize(&model->in[i], low), b = port_normalize(&model->in[i], high);

	net_set_hold(model->net, i, fmin(a, b), fmax(a, b));
}

void model_input_hold(const struct model *model, int i, double *low, double *high)
{
	struct hold hold = net_hold(model->net, i);
	double a = port_restore(&model->in[i], hold.low),
	       b = port_restore(&model->in[i], hold.high);

	*low = fmin(a, b);
	*high = fmax(a, b);
}

int model_state_port(const struct model *model, int state)
{
	const struct plant *plant = model->plant;

	for (int i = 0; i < plant->features; i++) {
		const struct expr *node = &plant->node[plant->feature[i].node];

		if (node->kind == EXPR_STATE && node->a == state)
			return i;
	}
	return -1;
}

void model_network(const struct model *model, const double *x, double *y, double *tape)
{
	double normalized[NET_MAX_WIDTH];

	for (int i = 0; i < model->net->in; i++)
		normalized[i] = port_normalize(&model->in[i], x[i]);
	net_forward(model->net, normalized, y, tape);
	for (int j = 0; j < model->net->out; j++)
		y[j] = port_restore(&model->out[j], y[j]);
}
