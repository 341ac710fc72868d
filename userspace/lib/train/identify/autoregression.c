// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <sys/param.h>

#include "train/identify/autoregression.h"

/* The Levinson-Durbin recursion, whose every process is stable. */
void autoregression_fit(struct autoregression *process, const double *e, size_t count)
{
	int most = (int)MIN(count / 10, AUTOREGRESSION_MAX_ORDER);
	double covariance[AUTOREGRESSION_MAX_ORDER + 1], variance, least;
	struct autoregression now = {};

	for (int lag = 0; lag <= most; lag++)
		covariance[lag] = cblas_ddot((int)count - lag, e, 1, e + lag, 1);
	*process = now;
	variance = covariance[0];
	least = (double)count * log(variance);
	for (int m = 1; m <= most && variance > 1e-12 * covariance[0]; m++) {
		struct autoregression before = now;
		double reflection = covariance[m], criterion;

		for (int k = 1; k < m; k++)
			reflection -= before.a[k] * covariance[m - k];
		reflection /= variance;
		for (int k = 1; k < m; k++)
			now.a[k] -= reflection * before.a[m - k];
		now.a[m] = reflection;
		now.order = m;
		variance *= 1 - reflection * reflection;
		criterion = (double)count * log(variance) + 2 * m;
		if (criterion < least) {
			least = criterion;
			*process = now;
		}
	}
}

void autoregression_whiten(const struct autoregression *process, double *e, size_t count)
{
	for (size_t t = count; t--;)
		for (size_t k = 1; k <= MIN((size_t)process->order, t); k++)
			e[t] -= process->a[k] * e[t - k];
}
