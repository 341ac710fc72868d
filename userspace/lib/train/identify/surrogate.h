/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A sparse polynomial that is fitted in the network's place before the network is. Being linear in
 * its weights it has few false minima, and where the residual is smooth it says what lies between
 * and beside the trajectories, which the data alone cannot tell a network.
 */
#ifndef HRPINN_TRAIN_SURROGATE_H
#define HRPINN_TRAIN_SURROGATE_H

#include "model/plant/plant.h"
#include "support/base.h"

/* A monomial: 1 if its @degree is 0, and otherwise the monomial @parent times the input @factor. */
struct monomial {
	int parent, factor, degree;
};

/* An output is a weighted sum of the monomials in the features of its own residual line. */
struct polynomial {
	size_t first_term, terms, first_weight;
};

struct surrogate {
	int in, out;
	size_t terms, weights;
	struct monomial *term;
	struct polynomial output[PLANT_MAX_RESIDUALS];
	double *weight, *variance; /* the second is the prior's */

	/* Of the last surrogate_update_prior() */
	size_t unknowns;
	double *precision; /* the posterior's, factorised; or NULL */
	double sensitivity[PLANT_MAX_RESIDUALS]; /* mean square change of the errors by a unit */
};

/*
 * All monomials up to the highest degree that needs no more than @budget weights, at zero. Without
 * any, it leaves the physics alone.
 */
struct surrogate *surrogate_create(const struct plant *plant, size_t budget);
void surrogate_free(struct surrogate *surrogate);

/* As net_tape_size(), net_forward() and net_backward(). */
size_t surrogate_tape_size(const struct surrogate *surrogate);
void surrogate_forward(const struct surrogate *surrogate, const double *x, double *y, double *tape);
void surrogate_backward(const struct surrogate *surrogate, double *tape, const double *dy,
			double *dx, double *dweight);

/* A Gauss-Newton model as in normal.h. Its unknowns are the surrogate's weights, then any others. */
struct quadratic_loss {
	size_t unknowns;
	const double *gram, *gradient;
	double loss;
	double samples; /* independent residuals */
};

/*
 * Automatic relevance determination: moves each weight's prior variance to where the data are most
 * probable, which takes terms that explain nothing towards zero. Sets @decay, for each weight, to
 * what that prior asks of the loss.
 */
void surrogate_update_prior(struct surrogate *surrogate, const struct quadratic_loss *model,
			    double *decay);
/* The posterior variance of output @j in the pass that @tape records. */
double surrogate_variance(const struct surrogate *surrogate, const double *tape, int j);

#endif /* HRPINN_TRAIN_SURROGATE_H */
