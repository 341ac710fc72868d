// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Activation functions and their first three derivatives. */
#include <string.h>

#include "model/net/layer.h"

const char *const activation_names[] = { "none",    "relu", "leaky_relu", "tanh",
					 "sigmoid", "silu", NULL };

VECTORIZED void exp_all(double *values, size_t count)
{
	for (size_t k = 0; k < count; k++)
		values[k] = portable_exp(values[k]);
}

VECTORIZED static void expand_ramp(double slope, const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = x[k] <= 0 ? slope * x[k] : x[k];
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = x[k] <= 0 ? slope : 1;
	if (planes > 2)
		memset(d + 2 * n, 0, 2 * n * sizeof(*d));
}

VECTORIZED static void expand_tanh(const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = portable_tanh(x[k]);
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = 1 - d[k] * d[k];
	for (size_t k = 0; planes > 2 && k < n; k++) {
		d[2 * n + k] = -2 * d[k] * d[n + k];
		d[3 * n + k] = (6 * d[k] * d[k] - 2) * d[n + k];
	}
}

VECTORIZED static void expand_sigmoid(const double *restrict x, size_t n, int planes,
				      double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = -x[k];
	exp_all(d, n);
	for (size_t k = 0; k < n; k++)
		d[k] = 1 / (1 + d[k]);
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = d[k] * (1 - d[k]);
	for (size_t k = 0; planes > 2 && k < n; k++) {
		d[2 * n + k] = d[n + k] * (1 - 2 * d[k]);
		d[3 * n + k] = d[n + k] * (1 - 6 * d[n + k]);
	}
}

/* Derivative p of x s(x) is x times derivative p of s, plus p times derivative p - 1. */
VECTORIZED static void expand_silu(const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	expand_sigmoid(x, n, planes, d);
	for (int p = planes - 1; p > 0; p--)
		for (size_t k = 0; k < n; k++)
			d[p * n + k] = x[k] * d[p * n + k] + p * d[(p - 1) * n + k];
	for (size_t k = 0; k < n; k++)
		d[k] *= x[k];
}

void activation_expand(enum activation activation, double slope, const double *x, int count,
		       int planes, double *value)
{
	switch (activation) {
	case ACT_NONE:
		expand_ramp(1, x, count, planes, value);
		break;
	case ACT_RELU:
	case ACT_LEAKY_RELU:
		expand_ramp(slope, x, count, planes, value);
		break;
	case ACT_TANH:
		expand_tanh(x, count, planes, value);
		break;
	case ACT_SIGMOID:
		expand_sigmoid(x, count, planes, value);
		break;
	case ACT_SILU:
		expand_silu(x, count, planes, value);
		break;
	}
}

int activation_breaks(double *points)
{
	static const double outline[ACTIVATION_BREAKS] = { -6, -2, 0, 2, 6 };

	memcpy(points, outline, sizeof(outline));
	return ACTIVATION_BREAKS;
}
