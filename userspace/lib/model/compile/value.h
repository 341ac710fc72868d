/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A value is an affine form over registers, kept in double precision. It takes
 * an op only when something that is not linear needs it in a register.
 */
#ifndef HRPINN_VALUE_H
#define HRPINN_VALUE_H

#include "model/compile/code.h"
#include "model/compile/lower.h"

/* Points at which a network's values are followed, to learn the range of each. */
#define SAMPLES 96

struct term {
	int reg;
	double weight;
};

struct value {
	double constant;
	struct term *term; /* by rising register, none with weight 0 */
	int terms;
	double *sample; /* [SAMPLES], while a network is lowered */
};

/**
 * struct lowering - one entry or network being built
 * @code: so far
 * @value: all that have been named
 * @values: their number
 * @sampled: values carry samples
 * @tolerance: for each curve
 * @gain: how much later curves may amplify the error of the first; 0 without curves
 * @weights_gain: the same for the dense layers since the last curve
 * @rough: some function has a jump or a kink
 */
struct lowering {
	struct code code;
	struct value *value;
	size_t values;
	bool sampled;
	double tolerance, gain, weights_gain;
	bool rough;
};

/* An operand of a scalar op: scale * register + offset. */
struct operand {
	int reg;
	double scale, offset;
};

/* Frees the values. The code, pruned, passes to the caller. */
struct code lowering_finish(struct lowering *lowering);

/* @sample is copied, and is only read if values carry samples. */
int value_of_register(struct lowering *lowering, int reg, const double *sample);
/* @x + @scale @y */
int value_add(struct lowering *lowering, int x, double scale, int y);

/* materialise.c. Gives the register of a scalar op like @node, added unless it is there already. */
int lower_node(struct lowering *lowering, struct node *node);
/* The sum of @count terms, which may be none, as an operand. */
struct operand lower_terms(struct lowering *lowering, const struct term *term, int count);
struct operand lower_operand(struct lowering *lowering, int x);
/* Gives the first of consecutive registers that hold exactly the values @x. */
int lower_vector(struct lowering *lowering, const int *x, int count);
/* Makes the values @x, which may be none, the code's results. */
void lower_results(struct lowering *lowering, const int *x, int count);
/* As lower_vector(), but each value is its operand's: a layer can fold the scaling in. */
int lower_operands(struct lowering *lowering, const int *x, int count, struct operand *operand);

#endif /* HRPINN_VALUE_H */
