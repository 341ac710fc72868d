/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A plant description: signals, parameters, equations and how to integrate them. */
#ifndef HRPINN_PLANT_H
#define HRPINN_PLANT_H

#include <stdbool.h>
#include <stddef.h>

#include "uapi/hrpinn_program.h"

#define PLANT_MAX_INPUTS 16

enum expr_kind {
	EXPR_CONSTANT, /* value */
	EXPR_STATE, /* these four: a is the index */
	EXPR_INPUT,
	EXPR_PARAMETER,
	EXPR_RESIDUAL,
	EXPR_NEG, /* from here on: a is a node */
	EXPR_SQRT,
	EXPR_ABS,
	EXPR_SIGN,
	EXPR_SIN,
	EXPR_COS,
	EXPR_TANH,
	EXPR_EXP,
	EXPR_LOG,
	EXPR_ADD, /* from here on: b is a node too */
	EXPR_SUB,
	EXPR_MUL,
	EXPR_DIV,
	EXPR_POW,
	EXPR_MIN, /* min and max give NaN if either operand is NaN */
	EXPR_MAX,
};

/* Equations share one array of nodes. Operands come before the nodes that use them. */
struct expr {
	enum expr_kind kind;
	int a, b;
	double value;
};

/* The value of an operator for operands @a and, if it has two, @b. */
double expr_apply(enum expr_kind kind, double a, double b);

enum plant_limit { LIMIT_NONE, LIMIT_BOUNDS, LIMIT_WRAP };

struct plant_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	int node; /* a state's derivative, or an output's or feature's value */
	enum plant_limit limit; /* states only */
	double low, high; /* bounds may be infinite */
};

struct plant_parameter {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	double value;
	bool trainable;
};

/*
 * Every substep ends by clamping or wrapping the states; Runge-Kutta stages see
 * bounded states clamped and wrapping ones unwrapped. Semi-implicit Euler first
 * advances the "velocities" from the old state, then the "positions" from the new
 * velocities, both with the inputs of the substep's start: see plant_is_position().
 */
enum integrator { INTEGRATOR_RK4, INTEGRATOR_HEUN, INTEGRATOR_EULER, INTEGRATOR_SEMI_IMPLICIT };

/* In these schemes stage k is taken at s + at[k] h f(stage k - 1), and at time t + at[k] h. */
struct tableau {
	int stages;
	double at[4], weight[4];
};

const struct tableau *integrator_tableau(enum integrator integrator);

struct plant {
	int states, inputs, outputs, parameters;
	int features; /* what the network sees; they do not depend on residuals */
	int residuals; /* what it gives; 0 for a plant of physics alone */
	struct plant_signal *state, *input, *output, *feature, *residual;
	struct plant_parameter *parameter;
	struct expr *node;
	int nodes;
	double step; /* seconds */
	enum integrator integrator;
	int substeps;
	bool interpolate; /* inputs move linearly across a step instead of being held */
};

/* @origin names the text in messages. */
struct plant *plant_parse(const char *text, const char *origin);
struct plant *plant_read(const char *path);
struct plant *plant_copy(const struct plant *plant);
void plant_free(struct plant *plant);
/* The description as written, with the parameters' present values. The caller frees it. */
char *plant_text(const struct plant *plant);

/* The HRPINN paper's Euler models, "duffing" and "vdp"; NULL for another name. */
struct plant *plant_builtin(const char *name);

/* Whether semi-implicit Euler advances @state in its second half. */
bool plant_is_position(const struct plant *plant, int state);

#endif /* HRPINN_PLANT_H */
