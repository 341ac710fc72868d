// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Joins a controller to a model. A period senses, corrects, commands, and only then predicts:
 *
 *	sensors or simulated plant --> filter --> controller --> commands
 *	                                  ^--------- model <--------'
 *
 * Sensors are read before the commands are written, so they see those of the period before.
 */
#include <string.h>

#include "model/control/filter.h"
#include "support/entry.h"

#define DEFAULT_FADE_STEPS 50
#define MAX_SIGNALS NET_MAX_WIDTH /* of a controller, on either side */
#define LEHMER_MODULUS 2147483647

/* Every int but the counts is a node. */
struct joint {
	struct assembly *assembly;
	const struct hrpinn_controller_options *options;
	const struct hrpinn_model *model, *controller;
	const struct hrpinn_model *simulated; /* NULL if sensors feed the filter */
	struct part *plant, *law;
	struct filter *filter;
	struct rng rng;
	int inputs, commands;
	const char *input_name[MAX_SIGNALS], *command_name[MAX_SIGNALS];
	int input[MAX_SIGNALS], command[MAX_SIGNALS], last[MAX_SIGNALS];
	int memory[PLANT_MAX_STATES]; /* the controller's states */
	int truth[FILTER_MAX_SENSORS]; /* the simulated plant's states and outputs */
};

static const struct plant *plant_of(const struct hrpinn_model *model)
{
	return model->model->plant;
}

static void list_signals(struct joint *joint)
{
	const struct model *law = joint->controller->model;

	joint->inputs = law->plant ? law->plant->inputs : law->net->in;
	joint->commands = law->plant ? law->plant->outputs : law->net->out;
	for (int i = 0; i < joint->inputs; i++)
		joint->input_name[i] = law->plant ? law->plant->input[i].name : law->in[i].name;
	for (int j = 0; j < joint->commands; j++)
		joint->command_name[j] = law->plant ? law->plant->output[j].name : law->out[j].name;
}

static int command_for(const struct joint *joint, const char *name)
{
	for (int j = 0; j < joint->commands; j++)
		if (!strcmp(joint->command_name[j], name))
			return j;
	return -1;
}

static int check_step(const struct hrpinn_model *other, const struct hrpinn_model *model)
{
	double step = plant_of(model)->step;

	if (!plant_of(other) || fabs(plant_of(other)->step - step) <= 1e-9 * step)
		return 0;
	return fail(EINVAL, "%s has a step of %.9g s; expected that of %s, %.9g s", other->origin,
		    plant_of(other)->step, model->origin, step);
}

static int check_commands(const struct joint *joint, const struct hrpinn_model *driven)
{
	const struct plant *plant = plant_of(driven);
	const char *origin = joint->controller->origin, *name[PLANT_MAX_INPUTS] = {};

	if (!plant->inputs)
		return fail(EINVAL, "%s has no input for a controller to command", driven->origin);
	for (int i = 0; i < plant->inputs; i++)
		name[i] = plant->input[i].name;
	if (!joint->commands)
		return fail(EINVAL,
			    "%s has no output; expected one named after an input, such as %s",
			    origin, name[0]);
	for (int j = 0; j < joint->commands; j++) {
		const char *command = joint->command_name[j];

		if (command_for(joint, command) != j)
			return fail(EINVAL, "%s has two outputs named %s", origin, command);
		if (find_signal(plant->input, plant->inputs, command) < 0)
			return fail(
				EINVAL,
				"%s has the output %s, but %s has no such input; the nearest is %s",
				origin, command, driven->origin,
				nearest_name(command, name, plant->inputs));
	}
	return 0;
}

static int check_fit(const struct joint *joint)
{
	const struct plant *law = plant_of(joint->controller);
	int ret = need_described_plant(joint->model);

	if (!ret && law && !law->text)
		return need_described_plant(joint->controller);
	ret = ret ?: check_commands(joint, joint->model);
	ret = ret ?: check_step(joint->controller, joint->model);
	if (ret || !joint->simulated)
		return ret;
	ret = need_described_plant(joint->simulated);
	ret = ret ?: check_commands(joint, joint->simulated);
	return ret ?: check_step(joint->simulated, joint->model);
}

/* An input of the result, which all who name it share. */
static int outside(struct joint *joint, const char *name)
{
	const struct plant *result = joint->assembly->plant;
	int i = find_signal(result->input, result->inputs, name);

	return i < 0 ? assembly_input(joint->assembly, name, 0) : result->input[i].node;
}

/* The inputs of @plant, under the commands @command. */
static void drive(struct joint *joint, const struct plant *plant, const int *command, int *input)
{
	for (int i = 0; i < plant->inputs; i++) {
		int j = command_for(joint, plant->input[i].name);

		input[i] = j < 0 ? outside(joint, plant->input[i].name) : command[j];
	}
}

