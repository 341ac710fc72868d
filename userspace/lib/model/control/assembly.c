// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "model/control/assembly.h"

void assembly_init(struct assembly *assembly, double step)
{
	graph_init(&assembly->graph);
	assembly->graph.limit = PLANT_MAX_STEP_NODES;
	assembly->plant = NEW(struct plant, 1);
	assembly->plant->step = step;
	assembly->plant->integrator = INTEGRATOR_EULER;
	assembly->plant->substeps = 1;
	assembly->plant->outputs_first = true;
}

void assembly_release(struct assembly *assembly)
{
	for (int k = 0; k < assembly->parts; k++) {
		free(assembly->part[k].parameter);
		free(assembly->part[k].feature);
	}
	graph_release(&assembly->graph);
	plant_free(assembly->plant);
}

int assembly_tunable(struct assembly *assembly, const struct plant_parameter *parameter)
{
	struct plant *plant = assembly->plant;
	struct plant_parameter *added = APPEND(plant->parameter, plant->parameters);

	*added = *parameter;
	added->tunable = true;
	return graph_leaf(&assembly->graph, EXPR_PARAMETER, plant->parameters - 1);
}

struct part *assembly_part(struct assembly *assembly, const struct model *model)
{
	struct part *part = &assembly->part[assembly->parts];
	int count = model->plant ? model->plant->parameters : 0;

	*part = (struct part){ model, assembly->parts, NEW(int, count + 1), NULL };
	for (int k = assembly->parts++; k--;)
		if (assembly->part[k].model == model)
			part->net = k;
	for (int i = 0; i < count; i++)
		part->parameter[i] =
			graph_constant(&assembly->graph, model->plant->parameter[i].value);
	return part;
}

void part_keep_tunables(struct assembly *assembly, struct part *part,
			const struct selection *except)
{
	const struct plant *plant = part->model->plant;

	for (int i = 0; plant && i < plant->parameters; i++)
		if (plant->parameter[i].tunable && !(except && selection_place(except, i) >= 0))
			part->parameter[i] = assembly_tunable(assembly, &plant->parameter[i]);
}

struct plant_binding part_binding(struct assembly *assembly, const struct part *part,
				  const int *state, const int *input)
{
	return (struct plant_binding){
		.graph = &assembly->graph,
		.plant = part->model->plant,
		.state = state,
		.input = input,
		.parameter = part->parameter,
		.net = part->net,
	};
}

void part_watch_range(struct part *part, const struct plant_binding *binding)
{
	if (!part->model->net || part->feature)
		return;
	part->feature = NEW(int, part->model->net->in);
	plant_emit_features(binding, part->feature);
}

static void set_signal(struct plant_signal *signal, const char *stem, const char *suffix, int node,
		       unsigned int flags)
{
	*signal = (struct plant_signal){ .node = node, .flags = flags };
	snprintf(signal->name, sizeof(signal->name), "%.*s%s",
		 (int)(sizeof(signal->name) - 1 - strlen(suffix)), stem, suffix);
}

int assembly_input(struct assembly *assembly, const char *name, unsigned int flags)
{
	struct plant *plant = assembly->plant;
	int node = graph_leaf(&assembly->graph, EXPR_INPUT, plant->inputs);

	set_signal(APPEND(plant->input, plant->inputs), name, "", node, flags);
	return node;
}

void assembly_output(struct assembly *assembly, const char *stem, const char *suffix, int node,
		     unsigned int flags)
{
	struct plant *plant = assembly->plant;

	set_signal(APPEND(plant->output, plant->outputs), stem, suffix, node, flags);
}

int assembly_state(struct assembly *assembly, const struct plant_signal *like, int start,
		   bool hidden)
{
	struct plant *plant = assembly->plant;
	int node = graph_leaf(&assembly->graph, EXPR_STATE, plant->states);
	struct plant_signal *state = APPEND(plant->state, plant->states);

	set_signal(state, like->name, "", node, 0);
	state->hidden = hidden;
	state->discrete = true;
	state->has_start = hidden || like->has_start || start != GRAPH_ZERO;
	state->start = start;
	if (!hidden) {
		state->limit = like->limit;
		state->low = like->low;
		state->high = like->high;
	}
	return node;
}

int assembly_memory(struct assembly *assembly, double start)
{
	return assembly_state(assembly, &(struct plant_signal){ .name = "memory" },
			      graph_constant(&assembly->graph, start), true);
}

int assembly_started(struct assembly *assembly)
{
	if (!assembly->started) {
		assembly->started = assembly_memory(assembly, 0);
		assembly_next(assembly, assembly->started, GRAPH_ONE);
	}
	return assembly->started;
}

void assembly_next(struct assembly *assembly, int state, int next)
{
	if (!assembly->graph.full)
		assembly->plant->state[assembly->graph.node[state].a].node = next;
}

/* The parts' networks as one, side by side, and where each has its inputs and outputs. */
struct joined {
	struct model model;
	int first_in[ASSEMBLY_MAX_PARTS], first_out[ASSEMBLY_MAX_PARTS];
	int inputs;
	int *idle; /* for each input, a constant within its range */
};

