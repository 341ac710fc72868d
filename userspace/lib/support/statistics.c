// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/base.h"

/* NaN sorts last. */
static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	if (isnan(a) || isnan(b))
		return !!isnan(a) - !!isnan(b);
	return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
	if (count)
		qsort(values, count, sizeof(*values), compare);
}

double sorted_quantile(const double *sorted, size_t count, double q)
{
	double place = q * ((double)count - 1), share;
	size_t below;

	if (!count)
		return NAN;
	below = (size_t)place;
	share = place - (double)below;
	if (share == 0 || sorted[below] == sorted[below + 1])
		return sorted[below];
	return (1 - share) * sorted[below] + share * sorted[below + 1];
}

double median(const double *values, size_t count)
{
	double *sorted __autofree = xmemdup(values, count * sizeof(*values));

	sort_doubles(sorted, count);
	return sorted_quantile(sorted, count, 0.5);
}
