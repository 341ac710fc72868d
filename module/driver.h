/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface for other kernel modules: take a kept program, step it, release it.
 *
 * The arrays hold IEEE 754 values, but only hrpinn.ko computes with them, so a
 * caller needs no floating-point unit of its own. A task must not call from
 * between its own kernel_fpu_begin() and kernel_fpu_end().
 */
#ifndef HRPINN_DRIVER_H
#define HRPINN_DRIVER_H

#include "../uapi/hrpinn_program.h"

struct hrpinn_model;

/**
 * hrpinn_model_get() - take a kept program
 * @name: its name
 *
 * The program stays as it is until hrpinn_model_put(), even if its name is
 * unloaded or replaced. Only a program that root loaded is given out, so that no
 * other user can plant one under the name that a driver expects.
 *
 * Context: may sleep.
 * Return: the model, or an ERR_PTR(): -ENOENT, -EINVAL (no valid name), -EPERM,
 * -EDQUOT or -ENOMEM.
 */
struct hrpinn_model *hrpinn_model_get(const char *name);

/* May sleep. Accepts NULL. */
void hrpinn_model_put(struct hrpinn_model *model);

/* Gives the numbers of states, inputs and outputs, and the time step. */
const struct hrpinn_header *hrpinn_model_header(const struct hrpinn_model *model);

/**
 * hrpinn_model_step() - take one step under held inputs, in one section
 * @model: the model, which serves one caller at a time
 * @state: a double for each state; replaced if the step succeeds
 * @inputs: a float for each input
 * @outputs: receives a float for each output, for the new state or, under
 *	HRPINN_PROGRAM_OUTPUTS_FIRST, for the old one; may be NULL
 *
 * Context: any but an NMI. Never sleeps. In a hard or soft interrupt it saves and
 * restores the registers of whatever was interrupted. An arm64 CPU with SVE or SME
 * allows only a task with interrupts on.
 * Return: 0; -EDOM if a state or input is not finite; -ERANGE if the result is
 * not; -EPERM in a context that is not allowed.
 */
int hrpinn_model_step(struct hrpinn_model *model, double *state, const float *inputs,
		      float *outputs);
/* The same with inputs and outputs in double precision. */
int hrpinn_model_step_double(struct hrpinn_model *model, double *state, const double *inputs,
			     double *outputs);

/*
 * Starts a new trajectory: empties the delay lines, restores the hidden values and, unless @state
 * is NULL, sets it to the declared starting values. Any context.
 */
void hrpinn_model_reset(struct hrpinn_model *model, double *state);

/* Sets a tunable parameter. Any context. Gives 0, -ENOENT, or -EDOM outside its bounds. */
int hrpinn_model_set(struct hrpinn_model *model, const char *name, const double *value);

#endif /* HRPINN_DRIVER_H */
