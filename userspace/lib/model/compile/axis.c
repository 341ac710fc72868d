// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/axis.h"

#define ROUNDER 0x1.8p23

struct axis axis_over(double low, double high, int count)
{
	double middle = (low + high) / 2;
	/* Buckets must be wider than the spacing of floats, and the offset a whole float. */
	double width = fmax(fmax((high - low) / count, fabs(middle) * 0x1p-20), 1e-25);
	struct axis axis = { .scale = (float)(1 / width), .count = count };

	axis.offset = (float)(ROUNDER + round((count - 1) / 2.0 - middle * axis.scale));
	return axis;
}

double axis_position(const struct axis *axis, double place)
{
	return (place - 0.5 + (ROUNDER - axis->offset)) / axis->scale;
}

double axis_bucket(const struct axis *axis, float x)
{
	return fmaf(x, axis->scale, axis->offset) - ROUNDER;
}

float axis_edge(const struct axis *axis, int bucket)
{
	float x = (float)axis_position(axis, bucket);

	while (axis_bucket(axis, x) >= bucket)
		x = nextafterf(x, -INFINITY);
	while (axis_bucket(axis, x) < bucket)
		x = nextafterf(x, INFINITY);
	return x;
}
