// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The plant writes its step and its outputs into one graph, and each entry is lowered from that. */
#include <math.h>

#include "model/compile/dynamics.h"
#include "model/compile/physics.h"
#include "model/plant/step.h"
#include "module/engine/values/bits.h"

/* The ends of a trained range may have been stored as floats. */
#define RANGE_SLACK 1e-7

struct dynamics {
	const struct plant *plant;
	struct hrpinn_header header;
	struct graph graph;
	struct physics physics;
	struct hrpinn_signal *signal;
	struct delay_line *line;
	int *tunable;
	double *value; /* of the hidden registers, the tunables and, at last, the constants */
	struct code entry[HRPINN_ENTRIES];
};

static int check_count(int count, int most, const char *what)
{
	return count > most ? fail(E2BIG, TOO_LARGE "it has %d %s; expected at most %d", count,
				   what, most) :
			      0;
}

static int count_signals(struct dynamics *dynamics)
{
	const struct plant *plant = dynamics->plant;
	struct hrpinn_header *header = &dynamics->header;
	int hidden = 0, tunables = 0;

	for (int i = 0; i < plant->states; i++)
		hidden += plant->state[i].hidden;
	for (int i = 0; i < plant->parameters; i++) {
		dynamics->tunable[i] = tunables;
		tunables += plant->parameter[i].tunable;
		header->parameters += plant->parameter[i].trainable;
	}
	for (int i = 0; i < plant->lines; i++) {
		dynamics->line[i] = (struct delay_line){ header->history, 1 };
		while (dynamics->line[i].count <= (uint32_t)plant->line[i].depth)
			dynamics->line[i].count *= 2;
		header->history += dynamics->line[i].count;
	}
	header->states = plant->states - hidden;
	header->inputs = plant->inputs;
	header->outputs = plant->outputs;
	header->hidden = hidden;
	header->tunables = tunables;
	header->step = double_bits(plant->step);
	header->step_ns = llround(plant->step * 1e9);
	if (plant->interpolate && plant->inputs)
		header->flags |= HRPINN_PROGRAM_INTERPOLATES;
	if (plant->outputs_first)
		header->flags |= HRPINN_PROGRAM_OUTPUTS_FIRST;
	return check_count(hidden, HRPINN_MAX_HIDDEN, "hidden values") ?:
		       check_count(plant->outputs, HRPINN_MAX_OUTPUTS, "outputs");
}

static struct hrpinn_signal describe(const char *name, uint32_t flags, double low, double high)
{
	struct hrpinn_signal signal = { .flags = flags };

	memcpy(signal.name, name, strnlen(name, sizeof(signal.name) - 1));
	if (flags & (HRPINN_SIGNAL_BOUNDED | HRPINN_SIGNAL_WRAPS)) {
		signal.low = double_bits(low);
		signal.high = double_bits(high);
	}
	return signal;
}

static struct hrpinn_signal describe_signal(const struct plant_signal *signal)
{
	static const uint32_t flags[] = {
		[LIMIT_BOUNDS] = HRPINN_SIGNAL_BOUNDED, [LIMIT_WRAP] = HRPINN_SIGNAL_WRAPS
	};

	return describe(signal->name, signal->flags | flags[signal->limit], signal->low,
			signal->high);
}

static void describe_signals(struct dynamics *dynamics)
{
	const struct plant *plant = dynamics->plant;
	struct hrpinn_signal *signal = dynamics->signal;
	double *value = dynamics->value + dynamics->header.hidden;

	for (uint32_t i = 0; i < dynamics->header.states; i++)
		*signal++ = describe_signal(&plant->state[i]);
	for (int i = 0; i < plant->inputs; i++)
		*signal++ = describe_signal(&plant->input[i]);
	for (int i = 0; i < plant->outputs; i++)
		*signal++ = describe_signal(&plant->output[i]);
	for (int i = 0; i < plant->parameters; i++) {
		const struct plant_parameter *parameter = &plant->parameter[i];
		bool bounded = isfinite(parameter->low) || isfinite(parameter->high);

		if (!parameter->tunable)
			continue;
		*signal++ = describe(parameter->name, bounded ? HRPINN_SIGNAL_BOUNDED : 0,
				     parameter->low, parameter->high);
		*value++ = parameter->value;
	}
}

/* A state that starts at a tunable parameter itself follows it. */
static void describe_start(struct dynamics *dynamics)
{
	const struct plant *plant = dynamics->plant;
	double *start __autofree = NEW(double, plant->states + 1);
	int *node __autofree = NEW(int, plant->states + 1);
	uint32_t states = dynamics->header.states;

	plant_start(plant, start);
	plant_emit_start(&(struct plant_binding){ .graph = &dynamics->graph, .plant = plant },
			 node);
	memcpy(dynamics->value, start + states, dynamics->header.hidden * sizeof(*start));
	for (uint32_t i = 0; i < states; i++) {
		const struct expr *from = &dynamics->graph.node[node[i]];
		struct hrpinn_signal *signal = &dynamics->signal[i];

		if (!plant->state[i].has_start)
			continue;
		signal->flags |= HRPINN_SIGNAL_STARTS;
		if (from->kind == EXPR_PARAMETER)
			signal->source = hrpinn_doubles(&dynamics->header).tunables +
					 dynamics->tunable[from->a];
		else
			signal->source = given_double(
				constants_find(&dynamics->physics.constants, start[i]));
	}
}

