/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A scenario is where a rollout starts and what drives it, as the user's options say. */
#ifndef HRPINN_SCENARIO_H
#define HRPINN_SCENARIO_H

#include "hrpinnctl/runner.h"
#include "support/table/table.h"

/* common/scenario.h takes this file's place. */
#define scenario_read old_scenario_read
#define scenario_release old_scenario_release
#define scenario_typical_state old_scenario_typical_state
#define scenario_parse_list old_scenario_parse_list
#define scenario_steps old_scenario_steps

#define SCENARIO_MAX_STEPS 1e15

struct scenario_options {
	const char *state, *hold, *inputs;
	bool ignore_time;
};

#define OPT_STATE(options)                             \
	OPT_STRING("state", &(options)->state, "LIST", \
		   "the starting state: 1,0.5 in order, or x=1 with the others zero")
#define OPT_INPUTS(options)                                                     \
	OPT_STRING("inputs", &(options)->inputs, "FILE",                        \
		   "CSV with a column for each input and a row for each step"), \
		OPT_STRING("hold", &(options)->hold, "LIST",                    \
			   "constant inputs: 1,0.5 in order, or u=1"),          \
		OPT_FLAG("ignore-time", &(options)->ignore_time,                \
			 "do not check the file's time column against the step")

struct scenario {
	double state[HRPINN_MAX_STATES];
	double start; /* seconds: the file's first time, or 0 */
	float *inputs; /* a row for each step; the last is held */
	uint64_t rows; /* at least 1 */
};

/*
 * What is not given is zero, or the bound nearest to it; missing inputs are noted on
 * stderr. Exits with a usage error for a list that does not fit the signals.
 */
int scenario_read(struct scenario *scenario, const struct runner *runner,
		  const struct scenario_options *options);
/* The same with inputs from @table, which may be NULL, and need not hold any. */
int scenario_from_table(struct scenario *scenario, const struct runner *runner,
			const struct scenario_options *options, const struct table *table);
void scenario_release(struct scenario *scenario);

/* The state that @text gives, as --state does; for NULL, one that is unlikely to be at rest. */
void scenario_typical_state(const struct runner *runner, const char *text, double *state);

/* Reads "1,0.5" or "x=1", or exits with a usage error. What @text leaves out becomes NaN. */
void scenario_parse_list(const char *option, const struct plant_signal *signals, int count,
			 const char *text, double *values);

/* Turns *@steps below 0 into one row out for each row in; refuses more than the file drives. */
int scenario_steps(const struct scenario *scenario, const struct scenario_options *options,
		   long *steps);

/* Seconds for each unit of a column headed "t", "Time [ms]", "time_s"...; 0 for any other. */
double scenario_time_unit(const char *heading, const char *unit_below);

/* Copies a column into every @stride-th float, if all its values fit. */
int scenario_column(const struct table *table, int column, float *values, size_t stride);

#endif /* HRPINN_SCENARIO_H */
