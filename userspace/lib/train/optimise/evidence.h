/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * MacKay's evidence framework. Weights w have Gaussian priors. The data determine the share
 *
 *	gamma_i = 1 - (posterior variance of w_i) / (its prior variance)
 *
 * of each, and are most probable if a group's prior variance is sum(w_i^2) / sum(gamma_i).
 */
#ifndef HRPINN_TRAIN_EVIDENCE_H
#define HRPINN_TRAIN_EVIDENCE_H

#include <math.h>

struct prior_group {
	double squares, determined;
};

static inline void prior_group_add(struct prior_group *group, double weight, double gamma)
{
	group->squares += weight * weight;
	group->determined += fmax(gamma, 0);
}

/* The @expected variance counts as @count more weights, which steadies a small group. */
static inline double prior_group_variance(const struct prior_group *group, double expected,
					  double count)
{
	return (group->squares + count * expected) / (group->determined + count);
}

#endif /* HRPINN_TRAIN_EVIDENCE_H */
