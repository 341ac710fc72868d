// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Puts a program together from a model's network, plant and names. */
#include <math.h>

#include "model/compile/dynamics.h"

static uint64_t double_word(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static void set_name(struct hrpinn_signal *signal, const char *name)
{
	memcpy(signal->name, name, strnlen(name, sizeof(signal->name) - 1));
}

static void describe_plant(const struct plant *plant, struct hrpinn_header *header,
			   struct hrpinn_signal *signal)
{
	header->states = plant->states;
	header->inputs = plant->inputs;
	header->outputs = plant->outputs;
	header->step = double_word(plant->step);
	header->step_ns = llround(plant->step * 1e9);
	if (plant->interpolate && plant->inputs)
		header->flags |= HRPINN_PROGRAM_INTERPOLATES;
	for (int i = 0; i < plant->parameters; i++)
		header->parameters += plant->parameter[i].trainable;

	for (int i = 0; i < plant->states; i++, signal++) {
		const struct plant_signal *state = &plant->state[i];

		set_name(signal, state->name);
		if (state->limit == LIMIT_NONE)
			continue;
		signal->flags = state->limit == LIMIT_WRAP ? HRPINN_SIGNAL_WRAPS :
							     HRPINN_SIGNAL_BOUNDED;
		signal->low = double_word(state->low);
		signal->high = double_word(state->high);
	}
	for (int i = 0; i < plant->inputs; i++)
		set_name(signal++, plant->input[i].name);
	for (int i = 0; i < plant->outputs; i++)
		set_name(signal++, plant->output[i].name);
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

static bool overlaps_inputs(const struct hrpinn_header *header, int first, int count)
{
	return count && first + count > (int)header->states &&
	       first < (int)(header->states + header->inputs);
}

static bool reads_inputs(const struct hrpinn_header *header, const struct code *code)
{
	for (size_t i = 0; i < code->nodes; i++) {
		const struct node *node = &code->node[i];
		const int *source;

		for (int k = node_sources(node, &source); k--;)
			if (overlaps_inputs(header, source[k],
					    op_is_vector(&node->op) ? node->op.inputs : 1))
				return true;
	}
	return header->inputs && overlaps_inputs(header, code->result, code->results);
}

/* @plant or @network may be NULL. */
static int build(const struct plant *plant, const struct network *network,
		 struct hrpinn_header *header, const struct hrpinn_signal *signals,
		 struct program *program)
{
	struct code entry[HRPINN_ENTRIES];
	int ret;

	for (int e = 0; e < HRPINN_ENTRIES; e++) {
		struct lowering lowering = { 0 };

		code_init(&lowering.code, (int)hrpinn_fixed_registers(header));
		if (plant)
			dynamics_lower(plant, network, e, &lowering);
		else
			lower_bare(network, e, &lowering);
		entry[e] = lowering_finish(&lowering);
	}
	if (header->inputs && reads_inputs(header, &entry[HRPINN_ENTRY_OUTPUT]))
		header->flags |= HRPINN_PROGRAM_FEEDTHROUGH;
	program->image = code_link(header, signals, entry, &program->cost);
	ret = program->image ? 0 : -errno;
	for (int e = 0; e < HRPINN_ENTRIES; e++)
		code_release(&entry[e]);
	return ret;
}

int compile(const struct model *model, const struct compile_options *options,
	    struct program *program)
{
	const struct compile_options chosen = options ? *options : (struct compile_options){ 0 };
	const struct plant *plant = chosen.target == COMPILE_MODEL ? model->plant : NULL;
	struct hrpinn_signal *signals __autofree = NEW(
		struct hrpinn_signal, HRPINN_MAX_STATES + HRPINN_MAX_INPUTS + HRPINN_MAX_OUTPUTS);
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
	if (plant)
		describe_plant(plant, &header, signals);
	else
		describe_ports(model, &header, signals);

	program->method = network.method;
	program->error = network.accuracy.error;
	ret = build(plant, model->net ? &network : NULL, &header, signals, program);
	network_release(&network);
	return ret;
}

void program_release(struct program *program)
{
	free(program->image);
	program->image = NULL;
}
