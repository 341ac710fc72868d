/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The recurrent cell: one step of a model, or its outputs, with their first derivatives.
 *
 * Derivatives are taken by columns: the states, the trainable parameters, and then the residuals
 * at each evaluation of the network. The chain rule through the weights, which are far more, is
 * left to the caller, who can then apply it forwards or backwards in time.
 */
#ifndef HRPINN_TRAIN_CELL_H
#define HRPINN_TRAIN_CELL_H

#include "model/model.h"
#include "train/identify/surrogate.h"

enum cell_depth {
	CELL_VALUES,
	CELL_BY_STATES, /* the states' columns alone */
	CELL_BY_ALL,
	CELL_BY_WEIGHTS, /* all columns, and cell.by_weight */
};

/* Threads each work on a copy of one cell, with their own space from cell_attach(). */
struct cell {
	const struct model *model;
	const struct guide *guide; /* stands in for the network unless NULL */
	int states, parameters, residuals;
	int evaluations; /* of the network in a step */
	int columns;
	size_t weights;
	int parameter[PLANT_MAX_PARAMETERS]; /* a parameter's column, or -1 */
	bool output_uses_net;
	size_t space; /* doubles */

	enum cell_depth depth;
	double noise; /* added to the network's normalised inputs, from @rng */
	struct rng rng;

	/* Results: @size values, then a block of as many derivatives for each column. */
	double *result;
	int size, evaluated;
	double *seen; /* [evaluated][net->in]: the network's normalised inputs */
	double *by_weight; /* [evaluated][residuals][weights] */

	double *value, *adjoint, *slope, *by_feature, *tape, *stages;
};

void cell_init(struct cell *cell, const struct model *model, const struct guide *guide);
/* @space is cell->space doubles. */
void cell_attach(struct cell *cell, double *space, enum cell_depth depth);

void cell_step(struct cell *cell, const double *state, const double *input,
	       const double *next_input);
void cell_output(struct cell *cell, const double *state, const double *input);

/* Adds @dr . dresidual/dweight to @gradient, where the network saw the normalised inputs @seen. */
void cell_backward(struct cell *cell, const double *seen, const double *dr, double *gradient);

#endif /* HRPINN_TRAIN_CELL_H */
