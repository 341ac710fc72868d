/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-model: linearisation, estimators and controllers.
 *
 * Matrices are stored by rows. A list of names is text with commas, in which the name of a vector
 * stands for its elements. In an array of figures, NaN selects the default for one entry and a
 * NULL array the default for all. Errors are reported as in hrpinn_model.h.
 */
#ifndef HRPINN_CONTROL_H
#define HRPINN_CONTROL_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

enum hrpinn_selection {
	HRPINN_SELECT_MEASURED, /* states and outputs; by default the outputs, or else the states */
	HRPINN_SELECT_INPUTS, /* by default all */
	HRPINN_SELECT_PARAMETERS, /* by default none */
};

/*
 * The *@count variables that @names lists, or the default ones for NULL, in the order that arrays
 * of figures for them have. The caller frees the result with free().
 */
struct hrpinn_variable *hrpinn_model_select(const struct hrpinn_model *model,
					    enum hrpinn_selection among, const char *names,
					    uint32_t *count);

/* Linearisation */

/**
 * struct hrpinn_linear - a model's exact first derivatives, in deviations from a point
 * @states: the size of x: the plant's states, then the past values of any delayed inputs
 * @plant_states: the plant's alone
 * @inputs: the size of u. An interpolated input moves alike at both ends of the step.
 * @measurements: the size of y
 * @step: seconds
 * @x: names, with the point in their values. "u[-2]" is the input u as it was two steps ago.
 * @u: likewise
 * @y: likewise
 * @A: one step, integrator included: x[k + 1] = A x[k] + B u[k]
 * @B: see @A
 * @C: y[k] = C x[k] + D u[k]
 * @D: see @C
 * @rate: dx/dt of the plant's states at the point
 * @rate_A: dx/dt = rate_A x + rate_B u, for the plant's states and as if no input were delayed
 * @rate_B: see @rate_A
 */
struct hrpinn_linear {
	uint32_t states, plant_states, inputs, measurements;
	double step;
	struct hrpinn_variable *x, *u, *y;
	double *A, *B, *C, *D;
	double *rate, *rate_A, *rate_B;
};

/*
 * Linearises at @state and @inputs, for the signals that @measure lists. By default a state is
 * where the description starts it, and an input is zero. Free the result with hrpinn_linear_free().
 */
struct hrpinn_linear *hrpinn_linearize(const struct hrpinn_model *model, const double *state,
				       const double *inputs, const char *measure);
void hrpinn_linear_free(struct hrpinn_linear *linear);

/**
 * struct hrpinn_kalman - a steady-state Kalman filter
 * @gain: K, [plant_states][measurements]: x += K (y - C x), before the step
 * @spread: the standard deviation of each innovation
 * @decay: what a step leaves of the slowest error; 1 if some error stays
 */
struct hrpinn_kalman {
	double *gain, *spread;
	double decay;
};

/*
 * @process_noise is the standard deviation of what disturbs each of the plant's states in a step,
 * and @noise that of each measurement; neither has a default. Fails with -EDOM, and names a state,
 * if no gain keeps the error bounded. The caller frees the result with free().
 */
struct hrpinn_kalman *hrpinn_kalman_design(const struct hrpinn_linear *linear,
					   const double *process_noise, const double *noise);

/* Regulators */

/**
 * struct hrpinn_lqr_options - what a linear-quadratic regulator is to do
 * @state: where to hold the plant. What is left out is chosen to make that an equilibrium.
 * @inputs: the inputs there, likewise; but those that are not commanded are zero by default
 * @command: the inputs to drive
 * @track: states and outputs that get a set point, named as in "speed_target"; NULL for none
 * @state_weight: the diagonal of Q in the sum over steps of x'Qx + u'Ru; 1 by default
 * @input_weight: the diagonal of R, for each command; 1 by default
 * @integral_weight: for each of @track, the weight of its error's integral over time; by default
 *	0, which leaves the integral out
 * @low: the least value of each command; none by default
 * @high: the greatest, likewise
 */
struct hrpinn_lqr_options {
	const double *state, *inputs;
	const char *command, *track;
	const double *state_weight, *input_weight, *integral_weight;
	const double *low, *high;
};

/**
 * struct hrpinn_lqr - a regulator, u = u0 - K e
 * @description: the controller, in the plant language
 * @linear: the plant at the equilibrium, with the tracked signals as its measurements
 * @commands: the size of u
 * @errors: the size of e: deviations of the states, of which a quaternion has three, past
 *	commands that are still on their way, then the integrals
 * @u: names
 * @e: names
 * @gain: K
 * @decay: what a step leaves of the closed loop's slowest motion
 */
struct hrpinn_lqr {
	char *description;
	struct hrpinn_linear *linear;
	uint32_t commands, errors;
	struct hrpinn_variable *u, *e;
	double *gain;
	double decay;
};

