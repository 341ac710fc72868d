/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the files behind hrpinn_model.h share. */
#ifndef HRPINN_API_RUNNER_H
#define HRPINN_API_RUNNER_H

#include "support/entry.h"
#include "model/compile/compile.h"
#include "model/public.h"

/**
 * struct hrpinn_runner - a model on a backend
 * @origin: names it in messages
 * @options: as it was opened with
 * @model: NULL for a program that was compiled earlier
 * @program: what @model compiled to; empty on the reference backend
 * @handle: NULL on the reference backend
 * @info: what hrpinn_runner_info() gives
 * @signal: the states, the inputs and the outputs
 * @reference: steps a plant on the reference backend
 * @tape: evaluates a network alone there
 * @state: what the reference carries: the states, the hidden ones, and the delay lines
 * @scratch: room there for a row and then the network's inputs
 * @checker: checks the step; made when it is first needed
 * @checked: the state and inputs at which the step last passed its check, or NULL
 * @tuned: tunable parameters have been set since the program was made
 */
struct hrpinn_runner {
	char *origin;
	struct hrpinn_runner_options options;
	struct hrpinn_model *model;
	struct program program;
	struct hrpinn *handle;
	struct hrpinn_info info;
	struct hrpinn_variable *signal;
	struct reference *reference;
	double *tape;
	double *state, *scratch;
	struct step_checker *checker;
	double *checked;
	bool tuned;
};

static inline size_t runner_row_width(const struct hrpinn_runner *runner)
{
	return runner->info.states + runner->info.outputs;
}

static inline void runner_close_indirect(struct hrpinn_runner **runner)
{
	hrpinn_runner_close(*runner);
}

#define __close_runner __attribute__((cleanup(runner_close_indirect)))

/* model.c: a variable without limits or scaling. */
struct hrpinn_variable variable_named(const char *name);
/* The variable for @signal, as hrpinn_signal_info() counts them. */
struct hrpinn_variable variable_of_program(const struct hrpinn *program, unsigned int signal);
int plant_named_states(const struct plant *plant);
int model_need_plant(const struct hrpinn_model *model);
/* Also fails for a plant that was made by code. */
int model_need_text(const struct hrpinn_model *model);

/* export.c: @options may be NULL. */
int model_compile(const struct hrpinn_model *model, const struct hrpinn_compile_options *options,
		  struct program *program);

/* runner.c: as hrpinn_runner_create(), but takes over @model, even on failure. */
struct hrpinn_runner *runner_take_model(struct hrpinn_model *model,
					const struct hrpinn_runner_options *options);
/* Gives @runner's place to one that is made from @model, which it takes over, even on failure. */
int runner_rebuild(struct hrpinn_runner *runner, struct hrpinn_model *model);

/* parameters.c: sets the tunable parameters of @to as they are in @from. */
int runner_copy_tunables(struct hrpinn_runner *to, const struct hrpinn_runner *from);

/* backend.c: gives one reference what another carries from step to step. */
void backend_copy_memory(struct hrpinn_runner *to, const struct hrpinn_runner *from);
/* @run in one call to the backend, into its rows. */
int backend_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
		    struct hrpinn_result *result);
int backend_batch(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run, uint64_t count,
		  double *finals, struct hrpinn_outcome *outcomes);

/* rollout.c: the part of @run that begins at @step and takes @steps, with the same rows. */
struct hrpinn_trajectory run_slice(const struct hrpinn_runner *runner,
				   const struct hrpinn_trajectory *run, uint64_t step,
				   uint64_t steps);

#endif /* HRPINN_API_RUNNER_H */
