/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A plant description: signals, parameters, equations and how to integrate them. */
#ifndef HRPINN_PLANT_H
#define HRPINN_PLANT_H

#include <stdbool.h>
#include <stddef.h>

#include "model/plant/graph.h"
#include "uapi/hrpinn_program.h"

#define PLANT_VERSION 1
#define PLANT_MAX_SIZE (1 << 20) /* bytes of text, tables included */
#define PLANT_MAX_STATES 64
#define PLANT_MAX_INPUTS 32
#define PLANT_MAX_OUTPUTS 32
#define PLANT_MAX_PARAMETERS 1024 /* the values of trainable tables included */
#define PLANT_MAX_FEATURES 64
#define PLANT_MAX_RESIDUALS 32
#define PLANT_MAX_NAMES 2048
#define PLANT_MAX_NODES 32768
#define PLANT_MAX_STEP_NODES (1 << 21) /* of a whole step */
#define PLANT_MAX_TABLE_VALUES 16384 /* of all tables together */
#define PLANT_MAX_DELAY 4096 /* steps */
#define PLANT_MAX_NESTING 64
#define PLANT_MAX_SUBSTEPS 64
#define PLANT_MIN_STEP 1e-9
#define PLANT_MAX_STEP 1e6

enum plant_limit {
	LIMIT_NONE,
	LIMIT_BOUNDS,
	LIMIT_WRAP
};

/* Each element of a vector is a signal or parameter of its own: p[0] is named p_0. */
struct plant_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	int node; /* a state's derivative or next value; an output's, feature's or residual's value */

	unsigned int flags; /* HRPINN_SIGNAL_* for the program, in a plant made by code */

	double delay; /* seconds by which an input as a whole is "delayed" */

	/* States only */
	bool hidden; /* carried but not shown, in a plant made by code; these come last */
	bool position; /* see plant_is_position() */
	bool discrete; /* @node is its next value */
	bool has_start;
	bool start_declared; /* a quaternion has a start even if the text gives none */
	int start; /* a node that depends on parameters alone; see plant_start() */
	int quaternion; /* 1 to 4 for the w, x, y and z of a quaternion, which stand together */
	enum plant_limit limit;
	double low, high; /* bounds may be infinite */
};

/* @x wrapped into [@low, @high). */
double wrap_into(double x, double low, double high);
/* @a - @b, the short way round if @signal wraps. */
double plant_difference(const struct plant_signal *signal, double a, double b);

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
	double low, high; /* may be infinite */
	bool trainable, tunable;
	bool in_table; /* a value of a trainable table: f_0, f_1... or f_0_0, f_0_1... */
	double written; /* its value in the text */
};

/*
 * A delay line remembers the last @depth values of a signal. The lines' memory is zero at the start
 * of a run. Its first number is n, the count of steps taken. Then comes a ring for each line, in
 * which the value at step k stands at k mod @depth. The value a steps ago is that of step
 * max(n - a, 0), which is the present one if that is n.
 */
struct plant_line {
	int node;
	int depth;
	size_t ring; /* where that starts in the memory */
};

/* A residual line. Its features may depend on the residuals of lines of a lower @level. */
struct plant_network {
	int first_feature, features;
	int first_residual, residuals;
	int level;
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
	INTEGRATOR_SEMI_IMPLICIT,
	INTEGRATOR_IMPLICIT
};

/* The diagonal of the implicit method, 1 - 1 / sqrt(2). */
#define SDIRK_GAMMA 0.29289321881345248

/* As descriptions spell them. Each list ends in NULL. */
extern const char *const integrator_names[];
extern const char *const input_mode_names[];

/* In the explicit schemes stage k is taken at s + at[k] h f(stage k - 1), and at time t + at[k] h. */
struct tableau {
	int stages;
	double at[4], weight[4];
};

const struct tableau *integrator_tableau(enum integrator integrator);

struct plant {
	int states, inputs, outputs, parameters;
	int features; /* what the networks see, line after line */
	int residuals; /* what they give; 0 for a plant of physics alone */
	int networks, lines;
	size_t memory; /* doubles of the delay lines; 0 if there are none */
	struct plant_signal *state, *input, *output, *feature, *residual;
	struct plant_parameter *parameter;
	struct plant_network *network;
	struct plant_line *line;
	struct expr *node; /* the equations */
	struct graph_array *array;
	int nodes, arrays;
	double step; /* seconds */
	enum integrator integrator;
	int substeps;
	bool interpolate; /* inputs move linearly across a step instead of being held */
	bool outputs_first; /* compiles with HRPINN_PROGRAM_OUTPUTS_FIRST */
	bool untrained; /* plant_drop_residual() took its residual away */
	char *text;
	struct plant_span written[SETTINGS];
	struct plant_source *source; /* what else plant_text() rewrites */
	char **file; /* the paths that tables were read from */
	int sources, files;
};

/* @origin names the text in messages. It may name no table file: this is for stored text. */
struct plant *plant_parse(const char *text, const char *origin);
/* The same for a user's text. Table files are found from the folder of the path @origin. */
struct plant *plant_parse_file(const char *text, const char *origin);
struct plant *plant_read(const char *path);
struct plant *plant_copy(const struct plant *plant);
void plant_free(struct plant *plant);
/*
 * The description as written, with the present parameters and settings, and with tables from files
 * written out. The caller frees it.
 */
char *plant_text(const struct plant *plant);

/*
 * For a plant made by code, which has no text: fill a zeroed one with signals whose nodes are in
 * @graph, from the heap, then call this. It releases @graph, keeps the nodes that are needed, and
 * makes a delay line for each signal of an EXPR_PAST. Such a plant is not held to PLANT_MAX_*.
 */
void plant_take_graph(struct plant *plant, struct graph *graph);

/* The index of the parameter @name, which may be spelt J_0 or J[0]; or an error. */
int plant_find_parameter(const struct plant *plant, const char *name);
/* Fails if @value is not finite or is outside the parameter's bounds. */
int plant_set_parameter(struct plant *plant, int parameter, double value);

/* A copy in which @input as a whole arrives @seconds late, in place of any such delay so far. */
struct plant *plant_delay_input(const struct plant *plant, int input, double seconds);

/* The declared starting values at the present parameters, and 0 for a state that has none. */
void plant_start(const struct plant *plant, double *state);
/* How many earlier samples of @input a step can read: 0 unless it is delayed. */
int plant_history(const struct plant *plant, int input);

/* Leaves the physics alone, with zero for every residual. The text stays as it was. */
void plant_drop_residual(struct plant *plant);

/* The HRPINN paper's Euler models, "duffing" and "vdp"; NULL for another name. */
struct plant *plant_builtin(const char *name);

/* Whether semi-implicit Euler advances @state in its second half. */
bool plant_is_position(const struct plant *plant, int state);

#endif /* HRPINN_PLANT_H */
