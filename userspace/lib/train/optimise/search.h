/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the optimisers share: the count of iterations, the best weights and when to stop. */
#ifndef HRPINN_TRAIN_SEARCH_H
#define HRPINN_TRAIN_SEARCH_H

#include "train/optimise/optimise.h"

struct search {
	const struct problem *problem;
	const struct optimise_options *options;
	struct progress progress;
	double *best;
	bool found;
	int last_gain;
};

/* Begins an iteration, or says that there is to be none. */
bool search_next(struct search *search);
/* Ends an iteration that reached @loss. */
void search_record(struct search *search, double loss);
bool search_stopped(struct search *search);
/* Moves the weights inside their bounds, and tells the problem. */
void search_changed(const struct search *search);

void adam_run(struct search *search);
void lm_run(struct search *search);

#endif /* HRPINN_TRAIN_SEARCH_H */
