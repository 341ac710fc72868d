/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Anchors: points in and around the data's range at which the network is held near the guide. */
#ifndef HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H
#define HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H

#include "model/model.h"
#include "train/identify/surrogate.h"

/* Anchor k is output k % out at point k / out. Values are as the network sees and gives them. */
struct anchors {
	size_t count;
	double *x; /* [points][in] */
	double *y, *gain; /* [count] */
	double sensitivity[PLANT_MAX_RESIDUALS]; /* as the guide's */
};

/*
 * @guided is the model whose ports @guide was fitted through, and @seen[@count][in] are features
 * that the data reach, in physical units. Scales the outputs of @model to the guide's size.
 */
void anchors_init(struct anchors *anchors, struct model *model, const struct model *guided,
		  const struct guide *guide, const double *seen, size_t count, uint64_t seed);
void anchors_release(struct anchors *anchors);

/* Gives anchor @k's residual times @gain, and adds its derivatives to @jacobian unless NULL. */
double anchors_residual(const struct anchors *anchors, const struct net *net, size_t k, double gain,
			double *jacobian, double *tape);

#endif /* HRPINN_TRAIN_PSEUDO_OBSERVATIONS_H */
