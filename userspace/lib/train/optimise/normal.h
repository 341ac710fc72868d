/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A problem's Gauss-Newton model: loss(w + d) = loss + 2 g'd + d'(J'J / N + C) d, for N residuals
 * and the penalty's diagonal curvature C. With fewer residuals than weights it is solved through
 * the smaller matrix J (C + damping)^-1 J'.
 */
#ifndef HRPINN_TRAIN_NORMAL_H
#define HRPINN_TRAIN_NORMAL_H

#include "train/optimise/optimise.h"

/* No larger matrix is factorised; a problem that would need one is sketched. */
#define NORMAL_MAX_ORDER 4096

struct normal;

/*
 * If both weights and residuals outnumber @sketch, the rows of J are summed with random signs
 * into that many, which bounds the cost of a step; g stays exact. 0 means NORMAL_MAX_ORDER.
 */
struct normal *normal_create(const struct problem *problem, size_t sketch);
void normal_free(struct normal *normal);

/* Takes the model at the present weights, and gives the loss there. */
double normal_build(struct normal *normal);
/* g, and J'J / N as in matrix.h. The second is NULL unless it is the matrix that is factorised. */
const double *normal_gradient(const struct normal *normal);
const double *normal_gram(const struct normal *normal);
/* The mean of the diagonal of J'J / N. */
double normal_curvature(const struct normal *normal);
/* Sets @step to the damped model's minimum and gives the gain that it predicts, or NaN. */
double normal_solve(struct normal *normal, double damping, double *step);
/*
 * How many weights the data determine: the trace of (J'J / N) (J'J / N + C + damping)^-1, or NaN.
 * Sets *@log_det, unless NULL, to log det(I + (C + damping)^-1 J'J / N), as the evidence needs.
 */
double normal_freedom(struct normal *normal, double damping, double *log_det);
/* The same, and sets @share to each weight's part of it: that matrix's diagonal. */
double normal_shares(struct normal *normal, double damping, double *share, double *log_det);

#endif /* HRPINN_TRAIN_NORMAL_H */