/* Moves the ops that the outputs need to the front. */
static void put_outputs_first(struct code *code)
{
	struct node *old __autofree =
		code->nodes ? xmemdup(code->node, code->nodes * sizeof(*old)) : NULL;
	bool *needed __autofree = NEW(bool, code->nodes + 1);
	size_t count = 0;

	code_find_needed(code, false, needed);
	for (size_t i = 0; i < code->nodes; i++)
		if (needed[i])
			code->node[count++] = old[i];
	code->first_ops = count;
	for (size_t i = 0; i < code->nodes; i++)
		if (!needed[i])
			code->node[count++] = old[i];
}

static void push_lines(const struct dynamics *dynamics, struct routine *routine,
		       const struct form *source)
{
	for (int i = 0; i < dynamics->plant->lines; i++) {
		const struct node push = {
			.op = { .code = HRPINN_OP_PUSH,
				.inputs = 1,
				.count = dynamics->line[i].count,
				.value = { dynamics->line[i].first } },
			.src = { form_register(routine, source[i]) },
		};

		code_add(&routine->lowering.code, &push);
	}
}

static struct routine begin_entry(struct dynamics *dynamics)
{
	struct routine routine = { .constants = &dynamics->physics.constants };

	code_init(&routine.lowering.code, (int)hrpinn_fixed_registers(&dynamics->header));
	return routine;
}

static void want(struct routine *routine, int reg)
{
	struct code *code = &routine->lowering.code;

	*APPEND(code->wanted, code->wants) = reg;
}

static int end_entry(struct dynamics *dynamics, enum hrpinn_entry entry, struct routine *routine)
{
	bool step = entry == HRPINN_ENTRY_STEP;
	struct code *code = &dynamics->entry[entry];

	*code = routine_finish(routine);
	if (code_is_oversized(code) || code->nodes > HRPINN_MAX_OPS)
		return fail(E2BIG, TOO_LARGE "it needs more than %d ops or %d MiB", HRPINN_MAX_OPS,
			    HRPINN_MAX_PROGRAM_SIZE >> 20);
	if (step && code->wants)
		put_outputs_first(code);
	code_schedule(code, 0, code->first_ops);
	/* The op that changes the states stays last. */
	code_schedule(code, code->first_ops, code->nodes - (step && dynamics->plant->states));
	return 0;
}

/* @root is @outputs outputs and then, for a step, the next states and what the delay lines take. */
static int lower_entry(struct dynamics *dynamics, enum hrpinn_entry entry, const int *root,
		       int outputs)
{
	const struct plant *plant = dynamics->plant;
	int roots = outputs + (entry == HRPINN_ENTRY_STEP ? plant->states + plant->lines : 0);
	struct form *form __autofree = NEW(struct form, roots + 1);
	struct routine routine = begin_entry(dynamics);

	physics_lower(&dynamics->physics, &routine, root, roots, form);
	for (int k = 0; k < outputs; k++)
		want(&routine, form_register(&routine, form[k]));
	if (entry == HRPINN_ENTRY_STEP) {
		push_lines(dynamics, &routine, form + outputs + plant->states);
		physics_update(&dynamics->physics, &routine, form + outputs);
	}
	return end_entry(dynamics, entry, &routine);
}

/* Counts the @features that are outside the range that the network was trained on. */
static int lower_range(struct dynamics *dynamics, const int *feature, int features)
{
	struct form *form __autofree = NEW(struct form, features + 1), count = form_of_constant(0);
	struct constants *constants = &dynamics->physics.constants;
	struct routine routine = begin_entry(dynamics);

	physics_lower(&dynamics->physics, &routine, feature, features, form);
	for (int i = 0; i < features; i++) {
		const struct port *port = &dynamics->physics.network->model->in[i];
		double slack = RANGE_SLACK * (fabs(port->low) + fabs(port->high));
		int source[3];

		if (!isfinite(slack))
			continue;
		source[0] = form_register(&routine, form[i]);
		source[1] = constants_find(constants, port->low - slack);
		source[2] = constants_find(constants, port->high + slack);
		count = form_add(&routine, count, 1,
				 form_of_register(&routine,
						  routine_op(&routine, HRPINN_OP_OUTSIDE, source)));
	}
	if (count.terms)
		want(&routine, form_register(&routine, count));
	return end_entry(dynamics, HRPINN_ENTRY_RANGE, &routine);
}

/* As a float, an input may be the first of a vector or lie within one. */
static bool is_input(const struct hrpinn_header *header, int reg, int count)
{
	if (reg < 0)
		return (uint32_t)given_double(reg) - hrpinn_doubles(header).inputs < header->inputs;
	return header->inputs && reg + count > (int)header->states &&
	       reg < (int)(header->states + header->inputs);
}

