// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/network.h"

#define FAR_OFFSET 32 /* scales */
#define WIDEST_HOLD 1.5 /* of the trained range */
#define RANGE_SLACK 1e-6 /* a float may round a point on the border to just outside */

/* Folded into the weights, a large offset would cancel. Subtracting it first is exact. */
double network_origin(const struct network *network, int i)
{
	const struct port *port = &network->model->in[i];
	bool far = network->scaled && fabs(port->offset) > FAR_OFFSET * fabs(port->scale);

	return far ? (float)port->offset : 0;
}

/* The model's hold on input @i, in the units of the code's inputs. */
static struct hold hold_of(const struct network *network, int i)
{
	struct hold hold = net_hold(network->model->net, i);

	if (network->scaled)
		model_input_hold(network->model, i, &hold.low, &hold.high);
	return (struct hold){ hold.low - network_origin(network, i),
			      hold.high - network_origin(network, i) };
}

/* Input @i of the model is input @k of @subject. */
static void describe_input(const struct network *network, int i, struct subject *subject, int k)
{
	const struct port *port = &network->model->in[i];
	bool known = isfinite(port->high - port->low) && port->low < port->high;
	double middle = known ? (port->low + port->high) / 2 : port->offset;
	double half = known ? (port->high - port->low) / 2 : fabs(port->scale);
	double origin = network_origin(network, i);
	struct hold hold = hold_of(network, i);

	subject->offset[k] = network->scaled ? port->offset - origin : 0;
	subject->scale[k] = network->scaled ? port->scale : 1;
	subject->middle[k] = network->scaled ? middle - origin : port_normalize(port, middle);
	subject->half[k] = network->scaled ? half : half / fabs(port->scale);
	/* A hold that is much wider than the data would spread the tables too thin. */
	subject->held[k] = hold.low < hold.high &&
			   hold.high - hold.low <= 2 * WIDEST_HOLD * subject->half[k];
	if (subject->held[k]) {
		subject->middle[k] = (hold.low + hold.high) / 2;
		subject->half[k] = (hold.high - hold.low) / 2;
	}
}

static void describe(const struct network *network, int b, struct compiled_branch *branch)
{
	const struct model *model = network->model;
	const struct branch *place = &model->net->branch[b];
	const struct port *out = model->out + place->first_out;

	branch->net = net_branch(model->net, b);
	free(branch->net->hold);
	branch->net->hold = NULL;
	branch->subject.net = branch->net;
	for (int k = 0; k < place->in; k++)
		describe_input(network, place->first_in + k, &branch->subject, k);
	for (int j = 0; j < place->out; j++)
		branch->subject.unit[j] = network->scaled ? fmin(1, 1 / fabs(out[j].scale)) : 1;
}

int network_compile(const struct model *model, const struct compile_options *options,
		    struct network *network)
{
	size_t budget = options->layers_only ? 0 : options->budget ?: COMPILE_DEFAULT_BUDGET;

	*network = (struct network){
		.model = model,
		.scaled = options->target != COMPILE_NORMALIZED,
		.branch = NEW(struct compiled_branch, model->net->branches),
		.method = "layers",
	};
	for (int b = 0; b < model->net->branches; b++) {
		struct compiled_branch *branch = &network->branch[b];
		int ret;

		describe(network, b, branch);
		ret = branch_compile(branch, budget);
		if (ret) {
			network_release(network);
			return ret;
		}
		if (!strcmp(network->method, "layers"))
			network->method = branch->method;
		network->accuracy.error = fmax(network->accuracy.error, branch->accuracy.error);
		network->accuracy.strict = fmax(network->accuracy.strict, branch->accuracy.strict);
	}
	return 0;
}

void network_release(struct network *network)
{
	for (int b = 0; network->branch && b < network->model->net->branches; b++) {
		code_release(&network->branch[b].code);
		code_release(&network->branch[b].slopes);
		net_free(network->branch[b].net);
	}
	free(network->branch);
	network->branch = NULL;
}

static bool is_held(const struct network *network, int i)
{
	return isfinite(hold_of(network, i).low) || isfinite(hold_of(network, i).high);
}

