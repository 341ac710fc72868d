/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that give a command's MODEL a filter, a controller or Jacobians. */
#ifndef HRPINN_COMMON_CONTROL_H
#define HRPINN_COMMON_CONTROL_H

#include "hrpinnctl/common/source.h"
#include "model/hrpinn_control.h"

/* As the user wrote them. All zeros is no filter. */
struct filter_words {
	const char *measure, *noise, *process_noise, *guess, *state_sd, *estimate, *dead_reckon;
	double gate, threshold, divergence;
	long persistence, iterations;
};

#define OPT_FILTER(words)                                                                                         \
	OPT_STRING("measure", &(words)->measure, "NAMES",                                                         \
		   "the states and outputs that have sensors, for an extended Kalman filter"),                    \
		OPT_STRING("noise", &(words)->noise, "LIST",                                                      \
			   "each sensor's standard deviation, or one for all"),                                   \
		OPT_STRING(                                                                                       \
			"process-noise", &(words)->process_noise, "LIST",                                         \
			"that of what disturbs each state in a step (default: a tenth of the least noise)"),      \
		OPT_STRING(                                                                                       \
			"state-sd", &(words)->state_sd, "LIST",                                                   \
			"that of the first estimate's error (default: 1, or from the state's bounds or sensor)"), \
		OPT_STRING("estimate", &(words)->estimate, "NAMES",                                               \
			   "parameters to estimate, as further states"),                                          \
		OPT_INTEGER(                                                                                      \
			"iterations", &(words)->iterations, "N", 1, 16,                                           \
			"linearise each correction N times, for a poor first estimate (default: 1)"),             \
		OPT_STRING("dead-reckon", &(words)->dead_reckon, "NAMES",                                         \
			   "states that no sensor shows, and that may drift"),                                    \
		OPT_NUMBER(                                                                                       \
			"gate", &(words)->gate, "LEVEL", 1, 1e9,                                                  \
			"leave out a sample that is this many standard deviations off (default: none)"),          \
		OPT_NUMBER("threshold", &(words)->threshold, "LEVEL", 1e-3, 1e9,                                  \
			   "of the alarm, in standard deviations (default: 3)"),                                  \
		OPT_INTEGER(                                                                                      \
			"persistence", &(words)->persistence, "N", 1, 1e9,                                        \
			"samples in a row above the threshold that raise the alarm (default: 10)"),               \
		OPT_NUMBER("divergence", &(words)->divergence, "LEVEL", 1, 1e30,                                  \
			   "25 samples in a row this far off are a fault (default: 100)")

/* The library's options for those words, with the names that their arrays go by. */
struct filter_request {
	struct hrpinn_filter_options options;
	struct hrpinn_variable *state, *measured;
	uint32_t states, measurements;
	double *noise, *process_noise, *start, *start_sd;
};

/* Exits with a usage error for a word that does not fit @model. @start names the first estimate. */
int filter_request_read(struct filter_request *request, const struct hrpinn_model *model,
			const struct filter_words *words, const char *start);
void filter_request_release(struct filter_request *request);

#define __release_filter __attribute__((cleanup(filter_request_release)))

/* The place among a filter's outputs of the one for signal @name with @suffix, or -1. */
int filter_output(const struct hrpinn_runner *runner, const char *name, const char *suffix);

/* As hrpinn_model_select(), but exits with a usage error that names @option. */
struct hrpinn_variable *control_select(const struct hrpinn_model *model, const char *option,
				       enum hrpinn_selection among, const char *names,
				       uint32_t *count);
/* As scenario_parse_list(), but one number stands for all. The caller frees the result. */
double *control_figures(const char *option, const char *text, const struct hrpinn_variable *signal,
			uint32_t count);
/* The same for standard deviations, which are not negative. */
double *control_deviations(const char *option, const char *text,
			   const struct hrpinn_variable *signal, uint32_t count);

/* An object with a number for each of @count signals: from @values or, for NULL, their own. */
json_t *report_by_name(const struct hrpinn_variable *signal, size_t count, const double *values);
/* For a program, an array of rows; for a reader, a table with names along both sides. */
json_t *report_matrix(const double *entry, const struct hrpinn_variable *row, size_t rows,
		      const struct hrpinn_variable *column, size_t columns, bool json);

/* Fails unless @model has states to estimate or control. */
int control_need_plant(const struct hrpinn_model *model);

/* All zeros leaves MODEL as it is. */
struct control_options {
	struct filter_words filter;
	const char *controller, *true_plant, *sensor_noise;
	struct strings true_settings;
	double fade;
	long seed;
	bool jacobians;
	bool simulate; /* set by the command: the loop is closed around a simulated plant */
};

#define OPT_CONTROLLER_FILE(options)                                                      \
	OPT_STRING("controller", &(options)->controller, "FILE",                          \
		   "a description or a policy whose outputs command the model's inputs"), \
		OPT_FILTER(&(options)->filter),                                           \
		OPT_STRING("guess", &(options)->filter.guess, "LIST",                     \
			   "the filter's first estimate (default: as the description says)")
/* For a command whose program meets a real plant. */
#define OPT_CONTROLLER(options)                           \
	OPT_CONTROLLER_FILE(options),                     \
		OPT_SECONDS(                              \
			"fade", &(options)->fade, 0, 1e9, \
			"how long commands take to pass to this program after a swap (default: 50 steps)")
/* For a command that sets @simulate. */
#define OPT_CLOSED_LOOP(options)                                                                  \
	OPT_CONTROLLER_FILE(options),                                                             \
		OPT_STRING("true-plant", &(options)->true_plant, "FILE",                          \
			   "the plant to close the loop around (default: the model)"),            \
		OPT_STRINGS("true-set", &(options)->true_settings, "LIST",                        \
			    "as --set, for that plant alone"),                                    \
		OPT_STRING(                                                                       \
			"sensor-noise", &(options)->sensor_noise, "LIST",                         \
			"the standard deviation of noise to add to each sensor (default: none)"), \
		OPT_INTEGER("seed", &(options)->seed, "N", 0, UINT32_MAX, "of that noise")
#define OPT_JACOBIANS(options) \
	OPT_FLAG("jacobians", &(options)->jacobians, "give A, B, C and D with each step")

/* Whether @control asks for anything. */
bool control_wanted(const struct control_options *control);
/* As source_read() and source_open(), with what @control adds. --set reaches the controller too. */
struct hrpinn_model *control_read(const char *path, const struct source_options *how,
				  const struct control_options *control);
struct hrpinn_runner *control_open(const char *source, const struct source_options *how,
				   const struct control_options *control);

/* As hrpinn_runner_check_step(), which a derived model passes. Notes an untrained residual. */
int control_check_model(const struct hrpinn_model *model, const double *state,
			const double *inputs);

#endif /* HRPINN_COMMON_CONTROL_H */
