/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From rows with time stamps to samples at a plant's step. */
#ifndef HRPINN_TRAIN_SAMPLING_H
#define HRPINN_TRAIN_SAMPLING_H

#include "train/data.h"

struct sampling {
	double *time; /* seconds, from 0 */
	size_t rows;
	double step;
	bool resample;
	size_t samples;
};

/*
 * Sets sampling->samples and, unless they are to be resampled, takes the jitter out of the times.
 * Fails, and sets *@row to the place, for a gap, for time that stands still or runs backwards, or
 * for an interval that is not the step.
 */
int sampling_check(struct sampling *sampling, size_t *row);

/* These turn a @value for each row into every @stride-th element of @sample. */
void sampling_measure(const struct sampling *sampling, const struct plant *plant, int signal,
		      const double *value, double *sample, size_t stride);
/* A held input keeps its mean over each step. Before and after the rows it is as at their ends. */
void sampling_input(const struct sampling *sampling, const struct plant *plant, double delay,
		    const double *value, double *sample, size_t stride);

#endif /* HRPINN_TRAIN_SAMPLING_H */
