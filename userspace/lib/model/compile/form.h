/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Arithmetic on doubles. A form is a constant plus a sum of weighted registers and products of two.
 * It takes ops only when something needs it in a register, so scalings and sums fold into
 * their neighbours.
 */
#ifndef HRPINN_FORM_H
#define HRPINN_FORM_H

#include <limits.h>

#include "model/compile/value.h"

#define NO_FACTOR INT_MIN

/* weight * factor * x */
struct monomial {
	double weight;
	int factor, x;
};

/* Its terms are sorted, none has weight 0, and they never change. */
struct form {
	double constant;
	const struct monomial *term;
	int terms;
};

/* The constants of a whole program. Constant k is double number @first + k. */
struct constants {
	int first;
	double *value;
	size_t count;
	void *tree;
};

/**
 * struct routine - one list of ops being built
 * @lowering: its code, and the values of networks
 * @constants: shared with the program's other routines
 * @depth: for each register, the longest chain of ops on doubles that ends in it
 * @depths: their number
 * @known: its ops on doubles, so that none is added twice
 * @owned: the terms of its forms
 * @owns: their number
 */
struct routine {
	struct lowering lowering;
	struct constants *constants;
	int *depth;
	size_t depths;
	void *known;
	void **owned;
	size_t owns;
};

/* routine.c */
int constants_find(struct constants *constants, double value);
void constants_release(struct constants *constants);
/* Gives the first result of an op like @node, added unless it is there already. Takes its data and list. */
int routine_add(struct routine *routine, struct node *node);
/* The same for a simple op on the registers @source. */
int routine_op(struct routine *routine, enum hrpinn_opcode code, const int *source);
int routine_depth(const struct routine *routine, int reg);
/* Gives the code, pruned, and frees the rest. */
struct code routine_finish(struct routine *routine);

/* form.c */
static inline struct form form_of_constant(double constant)
{
	return (struct form){ .constant = constant };
}

struct form form_of_term(struct routine *routine, struct monomial term);

static inline struct form form_of_register(struct routine *routine, int reg)
{
	return form_of_term(routine, (struct monomial){ 1, NO_FACTOR, reg });
}

/* @x + @scale @y */
struct form form_add(struct routine *routine, struct form x, double scale, struct form y);
struct form form_product(struct routine *routine, struct form x, struct form y);
/* A register that holds @x. */
int form_register(struct routine *routine, struct form x);
/* @x as a weight times one register. */
struct monomial form_scaled_register(struct routine *routine, struct form x);
/* A new register with the value of @reg, which nothing else has been given. */
int register_copy(struct routine *routine, int reg);

#endif /* HRPINN_FORM_H */
