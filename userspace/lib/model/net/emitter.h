/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How a network describes its formula to the compiler, or to anything else that builds on it.
 *
 * A value is an int that the emitter has given to a quantity. These calls do not fail, and a net
 * makes the same ones each time.
 */
#ifndef HRPINN_EMITTER_H
#define HRPINN_EMITTER_H

#include "model/net/net.h"
#include "model/plant/plant.h"

#define CURVES_MAX_BREAKS 2048

struct emitter;

/**
 * struct curves - functions of one variable, which the compiler tabulates
 * @evaluate: sets y[0..out) to the curves that leave input @i, at any finite @x.
 *	At a jump they take the value on the right.
 * @breaks: stores at most CURVES_MAX_BREAKS points, in any order and possibly
 *	repeated, and returns their number, at least 1. They include every point
 *	where a curve of input @i is not smooth, and lie close enough that no bump
 *	hides between two. Beyond the outermost, the curves settle to straight
 *	lines at least exponentially, over a scale of about 1. The first is NaN if
 *	that takes more points than there is room for.
 * @context: passed to all three
 * @formula: for exporters: sets the values y[0..out) to those curves in closed form, through
 *	the calls for scalars alone. These include EXPR_LESS, which gives 1 or 0.
 */
struct curves {
	void (*evaluate)(const void *context, int i, double x, double *y);
	int (*breaks)(const void *context, int i, double *points);
	const void *context;
	void (*formula)(const void *context, struct emitter *to, int i, int x, int *y);
};

/**
 * struct emitter - receives a formula; embed it in whatever the calls need
 * @constant: gives a value that is @number
 * @affine: offset + scale * x
 * @apply: an operator of a plant description. @b is ignored by those with one operand.
 * @dense: y = W x + bias, with @weight as [out][in] and @bias possibly NULL. Negative
 *	results are then multiplied by @slope: 1 for a linear layer, 0 for ReLU.
 * @edges: y[j] = sum over i of curve_ij(x[i])
 * @map: y[k] = curve(x[k]) for the one curve of input 0. @y may be @x.
 * @clamp: optional; y[k] = x[k] within hold[k], in place of emit_clamp() for each
 */
struct emitter {
	int (*constant)(struct emitter *to, double number);
	int (*affine)(struct emitter *to, int x, double scale, double offset);
	int (*apply)(struct emitter *to, enum expr_kind kind, int a, int b);
	void (*dense)(struct emitter *to, const int *x, int in, const double *weight,
		      const double *bias, double slope, int *y, int out);
	void (*edges)(struct emitter *to, const int *x, int in, const struct curves *curves, int *y,
		      int out);
	void (*map)(struct emitter *to, const int *x, int count, const struct curves *curve,
		    int *y);
	void (*clamp)(struct emitter *to, const int *x, int count, const struct hold *hold, int *y);
};

/* Sets the values @y to the outputs of @net, holds included, for the values @x. */
void net_emit(const struct net *net, struct emitter *to, const int *x, int *y);
/* @x within @hold. */
int emit_clamp(struct emitter *to, int x, struct hold hold);

#endif /* HRPINN_EMITTER_H */
