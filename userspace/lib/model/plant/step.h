/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes a plant's whole step, or its outputs, into a graph. The integrators live only here. */
#ifndef HRPINN_PLANT_STEP_H
#define HRPINN_PLANT_STEP_H

#include "model/plant/plant.h"

/**
 * struct plant_binding - the nodes of @graph that stand for a plant's signals
 * @graph: what is written to; check its @full afterwards
 * @plant: what is written
 * @state: a node for each state; NULL for EXPR_STATE leaves
 * @input: likewise, or EXPR_INPUT leaves
 * @next_input: the inputs at the step's end, if the plant interpolates. NULL holds @input if
 *	that is given, and otherwise gives leaves numbered from plant->inputs.
 * @parameter: likewise. NULL gives EXPR_PARAMETER leaves for the tunable ones and constants
 *	for the rest. Tables always hold their present values.
 * @net: the index of its EXPR_CALL nodes. One call takes all the features and gives all the
 *	residuals, however many residual lines there are.
 * @share: GRAPH_ZERO for a whole step, or a node in (0, 1] for that part of one, which leaves
 *	the discrete states as they are
 */
struct plant_binding {
	struct graph *graph;
	const struct plant *plant;
	const int *state, *input, *next_input, *parameter;
	int net, share;
};

/* The states after a step: all substeps, bounds, wraps, discrete states and unit quaternions. */
void plant_emit_step(const struct plant_binding *binding, int *next);
void plant_emit_outputs(const struct plant_binding *binding, int *output);
/* What each delay line takes in at the end of the step. */
void plant_emit_lines(const struct plant_binding *binding, int *source);
void plant_emit_features(const struct plant_binding *binding, int *feature);
/* The time derivatives; GRAPH_ZERO for a discrete state. */
void plant_emit_rates(const struct plant_binding *binding, int *rate);
/* The starting values; GRAPH_ZERO for a state that has none. */
void plant_emit_start(const struct plant_binding *binding, int *state);
/* Clamps and wraps the nodes @state, and gives quaternions unit length, as a step's end does. */
void plant_emit_limits(const struct plant_binding *binding, int *state);

#endif /* HRPINN_PLANT_STEP_H */
