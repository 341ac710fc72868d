/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The evaluator of a plant and its network, in double precision, with their sensitivities:
 *
 *	x+ = F(x, u, p, r)	dF/dx, dF/du, dF/dp, dF/dr
 *
 * and likewise for the outputs. r stands for an addition to the residuals at each call of the
 * network. The chain rule through the weights, which are far more, is left to the caller, who can
 * then apply it forwards or backwards in time.
 */
#ifndef HRPINN_SENSITIVITY_H
#define HRPINN_SENSITIVITY_H

#include "model/model.h"

enum evaluator_function {
	EVALUATE_STEP, /* the next states */
	EVALUATE_PART, /* the states after evaluation.share of a step; needs WITH_PARTS */
	EVALUATE_OUTPUTS,
	EVALUATE_RATES, /* the states' time derivatives */
	EVALUATE_FEATURES,
	EVALUATE_START, /* the declared starting values, which depend on parameters alone */
	EVALUATE_LINES, /* what the delay lines take in */
	EVALUATOR_FUNCTIONS
};

/* The columns of the Jacobians, in this order. */
enum {
	BY_STATES = 1 << 0,
	BY_INPUTS = 1 << 1, /* held over the step */
	BY_HISTORY = 1 << 2, /* each input 1 to plant_history() steps ago, input after input */
	BY_PARAMETERS = 1 << 3, /* the trainable ones */
	BY_RESIDUALS = 1 << 4, /* [calls of the function][residuals] */
	STEEP_ROOTS = 1 << 5, /* no columns: a root's derivative at 0 is infinite, and not 0 */
	WITH_PARTS = 1 << 6, /* no columns: prepares EVALUATE_PART */
	RATES_ONLY = 1 << 7, /* only EVALUATE_RATES has a Jacobian, and there is no EVALUATE_STEP */
};

/*
 * Threads may share one. It reads the model's present weights and parameters, but keeps the step,
 * substeps and integrator that it was made with.
 */
struct evaluator {
	const struct model *model;
	int input_column, history_column, parameter_column, residual_column; /* the first of each */
	int parameters; /* columns */
	int rows[EVALUATOR_FUNCTIONS], columns[EVALUATOR_FUNCTIONS];
	int calls[EVALUATOR_FUNCTIONS]; /* of the network */
	size_t space; /* doubles that an evaluation needs */
	struct tapes *tapes;
};

struct evaluator *evaluator_create(const struct model *model, unsigned int by);
void evaluator_free(struct evaluator *evaluator);

/*
 * Sets @residual for @feature, in physical units, and @jacobian[residuals][features] unless that is
 * NULL. @call counts from 0 in each evaluate().
 */
typedef void network_fn(void *context, int call, const double *feature, double *residual,
			double *jacobian);

/* One thread's work with an evaluator. */
struct evaluation {
	const struct evaluator *evaluator;
	double *space;
	network_fn *network; /* the model's own if NULL */
	void *context;
	double share;
	/*
	 * Delays read the delay lines' @memory or, if that is NULL, the @earlier rows that stand
	 * before the inputs given. Before those an input had its first value.
	 */
	const double *memory;
	size_t earlier;
};

/* @space is evaluator->space doubles, which must be left alone between calls. */
void evaluation_init(struct evaluation *evaluation, const struct evaluator *evaluator,
		     double *space);

/*
 * Sets @value[rows], which may be @state, and @jacobian[columns][rows] unless that is NULL.
 * @next_input is read only for a step of a plant that interpolates; NULL holds @input.
 */
void evaluate(struct evaluation *evaluation, enum evaluator_function function, const double *state,
	      const double *input, const double *next_input, double *value, double *jacobian);

#endif /* HRPINN_SENSITIVITY_H */
