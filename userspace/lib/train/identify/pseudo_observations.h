/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pseudo-observations: the surrogate's values in and around the data, for the network to follow. */
#ifndef HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H
#define HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H

#include "model/model.h"
#include "train/identify/surrogate.h"

/* Observation k is output k % out at point k / out. Values are as the network sees and gives them. */
struct pseudo_observations {
	size_t count;
	double *x; /* [points][in] */
	double *y, *gain; /* [count] */
	double sensitivity[PLANT_MAX_RESIDUALS]; /* as the surrogate's */
};

/*
 * @fitted is the model whose ports @surrogate was fitted through, and @seen[@count][in] are features
 * that the data reach, in physical units. Scales the outputs of @model to the surrogate's size.
 */
void pseudo_init(struct pseudo_observations *pseudo, struct model *model,
		 const struct model *fitted, const struct surrogate *surrogate, const double *seen,
		 size_t count, uint64_t seed);
void pseudo_release(struct pseudo_observations *pseudo);

/* Gives observation @k's residual times @gain, and adds its derivatives to @jacobian unless NULL. */
double pseudo_residual(const struct pseudo_observations *pseudo, const struct net *net, size_t k,
		       double gain, double *jacobian, double *tape);

#endif /* HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H */
