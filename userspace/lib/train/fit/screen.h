/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Ranks ways to start a fit. With its hidden layers held, a network is linear in its last one,
 * and the probability of the samples under each layout and kernel can be worked out exactly.
 */
#ifndef HRPINN_FIT_SCREEN_H
#define HRPINN_FIT_SCREEN_H

#include "train/fit/fit.h"
#include "train/fit/modes.h"

/* The least noise variance that is believed; the compiler works to about its square root. */
#define NOISE_FLOOR 1e-11

struct start {
	struct layout layout;
	struct kernel kernel;
	double signal, noise; /* the variances of the last layer's amplitudes, and of the samples */
	double cost; /* -2 log of the samples' probability, but for a constant */
};

/* A copy of the fresh @net, laid out; or NULL. */
struct net *start_net(const struct net *net, const struct layout *layout, uint64_t seed);

/* At least one start, best first, or NULL. The caller frees them. They refer to @crowd[inputs]. */
struct start *screen(const struct net *net, const struct samples *samples,
		     const struct fit_options *options, struct crowd *crowd, size_t *count);

#endif /* HRPINN_FIT_SCREEN_H */
