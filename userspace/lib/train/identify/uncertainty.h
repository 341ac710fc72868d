/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How well the data determine each trainable parameter. */
#ifndef HRPINN_TRAIN_UNCERTAINTY_H
#define HRPINN_TRAIN_UNCERTAINTY_H

#include "train/identify/stage.h"

/* What the data say of a group of parameters. */
enum tie {
	TIE_NONE,
	TIE_CORRELATED, /* one can nearly make up for another */
	TIE_RATIOS, /* only their ratios are determined */
	TIE_COMBINATION, /* only some other combination is */
};

struct uncertainty {
	double standard_error; /* infinite if the data say nothing */
	bool undetermined, at_bound;
	bool absorbed; /* the network can do what it does */
	enum tie tie;
	int group; /* the first parameter of those that it is tied to */
};

/*
 * One for each trainable parameter of @plant, at the present fit of @stage; the caller frees them.
 * @unit is as in the stage's plan. NULL if they cannot be found.
 */
struct uncertainty *uncertainty_measure(struct stage *stage, const struct plant *plant,
					const double *unit);

#endif /* HRPINN_TRAIN_UNCERTAINTY_H */
