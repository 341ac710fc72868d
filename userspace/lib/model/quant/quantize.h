/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Models whose weights have few bits. The arithmetic on them stays in floating point. */
#ifndef HRPINN_QUANTIZE_H
#define HRPINN_QUANTIZE_H

#include "model/public.h"

/* Above this many weights, each is rounded to the nearest code and nothing is compensated. */
#define QUANTIZE_MAX_COMPENSATED (1 << 20)

/* Inputs of a network, x[count][in], in its own normalised units. */
struct points {
	double *x;
	size_t count;
};

/* The HRPINN paper's scheme: one scale for each tensor, and each weight rounded on its own. */
struct model *quantize_per_tensor(const struct model *model, int bits);
/*
 * A scale for each edge or row, and rounding that keeps the outputs at @points as they were.
 * NULL if @progress, which may be NULL itself, cancels it.
 */
struct model *quantize_compensated(const struct model *model, int bits, const struct points *points,
				   const struct hrpinn_progress *progress);

/*
 * Where @model's network is expected to work: all over the box that it was trained on and, for a
 * plant without inputs, as often along trajectories that start there. The caller frees them.
 */
struct points quantize_usual_points(const struct model *model);

/* The root mean square difference of two networks' outputs. */
double networks_differ(const struct net *a, const struct net *b, const struct points *points);

#endif /* HRPINN_QUANTIZE_H */
