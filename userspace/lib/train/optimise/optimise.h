/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Optimisers for least-squares problems. They use all of OpenMP's threads, or one when called
 * from a parallel region, and give the same bits however many there are.
 */
#ifndef HRPINN_TRAIN_OPTIMISE_H
#define HRPINN_TRAIN_OPTIMISE_H

#include "train/optimise/watch.h"

/*
 * loss = mean of the items * rows squared residuals + sum of decay[i] weight[i]^2 + penalty()
 *
 * An item is a sample, a window or a collocation point. Callbacks read the present weights from
 * @weight. Those that take @scratch run in parallel, on different items. All but residuals() may
 * be NULL.
 */
struct problem {
	void *context;
	size_t weights;
	double *weight;
	const double *decay;
	const double *low, *high; /* bounds on the weights, or both NULL */
	size_t items;
	size_t rows; /* residuals of each item */
	size_t scratch; /* doubles that each thread needs; zeroed at first */
	size_t series; /* unless 0, row k and row k + series follow each other in time */
	struct watch *watch;

	/* Sets @r and, unless it is NULL, adds dr/dweight to the zeroed @jacobian[rows][weights]. */
	void (*residuals)(void *context, size_t item, double *r, double *jacobian, double *scratch);
	/* A faster way for Adam: gives sum(r^2) and adds sum(r dr/dweight) to @gradient. */
	double (*gradient)(void *context, size_t item, double *gradient, double *scratch);
	/*
	 * Gives a further term of the loss. Adds half its gradient to @gradient and half its
	 * curvature along each weight, or a positive stand-in, to @curvature. Either may be NULL.
	 */
	double (*penalty)(void *context, double *gradient, double *curvature);

	/* Before each iteration. It may change the data, the decay and the weights. */
	void (*begin)(void *context, int iteration);
	/* After the optimiser has written to @weight, before any other callback. */
	void (*changed)(void *context);
	/* Whether Levenberg-Marquardt should try a shorter step than this, whatever its loss. */
	bool (*too_far)(void *context, const double *from, const double *step);
	/* The error on held-out data. With it the best weights are kept, without it the last. */
	double (*validate)(void *context);
	/* After each iteration, with the loss that it reached. */
	void (*reached)(void *context, double loss);
	/* Called when the present weights are the best so far, to save what goes with them. */
	void (*keep)(void *context);
};

enum optimiser {
	OPTIMISER_LM,
	OPTIMISER_ADAM
};

/* "lm", "adam", NULL */
extern const char *const optimiser_names[];

/* An iteration is an accepted step of Levenberg-Marquardt, or an epoch of Adam. */
struct progress {
	int iteration, iterations;
	double loss;
	double validation, best_validation; /* NaN without validate() */
	int best_iteration; /* 0 for the starting weights */
	double damping; /* give it as optimise_options.damping to go on where this left off */
	bool stopped; /* by the watch */
};

/* Zero selects what is in brackets. */
struct optimise_options {
	enum optimiser optimiser;
	int iterations; /* [100] */
	int patience; /* stop after this many iterations without a better validation [never] */
	double min_gain; /* by which it must be better to renew the patience */
	uint64_t seed;

	/* Adam. The rate falls along a cosine, epoch by epoch. */
	double rate, final_rate; /* [0.01, 0] */
	size_t batch; /* items [32] */
	double clip; /* the gradient's largest norm [none] */

	/* Levenberg-Marquardt */
	double damping; /* at first, relative to the mean curvature [1] */
	double tolerance; /* stop when five steps together gain less than this share [1e-6] */
	double resolution; /* or when no step at all is predicted to gain this share [never] */
	size_t sketch; /* see normal_create() [exact] */
};

/* Fails with -ERANGE if no weights with a finite loss were seen. @result may be NULL. */
int optimise(const struct problem *problem, const struct optimise_options *options,
	     struct progress *result);

/* Zeroed room for each thread of a parallel region, and the calling thread's part of it. */
double *thread_spaces(size_t doubles);
double *thread_space(double *spaces, size_t doubles);

/* The mean squared residual alone. */
double problem_error(const struct problem *problem);
/* The loss's other terms; arguments as for problem.penalty(). */
double problem_penalty(const struct problem *problem, double *gradient, double *curvature);
/*
 * The mean squared residual of the @count items listed in @item, or of the first @count if it is
 * NULL. Sets @gradient to half its gradient.
 */
double problem_gradient(const struct problem *problem, const size_t *item, size_t count,
			double *gradient);

#endif /* HRPINN_TRAIN_OPTIMISE_H */
