/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The extended Kalman filter, written into an assembly. */
#ifndef HRPINN_CONTROL_FILTER_H
#define HRPINN_CONTROL_FILTER_H

#include "model/control/assembly.h"

#define FILTER_MAX_STATES 96 /* the plant's and the estimated parameters */
#define FILTER_MAX_SENSORS (PLANT_MAX_STATES + PLANT_MAX_OUTPUTS)

/*
 * The options, checked and with their defaults. The covariance is that of the errors: one for each
 * state that is not known exactly, but three for a quaternion q, whose truth is q * [1, error].
 */
struct filter_design {
	const struct hrpinn_model *model;
	struct selection measured, estimated;
	int states, errors;
	struct plant_signal state[FILTER_MAX_STATES];
	int error_state[FILTER_MAX_STATES];
	double start[FILTER_MAX_STATES]; /* NaN where the description has the say */
	double start_sd[FILTER_MAX_STATES], process_noise[FILTER_MAX_STATES];
	double noise[FILTER_MAX_SENSORS];
	double gate, threshold, divergence, persistence;
	int iterations;
	bool covariance;
};

int filter_design(struct filter_design *design, const struct hrpinn_model *model,
		  const struct hrpinn_filter_options *options);

/* A quaternion's w has no error of its own, and as a measurement no innovation. */
static inline bool is_scalar_part(const struct plant_signal *signal)
{
	return signal->quaternion == 1;
}

/* All of these are nodes. */
struct filter {
	const struct filter_design *design;
	struct assembly *assembly;
	struct part *part;
	int noise[FILTER_MAX_SENSORS], process_noise[FILTER_MAX_STATES]; /* variances */
	int carried[FILTER_MAX_STATES], x[FILTER_MAX_STATES];
	int carried_p[FILTER_MAX_STATES][FILTER_MAX_STATES],
		p[FILTER_MAX_STATES][FILTER_MAX_STATES];
	int innovation[FILTER_MAX_SENSORS];
	int nis, alarm, diverged;
	int variances; /* the sum of the logarithms of those of the innovations */
};

/* Adds the model as a part, and the filter's states. The caller frees the result. */
struct filter *filter_create(struct assembly *assembly, const struct filter_design *design,
			     bool hidden);
/* Corrects the estimate by @sample, one for each sensor, which was taken under @input. */
void filter_correct(struct filter *filter, const int *input, const int *sample);
/* Moves the estimate on by a step. @next_input may be NULL, as in struct plant_binding. */
void filter_predict(struct filter *filter, const int *input, const int *next_input);
/* Adds the outputs for the present estimate. */
void filter_publish(struct filter *filter, const int *input);
/* The next step starts from the present estimate. */
void filter_carry(struct filter *filter);

/* The plant at the present estimate. */
struct plant_binding filter_binding(struct filter *filter, const int *input);

/* Writes a whole period of a filter that is alone, with the plant's inputs and the sensors. */
void filter_period(struct filter *filter, bool publish);

#endif /* HRPINN_CONTROL_FILTER_H */
