/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Errors as an autoregressive process: e[t] = a[1] e[t - 1] + ... + a[order] e[t - order] + noise. */
#ifndef HRPINN_TRAIN_AUTOREGRESSION_H
#define HRPINN_TRAIN_AUTOREGRESSION_H

#include <stddef.h>

#define AUTOREGRESSION_MAX_ORDER 96

struct autoregression {
	int order;
	double a[AUTOREGRESSION_MAX_ORDER + 1];
};

/* Solves the Yule-Walker equations, for the order with the least of Akaike's criterion. */
void autoregression_fit(struct autoregression *process, const double *e, size_t count);
/* Replaces @e by the noise that drives it. */
void autoregression_whiten(const struct autoregression *process, double *e, size_t count);

#endif /* HRPINN_TRAIN_AUTOREGRESSION_H */
