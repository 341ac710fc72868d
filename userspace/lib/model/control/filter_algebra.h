/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the filter's prediction and its correction share. Values are nodes. */
#ifndef HRPINN_CONTROL_FILTER_ALGEBRA_H
#define HRPINN_CONTROL_FILTER_ALGEBRA_H

#include <float.h>

#include "model/control/filter.h"

/*
 * Sets @value to the @measured signals at the present estimate or, for NULL, to the next states.
 * Gives their Jacobian by the errors, which the caller frees.
 */
int *filter_linearise(struct filter *filter, const struct selection *measured, const int *input,
		      const int *next_input, int *value);

#define for_each_pair(filter, i, j)                        \
	for (int i = 0; i < (filter)->design->errors; i++) \
		for (int j = i; j < (filter)->design->errors; j++)

static inline void set_p(struct filter *filter, int i, int j, int node)
{
	filter->p[i][j] = node;
	filter->p[j][i] = node;
}

/* Element @i of q * (i, j, k)[@axis], for the quaternion at @q. */
static inline int turned(struct graph *graph, const int *q, int i, int axis)
{
	int from, sign = quaternion_tangent(i, axis, &from);

	return graph_scale(graph, sign, q[from]);
}

/* Element @axis of the vector part of conj(q) * v. The elements of v are @stride apart. */
static inline int along_axis(struct graph *graph, const int *q, int axis, const int *v,
			     size_t stride)
{
	int sum = GRAPH_ZERO;

	for (int i = 0; i < 4; i++)
		sum = graph_add_product(graph, sum, turned(graph, q, i, axis), v[i * stride]);
	return sum;
}

static inline int dot(struct graph *graph, int sum, const int *a, const int *b, int count)
{
	for (int k = 0; k < count; k++)
		sum = graph_add_product(graph, sum, a[k], b[k]);
	return sum;
}

static inline int nonzeros(const int *row, int count)
{
	int found = 0;

	for (int k = 0; k < count; k++)
		found += row[k] != GRAPH_ZERO;
	return found;
}

/*
 * Rounding moves an entry of P by a few units in the last place of sqrt(P_ii P_jj). Growing the
 * diagonal by more than a row of such errors keeps P positive, however thin it is in some direction.
 */
static inline int padded(struct filter *filter, int variance)
{
	const struct filter_design *design = filter->design;

	return graph_scale(&filter->assembly->graph,
			   1 + 2 * (design->errors + design->measured.count) * DBL_EPSILON,
			   variance);
}

#endif /* HRPINN_CONTROL_FILTER_ALGEBRA_H */
