/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Linear equations whose coefficients are nodes, solved by unrolled elimination. */
#ifndef HRPINN_PLANT_ELIMINATION_H
#define HRPINN_PLANT_ELIMINATION_H

#include "model/plant/graph.h"

enum pivoting {
	PIVOT_DOMINANT, /* on the diagonal, unchecked: for I - h J */
	PIVOT_DEFINITE, /* on the diagonal: for a symmetric, positive definite matrix */
	PIVOT_ANY,
};

/*
 * Replaces @x[@n][@columns], the right-hand sides, with the solutions for @matrix[@n][@n].
 * Entries that are GRAPH_ZERO cost nothing. But for PIVOT_DOMINANT, a singular matrix
 * gives NaN.
 */
void graph_solve(struct graph *graph, const int *matrix, int n, int *x, int columns,
		 enum pivoting pivoting);

#endif /* HRPINN_PLANT_ELIMINATION_H */
