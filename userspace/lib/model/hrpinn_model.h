/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-model: read, write, compile, run and verify models.
 *
 * A model is a plant, a network, or both. A runner is a model made ready to step
 * on one backend:
 *
 *	file or text --> struct hrpinn_model --> struct hrpinn_runner --> rows
 *
 * As in libhrpinn, functions that return int give 0 or a negative errno; those that
 * return a pointer give NULL and set errno. hrpinn_error() then names the cause.
 * Threads may share a model that none of them changes. A runner serves one thread
 * at a time. In every structure of options, zeros select the defaults.
 */
#ifndef HRPINN_MODEL_LIBRARY_H
#define HRPINN_MODEL_LIBRARY_H

#include "hrpinn.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * struct hrpinn_progress - how a long call keeps in touch
 * @report: called several times a second with the share that is done, or a negative
 *	number if that is unknown, and a short text. If it returns false, the call
 *	soon fails with -EINTR.
 * @note: receives a remark that the user should see, though the call goes on
 * @context: passed to both
 *
 * Both are called on the caller's own thread only. Either may be NULL, and so may any
 * pointer to this structure.
 */
struct hrpinn_progress {
	bool (*report)(void *context, double fraction, const char *text);
	void (*note)(void *context, const char *text);
	void *context;
};

/* Models */

struct hrpinn_model;

/*
 * Each returns a model to free with hrpinn_model_free(). A file holds a native model, a
 * .khrp model or a plant description. A description's residuals are zero until it is trained.
 */
struct hrpinn_model *hrpinn_model_read(const char *path);
/* The same for @size bytes in memory. @origin, which may be NULL, names them in messages. */
struct hrpinn_model *hrpinn_model_parse(const void *data, size_t size, const char *origin);
struct hrpinn_model *hrpinn_model_copy(const struct hrpinn_model *model);
void hrpinn_model_free(struct hrpinn_model *model);

/* The texts belong to the model. A bare network has a step of 0 and no integrator. */
struct hrpinn_model_info {
	const char *origin; /* its path, or the name that it was parsed under */
	const char *integrator;
	double step; /* seconds */
	uint32_t substeps;
	bool has_plant, has_network;
	bool untrained; /* it declares a residual, which is zero for want of a network */
	bool interpolates; /* inputs move linearly across a step */
};

void hrpinn_model_info(const struct hrpinn_model *model, struct hrpinn_model_info *info);

enum hrpinn_variable_kind {
	HRPINN_STATES,
	HRPINN_INPUTS,
	HRPINN_OUTPUTS,
	HRPINN_PARAMETERS,
	HRPINN_NETWORK_INPUTS,
	HRPINN_NETWORK_OUTPUTS,
};

/* It stays between low and high. */
#define HRPINN_VARIABLE_BOUNDED (1 << 0)
/* A state that goes from high back to low, as an angle does. */
#define HRPINN_VARIABLE_WRAPS (1 << 1)
/* A state that semi-implicit Euler advances in its second half. */
#define HRPINN_VARIABLE_POSITION (1 << 2)
/* A state that changes only between steps. */
#define HRPINN_VARIABLE_DISCRETE (1 << 3)
/* A parameter that training fits. */
#define HRPINN_VARIABLE_TRAINABLE (1 << 4)
/* A parameter that can be set without compiling. */
#define HRPINN_VARIABLE_TUNABLE (1 << 5)
/* An input that may be NaN, which stands for no sample. */
#define HRPINN_VARIABLE_OPTIONAL (1 << 6)

/* A signal or a parameter. Each element of a vector is one, named as in "p_0". */
struct hrpinn_variable {
	char name[HRPINN_NAME_MAX + 1];
	uint32_t flags;
	double value; /* a parameter's, or where a state starts */
	double low, high; /* infinite without limits; the trained range of a network's input */
	double offset, scale; /* of a network's signal: physical = offset + scale * normalised */
};

/*
 * Gives an array of *@count variables, which the caller frees with free(). The inputs and
 * outputs of a bare network are those of the network.
 */
struct hrpinn_variable *hrpinn_model_variables(const struct hrpinn_model *model,
					       enum hrpinn_variable_kind kind, uint32_t *count);

/* Changes any parameter, within its bounds. Runners that exist keep the old value. */
int hrpinn_model_set(struct hrpinn_model *model, const char *name, double value);
int hrpinn_model_set_substeps(struct hrpinn_model *model, uint32_t substeps);

/* The description, with the present parameters. The caller frees it with free(). */
char *hrpinn_model_description(const struct hrpinn_model *model);

/* Compiling and writing */

enum hrpinn_target {
	HRPINN_TARGET_MODEL, /* the plant's step and outputs; without a plant, the network */
	HRPINN_TARGET_NETWORK, /* the network alone, in physical units */
	HRPINN_TARGET_NORMALIZED, /* the network alone, without its scaling */
};

