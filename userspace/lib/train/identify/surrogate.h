/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The guide: a sparse polynomial that is fitted in the network's place before the network is.
 * Being linear in its weights it has few false minima, and where the residual is smooth it says
 * what lies between and beside the trajectories, which the data alone cannot tell a network.
 */
#ifndef HRPINN_TRAIN_SURROGATE_H
#define HRPINN_TRAIN_SURROGATE_H

#include "support/base.h"

/* Term 0 is 1, and term k is term @parent times the input @factor. */
struct guide_term {
	int parent, factor, degree;
};

struct guide {
	int in, out, terms;
	struct guide_term *term;
	double *weight, *variance; /* [out][terms]: the second is the prior's */

	/* Of the last guide_weigh() */
	size_t unknowns;
	double *precision; /* the posterior's, factorised */
	double *sensitivity; /* [out]: mean square change of the errors by a unit of an output */
};

/* All monomials up to the highest degree that needs no more than @budget weights, at zero. */
struct guide *guide_create(int in, int out, size_t budget);
void guide_free(struct guide *guide);

/* As net_tape_size(), net_forward() and net_backward(). */
size_t guide_tape_size(const struct guide *guide);
void guide_forward(const struct guide *guide, const double *x, double *y, double *tape);
void guide_backward(const struct guide *guide, double *tape, const double *dy, double *dx,
		    double *dweight);

/* A Gauss-Newton model as in normal.h. Its unknowns are the guide's weights, then any others. */
struct guide_evidence {
	size_t unknowns;
	const double *gram, *gradient;
	double loss;
	double samples; /* independent residuals */
};

/*
 * Moves each weight's prior variance to where the data are most probable, which takes terms that
 * explain nothing towards zero. Sets @decay, for each weight, to what that prior asks of the loss.
 */
void guide_weigh(struct guide *guide, const struct guide_evidence *evidence, double *decay);
/* The posterior variance of output @j in the pass that @tape records. */
double guide_doubt(const struct guide *guide, const double *tape, int j);

#endif /* HRPINN_TRAIN_SURROGATE_H */
