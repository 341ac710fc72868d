// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Puts a program together from a model's network, plant and names. */
#include <math.h>

#include "model/compile/dynamics.h"

/* From this many scales away from zero, a float loses more of a signal than a network may. */
#define FAR_PORT 256

static void set_name(struct hrpinn_signal *signal, const char *name)
{
	memcpy(signal->name, name, strnlen(name, sizeof(signal->name) - 1));
}

static void describe_ports(const struct model *model, struct hrpinn_header *header,
			   struct hrpinn_signal *signal)
{
	header->inputs = model->net->in;
	header->outputs = model->net->out;
	for (int i = 0; i < model->net->in; i++)
		set_name(signal++, model->in[i].name);
	for (int j = 0; j < model->net->out; j++)
		set_name(signal++, model->out[j].name);
}

static void lower_bare(const struct network *network, enum hrpinn_entry entry,
		       struct lowering *lowering)
{
	const struct net *net = network->model->net;
	int x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];

	for (int i = 0; i < net->in; i++)
		x[i] = value_of_register(lowering, i, NULL);
	if (entry == HRPINN_ENTRY_OUTPUT) {
		network_lower(network, lowering, x, y);
		lower_results(lowering, y, net->out);
	} else if (entry == HRPINN_ENTRY_RANGE) {
		y[0] = network_lower_range(network, lowering, x);
		lower_results(lowering, y, y[0] >= 0);
	}
}

static int compile_bare(const struct network *network, struct hrpinn_header header,
			struct program *program)
{
	const struct net *net = network->model->net;
	struct hrpinn_signal *signals __autofree = NEW(struct hrpinn_signal, net->in + net->out);
	struct code entry[HRPINN_ENTRIES];
	int ret;

	describe_ports(network->model, &header, signals);
	header.flags |= HRPINN_PROGRAM_FEEDTHROUGH;
	for (int e = 0; e < HRPINN_ENTRIES; e++) {
		struct lowering lowering = { 0 };

		code_init(&lowering.code, net->in);
		lower_bare(network, e, &lowering);
		entry[e] = lowering_finish(&lowering);
	}
	program->image = code_link(&header, signals, entry, &program->cost);
	ret = program->image ? 0 : -errno;
	for (int e = 0; e < HRPINN_ENTRIES; e++)
		code_release(&entry[e]);
	return ret;
}

static bool has_far_port(const struct port *port, int count)
{
	while (count--)
		if (fabs(port[count].offset) > FAR_PORT * fabs(port[count].scale))
			return true;
	return false;
}

/* A network alone, with doubles on both sides of it. */
static int compile_far(const struct network *network, struct hrpinn_header header,
		       struct program *program)
{
	const struct model *model = network->model;
	int in = model->net->in, out = model->net->out;
	struct plant_signal *signal __autofree = NEW(struct plant_signal, in + out);
	const struct plant plant = {
		.inputs = in, .features = in, .outputs = out, .input = signal, .output = signal + in
	};

	for (int k = 0; k < in + out; k++)
		memcpy(signal[k].name, k < in ? model->in[k].name : model->out[k - in].name,
		       sizeof(signal->name));
	return dynamics_compile(&plant, network, header, program);
}

int compile(const struct model *model, const struct compile_options *options,
	    struct program *program)
{
	const struct compile_options chosen = options ? *options : (struct compile_options){ 0 };
	const struct plant *plant = chosen.target == COMPILE_MODEL ? model->plant : NULL;
	struct hrpinn_header header = { .summary = "physics alone" };
	struct network network = { .method = "none" };
	int ret;

	*program = (struct program){ .tolerance = NETWORK_TOLERANCE };
	if (!plant && !model->net)
		return fail(EINVAL, "the model is physics alone; expected one with a network");
	if (model->net) {
		char summary[HRPINN_SUMMARY_SIZE];

		ret = network_compile(model, &chosen, &network);
		if (ret)
			return ret;
		net_describe(model->net, summary, sizeof(summary));
		strncpy(header.summary, summary, sizeof(header.summary));
		header.parameters = model->net->weights;
		header.error = float_word(network.accuracy.error);
	}
	program->method = network.method;
	program->error = network.accuracy.error;
	if (plant)
		ret = dynamics_compile(plant, model->net ? &network : NULL, header, program);
	else if (network.scaled && (has_far_port(model->in, model->net->in) ||
				    has_far_port(model->out, model->net->out)))
		ret = compile_far(&network, header, program);
	else
		ret = compile_bare(&network, header, program);
	network_release(&network);
	return ret;
}

void program_release(struct program *program)
{
	free(program->image);
	program->image = NULL;
}