static int join_networks(struct assembly *assembly, struct joined *joined)
{
	struct plant *plant = assembly->plant;
	struct model *model = &joined->model;
	const struct net *net[ASSEMBLY_MAX_PARTS];
	int nets = 0, in = 0, out = 0;

	for (int k = 0; k < assembly->parts; k++) {
		const struct part *part = &assembly->part[k];

		if (!part->model->net || part->net != k)
			continue;
		net[nets++] = part->model->net;
		joined->first_in[k] = in;
		joined->first_out[k] = out;
		for (int i = 0; i < part->model->net->in; i++) {
			const struct port *port = &part->model->in[i];
			double within = fmin(fmax(port->offset, port->low), port->high);

			*APPEND(model->in, in) = *port;
			*APPEND(joined->idle, joined->inputs) =
				graph_constant(&assembly->graph, within);
			set_signal(APPEND(plant->feature, plant->features), port->name, "",
				   part->feature ? part->feature[i] : joined->idle[in - 1], 0);
		}
		for (int j = 0; j < part->model->net->out; j++) {
			*APPEND(model->out, out) = part->model->out[j];
			set_signal(APPEND(plant->residual, plant->residuals),
				   part->model->out[j].name, "", GRAPH_ZERO, 0);
		}
	}
	if (nets)
		model->net = nets == 1 ? net_copy(net[0]) : net_join(net, nets);
	return nets && !model->net ? -errno : 0;
}

/* The branches that a call does not use get constants, and the compiler drops them. */
static int joined_call(struct graph *graph, const struct joined *joined, int call, const int *moved)
{
	int count = joined->inputs, first = joined->first_in[graph->node[call].index];
	int *argument __autofree = xmemdup(joined->idle, count * sizeof(int));

	for (int k = expr_arguments(graph->node, call, argument + first); k--;)
		argument[first + k] = moved[argument[first + k]];
	return graph_call(graph, 0, argument, count);
}

static int joined_index(const struct assembly *assembly, const struct joined *joined,
			const struct expr *node)
{
	int part = assembly->graph.node[node->a].index, in = assembly->part[part].model->net->in;

	if (node->kind == EXPR_RESULT)
		return joined->first_out[part] + node->index;
	return (joined->first_out[part] + node->index / in) * joined->inputs +
	       joined->first_in[part] + node->index % in;
}

/* Moves the hidden states behind the others, and gives each state's new place. */
static int *sort_states(struct plant *plant)
{
	struct plant_signal *sorted = NEW(struct plant_signal, plant->states + 1);
	int *place = NEW(int, plant->states + 1), count = 0;

	for (int hidden = 0; hidden < 2; hidden++) {
		for (int i = 0; i < plant->states; i++) {
			if (plant->state[i].hidden != hidden)
				continue;
			place[i] = count;
			sorted[count++] = plant->state[i];
		}
	}
	free(plant->state);
	plant->state = sorted;
	return place;
}

/* Rewrites what the signals need, with the states in their places and the calls joined. */
static void renumber(struct assembly *assembly, const struct joined *joined)
{
	struct graph *graph = &assembly->graph;
	struct plant *plant = assembly->plant;
	int *place __autofree = sort_states(plant), nodes = graph->nodes;
	int *moved __autofree = NEW(int, nodes);
	bool *used __autofree = NEW(bool, nodes);
	struct plant_signal *const list[] = { plant->state, plant->output, plant->feature };
	const int length[] = { plant->states, plant->outputs, plant->features };

	for (size_t l = 0; l < ARRAY_SIZE(list); l++)
		for (int i = 0; i < length[l]; i++)
			used[list[l][i].node] = true;
	expr_mark_operands(graph->node, nodes, used);
	for (int n = 0; n < nodes; n++) {
		struct expr node = graph->node[n];

		if (!used[n] || node.kind == EXPR_LIST)
			continue;
		if (node.kind == EXPR_CALL) {
			moved[n] = joined_call(graph, joined, n, moved);
			continue;
		}
		if (node.kind == EXPR_STATE)
			node.a = place[node.a];
		if (node.kind == EXPR_RESULT || node.kind == EXPR_PARTIAL)
			node.index = joined_index(assembly, joined, &node);
		for (int k = 0; k < expr_operands(node.kind); k++)
			node.operand[k] = moved[node.operand[k]];
		moved[n] = graph_intern(graph, node);
	}
	for (size_t l = 0; l < ARRAY_SIZE(list); l++)
		for (int i = 0; i < length[l]; i++)
			list[l][i].node = moved[list[l][i].node];
}

static int check_unique(const struct plant_signal *signal, int count, const char *kind)
{
	for (int i = 0; i < count; i++)
		if (!signal[i].hidden && find_signal(signal, i, signal[i].name) >= 0)
			return fail(EINVAL, "two %s would be named %s; rename one of them", kind,
				    signal[i].name);
	return 0;
}

static int check_names(const struct plant *plant)
{
	for (int i = 0; i < plant->parameters; i++)
		for (int k = 0; k < i; k++)
			if (!strcmp(plant->parameter[i].name, plant->parameter[k].name))
				return fail(
					EINVAL,
					"two tunable parameters would be named %s; rename one of them",
					plant->parameter[i].name);
	return check_unique(plant->state, plant->states, "states")	   ?:
		       check_unique(plant->input, plant->inputs, "inputs") ?:
		       check_unique(plant->output, plant->outputs, "outputs");
}

struct hrpinn_model *assembly_finish(struct assembly *assembly, const char *origin)
{
	struct joined joined = {};
	struct model *model;
	int ret = join_networks(assembly, &joined);

	if (!ret && !assembly->graph.full)
		renumber(assembly, &joined);
	if (!ret && assembly->graph.full)
		ret = fail(E2BIG, "a step would take more than %d operations",
			   PLANT_MAX_STEP_NODES);
	ret = ret ?: check_names(assembly->plant);
	free(joined.idle);
	model = xmemdup(&joined.model, sizeof(*model));
	if (ret) {
		model_free(model);
		errno = -ret;
		return NULL;
	}
	plant_take_graph(assembly->plant, &assembly->graph);
	model->plant = assembly->plant;
	assembly->plant = NULL;
	assembly->graph = (struct graph){};
	return model_wrap(model, origin);
}
