/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Measures the ranges of a network's values. */
#ifndef HRPINN_CALIBRATION_H
#define HRPINN_CALIBRATION_H

#include "model/model.h"
#include "model/net/ranges.h"

/* The extremes over @count points x[count][net->in]. */
void calibration_measure(struct calibration *calibration, const struct net *net, const double *x,
			 size_t count);
/* The ranges that came with @model, or else those over the box that it was trained on. */
void calibration_of(struct calibration *calibration, const struct model *model);

/* A side of that box: [-1, 1] if the model does not say. */
void training_range(const struct port *port, double *low, double *high);
/* Sets x[count][in] to points drawn evenly from the box. */
void draw_training_points(const struct model *model, struct rng *rng, double *x, size_t count);

#endif /* HRPINN_CALIBRATION_H */