/* Lehmer's generator, whose products are exact in a double. Gives a number in (0, 1). */
static int uniform(struct joint *joint, double multiplier)
{
	struct graph *graph = &joint->assembly->graph;
	double seed = (double)(1 + rng_next(&joint->rng) % (LEHMER_MODULUS - 1));
	int state = assembly_memory(joint->assembly, seed);
	int product = graph_scale(graph, multiplier, state);
	int quotient =
		graph_unary(graph, EXPR_FLOOR, graph_scale(graph, 1.0 / LEHMER_MODULUS, product));

	assembly_next(joint->assembly, state,
		      graph_sub(graph, product, graph_scale(graph, LEHMER_MODULUS, quotient)));
	return graph_scale(graph, 1.0 / LEHMER_MODULUS, state);
}

/* The Box-Muller transform. */
static int gaussian(struct joint *joint)
{
	struct graph *graph = &joint->assembly->graph;
	int logarithm = graph_unary(graph, EXPR_LOG, uniform(joint, 48271));
	int radius = graph_unary(graph, EXPR_SQRT, graph_scale(graph, -2, logarithm));
	int angle = graph_scale(graph, 2 * M_PI, uniform(joint, 69621));

	return graph_mul(graph, radius, graph_unary(graph, EXPR_COS, angle));
}

/* What a sensor on the simulated plant's @name reads. Gives a node, or an error. */
static int sensed(struct joint *joint, const char *name, int sensor)
{
	int i = find_measurable(plant_of(joint->simulated), name);
	double sd = figure_or(joint->options->sensor_noise, sensor, 0);
	struct graph *graph = &joint->assembly->graph;

	if (i < 0)
		return fail(EINVAL, "%s has no state or output %s to measure",
			    joint->simulated->origin, name);
	if (check_figure("sensor noise", name, sd, true))
		return -EINVAL;
	if (sd == 0)
		return joint->truth[i];
	return graph_add(graph, joint->truth[i], graph_scale(graph, sd, gaussian(joint)));
}

static void start_plant(struct joint *joint)
{
	const struct plant *plant = plant_of(joint->simulated);
	int start[PLANT_MAX_STATES], input[PLANT_MAX_INPUTS] = {};
	struct plant_binding binding;

	joint->plant = assembly_part(joint->assembly, joint->simulated->model);
	if (!joint->options->filter)
		part_keep_tunables(joint->assembly, joint->plant, NULL);
	drive(joint, plant, joint->last, input);
	binding = part_binding(joint->assembly, joint->plant, joint->truth, input);
	plant_emit_start(&binding, start);
	for (int i = 0; i < plant->states; i++)
		joint->truth[i] =
			assembly_state(joint->assembly, &plant->state[i], start[i], false);
	plant_emit_outputs(&binding, joint->truth + plant->states);
}

static void step_plant(struct joint *joint)
{
	int input[PLANT_MAX_INPUTS] = {}, next[PLANT_MAX_STATES], output[PLANT_MAX_OUTPUTS];
	struct plant_binding binding =
		part_binding(joint->assembly, joint->plant, joint->truth, input);

	drive(joint, binding.plant, joint->command, input);
	plant_emit_outputs(&binding, output);
	plant_emit_step(&binding, next);
	part_watch_range(joint->plant, &binding);
	for (int j = 0; j < binding.plant->outputs; j++)
		assembly_output(joint->assembly, binding.plant->output[j].name, "", output[j], 0);
	for (int i = 0; i < binding.plant->states; i++)
		assembly_next(joint->assembly, joint->truth[i], next[i]);
}

/* The place of @name among the estimated parameters, or -1. */
static int find_estimated(const struct joint *joint, const char *name)
{
	const struct filter_design *design = joint->filter ? joint->filter->design : NULL;

	return design ? find_signal(design->state, design->states, name) : -1;
}

/* Adds the set points, which come before the measurements. */
static void read_outside(struct joint *joint)
{
	int input[PLANT_MAX_INPUTS];

	drive(joint, plant_of(joint->model), joint->last, input);
	for (int i = 0; i < joint->inputs; i++) {
		const char *name = joint->input_name[i];
		int j = command_for(joint, name);

		if (j >= 0)
			joint->input[i] = joint->last[j];
		else if (find_measurable(plant_of(joint->model), name) < 0 &&
			 find_estimated(joint, name) < 0)
			joint->input[i] = outside(joint, name);
	}
}

static int read_plant(struct joint *joint)
{
	for (int i = 0; i < joint->inputs; i++) {
		int signal = find_measurable(plant_of(joint->model), joint->input_name[i]);

		if (signal >= 0)
			joint->input[i] = sensed(joint, joint->input_name[i], signal);
		if (joint->input[i] < 0)
			return joint->input[i];
	}
	return 0;
}

