/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a kind of layer provides, and what the kinds share. */
#ifndef HRPINN_LAYER_H
#define HRPINN_LAYER_H

#include <math.h>

#include "model/compile/lower.h"
#include "model/net/net.h"
#include "model/net/rows.h"

/*
 * Functions are expanded into "planes": their values, then their first derivatives, and so on. A
 * gradient needs two planes, and the gradient of a second derivative four.
 */
#define GRADIENT_PLANES 2
#define JET_PLANES 4

/* The live terms of inputs @first to @first + @count, which have the values @x. */
struct expansion {
	int first, count, planes;
	const double *x;
	double *term; /* [planes][count][live] */
	row_index *row; /* [count][live]: their rows of w; unused if all terms are live */
};

/* One layer's part of a pass. @weight and @dweight are the whole net's. */
struct pass {
	const double *weight, *x;
	double *record;
	const double *dy;
	double *dx, *dweight; /* either may be NULL */
};

/**
 * struct layer_type - the code of one kind of layer
 * @architecture: of a net that has such a layer
 * @lay_out: checks the kind's own fields; sets terms, live, extras, knots and record
 * @prepare: optional; checks the knots and brings the cache up to date
 * @initialize: draws the first weights
 * @forward: the formula
 * @backward: its derivatives, from what @forward recorded
 * @lower: the same formula for the compiler
 * @expand: layers whose edges share bases: fills in the bases and leaves the base path
 * @extra_gradient: layers whose bases have weights: adds their gradient to @dweight, given that
 *	of all planes of the expansion but the last
 * @breaks: as in struct curves, for the bases alone
 */
struct layer_type {
	enum architecture architecture;
	int (*lay_out)(struct layer *layer);
	int (*prepare)(struct layer *layer);
	void (*initialize)(const struct layer *layer, double *weight, const struct net_shape *shape,
			   struct rng *rng);
	void (*forward)(const struct layer *layer, const struct pass *pass, double *y);
	void (*backward)(const struct layer *layer, const struct pass *pass);
	void (*lower)(const struct layer *layer, const double *weight, struct lowering *lowering,
		      const int *x, int *y);
	void (*expand)(const struct layer *layer, const double *weight, const struct expansion *at);
	void (*extra_gradient)(const struct layer *layer, const struct expansion *at,
			       const double *dterm, double *dweight);
	int (*breaks)(const struct layer *layer, const double *weight, int i, double *points);
};

extern const struct layer_type dense_type, spline_type, gaussian_type, edge_gaussian_type,
	chebyshev_type, fastkan_type, product_type, norm_type;

/* Point @n of those that cut [-span, span] into @intervals, as the float that a file will hold. */
static inline double spaced_evenly(double span, int n, int intervals)
{
	return intervals ? (float)(span * (2 * n - intervals) / intervals) : 0;
}

/* net.c */
int layer_check_range(const char *what, int value, int low, int high);
/* Sets @y to the biases, or to zero in a layer without. */
void layer_start_sums(const struct layer *layer, const double *weight, double *y);
void layer_bias_gradient(const struct layer *layer, const double *dy, double *dweight);

/* activation.c: @value is [planes][count]. */
void activation_expand(enum activation activation, double slope, const double *x, int count,
		       int planes, double *value);
void exp_all(double *values, size_t count);
/* Points that outline the bend of tanh, the sigmoid or SiLU. */
#define ACTIVATION_BREAKS 5
int activation_breaks(double *points);

/* edges.c: the layers whose edges are sums of shared terms. */
void edges_lay_out(struct layer *layer, int bases, int live);
void edges_initialize(const struct layer *layer, double *weight, double deviation, struct rng *rng);
/* The bases at @at->x and the base path at @base_x. */
void edges_expand(const struct layer *layer, const double *weight, const struct expansion *at,
		  const double *base_x);
struct rows edges_rows(const struct layer *layer, const struct expansion *at);
void edges_forward(const struct layer *layer, const struct pass *pass, double *y);
void edges_backward(const struct layer *layer, const struct pass *pass);
/* The same where the bases see @u instead of the inputs. @du may be @pass->dx. */
void edges_forward_split(const struct layer *layer, const struct pass *pass, const double *u,
			 double *y);
void edges_backward_split(const struct layer *layer, const struct pass *pass, const double *u,
			  double *du);

enum edge_part {
	EDGE_BASES = 1,
	EDGE_BASE_PATH = 2,
	EDGE_WHOLE = 3
};

/* Sets y[0..out) to @part of the edges that leave input @i. */
void edges_evaluate(const struct layer *layer, const double *weight, enum edge_part part, int i,
		    double x, double *y);
/* The biases go with the bases. */
void edges_lower_part(const struct layer *layer, const double *weight, enum edge_part part,
		      struct lowering *lowering, const int *x, int *y);
void edges_lower(const struct layer *layer, const double *weight, struct lowering *lowering,
		 const int *x, int *y);

/* -u^2 / 2, but minus infinity where the Gaussian is below 1e-31, to keep clear of subnormals. */
static inline double gaussian_exponent(double u)
{
	return u * u > 144 ? -INFINITY : -0.5 * (u * u);
}

/* gaussian.c: bases exp(-((x - centre) / sigma)^2 / 2), given 1 / sigma for each. */
void gaussians_expand(const struct layer *layer, const double *inverse_sigma,
		      const struct expansion *at);
int gaussians_breaks(const double *centre, const double *sigma, size_t count, double *points);

/* erkan.c: the value of base @t of edge (@i, @j) in a layer of per-edge Gaussians. */
double edge_gaussian(const struct layer *layer, const double *weight, int i, int t, int j,
		     double x);
/* Adds the edges that leave input @i of such a layer to y[0..out). */
void edge_gaussians_add(const struct layer *layer, const double *weight, int i, double x,
			double *y);

/* norm.c: LayerNorm of @count values. Its record is NORM_RECORD(count) doubles. */
#define NORM_RECORD(count) ((size_t)(count) + 1)

struct norm {
	int count;
	size_t gain, shift; /* indices into the net's weights */
};

void norm_forward(const struct norm *norm, const struct pass *pass, double *y);
/* Adds to @pass->dx instead of setting it. */
void norm_backward(const struct norm *norm, const struct pass *pass);
void norm_lower(const struct norm *norm, const double *weight, struct lowering *lowering,
		const int *x, int *y);

#endif /* HRPINN_LAYER_H */
