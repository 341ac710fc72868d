/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Networks in double precision: their textbook formulas and derivatives.
 *
 * A network is a graph of layers. Its values are numbered: first its inputs, then the outputs of
 * each layer in turn. A layer may read any values before its own, and any values may be the
 * network's outputs. In a chain, each layer reads just the one before it.
 */
#ifndef HRPINN_NET_H
#define HRPINN_NET_H

#include <stdbool.h>
#include <stddef.h>

#include "support/base.h"
#include "uapi/hrpinn_program.h"

#define NET_MAX_WIDTH HRPINN_MAX_WIDTH
#define NET_MAX_DEPTH 8 /* of a net_shape */
#define NET_MAX_LAYERS 256 /* of any net */
#define NET_MAX_OPERANDS (8 * NET_MAX_WIDTH) /* inputs of a layer of groups */
#define NET_MAX_WEIGHTS (1 << 24)
#define NET_MAX_GRID 400 /* spline intervals */
#define NET_MAX_ORDER 10
#define NET_MAX_BASES 64 /* Gaussian centres or Chebyshev degree */
#define NET_MAX_TERMS (NET_MAX_GRID + NET_MAX_ORDER + 1)
#define NET_USUAL_SLOPE 0.01 /* of a leaky ReLU, as in PyTorch */
#define NET_USUAL_EPSILON 1e-5 /* of a LayerNorm, likewise */

enum architecture {
	ARCH_MLP,
	ARCH_KAN,
	ARCH_ERKAN,
	ARCH_CHEBYKAN,
	ARCH_FASTKAN
};
enum activation {
	ACT_NONE,
	ACT_RELU,
	ACT_LEAKY_RELU,
	ACT_TANH,
	ACT_SIGMOID,
	ACT_SILU,
	ACT_ELU, /* those from here on come only from imports */
	ACT_SELU,
	ACT_GELU,
	ACT_GELU_TANH,
	ACT_SOFTPLUS,
	ACT_MISH,
	ACT_SOFTSIGN,
	ACT_HARDTANH,
	ACT_HARDSIGMOID,
	ACT_HARDSWISH,
	ACT_RELU6,
	ACT_ABS,
	ACT_ERF,
	ACT_STEP, /* 1 from 0 on, and 0 before */
	ACT_EXP,
	ACT_LOG,
	ACT_SQRT,
	ACT_RECIPROCAL,
	ACT_SIN,
	ACT_COS,
	ACTIVATIONS
};

/* "mlp", "kan", ...; "none", "relu", ... as far as a net_shape may have them. Each ends in NULL. */
extern const char *const architecture_names[];
extern const char *const activation_names[];
/* Of all of enum activation, of enum layer_kind and of enum base_path, likewise. */
extern const char *const all_activation_names[];
extern const char *const layer_kind_names[];
extern const char *const base_path_names[];

/* The usual value of an activation's parameter, or 0 if it has none. */
double activation_usual_slope(enum activation activation);
double activation_value(enum activation activation, double slope, double x);

/*
 * A layer of edges, which is any kind before LAYER_PRODUCT, computes
 *
 *	y[j] = activation(bias[j] + sum over inputs i and terms t of w[i][t][j] term_t(x[i]))
 *
 * The terms are the layer's bases, then its base path if it has one. Edge (i, j) is the sum over t.
 * In a layer of groups, output j depends only on the next factors[j] inputs.
 */
enum layer_kind {
	LAYER_DENSE, /* one term, x itself */
	LAYER_SPLINE, /* grid + order B-splines */
	LAYER_GAUSSIAN, /* grid Gaussians; extras: log(sigma)[grid] */
	LAYER_EDGE_GAUSSIAN, /* each edge its own; extras: centres, then log(sigma), shaped as w */
	LAYER_CHEBYSHEV, /* T_0 to T_grid of tanh(x) */
	LAYER_FASTKAN, /* grid Gaussians of fixed width; extras: LayerNorm's gain[in], shift[in] */
	LAYER_PRODUCT, /* y[j] = bias[j] + extra[j] * product of the next factors[j] inputs */
	LAYER_NORM, /* LayerNorm: y[j] = bias[j] + extra[j] * (x[j] - mean) / deviation */
	LAYER_SUM, /* y[j] = activation(bias[j] + sum of extra[i] * x[i] over its group) */
	LAYER_MAXIMUM, /* y[j] = the greatest of its group */
	LAYER_CLAMP, /* y[j] = x[j] within extra[j] to extra[out + j]; FLT_MAX is no limit */
};

