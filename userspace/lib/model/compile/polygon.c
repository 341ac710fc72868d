// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/polygon.h"

#define ROUNDING 1e-10

struct polygon polygon_quadrant(int number)
{
	const struct vertex corner[] = {
		{ .w = 1, .edge.b = 1 },
		{ .x = number & 1 ? 1 : -1 },
		{ .y = number & 2 ? 1 : -1, .edge.a = 1 },
	};

	return (struct polygon){ xmemdup(corner, sizeof(corner)), ARRAY_SIZE(corner), 0 };
}

static double margin_of(const struct line *line)
{
	return ROUNDING * (fabs(line->a) + fabs(line->b) + fabs(line->c));
}

static double height(const struct vertex *vertex, const struct line *line)
{
	return line->a * vertex->x + line->b * vertex->y + line->c * vertex->w;
}

enum side polygon_side(const struct polygon *polygon, const struct line *line)
{
	double margin = margin_of(line);
	int sides = 0;

	for (int k = 0; k < polygon->count; k++) {
		double h = height(&polygon->vertex[k], line);

		sides |= (h > margin) * SIDE_POSITIVE | (h < -margin) * SIDE_NEGATIVE;
	}
	return sides ? sides : SIDE_NEGATIVE;
}

/* Where the edge from @from to @to, at heights of opposite signs, meets the line. */
static struct vertex crossing(const struct vertex *from, double from_height,
			      const struct vertex *to, double to_height)
{
	double p = fabs(to_height), q = fabs(from_height);
	double x = p * from->x + q * to->x, y = p * from->y + q * to->y;
	double w = p * from->w + q * to->w, size = fabs(x) + fabs(y) + w;

	return (struct vertex){ x / size, y / size, w / size, from->edge };
}

static struct polygon clip(const struct polygon *polygon, const struct line *line, double sign,
			   const struct line *cut)
{
	struct polygon half = { .region = polygon->region };
	double margin = margin_of(line);

	half.vertex = xreallocarray(NULL, 2 * (size_t)polygon->count, sizeof(*half.vertex));
	for (int k = 0; k < polygon->count; k++) {
		const struct vertex *from = &polygon->vertex[k];
		const struct vertex *to = k + 1 < polygon->count ? from + 1 : polygon->vertex;
		double here = sign * height(from, line), next = sign * height(to, line);

		if (here >= -margin)
			half.vertex[half.count++] = *from;
		if ((here > margin && next < -margin) || (here < -margin && next > margin))
			half.vertex[half.count++] = crossing(from, here, to, next);
		if (here >= -margin && next < -margin)
			half.vertex[half.count - 1].edge = *cut;
	}
	return half;
}

void polygon_split(const struct polygon *polygon, const struct line *line, bool parts_regions,
		   struct polygon half[2])
{
	const struct line none = { 0, 0, 0 };

	for (int k = 0; k < 2; k++)
		half[k] = clip(polygon, line, k ? 1 : -1, parts_regions ? line : &none);
}
