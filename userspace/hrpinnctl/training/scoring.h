/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the commands that compare a model with recordings share. */
#ifndef HRPINN_TRAINING_SCORING_H
#define HRPINN_TRAINING_SCORING_H

#include "hrpinnctl/common/source.h"
#include "hrpinnctl/training/recordings.h"

/* Reads a model, and gives it the delays of @reading. */
struct hrpinn_model *scoring_read_model(const char *path, const struct recording_options *reading);
/* The state that --state gives, with NaN for what it leaves out, to free; NULL without @text. */
double *scoring_parse_state(const struct hrpinn_model *model, const char *text);

/* Start from SCORING_DEFAULTS. */
struct scoring {
	struct source_options how;
	struct recording_options reading;
	const char *state;
	long warm_up, ahead;

	/* By scoring_open() */
	struct hrpinn_runner *runner;
	struct hrpinn_dataset *dataset; /* or NULL */
	struct hrpinn_score_options options;
};

#define SCORING_DEFAULTS { .how.runner.backend = HRPINN_RUN_USER, .warm_up = -1 }

#define SCORING_OPTIONS(o)                                                                                                                    \
	RECORDING_OPTIONS(&(o)->reading),                                                                                                     \
		OPT_INTEGER(                                                                                                                  \
			"warm-up", &(o)->warm_up, "N", 0, HRPINN_MAX_WINDOW,                                                                  \
			"first samples, which set the state and are not scored (default 50, or 1 if every state is measured without noise)"), \
		OPT_STRING("state", &(o)->state, "LIST",                                                                                      \
			   "the starting state, or part of it; the warm-up finds the rest"),                                                  \
		OPT_BACKEND(&(o)->how, "user")

/* @words are the model and any data files. */
int scoring_open(struct scoring *scoring, struct strings words);
void scoring_close(struct scoring *scoring);

#endif /* HRPINN_TRAINING_SCORING_H */
