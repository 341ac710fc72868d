/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Discovery R^2, as the HRPINN paper defines it: how near a learned residual is to the true one. */
#ifndef HRPINN_PAPER_DISCOVERY_H
#define HRPINN_PAPER_DISCOVERY_H

#include "model/model.h"

/* A residual acceleration at position @x and velocity @v, all in physical units. */
typedef double residual_fn(void *context, double x, double v);

/* The truth for the paper's "duffing" or "vdp", which takes no context; NULL for another name. */
residual_fn *discovery_truth(const char *system);
/* Which of those two has @model's known physics, or NULL. */
const char *discovery_system(const struct model *model);

/* On 50 x 50 points over [-2, 2]^2, ends included. */
double discovery_r2(residual_fn *truth, residual_fn *learned, void *context);
/* The same for the network of @model, which has two inputs and one output. */
double discovery_model_r2(residual_fn *truth, const struct model *model);

#endif /* HRPINN_PAPER_DISCOVERY_H */
