/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A plant description: signals, parameters, equations and how to integrate them. */
#ifndef HRPINN_PLANT_H
#define HRPINN_PLANT_H

#include <stdbool.h>
#include <stddef.h>

#include "uapi/hrpinn_program.h"

#define PLANT_VERSION 1
#define PLANT_MAX_SIZE (64 << 10) /* bytes of text */
#define PLANT_MAX_INPUTS 16
#define PLANT_MAX_OUTPUTS 32
#define PLANT_MAX_PARAMETERS 256
#define PLANT_MAX_FEATURES 64
#define PLANT_MAX_RESIDUALS 32
#define PLANT_MAX_NAMES 1024
#define PLANT_MAX_NODES 4096
#define PLANT_MAX_NESTING 64
#define PLANT_MAX_SUBSTEPS 64
#define PLANT_MIN_STEP 1e-9
#define PLANT_MAX_STEP 1e6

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

/*
 * Equations share one array of nodes. Operands come before the nodes that use them,
 * equal expressions are one node, and operators on constants are already folded.
 */
struct expr {
	enum expr_kind kind;
	int a, b;
	double value;
};

/* The value of an operator for operands @a and, if it has two, @b. */
double expr_apply(enum expr_kind kind, double a, double b);

enum plant_limit {
	LIMIT_NONE,
	LIMIT_BOUNDS,
	LIMIT_WRAP
};

struct plant_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	int node; /* a state's derivative, or an output's, feature's or residual's value */
	bool position; /* see plant_is_position() */
	enum plant_limit limit; /* states only */
	double low, high; /* bounds may be infinite */
};

/* Where a value stands in the description, and what it was. @end is 0 if it was left out. */
struct plant_span {
	size_t start, end;
	double value;
};

enum plant_setting {
	SETTING_STEP,
	SETTING_INTEGRATOR,
	SETTING_SUBSTEPS,
	SETTING_INPUTS,
	SETTINGS
};

struct plant_parameter {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	double value;
	bool trainable;
	struct plant_span written;
};

/*
 * Every substep ends by clamping or wrapping the states; Runge-Kutta stages see
 * bounded states clamped and wrapping ones unwrapped. Semi-implicit Euler first
 * advances the "velocities" from the old state, then the "positions" from the new
 * velocities, clamped, both with the inputs of the substep's start: see plant_is_position().
 */
enum integrator {
	INTEGRATOR_RK4,
	INTEGRATOR_HEUN,
	INTEGRATOR_EULER,
	INTEGRATOR_SEMI_IMPLICIT
};

/* As descriptions spell them. Each list ends in NULL. */
extern const char *const integrator_names[];
extern const char *const input_mode_names[];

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
	int first_residual; /* earlier nodes include every feature and depend on no residual */
	double step; /* seconds */
	enum integrator integrator;
	int substeps;
	bool interpolate; /* inputs move linearly across a step instead of being held */
	bool untrained; /* plant_drop_residual() took its residual away */
	char *text;
	struct plant_span written[SETTINGS];
};

/* @origin names the text in messages. */
struct plant *plant_parse(const char *text, const char *origin);
struct plant *plant_read(const char *path);
struct plant *plant_copy(const struct plant *plant);
void plant_free(struct plant *plant);
/* The description as written, with the present parameters and settings. The caller frees it. */
char *plant_text(const struct plant *plant);

/* Leaves the physics alone, with zero for every residual. The text stays as it was. */
void plant_drop_residual(struct plant *plant);

/* The HRPINN paper's Euler models, "duffing" and "vdp"; NULL for another name. */
struct plant *plant_builtin(const char *name);

/* Whether semi-implicit Euler advances @state in its second half. */
bool plant_is_position(const struct plant *plant, int state);

/*
 * Sets @value[i] for the nodes from @first up to @end, except for residuals: the
 * caller stores those, after the nodes before plant->first_residual have given it the features.
 */
void plant_evaluate(const struct plant *plant, const double *state, const double *input, int first,
		    int end, double *value);

/**
 * struct plant_system - what plant_integrate() advances
 * @derivative: sets @rate to the time derivative of @vector
 * @context: passed to it
 * @blocks: a vector is this many blocks of plant->states numbers: the state, then any
 *	number of tangents to it. Where a bound holds a state, its tangents become zero.
 * @scratch: room for PLANT_SCRATCH_VECTORS vectors
 */
struct plant_system {
	void (*derivative)(void *context, const double *vector, const double *input, double *rate);
	void *context;
	int blocks;
	double *scratch;
};

#define PLANT_SCRATCH_VECTORS 3

/* One step. @next_input is read only if the plant interpolates; NULL holds @input. */
void plant_integrate(const struct plant *plant, const struct plant_system *system, double *vector,
		     const double *input, const double *next_input);

#endif /* HRPINN_PLANT_H */
