/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sparse Jacobians of a graph, in as few operations as can be found. */
#ifndef HRPINN_CONTROL_SPARSE_JACOBIAN_H
#define HRPINN_CONTROL_SPARSE_JACOBIAN_H

#include "model/plant/graph.h"

/**
 * struct differentiation - d y / d z, where the nodes x change with z
 * @y: nodes
 * @rows: their number
 * @x: nodes, which are cut off from their operands
 * @count: their number
 * @seed: [count][columns] nodes, d x / d z; NULL if z is x
 * @columns: the size of z
 * @through_bounds: differentiate as if no state were held at a bound
 */
struct differentiation {
	const int *y;
	int rows;
	const int *x;
	int count;
	const int *seed;
	int columns;
	bool through_bounds;
};

/* Gives [rows][columns] nodes to free(). An entry that is always zero is GRAPH_ZERO. */
int *sparse_jacobian(struct graph *graph, const struct differentiation *what);

#endif /* HRPINN_CONTROL_SPARSE_JACOBIAN_H */
