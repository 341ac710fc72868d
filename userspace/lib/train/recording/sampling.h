/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From values at their own times to samples at a plant's step. */
#ifndef HRPINN_RECORDING_SAMPLING_H
#define HRPINN_RECORDING_SAMPLING_H

#include "train/recording/sheet.h"

/* A time this close to a sample's, in steps, is that sample's. */
#define ON_THE_GRID 1e-3

/* Sample k is at start + k * step. */
struct step_grid {
	double start, step;
	size_t samples;
};

/*
 * If the rows only jitter around whole steps, with or without lost ones, moves their times onto
 * the steps.
 */
bool sampling_snap(struct row *row, size_t rows, double step);

/* Sets channel @channel of @take, whose measurements start as NaN. May thin @series. */
void sampling_measure(const struct step_grid *grid, struct series *series,
		      const struct plant *plant, const struct dataset *data, int channel,
		      struct take *take);

/*
 * Sets every @stride-th element of @sample. A held input keeps its mean over each step. Before and
 * after @series it is as at its ends.
 */
void sampling_input(const struct step_grid *grid, const struct series *series, bool interpolate,
		    double *sample, size_t stride);

#endif /* HRPINN_RECORDING_SAMPLING_H */