enum base_path {
	BASE_NONE,
	BASE_SILU,
	BASE_LINEAR
};

struct layer_type;

struct layer {
	/* What net_assemble() is told. Fields that do not apply to the kind are zero. */
	enum layer_kind kind;
	int in, out;
	enum activation activation; /* dense layers and sums only */
	double slope; /* of a leaky ReLU; an ELU's alpha */
	int grid, order;
	enum base_path base;
	bool has_bias;
	bool normalize; /* FastKAN: the bases see a LayerNorm of the inputs */
	double *knot; /* splines: [in][grid + 2 order + 1]; shared Gaussians: centres[grid] */
	int *factors; /* layers of groups: [out] */
	int *source; /* [in]: the values that it reads; NULL for the outputs of the layer before */
	double epsilon; /* of a norm; 0 for the usual one */

	/* What it works out. Indices are into the net's weights. */
	const struct layer_type *type;
	int terms; /* weights of an edge */
	size_t first, count; /* its share: w[in][terms][out], then biases, then extras */
	size_t bias, extra, extras; /* where biases and extras start; how many extras */
	size_t knots; /* length of @knot */
	int live; /* terms that can be other than zero at once */
	int value; /* the number of its first output */
	size_t tape, record; /* where its inputs stand on a tape; the size of its record */
	size_t record_at;
	double *cache; /* derived from @knot */
};

/* A part of a net that shares nothing with the others. */
struct branch {
	int first_in, in, first_out, out, first_layer, layers;
	size_t first_weight, weights;
};

struct hold {
	double low, high;
};

/* NaN stays NaN. */
static inline double hold_value(struct hold hold, double x)
{
	return x < hold.low ? hold.low : x > hold.high ? hold.high : x;
}

struct net {
	int in, out, layers, values, branches;
	int *result; /* [out]: the values that are its outputs; NULL for the last ones */
	struct branch *branch;
	struct hold *hold; /* [in] or NULL: an input beyond its hold counts as the nearer end */
	bool chain;
	struct layer *layer;
	size_t weights;
	double *weight; /* everything trainable, in one vector */
	size_t tape;
};

/* The value that is input @i of @layer, and the one that is output @j of @net. */
static inline int layer_source(const struct layer *layer, int i)
{
	return layer->source ? layer->source[i] : layer->value - layer->in + i;
}

static inline int net_result(const struct net *net, int j)
{
	return net->result ? net->result[j] : net->values - net->out + j;
}

/* Whether its edges are straight lines through zero, as in an MLP. */
bool layer_is_linear(const struct layer *layer);
/* Whether all edges from one input are sums of the same terms of that input alone. */
bool layer_shares_terms(const struct layer *layer);
/* How many of its last weights are logarithms of the widths of its bases. */
size_t layer_log_widths(const struct layer *layer);
/* How many lists of equal length its knots are: one for each input, or 0 if all share one. */
int layer_knot_rows(const struct layer *layer);

/* The index in the net's weights of term @t of the edge from input @i to output @j. */
static inline size_t layer_weight(const struct layer *layer, int i, int t, int j)
{
	return layer->first + ((size_t)i * layer->terms + t) * layer->out + j;
}

/* The terms but for the base path. */
static inline int layer_bases(const struct layer *layer)
{
	return layer->terms - (layer->base != BASE_NONE);
}

/* Zero in a field but the first three selects the architecture's usual value. */
struct net_shape {
	enum architecture architecture;
	int depth; /* layers: width[0] inputs to width[depth] outputs */
	int width[NET_MAX_DEPTH + 1];
	enum activation activation; /* of an MLP's hidden layers: ReLU */
	int grid; /* spline intervals (5), Gaussian centres (8) or Chebyshev degree (8) */
	int order; /* of B-splines: 3 */
	double span; /* knots and centres cover [-span, span]: 1, FastKAN 2 */
	double sigma; /* ER-KAN's first widths: 1 / grid */
	bool per_edge; /* ER-KAN: each edge trains its own centres and widths */
	bool linear_path; /* ChebyKAN, ER-KAN: each edge also has w x, with w zero at first */
	bool layer_norm; /* FastKAN: in layers of more than one input */
	bool bias; /* B-spline KAN and ChebyKAN, which usually have none */
};

/* A network ready for training on inputs in [-1, 1]; NULL and a message for a bad shape. */
struct net *net_create(const struct net_shape *shape, struct rng *rng);
/* Checks what net_assemble() is told, but for the contents of @knot, and works out the sizes. */
int layer_lay_out(struct layer *layer);

