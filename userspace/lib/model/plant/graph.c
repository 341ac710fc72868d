// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A plant's equations as a graph: their values, and what depends on what. */
#include <math.h>

#include "model/plant/parser.h"

double expr_apply(enum expr_kind kind, double a, double b)
{
	switch (kind) {
	case EXPR_NEG:
		return -a;
	case EXPR_SQRT:
		return sqrt(a);
	case EXPR_ABS:
		return fabs(a);
	case EXPR_SIGN:
		return a == 0 || isnan(a) ? a : copysign(1, a);
	case EXPR_SIN:
		return sin(a);
	case EXPR_COS:
		return cos(a);
	case EXPR_TANH:
		return tanh(a);
	case EXPR_EXP:
		return exp(a);
	case EXPR_LOG:
		return log(a);
	case EXPR_ADD:
		return a + b;
	case EXPR_SUB:
		return a - b;
	case EXPR_MUL:
		return a * b;
	case EXPR_DIV:
		return a / b;
	case EXPR_POW:
		/* Squares and cubes are most powers, and pow() would be half of a trainer's time. */
		return b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b);
	case EXPR_MIN:
		return a < b || isnan(a) ? a : b;
	case EXPR_MAX:
		return a > b || isnan(a) ? a : b;
	default:
		return NAN;
	}
}

void plant_evaluate(const struct plant *plant, const double *state, const double *input, int first,
		    int end, double *value)
{
	for (int i = first; i < end; i++) {
		const struct expr *node = &plant->node[i];

		if (node->kind >= EXPR_NEG)
			value[i] = expr_apply(node->kind, value[node->a], value[node->b]);
		else if (node->kind == EXPR_CONSTANT)
			value[i] = node->value;
		else if (node->kind == EXPR_STATE)
			value[i] = state[node->a];
		else if (node->kind == EXPR_INPUT)
			value[i] = input[node->a];
		else if (node->kind == EXPR_PARAMETER)
			value[i] = plant->parameter[node->a].value;
	}
}

static void mark_signals(const struct plant_signal *signal, int count, bool *used)
{
	for (int i = 0; i < count; i++)
		used[signal[i].node] = true;
}

static void move_signals(struct plant_signal *signal, int count, const int *place)
{
	for (int i = 0; i < count; i++)
		signal[i].node = place[signal[i].node];
}

/* Removes the nodes that nothing needs. A residual among them is left with node -1. */
void plant_prune(struct plant *plant)
{
	bool *used __autofree = NEW(bool, plant->nodes);
	int *place __autofree = NEW(int, plant->nodes);
	int kept = 0;

	mark_signals(plant->state, plant->states, used);
	mark_signals(plant->output, plant->outputs, used);
	mark_signals(plant->feature, plant->features, used);
	for (int i = plant->nodes - 1; i >= 0; i--) {
		if (used[i] && plant->node[i].kind >= EXPR_NEG)
			used[plant->node[i].a] = true;
		if (used[i] && plant->node[i].kind >= EXPR_ADD)
			used[plant->node[i].b] = true;
	}
	for (int i = 0; i < plant->nodes; i++) {
		struct expr node = plant->node[i];

		place[i] = used[i] ? kept : -1;
		if (!used[i])
			continue;
		if (node.kind >= EXPR_NEG)
			node.a = place[node.a];
		if (node.kind >= EXPR_ADD)
			node.b = place[node.b];
		plant->node[kept++] = node;
	}
	plant->nodes = kept;
	move_signals(plant->state, plant->states, place);
	move_signals(plant->output, plant->outputs, place);
	move_signals(plant->feature, plant->features, place);
	move_signals(plant->residual, plant->residuals, place);
	plant->first_residual = plant->residuals ? plant->residual[0].node : kept;
}

void plant_drop_residual(struct plant *plant)
{
	if (!plant->residuals)
		return;
	for (int i = 0; i < plant->residuals; i++)
		plant->node[plant->residual[i].node] = (struct expr){ .kind = EXPR_CONSTANT };
	plant->residuals = 0;
	plant->features = 0;
	plant->untrained = true;
	plant_prune(plant);
}

/* For each node, a bit for each state that it depends on. The caller frees it. */
static uint32_t *state_dependencies(const struct plant *plant)
{
	uint32_t *needs = NEW(uint32_t, plant->nodes);

	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		if (node->kind == EXPR_STATE)
			needs[i] = 1U << node->a;
		if (node->kind == EXPR_RESIDUAL)
			for (int k = 0; k < plant->features; k++)
				needs[i] |= needs[plant->feature[k].node];
		if (node->kind >= EXPR_NEG)
			needs[i] = needs[node->a];
		if (node->kind >= EXPR_ADD)
			needs[i] |= needs[node->b];
	}
	return needs;
}

/*
 * A position's derivative depends on velocities only. In x' = p / m, p' = -k x either
 * state could be it: those of the plain form x' = v choose first, then the order declared.
 */
void plant_find_positions(struct plant *plant)
{
	uint32_t *needs __autofree = state_dependencies(plant);
	uint32_t positions = 0, velocities = 0;

	for (int plain = 1; plain >= 0; plain--) {
		for (int i = 0; i < plant->states; i++) {
			struct plant_signal *state = &plant->state[i];
			uint32_t self = 1U << i, sources = needs[state->node];

			if (plain && plant->node[state->node].kind != EXPR_STATE)
				continue;
			if (!sources || (sources & (positions | self)) || (velocities & self))
				continue;
			state->position = true;
			positions |= self;
			velocities |= sources;
		}
	}
}

bool plant_is_position(const struct plant *plant, int state)
{
	return plant->state[state].position;
}