/*
 * Includes @code, one of those of the branch at @place, and sets that branch's share of @y. Gives
 * the first of the code's results. If an input is held, @excess[k] is what its hold took off.
 */
static int include_branch(const struct network *network, const struct branch *place,
			  const struct code *code, struct lowering *lowering, const int *x, int *y,
			  int *excess)
{
	const struct compiled_branch *branch =
		&network->branch[place - network->model->net->branch];
	const struct port *out = network->model->out;
	int moved[NET_MAX_WIDTH], first;
	struct hold hold[NET_MAX_WIDTH];
	bool held = false;

	for (int k = 0, i = place->first_in; k < place->in; k++, i++) {
		moved[k] = lower_affine(lowering, x[i], 1, -network_origin(network, i));
		excess[k] = moved[k];
		hold[k] = hold_of(network, i);
		held |= is_held(network, i);
	}
	if (held && !(branch->holds_itself && code == &branch->code))
		lower_clamp(lowering, moved, place->in, hold, moved);
	for (int k = 0; k < place->in; k++)
		excess[k] = value_add(lowering, excess[k], -1, moved[k]);
	first = code_include(&lowering->code, code, lower_vector(lowering, moved, place->in));
	for (int k = 0, j = place->first_out; k < place->out; k++, j++) {
		y[j] = value_of_register(lowering, first + k, NULL);
		if (network->scaled)
			y[j] = lower_affine(lowering, y[j], out[j].scale, out[j].offset);
	}
	return first;
}

void network_lower(const struct network *network, struct lowering *lowering, const int *x, int *y)
{
	const struct net *net = network->model->net;
	int excess[NET_MAX_WIDTH];

	for (int b = 0; b < net->branches; b++)
		include_branch(network, &net->branch[b], &network->branch[b].code, lowering, x, y,
			       excess);
}

/* 1 where @excess is zero, and else 0. */
static int lower_within(struct lowering *lowering, int excess)
{
	int side = lower_operator(lowering, EXPR_SIGN, excess, excess);

	return lower_affine(lowering, lower_operator(lowering, EXPR_MUL, side, side), -1, 1);
}

void network_lower_jacobian(const struct network *network, struct lowering *lowering, const int *x,
			    int *y, int *dy)
{
	const struct model *model = network->model;
	const struct net *net = model->net;
	int zero = lower_constant(lowering, 0), excess[NET_MAX_WIDTH];

	for (int k = 0; k < net->out * net->in; k++)
		dy[k] = zero;
	for (int b = 0; b < net->branches; b++) {
		const struct branch *place = &net->branch[b];
		int slopes = place->out + include_branch(network, place,
							 branch_slopes(&network->branch[b]),
							 lowering, x, y, excess);

		for (int k = 0, i = place->first_in; k < place->in; k++, i++) {
			int within = is_held(network, i) ? lower_within(lowering, excess[k]) :
							   lower_constant(lowering, 1);

			for (int r = 0, j = place->first_out; r < place->out; r++, j++) {
				int slope = value_of_register(lowering, slopes + r * place->in + k,
							      NULL);

				dy[j * net->in + i] = lower_affine(
					lowering, lower_operator(lowering, EXPR_MUL, slope, within),
					network->scaled ? model->out[j].scale / model->in[i].scale :
							  1,
					0);
			}
		}
	}
}

int network_lower_range(const struct network *network, struct lowering *lowering, const int *x)
{
	const struct model *model = network->model;
	int worst = -1;

	for (int i = 0; i < model->net->in; i++) {
		const struct port *port = &model->in[i];
		double slack = RANGE_SLACK * (fabs(port->low) + fabs(port->high));
		int beyond = x[i];

		if (!isfinite(port->high - port->low))
			continue;
		if (!network->scaled)
			beyond = lower_affine(lowering, beyond, port->scale, port->offset);
		beyond = lower_affine(lowering, beyond, 1, -(port->low + port->high) / 2);
		beyond = lower_affine(lowering, lower_operator(lowering, EXPR_ABS, beyond, 0), 1,
				      -(port->high - port->low) / 2 - slack);
		worst = worst < 0 ? beyond : lower_operator(lowering, EXPR_MAX, worst, beyond);
	}
	return worst;
}
