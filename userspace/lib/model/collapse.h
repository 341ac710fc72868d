/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Multiplies out what is linear in a graph, so that the stages of a linear plant become x+ = A x + B u. */
#ifndef HRPINN_COLLAPSE_H
#define HRPINN_COLLAPSE_H

#include "model/plant/graph.h"

/*
 * Replaces the nodes @root with sums whose coefficients are @fixed nodes, if that leaves far fewer
 * others to compute. The values change by rounding.
 */
void graph_collapse(struct graph *graph, int *root, int count,
		    bool (*fixed)(void *context, int node), void *context);

#endif /* HRPINN_COLLAPSE_H */
