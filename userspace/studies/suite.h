/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The functions that the ER-KAN paper fits, on [-1, 1] in each input. */
#ifndef HRPINN_STUDY_SUITE_H
#define HRPINN_STUDY_SUITE_H

#include "train/fit/fit.h"

#define SUITE_FUNCTIONS 8
/* Not one of the eight: the damped oscillator of the paper's sweep, with time as its input. */
#define SUITE_OSCILLATOR SUITE_FUNCTIONS

/* Of the eight, then NULL. */
extern const char *const suite_names[];

/*
 * Uniformly drawn inputs, with Gaussian noise on the targets. A seed gives the same inputs and
 * the same noise, but for its size, to every architecture and noise level.
 */
struct samples suite_training(int function, size_t rows, double noise, uint64_t seed);
/* About 2,000 points of an even grid, without noise. */
struct samples suite_test(int function);

#endif /* HRPINN_STUDY_SUITE_H */
