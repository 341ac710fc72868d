/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The covariance of fitted parameters, as a sandwich that allows for correlated errors:
 *
 *	cov = H^+ (G' Sigma G + prior) H^+	H = G'G + M' Lambda M
 *
 * G is the errors' Jacobian by the parameters, less what the starts and the network's weights can
 * cancel. The weights change by -M for each parameter, against a prior of precision Lambda. Sigma
 * is the errors' covariance: an autoregression for each channel, driven by correlated noises.
 */
#ifndef HRPINN_TRAIN_COVARIANCE_H
#define HRPINN_TRAIN_COVARIANCE_H

#include "train/identify/stage.h"

/* Whole symmetric matrices of @count rows, in the units of the stage's unknowns. */
struct covariance {
	size_t count;
	double *information; /* H */
	double *scatter; /* G' Sigma G */
	double *prior; /* M' Lambda M */
	double *alone; /* [count]: the diagonal that H would have if the weights were known */
	double prior_variance; /* which the second term of the sandwich is that times */
	double variance; /* of an error */
	double errors, starts; /* how many there are; how many states were estimated */
};

/* At the present fit of @stage, which must be one for Levenberg-Marquardt. False on a failure. */
bool covariance_measure(struct covariance *covariance, struct stage *stage);
void covariance_release(struct covariance *covariance);

#endif /* HRPINN_TRAIN_COVARIANCE_H */
