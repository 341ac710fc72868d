// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gaussian bases exp(-u^2 / 2) with u = (x - centre) / sigma, for ER-KAN and FastKAN. */
#include <math.h>

#include "model/net/layer.h"

#define REACH 6 /* beyond this |u|, a Gaussian is below a float's resolution */
#define WIDEST_STRIDE \
	6 /* sigmas; with a sample halfway, each Gaussian still shows a third of its height */
#define MAX_BREAKS (CURVES_MAX_BREAKS - ACTIVATION_BREAKS)

VECTORIZED void gaussians_expand(const struct layer *layer, const double *restrict inverse_sigma,
				 const struct expansion *at)
{
	const size_t live = layer->live, plane = at->count * live;
	const double *restrict centre = layer->knot;
	const int grid = layer->grid;

	for (int k = 0; k < at->count; k++) {
		double *restrict d = at->term + k * live, x = at->x[k];

		d[live - 1] = 0;
		for (int g = 0; g < grid; g++)
			d[g] = gaussian_exponent((x - centre[g]) * inverse_sigma[g]);
	}
	exp_all(at->term, plane);
	for (int k = 0; at->planes > 1 && k < at->count; k++) {
		double *restrict d = at->term + k * live, x = at->x[k];
		double *restrict d1 = d + plane;

		for (int g = 0; g < grid; g++)
			d1[g] = (centre[g] - x) * (inverse_sigma[g] * inverse_sigma[g]) * d[g];
		for (int g = 0; at->planes > 2 && g < grid; g++) {
			double precision = inverse_sigma[g] * inverse_sigma[g];
			double d2 = ((centre[g] - x) * d1[g] - d[g]) * precision;

			d1[plane + g] = d2;
			d1[2 * plane + g] = ((centre[g] - x) * d2 - 2 * d1[g]) * precision;
		}
	}
}

/* Walks up to @high in steps of @stride times the narrowest Gaussian within reach. */
static int walk(const double *centre, const double *sigma, size_t count, double stride,
		double *points, double high)
{
	for (int n = 1; n < MAX_BREAKS; n++) {
		double x = points[n - 1], step = high - x;

		for (size_t g = 0; g < count; g++)
			if (x < centre[g] + REACH * sigma[g])
				step = fmin(step, fmax(stride * sigma[g],
						       centre[g] - REACH * sigma[g] - x));
		points[n] = x + step;
		if (step == high - x)
			return n + 1;
	}
	return 0;
}

int gaussians_breaks(const double *centre, const double *sigma, size_t count, double *points)
{
	double low = INFINITY, high = -INFINITY, stride = 1.5;

	for (size_t g = 0; g < count; g++) {
		low = fmin(low, centre[g] - REACH * sigma[g]);
		high = fmax(high, centre[g] + REACH * sigma[g]);
	}
	points[0] = low;
	for (; stride <= WIDEST_STRIDE && isfinite(high - low); stride *= 2) {
		int found = walk(centre, sigma, count, stride, points, high);

		if (found)
			return found;
	}
	points[0] = NAN;
	return 1;
}

void gaussians_describe(const struct layer *layer, FILE *text)
{
	fprintf(text, "%d centres", layer->grid);
}