/* Of a graph. @result may be NULL for the last layer's outputs, and @branch for one branch. */
struct wiring {
	int in, out;
	const int *result;
	int branches;
	const struct branch *branch; /* only in, out and layers are read */
};

/* A network of copies of @layers, with all weights zero; NULL and a message if they are wrong. */
struct net *net_assemble_graph(const struct layer *layers, int count, const struct wiring *wiring);
/* The same for a chain. */
struct net *net_assemble(const struct layer *layers, int count);
/* Copies of @parts side by side: their inputs, outputs, layers and weights follow each other. */
struct net *net_join(const struct net *const *parts, int count);
/* A copy of branch @b as a net of its own. */
struct net *net_branch(const struct net *net, int b);
/* Scales the outputs of a net whose branches end in a layer of edges without an activation. */
void net_scale_outputs(struct net *net, double factor);
/* The ends, which may be infinite, are rounded to floats. */
void net_set_hold(struct net *net, int i, double low, double high);
struct hold net_hold(const struct net *net, int i);
/* Frees what @layers point to. */
void layers_release(struct layer *layers, int count);
struct net *net_copy(const struct net *net);
void net_free(struct net *net);
/* Rounds weights and knots to floats. */
void net_round(struct net *net);
/* Fails if a weight is no finite float. */
int net_check_weights(const struct net *net);
/* Tells one set of weights from another. */
uint64_t net_digest(const struct net *net);
enum architecture net_architecture(const struct net *net);
/* Such as "kan 2-8-1 (grid 5, order 3)". */
void net_describe(const struct net *net, char *text, size_t size);

/*
 * A tape is net_tape_size() doubles of the caller's. It serves as scratch space
 * and records a forward pass for any number of backward ones. With a tape each,
 * threads may share a net. It starts with the values.
 */
size_t net_tape_size(const struct net *net);
void net_forward(const struct net *net, const double *x, double *y, double *tape);
/* Layer @l alone. The tape is only scratch space here. */
void net_forward_layer(const struct net *net, int l, const double *x, double *y, double *tape);
/* Applies the layer's activation to its sums y[0..out). */
void layer_activate(const struct layer *layer, double *y);
/* Sets @dx to dy . dy/dx and adds dy . dy/dweight to @dweight. Either may be NULL. */
void net_backward(const struct net *net, double *tape, const double *dy, double *dx,
		  double *dweight);
/* Sets jacobian[out][in] to dy/dx at the recorded pass. */
void net_jacobian(const struct net *net, double *tape, double *jacobian);
/* What layer @l was given in the recorded pass, and what it gave. */
const double *net_layer_input(const struct net *net, const double *tape, int l);
const double *net_layer_output(const struct net *net, const double *tape, int l);

/*
 * Edges, for plots and penalties; a layer without terms has none. A LayerNorm is left out: bases and
 * base path both see @x.
 */
/* Sets y[0..out) to the edges that leave input @i of layer @l, without bias or activation. */
void net_edges(const struct net *net, int l, int i, double x, double *y);
/* Sets term[0..terms) to the derivatives of edge (@i, @j) by its weights. */
void net_edge_terms(const struct net *net, int l, int i, int j, double x, double *term);

/*
 * Moves the knots of every B-spline layer to where @count samples x[count][net->in] reach it, and
 * refits the coefficients by least squares to keep each edge's curve. Knots are sample quantiles
 * mixed with a share @even of even spacing (the HRPINN paper has 0.02). The number and places of
 * the weights stay. Returns the root mean square change of the outputs over the samples.
 */
double net_update_grids(struct net *net, const double *x, size_t count, double even);

/*
 * Jets: outputs with their derivatives along straight lines through the input. A jet is rows of
 * net->out values: y, then the first derivative along each of @directions, then the second
 * derivative along each of the first @curved of them.
 */
#define JET_MAX_DIRECTIONS 3

struct jet_shape {
	int directions, curved;
	const double *direction; /* [directions][net->in] */
};

static inline int jet_rows(const struct jet_shape *shape)
{
	return 1 + shape->directions + shape->curved;
}

/* Only for an unheld chain that net_create() made, without per-edge Gaussians or a LayerNorm. */
bool net_has_jets(const struct net *net);
size_t net_jet_tape_size(const struct net *net, const struct jet_shape *shape);
void net_jet_forward(const struct net *net, const struct jet_shape *shape, const double *x,
		     double *jet, double *tape);
/* Adds the gradient of sum(djet * jet) by the weights to @dweight. */
void net_jet_backward(const struct net *net, const struct jet_shape *shape, double *tape,
		      const double *djet, double *dweight);

#endif /* HRPINN_NET_H */
