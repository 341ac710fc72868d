/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The value of each kind of node. Inline, so that a loop over one kind needs no switch. */
#ifndef HRPINN_PLANT_OPERATOR_H
#define HRPINN_PLANT_OPERATOR_H

#include <math.h>

#include "model/plant/plant.h"

/* The kinds whose value depends on their operands alone. */
#define FOR_EACH_OPERATOR(X)                                        \
	X(EXPR_NEG, -a)                                             \
	X(EXPR_SQRT, sqrt(a))                                       \
	X(EXPR_ABS, fabs(a))                                        \
	X(EXPR_SIGN, a == 0 || isnan(a) ? a : copysign(1, a))       \
	X(EXPR_SIN, sin(a))                                         \
	X(EXPR_COS, cos(a))                                         \
	X(EXPR_TANH, tanh(a))                                       \
	X(EXPR_EXP, exp(a))                                         \
	X(EXPR_LOG, log(a))                                         \
	X(EXPR_FLOOR, floor(a))                                     \
	X(EXPR_ISNAN, isnan(a) ? 1 : 0)                             \
	X(EXPR_ADD, a + b)                                          \
	X(EXPR_SUB, a - b)                                          \
	X(EXPR_MUL, (a * b))                                        \
	X(EXPR_DIV, a / b)                                          \
	X(EXPR_POW, pow(a, b))                                      \
	X(EXPR_MIN, a < b || isnan(a) ? a : b)                      \
	X(EXPR_MAX, a > b || isnan(a) ? a : b)                      \
	X(EXPR_LESS, isunordered(a, b) ? NAN : a < b)               \
	X(EXPR_ATAN2, b == 1 ? atan(a) : atan2(a, b))               \
	X(EXPR_SELECT, isnan(a) ? a : a != 0 ? b : c)               \
	X(EXPR_BOUND, !isfinite(a) ? a : a < b ? b : a > c ? c : a) \
	X(EXPR_WRAP, wrap_into(a, b, c))                            \
	X(EXPR_PIVOT, fabs(a) > PIVOT_TOLERANCE * fabs(b) && (a < 0) == (c < 0) ? 1 / a : NAN)

/* The value of an EXPR_INTERVAL, by bisection. */
static inline int array_interval(const struct graph_array *array, double x)
{
	int first = 0;

	for (int count = array->count - 1; count > 1; count -= count / 2)
		if (array->value[first + count / 2] <= x)
			first += count / 2;
	return first;
}

#endif /* HRPINN_PLANT_OPERATOR_H */