struct hrpinn_compile_options {
	enum hrpinn_target target;
	bool layers_only; /* never replace a network of few inputs by a table */
	long budget; /* most bytes for such a table */
};

/*
 * Gives a program of *@size bytes for hrpinn_open_image(), which the caller frees with
 * free(). @options may be NULL.
 */
void *hrpinn_model_compile(const struct hrpinn_model *model,
			   const struct hrpinn_compile_options *options, size_t *size);

/*
 * Writes a native model or, if @path ends in ".khrp", that format. A file appears whole or
 * not at all, and never takes the place of a file of another kind.
 */
int hrpinn_model_save(const struct hrpinn_model *model, const char *path);

/* The name of each format that can be exported, and its extension; NULL past the last. */
const char *hrpinn_export_format(unsigned int index, const char **extension);

/*
 * As hrpinn_model_save(), in @format or, for NULL, in the one of @path's extension. Compiled code
 * cannot check its step, so that is done here, at the declared start.
 */
int hrpinn_model_export(const struct hrpinn_model *model, const char *path, const char *format,
			const struct hrpinn_compile_options *options);

/* Runners */

enum hrpinn_runner_backend {
	HRPINN_RUN_KERNEL = HRPINN_BACKEND_KERNEL,
	HRPINN_RUN_USER = HRPINN_BACKEND_USER,
	HRPINN_RUN_REFERENCE, /* the equations as written, not compiled: slow, all in doubles */
};

struct hrpinn_runner_options {
	int backend; /* enum hrpinn_runner_backend */
	struct hrpinn_compile_options compile;
	bool native; /* run machine code; see hrpinn_native.h */
};

struct hrpinn_runner;

/* Each returns a runner to free with hrpinn_runner_close(). This one copies @model. */
struct hrpinn_runner *hrpinn_runner_create(const struct hrpinn_model *model,
					   const struct hrpinn_runner_options *options);
/*
 * @source is a file that hrpinn_model_read() takes, a program file or, if there is no such
 * file, the name of a program that the kernel keeps. A shared object runs code of its own, so
 * it is taken only with the option native.
 */
struct hrpinn_runner *hrpinn_runner_open(const char *source,
					 const struct hrpinn_runner_options *options);
/* The same model and parameters on @backend, without compiling again. */
struct hrpinn_runner *hrpinn_runner_reopen(const struct hrpinn_runner *runner,
					   enum hrpinn_runner_backend backend);
/* Takes over @program, even on failure. NULL passes on the failure to open it. */
struct hrpinn_runner *hrpinn_runner_adopt(struct hrpinn *program, const char *origin);
void hrpinn_runner_close(struct hrpinn_runner *runner);

/* Writes the runner's program, as hrpinn_open_file() reads it. */
int hrpinn_runner_save(const struct hrpinn_runner *runner, const char *path);
/* As hrpinn_keep(), with the present parameters. It may compile, as hrpinn_runner_set() does. */
int hrpinn_runner_keep(struct hrpinn_runner *runner, const char *name, bool replace);

/* Whether this process may open the kernel's device. If not, errno says why. */
bool hrpinn_kernel_available(void);

/* What these return belongs to the runner. */
const char *hrpinn_runner_origin(const struct hrpinn_runner *runner);
enum hrpinn_runner_backend hrpinn_runner_backend(const struct hrpinn_runner *runner);
/* NULL for a program that was compiled earlier. */
const struct hrpinn_model *hrpinn_runner_model(const struct hrpinn_runner *runner);
/* For the calls of libhrpinn, such as a loop's. NULL on the reference backend. */
struct hrpinn *hrpinn_runner_program(const struct hrpinn_runner *runner);
/* On the reference backend it has only the counts of signals, the step and the flags. */
const struct hrpinn_info *hrpinn_runner_info(const struct hrpinn_runner *runner);
/* The states, then the inputs, then the outputs. */
const struct hrpinn_variable *hrpinn_runner_signals(const struct hrpinn_runner *runner);
/* How the network was compiled, as "layers" or "patches", and to what tolerance; or NULL. */
const char *hrpinn_runner_method(const struct hrpinn_runner *runner, double *tolerance);

/* Where to exercise a state or an input: in its trained range or its bounds, or near zero. */
void hrpinn_runner_typical_range(const struct hrpinn_runner *runner, unsigned int signal,
				 double *low, double *high);
/* A value for each state that is unlikely to be at rest. */
void hrpinn_runner_typical_state(const struct hrpinn_runner *runner, double *state);

/* As hrpinn_model_variables(). Without a model, there are only the tunable parameters. */
struct hrpinn_variable *hrpinn_runner_parameters(const struct hrpinn_runner *runner,
						 uint32_t *count);
/*
 * Sets @count parameters, all or none. Tunable ones change in place. For any other the model
 * is compiled again, after which what the runner returned earlier is no longer valid.
 */
int hrpinn_runner_set(struct hrpinn_runner *runner, const char *const *names, const double *values,
		      unsigned int count);

