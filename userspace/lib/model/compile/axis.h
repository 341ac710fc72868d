/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Equal buckets or cells along one axis, found as the engine finds them. */
#ifndef HRPINN_AXIS_H
#define HRPINN_AXIS_H

struct axis {
	float scale, offset;
	int count;
};

/* @count buckets from @low to @high, shifted by up to half of one. */
struct axis axis_over(double low, double high, int count);
/* The point that has @place buckets before it, in exact arithmetic. */
double axis_position(const struct axis *axis, double place);
/* The bucket of @x, which may be negative or beyond the last. */
double axis_bucket(const struct axis *axis, float x);
/* The least float in @bucket. */
float axis_edge(const struct axis *axis, int bucket);

#endif /* HRPINN_AXIS_H */
