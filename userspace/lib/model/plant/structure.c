// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/base.h"
#include "model/plant/structure.h"

static void mark_signals(const struct plant_signal *signal, int count, bool *used)
{
	for (int i = 0; i < count; i++) {
		used[signal[i].node] = true;
		used[signal[i].start] |= signal[i].has_start;
	}
}

static void move_signals(struct plant_signal *signal, int count, const int *place)
{
	for (int i = 0; i < count; i++) {
		signal[i].node = place[signal[i].node];
		if (signal[i].has_start)
			signal[i].start = place[signal[i].start];
	}
}

void plant_prune(struct plant *plant)
{
	bool *used __autofree = NEW(bool, plant->nodes);
	int *place __autofree = NEW(int, plant->nodes);
	int kept = 0;

	used[GRAPH_ZERO] = true;
	used[GRAPH_ONE] = true;
	mark_signals(plant->state, plant->states, used);
	mark_signals(plant->output, plant->outputs, used);
	mark_signals(plant->feature, plant->features, used);
	for (int i = 0; i < plant->lines; i++)
		used[plant->line[i].node] = true;
	expr_mark_operands(plant->node, plant->nodes, used);
	for (int i = 0; i < plant->nodes; i++) {
		struct expr node = plant->node[i];

		place[i] = used[i] ? kept : -1;
		if (!used[i])
			continue;
		for (int k = 0; k < expr_operands(node.kind); k++)
			node.operand[k] = place[node.operand[k]];
		plant->node[kept++] = node;
	}
	plant->nodes = kept;
	move_signals(plant->state, plant->states, place);
	move_signals(plant->output, plant->outputs, place);
	move_signals(plant->feature, plant->features, place);
	move_signals(plant->residual, plant->residuals, place);
	for (int i = 0; i < plant->lines; i++)
		plant->line[i].node = place[plant->line[i].node];
}

void plant_take_graph(struct plant *plant, struct graph *graph)
{
	double least, most;

	plant->node = graph->node;
	plant->nodes = graph->nodes;
	plant->array = graph->array;
	plant->arrays = graph->arrays;
	free(graph->bucket);
	*graph = (struct graph){};
	plant->substeps = MAX(plant->substeps, 1);
	plant_prune(plant);
	plant_find_lines(plant, &least, &most);
}

void plant_drop_residual(struct plant *plant)
{
	if (!plant->residuals)
		return;
	for (int i = 0; i < plant->nodes; i++)
		if (plant->node[i].kind == EXPR_RESIDUAL)
			plant->node[i] = (struct expr){ .kind = EXPR_CONSTANT };
	plant->residuals = 0;
	plant->features = 0;
	plant->networks = 0;
	plant->untrained = true;
	plant_prune(plant);
}

static const struct plant_network *network_of(const struct plant *plant, int residual)
{
	const struct plant_network *network = plant->network;

	while (residual >= network->first_residual + network->residuals)
		network++;
	return network;
}

int *plant_levels(const struct plant *plant, const struct expr *node, int nodes)
{
	int *level = NEW(int, nodes);

	for (int i = 0; plant->networks && i < nodes; i++) {
		if (node[i].kind == EXPR_RESIDUAL)
			level[i] = network_of(plant, node[i].a)->level + 1;
		for (int k = 0; k < expr_operands(node[i].kind); k++)
			level[i] = MAX(level[i], level[node[i].operand[k]]);
	}
	return level;
}

/* For each node, a bit for each state that it depends on. The caller frees it. */
static uint64_t *state_dependencies(const struct plant *plant)
{
	uint64_t *needs = NEW(uint64_t, plant->nodes);

	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		if (node->kind == EXPR_STATE && !plant->state[node->a].discrete)
			needs[i] = 1ULL << node->a;
		if (node->kind == EXPR_RESIDUAL) {
			const struct plant_network *network = network_of(plant, node->a);

			for (int k = 0; k < network->features; k++)
				needs[i] |= needs[plant->feature[network->first_feature + k].node];
		}
		for (int k = 0; k < expr_operands(node->kind); k++)
			needs[i] |= needs[node->operand[k]];
	}
	return needs;
}

/*
 * A position's derivative depends on velocities only. In x' = p / m, p' = -k x either
 * state could be it: those of the plain form x' = v choose first, then the order declared.
 */
void plant_find_positions(struct plant *plant)
{
	uint64_t *needs __autofree = state_dependencies(plant);
	uint64_t positions = 0, velocities = 0;

	for (int plain = 1; plain >= 0; plain--) {
		for (int i = 0; i < plant->states; i++) {
			struct plant_signal *state = &plant->state[i];
			uint64_t self = 1ULL << i, sources = needs[state->node];

			if (state->discrete ||
			    (plain && plant->node[state->node].kind != EXPR_STATE))
				continue;
			if (!sources || (sources & (positions | self)) || (velocities & self))
				continue;
			state->position = true;
			positions |= self;
			velocities |= sources;
		}
	}
}

/* A matrix that jumps may skip its singular point, and a choice may step round it. */
void plant_find_smooth_pivots(struct plant *plant)
{
	bool *jumps __autofree = NEW(bool, plant->nodes),
		    *guarded __autofree = NEW(bool, plant->nodes);

	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		jumps[i] = node->kind == EXPR_SIGN || node->kind == EXPR_FLOOR ||
			   node->kind == EXPR_LESS || node->kind == EXPR_ATAN2;
		for (int k = 0; k < expr_operands(node->kind); k++)
			jumps[i] |= jumps[node->operand[k]];
		guarded[i] = node->kind == EXPR_SELECT;
	}
	expr_mark_operands(plant->node, plant->nodes, guarded);
	for (int i = 0; i < plant->nodes; i++)
		if (plant->node[i].kind == EXPR_PIVOT)
			plant->node[i].index = !jumps[i] && !guarded[i];
}

bool plant_is_position(const struct plant *plant, int state)
{
	return plant->state[state].position;
}
