/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Convex polygons that may reach to infinity. A vertex (x, y, w) with w >= 0 is
 * the point (x / w, y / w), or a direction if w is 0. A line (a, b, c) is
 * positive where a x + b y + c w is.
 */
#ifndef HRPINN_POLYGON_H
#define HRPINN_POLYGON_H

#include "support/base.h"

struct line {
	double a, b, c;
};

struct vertex {
	double x, y, w;
	struct line edge; /* to the next vertex; all zero if it cannot part two regions */
};

struct polygon {
	struct vertex *vertex;
	int count;
	int region;
};

enum side {
	SIDE_NEGATIVE = 1,
	SIDE_POSITIVE = 2,
	SIDE_BOTH = 3
};

/* A quarter of the plane. The caller frees its vertices. */
struct polygon polygon_quadrant(int number);
/* Where @polygon lies. A sliver within rounding of @line counts as its negative side. */
enum side polygon_side(const struct polygon *polygon, const struct line *line);
/* Makes new polygons of the negative and the positive side of one that @line crosses. */
void polygon_split(const struct polygon *polygon, const struct line *line, bool parts_regions,
		   struct polygon half[2]);

#endif /* HRPINN_POLYGON_H */