/*
 * Completes @state for the start of a run: each NaN becomes the starting value that the
 * description declares, or zero, or the bound nearest to that. A state out of bounds is refused.
 */
int hrpinn_runner_start(const struct hrpinn_runner *runner, double *state);

/*
 * Fails with -EDOM if the step is too long for the plant at this point, and names a number of
 * substeps that works. A program that was compiled earlier has no equations, and passes.
 * NULL stands for the declared start, or for inputs of zero.
 */
int hrpinn_runner_check_step(struct hrpinn_runner *runner, const double *state,
			     const double *inputs);

/*
 * As hrpinn_step(). The runner keeps the past of delayed inputs from one step to the next, until
 * it is reset. A rollout resets it first, unless it has HRPINN_CONTINUE.
 */
int hrpinn_runner_step(struct hrpinn_runner *runner, double *state, const double *inputs,
		       double *outputs);
int hrpinn_runner_reset(struct hrpinn_runner *runner);

/*
 * Fills @length rows of @inputs from @count named @columns, as "hrpinnctl run" does from a file.
 * Headings may carry units, and a time column must follow the model's step.
 */
int hrpinn_runner_inputs(const struct hrpinn_runner *runner, const char *const *headings,
			 const double *const *columns, size_t count, size_t length, double *inputs);

/**
 * struct hrpinn_trajectory - a trajectory to compute
 * @state: the start, and afterwards the last finite state
 * @steps: how many to take. A bare network's N points are N - 1 steps and HRPINN_FIRST_ROW.
 * @inputs: row k holds the inputs at step k; the last row is held from there on
 * @input_rows: at least 1 if the model has inputs
 * @every: a row, of the states and then the outputs, follows each @every-th step; 0 for none
 * @rows: room for all the rows; not used with a @sink
 * @sink: if not NULL, receives the rows a few at a time, so that a run of any length takes
 *	bounded memory. A result other than 0 ends the run, which returns it.
 * @context: passed to @sink
 * @start: the time of @state in seconds, for messages
 * @flags: as for hrpinn_rollout()
 */
struct hrpinn_trajectory {
	double *state;
	uint64_t steps;
	const double *inputs;
	uint64_t input_rows;
	uint64_t every;
	double *rows;
	int (*sink)(void *context, const double *rows, size_t count);
	void *context;
	double start;
	uint32_t flags;
};

/* Fails as hrpinn_rollout() does. The rows up to a failure are valid. @result may be NULL. */
int hrpinn_runner_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			  const struct hrpinn_progress *progress, struct hrpinn_result *result);

/*
 * @count rollouts from @run's state, which stays as it is. The inputs and rows of each follow
 * those of the one before; there is no sink. A fault ends only its own trajectory, and shows
 * in its entry of @outcomes. @finals receives the last state of each, unless it is NULL.
 */
int hrpinn_runner_batch(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			uint64_t count, double *finals, struct hrpinn_outcome *outcomes,
			const struct hrpinn_progress *progress);

/* Verification */

struct hrpinn_verify_options {
	const double *state; /* NaN as for hrpinn_runner_start(); NULL for one away from rest */
	const double *inputs; /* as in struct hrpinn_trajectory; NULL for slow sines */
	uint64_t input_rows;
	uint64_t steps; /* 0 for 1000 */
};

enum hrpinn_comparison {
	HRPINN_NOT_COMPARED,
	HRPINN_AGREES,
	HRPINN_DIFFERS,
};

/**
 * struct hrpinn_verification - what verification found
 * @kernel: the kernel against the in-process engine, bit for bit
 * @reference: the engine against the reference, in single steps from the engine's states
 * @steps_compared: with the reference
 * @worst_step: the one with the largest error
 * @worst_share: that error, as a share of its tolerance
 * @trajectory_gap: between free runs of the engine and the reference, as a share of how far
 *	the state travels; NaN if there were none
 * @half_step_gap: likewise between the reference and itself at twice the substeps
 * @blow_up_step: where the engine left the finite numbers, or 0
 * @halving_matters: @half_step_gap would show in a plot
 * @left_trained_range: the network did, in the engine's run
 * @failure: why the model failed; empty if it passed
 */
struct hrpinn_verification {
	enum hrpinn_comparison kernel, reference;
	uint64_t steps_compared, worst_step;
	double worst_share, trajectory_gap, half_step_gap;
	uint64_t blow_up_step;
	bool halving_matters, left_trained_range;
	char failure[512];
};

/*
 * Compares the backends on @runner's model, whichever backend it is on itself. Gives 0 when
 * there is a verdict, good or bad. @options may be NULL.
 */
int hrpinn_runner_verify(const struct hrpinn_runner *runner,
			 const struct hrpinn_verify_options *options,
			 const struct hrpinn_progress *progress,
			 struct hrpinn_verification *verdict);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_MODEL_LIBRARY_H */
