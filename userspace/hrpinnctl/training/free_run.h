/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model left to itself under a recording's inputs, as a backend steps it. */
#ifndef HRPINN_TRAINING_FREE_RUN_H
#define HRPINN_TRAINING_FREE_RUN_H

#include "hrpinnctl/runner.h"
#include "train/data.h"

#define FREE_RUN_WARM_UP 50

/* Start from FREE_RUN_DEFAULTS. */
struct free_run_options {
	long warm_up;
	const char *state;
};

#define FREE_RUN_DEFAULTS { .warm_up = -1 }

#define FREE_RUN_OPTIONS(o)                                                                                                           \
	OPT_INTEGER(                                                                                                                  \
		"warm-up", &(o)->warm_up, "N", 0, 32768,                                                                              \
		"first samples, which set the state and are not scored (default 50, or 1 if every state is measured without noise)"), \
		OPT_STRING("state", &(o)->state, "LIST",                                                                              \
			   "a guess at the starting state; with --warm-up 0, the state itself")

/* What a run gave for each channel: as take->measured, with NaN from where it blew up. */
struct free_run {
	double *predicted;
	size_t warm_up;
};

int free_run(struct runner *runner, const struct dataset *data, const struct take *take,
	     const struct free_run_options *options, struct free_run *run);

/* Adds to @report a table, under @key, of each channel's error over all trajectories. */
int free_run_report(json_t *report, const char *key, struct runner *runner,
		    const struct dataset *data, const struct free_run_options *options);

/* The state that --state gives, with the trainer's own guess where @text leaves one out. */
void free_run_guess(const struct plant *plant, const char *text, double *state);

/* Opens a model that has a plant, for the backend of @options. */
struct runner *free_run_open(const char *path, const struct runner_options *options);

#endif /* HRPINN_TRAINING_FREE_RUN_H */
