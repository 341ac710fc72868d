/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One step of the damped Gauss-Newton method (Levenberg-Marquardt), for any set of unknowns. */
#ifndef HRPINN_TRAIN_GAUSS_NEWTON_H
#define HRPINN_TRAIN_GAUSS_NEWTON_H

/**
 * struct gauss_newton - a quadratic model of a loss, and how far it is trusted
 * @context: passed to both functions
 * @solve: finds the step for a damping, and gives the gain that the model predicts; NaN if
 *	there is no such step, and 0 to give up
 * @attempt: gives the loss after that step
 * @damping: for the next step
 * @least_retry: the damping is at least this after a step that failed
 * @fastest_fall: one good step multiplies the damping by no less than this
 */
struct gauss_newton {
	void *context;
	double (*solve)(void *context, double damping);
	double (*attempt)(void *context);
	double damping, least_retry, fastest_fall;
};

/* Gives the loss after the first attempt that lowers it, or @loss if there is none. */
double gauss_newton_step(struct gauss_newton *method, double loss);

#endif /* HRPINN_TRAIN_GAUSS_NEWTON_H */