static int read_estimates(struct joint *joint)
{
	int sample[FILTER_MAX_SENSORS], input[PLANT_MAX_INPUTS], output[PLANT_MAX_OUTPUTS];
	const struct selection *measured = &joint->filter->design->measured;
	const struct plant *plant = plant_of(joint->model);
	struct plant_binding binding;

	for (int j = 0; j < measured->count; j++) {
		const char *name = measurable(plant, measured->index[j])->name;

		sample[j] = joint->simulated ?
				    sensed(joint, name, j) :
				    assembly_input(joint->assembly, name, HRPINN_SIGNAL_OPTIONAL);
		if (sample[j] < 0)
			return sample[j];
	}
	drive(joint, plant, joint->last, input);
	filter_correct(joint->filter, input, sample);
	binding = filter_binding(joint->filter, input);
	plant_emit_outputs(&binding, output);
	for (int i = 0; i < joint->inputs; i++) {
		int state = find_estimated(joint, joint->input_name[i]);
		int j = find_signal(plant->output, plant->outputs, joint->input_name[i]);

		if (state >= 0 || j >= 0)
			joint->input[i] = state >= 0 ? joint->filter->x[state] : output[j];
	}
	return 0;
}

static void run_policy(struct joint *joint)
{
	struct graph *graph = &joint->assembly->graph;
	int call = graph_call(graph, joint->law->net, joint->input, joint->inputs);

	joint->law->feature = xmemdup(joint->input, joint->inputs * sizeof(int));
	for (int j = 0; j < joint->commands; j++)
		joint->command[j] = graph_node(
			graph, (struct expr){ .kind = EXPR_RESULT, .a = call, .index = j });
}

static void run_description(struct joint *joint)
{
	struct plant_binding binding =
		part_binding(joint->assembly, joint->law, joint->memory, joint->input);
	int start[PLANT_MAX_STATES], next[PLANT_MAX_STATES];

	part_keep_tunables(joint->assembly, joint->law, NULL);
	plant_emit_start(&binding, start);
	for (int i = 0; i < binding.plant->states; i++)
		joint->memory[i] = assembly_state(joint->assembly, &binding.plant->state[i],
						  start[i], joint->options->simulate);
	plant_emit_outputs(&binding, joint->command);
	plant_emit_step(&binding, next);
	part_watch_range(joint->law, &binding);
	for (int i = 0; i < binding.plant->states; i++)
		assembly_next(joint->assembly, joint->memory[i], next[i]);
}

/* FNV-1a, over all that has been written so far: a number that tells programs apart. */
static double identity_of(const struct assembly *assembly)
{
	const uint64_t prime = 0x100000001b3;
	uint64_t hash = 0xcbf29ce484222325, bits;

	for (int n = 0; n < assembly->graph.nodes; n++) {
		const struct expr *node = &assembly->graph.node[n];
		const double field[] = { node->kind, node->a, node->b, node->c, node->value };
		unsigned char byte[sizeof(field)];

		memcpy(byte, field, sizeof(field));
		for (size_t k = 0; k < sizeof(byte); k++)
			hash = (hash ^ byte[k]) * prime;
	}
	for (int k = 0; k < assembly->parts; k++) {
		const struct model *model = assembly->part[k].model;
		char *text __autofree = model->plant ? plant_text(model->plant) : xstrdup("");

		bits = model->net ? net_digest(model->net) : 0;
		for (const char *c = text; *c; c++)
			hash = (hash ^ (unsigned char)*c) * prime;
		hash = (hash ^ bits) * prime;
	}
	return (double)(1 + (hash >> 16));
}

/*
 * Bumpless transfer. The carried values say which program ran last. After a swap, each command
 * starts where the old one was: the difference is added, and fades to nothing. Feedback keeps its
 * full gain meanwhile, but the sum stays between the old command and the new, so within their limits.
 */
static void fade_in(struct joint *joint, double steps)
{
	struct assembly *assembly = joint->assembly;
	struct graph *graph = &assembly->graph;
	double identity = identity_of(assembly);
	int ran = assembly_memory(assembly, identity), left = assembly_memory(assembly, 0);
	int mine = graph_constant(graph, identity), swapped, share;

	swapped = graph_above(graph, graph_unary(graph, EXPR_ABS, graph_sub(graph, ran, mine)), 0);
	share = graph_select(graph, swapped, GRAPH_ONE, left);
	assembly_next(assembly, ran, mine);
	assembly_next(assembly, left,
		      graph_binary(graph, EXPR_MAX, GRAPH_ZERO,
				   graph_sub(graph, share, graph_constant(graph, 1 / steps))));
	for (int j = 0; j < joint->commands; j++) {
		int held = assembly_memory(assembly, 0), gap = assembly_memory(assembly, 0);
		int wanted = joint->command[j], sum;
		int old = graph_select(graph, swapped, joint->last[j], held);
		int offset = graph_select(graph, swapped, graph_sub(graph, old, wanted), gap);

		assembly_next(assembly, held, old);
		assembly_next(assembly, gap, offset);
		sum = graph_add_product(graph, wanted, share, offset);
		sum = graph_binary(graph, EXPR_MAX, sum,
				   graph_binary(graph, EXPR_MIN, old, wanted));
		joint->command[j] = graph_binary(graph, EXPR_MIN, sum,
						 graph_binary(graph, EXPR_MAX, old, wanted));
	}
}

