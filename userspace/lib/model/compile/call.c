// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes a network's inputs from doubles to floats, and its outputs back. */
#include "model/compile/physics.h"

/* The float that always mirrors @x, or -1. A missing sample must not reach a network unchecked. */
static int mirror_of(const struct physics *physics, struct form x)
{
	struct hrpinn_doubles first = hrpinn_doubles(physics->header);
	uint32_t number;

	if (x.terms != 1 || x.constant != 0 || x.term->weight != 1 || x.term->factor != NO_FACTOR ||
	    x.term->x >= 0)
		return -1;
	number = given_double(x.term->x);
	if (number < first.hidden)
		return (int)number;
	if (number < first.inputs || number >= first.inputs + physics->header->inputs)
		return -1;
	number -= physics->header->hidden;
	return physics->signal[number].flags & HRPINN_SIGNAL_OPTIONAL ? -1 : (int)number;
}

/* Gives the first of consecutive floats that hold @x. */
static int narrow(const struct physics *physics, struct routine *routine, const struct form *x,
		  int count)
{
	struct code *code = &routine->lowering.code;
	int *source __autofree = NEW(int, count);
	int first = mirror_of(physics, x[0]), k = 0;

	while (first >= 0 && k < count && mirror_of(physics, x[k]) == first + k)
		k++;
	if (k == count)
		return first;
	for (k = 0; k < count; k++)
		source[k] = form_register(routine, x[k]);
	first = code_block(code, count);
	for (k = 0; k < count; k++)
		code_add(code,
			 &(struct node){
				 .op = { .code = HRPINN_OP_NARROW, .inputs = 1, .outputs = 1 },
				 .dst = first + k,
				 .src = { source[k] } });
	return first;
}

/* The scaling of the network's outputs is still pending in its values, and so is done in doubles. */
static struct form *widen(struct routine *routine, const int *y, size_t count)
{
	struct form *form = NEW(struct form, count);

	for (size_t j = 0; j < count; j++) {
		const struct value *value = &routine->lowering.value[y[j]];

		form[j] = form_of_constant(value->constant);
		for (int k = 0; k < value->terms; k++) {
			int reg = routine_op(routine, HRPINN_OP_WIDEN, &value->term[k].reg);

			form[j] = form_add(routine, form[j], value->term[k].weight,
					   form_of_register(routine, reg));
		}
	}
	return form;
}

/* An origin far from zero is taken away in doubles. The network's own subtraction then cancels. */
struct call_results physics_call(const struct physics *physics, struct routine *routine,
				 const struct form *argument, bool partials)
{
	const struct network *network = physics->network;
	const struct net *net = network->model->net;
	size_t slopes = partials ? (size_t)net->out * net->in : 0;
	struct form *moved __autofree = NEW(struct form, net->in);
	int *x __autofree = NEW(int, net->in), *y __autofree = NEW(int, net->out + slopes);
	struct lowering *lowering = &routine->lowering;

	for (int i = 0; i < net->in; i++)
		moved[i] = form_add(routine, argument[i], -1,
				    form_of_constant(network_origin(network, i)));
	for (const struct branch *branch = net->branch; branch < net->branch + net->branches;
	     branch++) {
		int first = narrow(physics, routine, moved + branch->first_in, branch->in);

		for (int k = 0, i = branch->first_in; k < branch->in; k++, i++)
			x[i] = lower_affine(lowering, value_of_register(lowering, first + k, NULL),
					    1, network_origin(network, i));
	}
	if (!partials) {
		network_lower(network, lowering, x, y);
		return (struct call_results){ widen(routine, y, net->out), NULL };
	}
	network_lower_jacobian(network, lowering, x, y, y + net->out);
	return (struct call_results){ widen(routine, y, net->out),
				      widen(routine, y + net->out, slopes) };
}
