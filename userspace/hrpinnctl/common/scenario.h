/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A scenario is where a rollout starts and what drives it, as the user's options say. */
#ifndef HRPINN_COMMON_SCENARIO_H
#define HRPINN_COMMON_SCENARIO_H

#include "hrpinnctl/common/lines.h"
#include "hrpinnctl/common/source.h"

#define SCENARIO_MAX_STEPS 1e15

struct scenario_options {
	const char *state, *hold, *inputs;
	bool ignore_time;
	const bool *supplied; /* NULL, or for each input whether a port gives it */
};

#define OPT_STATE(options)                          \
	OPT_STRING(                                 \
		"state", &(options)->state, "LIST", \
		"the starting state: 1,0.5 in order, or x=1 with the others as declared, or zero")
#define OPT_INPUTS(options)                                                       \
	OPT_STRING("inputs", &(options)->inputs, "FILE",                          \
		   "CSV with a column for each input and a row for each step"),   \
		OPT_STRING("hold", &(options)->hold, "LIST",                      \
			   "constant inputs: 1,0.5 in order, or u=1"),            \
		OPT_FLAG("ignore-time", &(options)->ignore_time,                  \
			 "do not check the file's time column against the step"), \
		OPT_LINES

struct scenario {
	double *state;
	double start; /* seconds: the file's first time, or 0 */
	double *inputs; /* a row for each step; the last is held */
	double *measured; /* likewise; see scenario_read_measured() */
	uint64_t rows; /* at least 1 */
};

/*
 * A state that is not given starts as hrpinn_runner_start() says. An input that is not given is
 * zero, with a note on stderr. Exits with a usage error for a list that does not fit the signals.
 */
int scenario_read(struct scenario *scenario, const struct hrpinn_runner *runner,
		  const struct scenario_options *options);
/* The same, and from the same file @count more of hrpinn_runner_signals(), by their indices. */
int scenario_read_measured(struct scenario *scenario, const struct hrpinn_runner *runner,
			   const struct scenario_options *options, const unsigned int *signals,
			   unsigned int count);
void scenario_release(struct scenario *scenario);

#define __release_scenario __attribute__((cleanup(scenario_release)))

/* The state that @text gives, as --state does; for NULL, one that is unlikely to be at rest. */
void scenario_typical_state(const struct hrpinn_runner *runner, const char *text, double *state);

/* Reads "1,0.5" or "x=1", or exits with a usage error. What @text leaves out becomes NaN. */
void scenario_parse_list(const char *option, const struct hrpinn_variable *signals, int count,
			 const char *text, double *values);

/* Turns *@steps below 0 into one row out for each row in; refuses more than the file drives. */
int scenario_steps(const struct scenario *scenario, const struct scenario_options *options,
		   long *steps);

/* A trajectory of @steps, without rows, that uses the scenario's arrays and changes its state. */
struct hrpinn_trajectory scenario_trajectory(const struct scenario *scenario, uint64_t steps);

#endif /* HRPINN_COMMON_SCENARIO_H */
