/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-model: a model as a straight list of scalar operations, for tools that differentiate
 * and optimise symbolically. Integrator, tables, delays and networks are all written out.
 */
#ifndef HRPINN_FORMULA_H
#define HRPINN_FORMULA_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A formula's state vector is the model's states, then its hidden ones, then the past values of
 * each delayed signal, newest first. Inputs are held over the step.
 */
enum hrpinn_formula_kind {
	HRPINN_FORMULA_STEP, /* the state vector a step later */
	HRPINN_FORMULA_OUTPUTS,
	HRPINN_FORMULA_RATES, /* the time derivatives of the model's states */
	HRPINN_FORMULA_START, /* the whole state vector, from the model's states and first inputs */
	HRPINN_FORMULA_NETWORK, /* the network alone, in physical units; it reads no states */
};

/**
 * struct hrpinn_operation - one value of a formula
 * @name: "constant", "state", "input" or "parameter", which take no operand; "neg", "sqrt",
 *	"fabs", "sign", "sin", "cos", "tanh", "exp", "log", "floor" or "isnan", which take one;
 *	"add", "sub", "mul", "div", "pow", "fmin", "fmax", "atan2" or "less", which take two;
 *	or "select", which gives its second operand if the first is 1, and else its third
 * @value: a constant's, or the index of a state, an input or a tunable parameter. Parameters
 *	are counted as hrpinn_model_variables() lists them.
 * @operands: how many it takes
 * @operand: the places of earlier operations
 */
struct hrpinn_operation {
	const char *name;
	double value;
	uint32_t operands;
	uint32_t operand[3];
};

struct hrpinn_formula {
	uint32_t states, inputs; /* lengths of the vectors that it reads */
	uint32_t operations, results;
	struct hrpinn_operation *operation;
	uint32_t *result; /* places among the operations */
};

/* Gives a formula to free with hrpinn_formula_free(). */
struct hrpinn_formula *hrpinn_model_formula(const struct hrpinn_model *model,
					    enum hrpinn_formula_kind kind);
void hrpinn_formula_free(struct hrpinn_formula *formula);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_FORMULA_H */
