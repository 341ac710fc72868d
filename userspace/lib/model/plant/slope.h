/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The derivatives of y = kind(a, b). At a kink they are those of one side, and at a jump 0. */
#ifndef HRPINN_PLANT_SLOPE_H
#define HRPINN_PLANT_SLOPE_H

#include <math.h>

#include "model/plant/plant.h"

static inline double expr_by_first(enum expr_kind kind, double a, double b, double y)
{
	switch (kind) {
	case EXPR_NEG:
		return -1;
	case EXPR_SQRT:
		/* An empty tank has an infinite slope, and no way down it. */
		return y > 0 ? 0.5 / y : 0;
	case EXPR_ABS:
		return a < 0 ? -1 : 1;
	case EXPR_SIN:
		return cos(a);
	case EXPR_COS:
		return -sin(a);
	case EXPR_TANH:
		return 1 - y * y;
	case EXPR_EXP:
		return y;
	case EXPR_LOG:
		return 1 / a;
	case EXPR_ADD:
	case EXPR_SUB:
		return 1;
	case EXPR_MUL:
		return b;
	case EXPR_DIV:
		return 1 / b;
	case EXPR_POW:
		return a != 0 ? b * y / a : b == 1;
	case EXPR_MIN:
	case EXPR_MAX:
		return y != b;
	default:
		return 0;
	}
}

static inline double expr_by_second(enum expr_kind kind, double a, double b, double y)
{
	switch (kind) {
	case EXPR_ADD:
		return 1;
	case EXPR_SUB:
		return -1;
	case EXPR_MUL:
		return a;
	case EXPR_DIV:
		return -y / b;
	case EXPR_POW:
		return a > 0 ? y * log(a) : 0;
	default:
		return y == b;
	}
}

#endif /* HRPINN_PLANT_SLOPE_H */
