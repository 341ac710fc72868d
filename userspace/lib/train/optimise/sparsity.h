/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two penalties that make a KAN sparse (Liu et al., arXiv:2404.19756), taken on its weights. */
#ifndef HRPINN_TRAIN_SPARSITY_H
#define HRPINN_TRAIN_SPARSITY_H

#include "model/net/net.h"

/*
 * An edge's size is the mean magnitude of its bases' weights. Gives, summed over the layers, @l1
 * times the sizes plus @entropy times the entropy of the edges' shares in them. @gradient and
 * @curvature are as for problem.penalty().
 */
double sparsity_penalty(const struct net *net, double l1, double entropy, double *gradient,
			double *curvature);

#endif /* HRPINN_TRAIN_SPARSITY_H */
