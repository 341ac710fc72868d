/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model left to itself under a recording's inputs, as a backend steps it. */
#ifndef HRPINN_TRAIN_FREE_RUN_H
#define HRPINN_TRAIN_FREE_RUN_H

#include "train/hrpinn_train.h"
#include "train/identify/start.h"

/* What the runs of one model over one dataset share. */
struct scorer {
	struct hrpinn_runner *runner;
	struct dataset *data; /* from dataset_split() */
	struct hrpinn_score_options options;
	const struct hrpinn_progress *progress;
	struct simulator simulator;
	size_t warm_up; /* at most */
	double precision[PLANT_MAX_STATES]; /* for the starts of the latest run's trajectory */
	double *space; /* for a window of that many samples */
};

/* Fails unless the runner has a plant that fits the data and the options. */
int scorer_init(struct scorer *scorer, struct hrpinn_runner *runner, struct dataset *data,
		const struct hrpinn_score_options *options, const struct hrpinn_progress *progress);
void scorer_release(struct scorer *scorer);
/* Sets @copy to @dataset as a scorer for @runner takes it. */
int scorer_copy_data(const struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		     struct dataset *copy);

/* Values are NaN from where the run left the finite numbers. */
struct free_run {
	size_t warm_up; /* samples that set the start, and are not scored */
	const char *start; /* how the first state was found */
	double *rows; /* [samples][states + outputs] */
	double *predicted; /* as take->measured */
	bool out_of_range; /* of the network's training */
};

int free_run(struct scorer *scorer, struct take *take, struct free_run *run);
void free_run_release(struct free_run *run);

#endif /* HRPINN_TRAIN_FREE_RUN_H */