/*
 * Fails with -EDOM, and names a state, if there is no such equilibrium or the commands cannot
 * steady that state. Free the result with hrpinn_lqr_free().
 */
struct hrpinn_lqr *hrpinn_lqr_design(const struct hrpinn_model *model,
				     const struct hrpinn_lqr_options *options);
void hrpinn_lqr_free(struct hrpinn_lqr *lqr);

/*
 * Derived models. Each call gives a new model to free with hrpinn_model_free(), which is compiled,
 * run and exported like any other, but has no description to save. Its outputs belong to the
 * state before a step. Tunable parameters stay tunable, and the others are fixed.
 */

/* For hrpinn_jacobian.h: @model, with the entries of A, B, C and D as further outputs. */
struct hrpinn_model *hrpinn_model_with_jacobians(const struct hrpinn_model *model);

/**
 * struct hrpinn_filter_options - an extended Kalman filter
 * @measure: the states and outputs that have sensors
 * @estimate: parameters to estimate. The filter's states are the plant's, then these.
 * @dead_reckon: states that may drift, since no sensor shows them; otherwise they are refused
 * @noise: the standard deviation of each sensor; it has no default
 * @process_noise: that of what disturbs each of the filter's states in a step. By default it is 0,
 *	but with no array a tenth of the least noise for the plant's states.
 * @start: the first estimate; by default as the description says
 * @start_sd: the standard deviation of its error. By default it is half of a parameter's value and
 *	0 for a state. With no array a state has 1, or that of an even spread between its bounds, or
 *	if it is measured and has no start, one so large that it takes its first sample.
 * @gate: a sample further than this many standard deviations from its prediction is left out,
 *	at most @persistence times in a row; 0 for no gate
 * @threshold: the alarm is up once a sensor has been this many standard deviations from its
 *	prediction for @persistence samples in a row; 0 for 3
 * @divergence: a sensor that is this far off for 25 samples in a row is a fault; 0 for 100
 * @persistence: 0 for 10
 * @iterations: how many times a correction linearises the measurements, each time at the result of
 *	the time before; 0 for once
 * @covariance: also give the upper triangle of the covariance, as outputs such as "P[0,1]"
 */
struct hrpinn_filter_options {
	const char *measure, *estimate, *dead_reckon;
	const double *noise, *process_noise, *start, *start_sd;
	double gate, threshold, divergence;
	uint32_t persistence, iterations;
	bool covariance;
};

/*
 * A step of the result corrects and then predicts. Its inputs are the plant's, then the
 * measurements, of which NaN means that there is no sample. Its outputs are, for each state x,
 * output y and measurement z: x_estimate, y_estimate, x_sd, z_innovation; then nis, the sum of the
 * squared normalised innovations, and alarm. Fails with -EDOM, and names the state, if the sensors
 * cannot show one whose error does not decay.
 */
struct hrpinn_model *hrpinn_model_with_filter(const struct hrpinn_model *model,
					      const struct hrpinn_filter_options *options);

/*
 * Chooses the entries of @noise and @process_noise that are NaN, by maximum likelihood. These
 * arrays take the place of those in @options. @samples has @rows rows of the filter's inputs, one
 * for each step, from a healthy plant.
 */
int hrpinn_filter_tune(const struct hrpinn_model *model,
		       const struct hrpinn_filter_options *options, const double *samples,
		       uint64_t rows, double *noise, double *process_noise,
		       const struct hrpinn_progress *progress);

/**
 * struct hrpinn_controller_options - how a controller is joined to a model
 * @filter: NULL for none. The controller then reads the model's own states.
 * @fade: the seconds over which commands pass to this program after a swap; 0 for 50 steps
 * @simulate: close the loop around a simulated plant, whose states become the result's
 * @plant: that plant; NULL for the model itself
 * @sensor_noise: a standard deviation for each signal that the simulation measures: those of the
 *	filter, or without one each of the plant's states and outputs; 0 by default
 * @seed: of that noise
 */
struct hrpinn_controller_options {
	const struct hrpinn_filter_options *filter;
	double fade;
	bool simulate;
	const struct hrpinn_model *plant;
	const double *sensor_noise;
	uint32_t seed;
};

/*
 * @controller is a description or a bare network. Its inputs that are named after the model's
 * states, outputs or estimated parameters get their estimates, and its other inputs are set points.
 * Each of its outputs is named after the input of the model that it commands.
 *
 * The result's inputs are the model's that are not commanded, the set points, then any
 * measurements. Its outputs are those of a simulated plant, the commands, then the filter's.
 * @options may be NULL.
 */
struct hrpinn_model *hrpinn_model_with_controller(const struct hrpinn_model *model,
						  const struct hrpinn_model *controller,
						  const struct hrpinn_controller_options *options);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_CONTROL_H */
