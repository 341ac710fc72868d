/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* ER-KAN's two aids against noise: equations 3 and 4 of arXiv:2608.14773. */
#ifndef HRPINN_TRAIN_ERKAN_AIDS_H
#define HRPINN_TRAIN_ERKAN_AIDS_H

#include "model/net/net.h"

/* The paper's values. The noise is in the network's normalised inputs. */
#define CURRICULUM_BASE 0.1
#define ENTROPY_LAMBDA 1e-4

/* base (1 - progress)^2, where @progress runs from 0 to 1 over the training. */
double curriculum_sigma(double base, double progress);
/* Adds Gaussian noise to @count inputs. Draws nothing from @rng if @sigma is 0. */
void curriculum_perturb(struct rng *rng, double sigma, double *x, size_t count);

/*
 * Sets @entropy, one for each weight, to the activation entropy of the weight's
 * edge over a batch of @rows normalised inputs; to 0 for a weight on no edge.
 */
void entropy_measure(const struct net *net, const double *x, size_t rows, double *entropy);

/*
 * Returns lambda * sum of entropy |weight|, and adds its gradient to @dweight unless
 * that is NULL. The entropies weight the penalty and are not differentiated.
 */
double entropy_penalty(const struct net *net, const double *entropy, double lambda,
		       double *dweight);

/* For least squares: the c for which c w^2 has the penalty's slope at the weight @w. */
double entropy_stiffness(double entropy, double lambda, double w);

#endif /* HRPINN_TRAIN_ERKAN_AIDS_H */
