// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The integrators follow plant/integrate.c, with values in place of numbers. */
#include <math.h>

#include "model/compile/dynamics.h"

struct dynamics {
	const struct plant *plant;
	const struct network *network;
	struct lowering *lowering;
	int *value; /* of each node of the plant */
	int input[PLANT_MAX_INPUTS];
	int feature[PLANT_MAX_FEATURES], residual[PLANT_MAX_RESIDUALS];
};

static int lower_expr(struct dynamics *dynamics, const struct expr *node, const int *state)
{
	struct lowering *lowering = dynamics->lowering;

	switch (node->kind) {
	case EXPR_CONSTANT:
		return lower_constant(lowering, node->value);
	case EXPR_STATE:
		return state[node->a];
	case EXPR_INPUT:
		return dynamics->input[node->a];
	case EXPR_PARAMETER:
		return lower_constant(lowering, dynamics->plant->parameter[node->a].value);
	case EXPR_RESIDUAL:
		return dynamics->network ? dynamics->residual[node->a] :
					   lower_constant(lowering, 0);
	default:
		return lower_operator(lowering, node->kind, dynamics->value[node->a],
				      dynamics->value[node->kind < EXPR_ADD ? node->a : node->b]);
	}
}

/* A ReLU would turn a feature that is NaN into zero, so a computed one is checked first. */
static void lower_residuals(struct dynamics *dynamics)
{
	const struct plant *plant = dynamics->plant;
	int checked[PLANT_MAX_FEATURES];

	for (int i = 0; i < plant->features; i++) {
		int node = plant->feature[i].node;

		dynamics->feature[i] = dynamics->value[node];
		checked[i] = plant->node[node].kind > EXPR_NEG ?
				     lower_check(dynamics->lowering, dynamics->feature[i]) :
				     dynamics->feature[i];
	}
	network_lower(dynamics->network, dynamics->lowering, checked, dynamics->residual);
}

/* Lowers every node, after @substeps substeps. Pruning drops those that turn out unused. */
static void lower_nodes(struct dynamics *dynamics, const int *state, double substeps)
{
	const struct plant *plant = dynamics->plant;
	struct lowering *lowering = dynamics->lowering;
	double moved = plant->interpolate ? substeps / plant->substeps : 0;

	for (int i = 0; i < plant->inputs; i++) {
		int reg = plant->states + i, u = value_of_register(lowering, reg, NULL);

		if (moved != 0)
			u = value_add(lowering, lower_affine(lowering, u, 1 - moved, 0), moved,
				      value_of_register(lowering, reg + plant->inputs, NULL));
		dynamics->input[i] = u;
	}
	for (int n = 0; n <= plant->nodes; n++) {
		if (n == plant->first_residual && dynamics->network)
			lower_residuals(dynamics);
		if (n < plant->nodes)
			dynamics->value[n] = lower_expr(dynamics, &plant->node[n], state);
	}
}

/* State @i, moved from @from for @time at the rate that was lowered last. */
static int moved_state(struct dynamics *dynamics, int i, int from, double time)
{
	return value_add(dynamics->lowering, from, time,
			 dynamics->value[dynamics->plant->state[i].node]);
}

static int clamped(struct dynamics *dynamics, int i, int x)
{
	const struct plant_signal *state = &dynamics->plant->state[i];
	struct lowering *lowering = dynamics->lowering;

	if (state->limit == LIMIT_BOUNDS && isfinite(state->low))
		x = lower_operator(lowering, EXPR_MAX, x, lower_constant(lowering, state->low));
	if (state->limit == LIMIT_BOUNDS && isfinite(state->high))
		x = lower_operator(lowering, EXPR_MIN, x, lower_constant(lowering, state->high));
	return x;
}

static void runge_kutta(struct dynamics *dynamics, int substep, const int *state, int *next)
{
	const struct plant *plant = dynamics->plant;
	const struct tableau *tableau = integrator_tableau(plant->integrator);
	double h = plant->step / plant->substeps;
	int stage[HRPINN_MAX_STATES];

	for (int k = 0; k < tableau->stages; k++) {
		for (int i = 0; i < plant->states; i++)
			stage[i] = k ? clamped(dynamics, i,
					       moved_state(dynamics, i, state[i],
							   tableau->at[k] * h)) :
				       state[i];
		lower_nodes(dynamics, stage, substep + tableau->at[k]);
		for (int i = 0; i < plant->states; i++)
			next[i] = moved_state(dynamics, i, next[i], tableau->weight[k] * h);
	}
}

static void semi_implicit(struct dynamics *dynamics, int substep, const int *state, int *next)
{
	const struct plant *plant = dynamics->plant;
	int stage[HRPINN_MAX_STATES];

	for (int positions = 0; positions < 2; positions++) {
		for (int i = 0; i < plant->states; i++)
			stage[i] = positions ? clamped(dynamics, i, next[i]) : state[i];
		lower_nodes(dynamics, stage, substep);
		for (int i = 0; i < plant->states; i++)
			if (plant_is_position(plant, i) == positions)
				next[i] = moved_state(dynamics, i, state[i],
						      plant->step / plant->substeps);
	}
}

static void lower_step(struct dynamics *dynamics, const int *state)
{
	const struct plant *plant = dynamics->plant;
	struct code *code = &dynamics->lowering->code;
	int next[HRPINN_MAX_STATES] = { 0 };

	for (int substep = 0; substep < plant->substeps && !code_is_oversized(code); substep++) {
		memcpy(next, state, plant->states * sizeof(*next));
		if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT)
			semi_implicit(dynamics, substep, state, next);
		else
			runge_kutta(dynamics, substep, state, next);
		lower_advance(dynamics->lowering, next, plant->states);
		for (int i = 0; i < plant->states; i++) {
			const struct node limit = {
				.op = { .code = HRPINN_OP_LIMIT, .inputs = 1 },
				.src = { i },
			};

			if (plant->state[i].limit != LIMIT_NONE)
				code_add(code, &limit);
		}
	}
}

void dynamics_lower(const struct plant *plant, const struct network *network,
		    enum hrpinn_entry entry, struct lowering *lowering)
{
	int *value __autofree = NEW(int, plant->nodes + 1);
	struct dynamics dynamics = { plant, network, lowering, .value = value };
	int state[HRPINN_MAX_STATES] = { 0 }, result[PLANT_MAX_OUTPUTS], results = 0;

	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *signal = &plant->state[i];

		state[i] = value_of_register(lowering, i, NULL);
		if (signal->limit == LIMIT_NONE || !isfinite(signal->high - signal->low))
			lowering->unbounded |= 1U << i;
	}
	if (entry == HRPINN_ENTRY_STEP) {
		lower_step(&dynamics, state);
		return;
	}

	lower_nodes(&dynamics, state, 0);
	if (entry == HRPINN_ENTRY_OUTPUT) {
		for (; results < plant->outputs; results++)
			result[results] = value[plant->output[results].node];
	} else if (network) {
		result[0] = network_lower_range(network, lowering, dynamics.feature);
		results = result[0] >= 0;
	}
	lower_results(lowering, result, results);
}
