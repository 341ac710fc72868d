/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The discrete Riccati equation, and what a design cannot reach. Each serves its dual too. */
#ifndef HRPINN_CONTROL_RICCATI_H
#define HRPINN_CONTROL_RICCATI_H

#include "model/control/matrix.h"

/* A pole this near the unit circle is on it. */
#define UNIT_TOLERANCE 1e-9

struct riccati {
	struct matrix weight; /* S = R + B'XB */
	struct matrix gain; /* S^-1 B'X; times A, it is the regulator's K */
	double radius; /* of A - BK: 1 if some motion stays, more or NaN if it grows */
	int slowest; /* the state in which that motion is largest */
};

/* Solves X = A'XA - A'XB (R + B'XB)^-1 B'XA + Q. The results lie in @a's arena. */
struct riccati riccati_solve(struct matrix a, struct matrix b, struct matrix q, struct matrix r);

/*
 * The stabilisability test, over @count pairs (@a, @b) that a nonlinear plant has at different
 * points: a state with a motion that no input reaches at any of them and that does not decay at the
 * first, or -1 if there is none. With A' and C' it is the test for detectability.
 */
int unreachable_state(const struct matrix *a, const struct matrix *b, int count);

#endif /* HRPINN_CONTROL_RICCATI_H */
