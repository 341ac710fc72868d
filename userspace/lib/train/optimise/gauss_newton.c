// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/optimise/gauss_newton.h"

#define MAX_ATTEMPTS 12

/* Nielsen's rule: the damping follows rho, the ratio of the actual gain to the predicted one. */
double gauss_newton_step(struct gauss_newton *method, double loss)
{
	for (int attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
		double predicted = method->solve(method->context, method->damping), trial;

		if (predicted == 0)
			break;
		trial = predicted > 0 ? method->attempt(method->context) : NAN;
		if (trial < loss) {
			double rho = (loss - trial) / predicted;

			method->damping *= fmax(method->fastest_fall, 1 - pow(2 * rho - 1, 3));
			return trial;
		}
		method->damping = fmax(ldexp(method->damping, attempt), method->least_retry);
	}
	return loss;
}
