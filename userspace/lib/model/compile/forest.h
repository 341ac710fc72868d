/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A binary tree for each cell of a grid, which finds the region that a point lies in. */
#ifndef HRPINN_FOREST_H
#define HRPINN_FOREST_H

#include "model/compile/affine.h"

/* A tree is the number of a split, or ~region for a leaf. */
struct split {
	struct line line;
	int child[2]; /* negative side, positive side */
	int level;
};

struct forest {
	/* The first border between cells along each axis, and their distance. */
	double border[2], width[2];
	int cells;
	size_t most; /* splits */

	int *root; /* [cells][cells] */
	struct split *split;
	size_t splits;
	int levels;
};

/* False if it takes too many splits or levels. The caller frees the roots and splits either way. */
bool forest_grow(struct forest *forest, const struct affine_map *map);

#endif /* HRPINN_FOREST_H */