/* In the order of the model's inputs, so that any controller of those inputs can take over. */
static void sort_commands(struct joint *joint, const int *from, const char *const *names)
{
	for (int j = 0; j < joint->commands; j++)
		joint->command[command_for(joint, names[j])] = from[j];
}

static void run_controller(struct joint *joint, const char *const *names)
{
	int given[PLANT_MAX_INPUTS];

	joint->law = assembly_part(joint->assembly, joint->controller->model);
	if (plant_of(joint->controller))
		run_description(joint);
	else
		run_policy(joint);
	memcpy(given, joint->command, joint->commands * sizeof(*given));
	sort_commands(joint, given, names);
}

static void publish(struct joint *joint)
{
	const struct plant *law = plant_of(joint->controller);
	int input[PLANT_MAX_INPUTS];

	if (joint->simulated)
		step_plant(joint);
	for (int j = 0; j < joint->commands; j++) {
		assembly_output(joint->assembly, joint->command_name[j], "", joint->command[j], 0);
		assembly_next(joint->assembly, joint->last[j], joint->command[j]);
	}
	for (int i = 0; law && joint->options->simulate && i < law->states; i++)
		assembly_output(joint->assembly, law->state[i].name, "", joint->memory[i], 0);
	if (!joint->filter)
		return;
	drive(joint, plant_of(joint->model), joint->command, input);
	filter_publish(joint->filter, input);
	filter_predict(joint->filter, input, NULL);
	filter_carry(joint->filter);
}

static int join(struct joint *joint, const struct filter_design *design)
{
	const struct plant *plant = plant_of(joint->model);
	const char *names[PLANT_MAX_INPUTS + 1] = {};
	double fade = joint->options->fade;
	int ret;

	memcpy(names, joint->command_name, joint->commands * sizeof(*names));
	for (int i = 0, j = 0; i < plant->inputs; i++) {
		if (name_index(plant->input[i].name, names) < 0)
			continue;
		joint->last[j] = assembly_memory(joint->assembly, 0);
		joint->command_name[j++] = plant->input[i].name;
	}
	if (joint->simulated)
		start_plant(joint);
	if (design)
		joint->filter = filter_create(joint->assembly, design, joint->options->simulate);
	read_outside(joint);
	ret = design ? read_estimates(joint) : read_plant(joint);
	if (ret)
		return ret;
	run_controller(joint, names);
	if (!joint->options->simulate)
		fade_in(joint, fade == 0 ? DEFAULT_FADE_STEPS : fmax(fade / plant->step, 1));
	publish(joint);
	free(joint->filter);
	joint->filter = NULL;
	return 0;
}

struct hrpinn_model *hrpinn_model_with_controller(const struct hrpinn_model *model,
						  const struct hrpinn_model *controller,
						  const struct hrpinn_controller_options *options)
{
	static const struct hrpinn_controller_options defaults;
	struct filter_design *design __autofree = NULL;
	struct joint *joint __autofree = NULL;
	ASSEMBLY(assembly);

	LIBRARY_ENTRY(NULL);
	options = options ?: &defaults;
	if (!options->simulate && (options->plant || options->sensor_noise)) {
		hrpinn_error_set(EINVAL, "a true plant and sensor noise need a simulation");
		return NULL;
	}
	joint = NEW(struct joint, 1);
	joint->assembly = &assembly;
	joint->options = options;
	joint->model = model;
	joint->controller = controller;
	joint->rng = rng_seed(options->seed, 0);
	if (options->simulate || !options->filter)
		joint->simulated = options->plant ?: model;
	list_signals(joint);
	if (check_fit(joint) || check_figure("fade", "the commands", options->fade, true))
		return NULL;
	design = options->filter ? NEW(struct filter_design, 1) : NULL;
	if (design && filter_design(design, model, options->filter))
		return NULL;
	assembly_init(&assembly, plant_of(model)->step);
	if (!join(joint, design))
		return assembly_finish(&assembly, model->origin);
	free(joint->filter);
	return NULL;
}
