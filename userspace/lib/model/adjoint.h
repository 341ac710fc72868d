/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reverse-mode differentiation of a graph, for SWEEP_LANES results at a time. Its cost does not
 * grow with the number of columns, of which parameters, tables and network calls make many.
 */
#ifndef HRPINN_ADJOINT_H
#define HRPINN_ADJOINT_H

#include "model/plant/graph.h"

#define SWEEP_LANES 4
#define NO_COLUMN (-1)

/* A term, partial * adjoint[from], of the next adjoint. */
struct sweep_edge {
	int from;
	int partial; /* a node, until sweep_locate() makes it a slot */
	bool last; /* of its sum */
};

/* An adjoint that belongs in @column + @offset - @least, unless @offset is below @least. */
struct sweep_exit {
	int adjoint, column;
	int offset; /* like a partial */
	int least;
};

struct sweep {
	int first_row, rows;
	struct sweep_edge *edge;
	struct sweep_exit *exit;
	int edges, exits;
	int adjoints;
};

/*
 * Makes the sweep for the @rows results from @result[@first_row], and adds the partial derivatives
 * that it reads to @graph. @column tells, for each of the first @nodes, which column takes the
 * derivative by it: for an EXPR_ELEMENT that of element 0, and for an EXPR_PAST that of a lag of 1.
 * Products of partials that are @fixed cost nothing.
 */
struct sweep_plan {
	struct graph *graph;
	int nodes;
	const int *column;
	bool (*fixed)(void *context, int node);
	void *context;
};

void sweep_build(struct sweep *sweep, const struct sweep_plan *plan, const int *result,
		 int first_row, int rows);
void sweep_locate(struct sweep *sweep, const int *slot);
void sweep_release(struct sweep *sweep);

/* Adds the sweep's rows to @jacobian[][@stride]. @scratch has SWEEP_LANES doubles for an adjoint. */
void sweep_play(const struct sweep *sweep, const double *slot, double *scratch, double *jacobian,
		int stride);

#endif /* HRPINN_ADJOINT_H */