static bool reads_inputs(const struct hrpinn_header *header, const struct code *code, size_t ops)
{
	bool reads = false;

	for (size_t i = 0; i < ops; i++) {
		const struct node *node = &code->node[i];
		const int *source;

		for (int k = node_sources(node, &source); k--;)
			reads |= is_input(header, source[k],
					  op_is_vector(&node->op) ? node->op.inputs : 1);
	}
	for (size_t k = 0; k < code->wants; k++)
		reads |= is_input(header, code->wanted[k], 1);
	return reads;
}

/* A plant without equations stands for a network alone, whose inputs are its features. */
static void emit_bare(struct graph *graph, const struct plant *plant, int *output, int *feature)
{
	int call;

	for (int i = 0; i < plant->inputs; i++)
		feature[i] = graph_leaf(graph, EXPR_INPUT, i);
	call = graph_call(graph, 0, feature, plant->inputs);
	for (int j = 0; j < plant->outputs; j++)
		output[j] = graph_intern(
			graph, (struct expr){ .kind = EXPR_RESULT, .a = call, .index = j });
}

static int lower_entries(struct dynamics *dynamics)
{
	const struct plant *plant = dynamics->plant;
	const struct plant_binding binding = { .graph = &dynamics->graph, .plant = plant };
	const struct network *network = dynamics->physics.network;
	int *root __autofree = NEW(int, plant->outputs + plant->states + plant->lines + 1);
	int *feature __autofree = NEW(int, plant->features + 1);
	int first = plant->outputs_first ? plant->outputs : 0, ret;
	const struct code *outputs =
		&dynamics->entry[first ? HRPINN_ENTRY_STEP : HRPINN_ENTRY_OUTPUT];

	if (plant->nodes) {
		plant_emit_outputs(&binding, root);
		plant_emit_step(&binding, root + plant->outputs);
		plant_emit_lines(&binding, root + plant->outputs + plant->states);
		plant_emit_features(&binding, feature);
	} else {
		emit_bare(&dynamics->graph, plant, root, feature);
	}
	if (dynamics->graph.full)
		return fail(E2BIG, TOO_LARGE "a step has more than %d operations",
			    dynamics->graph.limit);

	ret = lower_entry(dynamics, HRPINN_ENTRY_STEP, root + plant->outputs - first, first);
	if (!ret)
		ret = lower_entry(dynamics, HRPINN_ENTRY_OUTPUT, root, plant->outputs - first);
	if (!ret)
		ret = lower_range(dynamics, feature, network ? plant->features : 0);
	if (!ret &&
	    reads_inputs(&dynamics->header, outputs, first ? outputs->first_ops : outputs->nodes))
		dynamics->header.flags |= HRPINN_PROGRAM_FEEDTHROUGH;
	return ret;
}

static int build(struct dynamics *dynamics, struct program *program)
{
	struct constants *constants = &dynamics->physics.constants;
	struct hrpinn_header *header = &dynamics->header;
	size_t given;
	int ret = count_signals(dynamics);

	if (ret)
		return ret;
	given = header->hidden + header->tunables;
	constants->first = (int)hrpinn_doubles(header).constants;
	describe_signals(dynamics);
	if (dynamics->plant->states)
		describe_start(dynamics);
	ret = lower_entries(dynamics) ?:
		      check_count((int)constants->count, HRPINN_MAX_REGISTERS, "constants");
	if (ret)
		return ret;

	header->constants = constants->count;
	dynamics->value =
		xreallocarray(dynamics->value, given + constants->count + 1, sizeof(double));
	for (size_t k = 0; k < constants->count; k++)
		dynamics->value[given + k] = constants->value[k];
	program->image = code_link_plant(header, dynamics->signal, dynamics->value, dynamics->entry,
					 &program->cost);
	return program->image ? 0 : -errno;
}

int dynamics_compile(const struct plant *plant, const struct network *network,
		     struct hrpinn_header header, struct program *program)
{
	struct dynamics dynamics = {
		.plant = plant,
		.header = header,
		.signal = NEW(struct hrpinn_signal, plant->states + plant->inputs + plant->outputs +
							    plant->parameters + 1),
		.line = NEW(struct delay_line, plant->lines + 1),
		.tunable = NEW(int, plant->parameters + 1),
		.value = NEW(double, plant->states + plant->parameters + 1),
	};
	int ret;

	graph_init(&dynamics.graph);
	dynamics.graph.limit = PLANT_MAX_STEP_NODES;
	dynamics.physics = (struct physics){ &dynamics.graph,  network,
					     &dynamics.header, dynamics.signal,
					     dynamics.tunable, .line = dynamics.line };
	ret = build(&dynamics, program);
	for (int e = 0; e < HRPINN_ENTRIES; e++)
		code_release(&dynamics.entry[e]);
	constants_release(&dynamics.physics.constants);
	graph_release(&dynamics.graph);
	free(dynamics.signal);
	free(dynamics.line);
	free(dynamics.tunable);
	free(dynamics.value);
	return ret;
}
