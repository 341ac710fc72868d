/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The regions on which a network of two inputs and ramps is affine. */
#ifndef HRPINN_AFFINE_H
#define HRPINN_AFFINE_H

#include "model/compile/polygon.h"
#include "model/compile/probe.h"

/* Coordinates are those in which the trained box runs from -1 to 1. */
struct affine_map {
	struct polygon *polygon; /* a region that crosses an axis has one on either side */
	size_t polygons;
	struct line *output; /* [regions][outputs] */
	size_t regions;
};

/* False if the network is of another kind, or has more than @most polygons. */
bool affine_map_find(const struct subject *subject, size_t most, struct affine_map *map);
void affine_map_release(struct affine_map *map);

#endif /* HRPINN_AFFINE_H */
