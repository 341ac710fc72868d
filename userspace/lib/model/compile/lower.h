/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The compiler's side of struct emitter: the ops on floats that networks are made of.
 *
 * A value is an int that names a quantity of the program being built. Sums and
 * scalings cost nothing where they can be folded into a neighbouring op. These
 * calls do not fail; the compiler reports a program that grew too large. A net
 * is lowered several times, and must make the same calls each time.
 */
#ifndef HRPINN_LOWER_H
#define HRPINN_LOWER_H

#include <stdbool.h>

#include "model/net/emitter.h"

struct lowering;

int lower_constant(struct lowering *lowering, double value);
/* offset + scale * x */
int lower_affine(struct lowering *lowering, int x, double scale, double offset);
/* An operator that has an op on floats. @b is ignored by those with one operand. */
int lower_operator(struct lowering *lowering, enum expr_kind kind, int a, int b);

/*
 * y = W x + bias, with @weight as [out][in] and @bias possibly NULL. Negative
 * results are then multiplied by @slope: 1 for a linear layer, 0 for ReLU.
 */
void lower_dense(struct lowering *lowering, const int *x, int in, const double *weight,
		 const double *bias, double slope, int *y, int out);

/* y[j] = sum over i of curve_ij(x[i]) */
void lower_edges(struct lowering *lowering, const int *x, int in, const struct curves *curves,
		 int *y, int out);
/* y[k] = curve(x[k]) for the one curve of input 0. @y may be @x. */
void lower_map(struct lowering *lowering, const int *x, int count, const struct curves *curve,
	       int *y);
/* y[k] = 1 where x[k] is positive, and else 0. Here too @y may be @x. */
void lower_positive(struct lowering *lowering, const int *x, int count, int *y);
void lower_clamp(struct lowering *lowering, const int *x, int count, const struct hold *hold,
		 int *y);
/* y[k] = a[k] b[k], in consecutive registers unless a factor is constant. */
void lower_products(struct lowering *lowering, const int *a, const int *b, int count, int *y);

#endif /* HRPINN_LOWER_H */
