/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Fits piecewise cubics to the curves that leave one input. */
#ifndef HRPINN_CUBICS_H
#define HRPINN_CUBICS_H

#include "model/compile/axis.h"
#include "model/compile/value.h"

/* The zeros of the fourth Chebyshev polynomial, where a cubic is best interpolated. */
#define CHEBYSHEV_NEAR 0.38268343236508977
#define CHEBYSHEV_FAR 0.92387953251128674

struct cubics {
	/* What is to be fitted: the curves of @input at @operand's value, to within @tolerance. */
	const struct curves *curves;
	int input, width;
	struct operand operand;
	double tolerance;
	struct axis axis; /* pieces end where buckets do, if they can */

	/* The result, as struct hrpinn_curve describes it. */
	float *start;
	uint32_t *piece;
	size_t pieces;
	int *index; /* a piece's number, or -1 */
	double steepest; /* of the slopes, by the curves' own variable */
};

/* Whether one of the @width curves that leave @input has a jump or a kink. */
bool curves_are_rough(const struct curves *curves, int input, int width);

void cubics_fit(struct cubics *cubics);
void cubics_release(struct cubics *cubics);

#endif /* HRPINN_CUBICS_H */
