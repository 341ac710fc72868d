/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a kind of layer provides, and what the kinds share. */
#ifndef HRPINN_LAYER_H
#define HRPINN_LAYER_H

#include <math.h>

#include "model/net/emitter.h"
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
 * @emit: the same formula for the compiler
 * @expand: layers whose edges share bases: fills in the bases and leaves the base path
 * @extra_gradient: layers whose bases have weights: adds their gradient to @dweight, given that
 *	of all planes of the expansion but the last
 * @breaks: as in struct curves, for the bases alone
 * @formula: likewise; adds to the values y[0..out)
 * @describe: optional; the sizes of its bases, such as "grid 5, order 3"
 * @edges: layers of edges without @expand: adds those that leave input @i to y[0..out)
 * @edge_terms: with @edges; as net_edge_terms()
 * @log_widths: optional; as layer_log_widths()
 * @move_knots: optional; the layer's part of net_update_grids()
 * @linear: as layer_is_linear()
 * @grouped: it has factors
 * @activates: it may have an activation
 * @knots_by_input: each input has its own
 */
struct layer_type {
	enum architecture architecture;
	int (*lay_out)(struct layer *layer);
	int (*prepare)(struct layer *layer);
	void (*initialize)(const struct layer *layer, double *weight, const struct net_shape *shape,
			   struct rng *rng);
	void (*forward)(const struct layer *layer, const struct pass *pass, double *y);
	void (*backward)(const struct layer *layer, const struct pass *pass);
	void (*emit)(const struct layer *layer, const double *weight, struct emitter *to,
		     const int *x, int *y);
	void (*expand)(const struct layer *layer, const double *weight, const struct expansion *at);
	void (*extra_gradient)(const struct layer *layer, const struct expansion *at,
			       const double *dterm, double *dweight);
	int (*breaks)(const struct layer *layer, const double *weight, int i, double *points);
	void (*formula)(const struct layer *layer, const double *weight, struct emitter *to, int i,
			int x, int *y);
	void (*describe)(const struct layer *layer, FILE *text);
	void (*edges)(const struct layer *layer, const double *weight, int i, double x, double *y);
	void (*edge_terms)(const struct layer *layer, const double *weight, int i, int j, double x,
			   double *term);
	size_t (*log_widths)(const struct layer *layer);
	void (*move_knots)(struct net *net, const struct net *old, int l, const double *x,
			   size_t count, double even);
	bool linear, grouped, activates, knots_by_input;
};

extern const struct layer_type dense_type, spline_type, gaussian_type, edge_gaussian_type,
	chebyshev_type, fastkan_type, product_type, norm_type, sum_type, maximum_type, clamp_type;

/* Point @n of those that cut [-span, span] into @intervals, as the float that a file will hold. */
static inline double spaced_evenly(double span, int n, int intervals)
{
	return intervals ? (float)(span * (2 * n - intervals) / intervals) : 0;
}

/* layer.c */
int layer_check_range(const char *what, int value, int low, int high);
/* Sets @y to the biases, or to zero in a layer without. */
void layer_start_sums(const struct layer *layer, const double *weight, double *y);
void layer_bias_gradient(const struct layer *layer, const double *dy, double *dweight);
/* Checks and prepares a layer's knots. */
int layer_prepare(struct layer *layer);

/* pass.c */
void net_lay_out_tape(struct net *net);

/* branch.c: gives @net its branches, after checking that they share nothing. */
int net_set_branches(struct net *net, const struct wiring *wiring);

/* grid.c */
void spline_move_knots(struct net *net, const struct net *old, int l, const double *x, size_t count,
		       double even);

/* activation.c: @value is [planes][count]. Those after ACT_SILU have two planes at most. */
void activation_expand(enum activation activation, double slope, const double *x, int count,
		       int planes, double *value);
/* Checks the layer's slope, and adds what the next two calls need to its record. */
int activation_lay_out(struct layer *layer);
/* Turns the sums @y into the outputs. */
void activation_forward(const struct layer *layer, const struct pass *pass, double *y);
/* The gradient by the sums, which may be put in @room[0..out). */
const double *activation_backward(const struct layer *layer, const struct pass *pass, double *room);
/* Turns the values @y of the sums into those of the outputs. */
void activation_emit(const struct layer *layer, struct emitter *to, int *y);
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
void edges_emit_part(const struct layer *layer, const double *weight, enum edge_part part,
		     struct emitter *to, const int *x, int *y);
void edges_emit(const struct layer *layer, const double *weight, struct emitter *to, const int *x,
		int *y);

/* -u^2 / 2, but minus infinity where the Gaussian is below 1e-31, to keep clear of subnormals. */
static inline double gaussian_exponent(double u)
{
	return u * u > 144 ? -INFINITY : -0.5 * (u * u);
}

/* gaussian.c: bases exp(-((x - centre) / sigma)^2 / 2), given 1 / sigma for each. */
void gaussians_expand(const struct layer *layer, const double *inverse_sigma,
		      const struct expansion *at);
void gaussians_describe(const struct layer *layer, FILE *text);
int gaussians_breaks(const double *centre, const double *sigma, size_t count, double *points);

/* closed_form.c: values for the formulas of curves. */
int emit_activation(struct emitter *to, enum activation activation, double slope, int x);
int emit_gaussian(struct emitter *to, int x, double centre, double sigma);
/* Adds to y[0..out) what term @t of input @i gives when it has the value @term. */
void emit_term(const struct layer *layer, const double *weight, struct emitter *to, int i, int t,
	       int term, int *y);

/* norm.c: LayerNorm of @count values. Its record is NORM_RECORD(count) doubles. */
#define NORM_RECORD(count) ((size_t)(count) + 1)

struct norm {
	int count;
	size_t gain, shift; /* indices into the net's weights */
	double epsilon;
};

void norm_forward(const struct norm *norm, const struct pass *pass, double *y);
/* Adds to @pass->dx instead of setting it. */
void norm_backward(const struct norm *norm, const struct pass *pass);
void norm_emit(const struct norm *norm, const double *weight, struct emitter *to, const int *x,
	       int *y);

#endif /* HRPINN_LAYER_H */
