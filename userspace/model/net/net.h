/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Networks in double precision: their textbook formulas and derivatives. */
#ifndef HRPINN_NET_H
#define HRPINN_NET_H

#include <stdbool.h>
#include <stddef.h>

#include "base/base.h"
#include "uapi/hrpinn_program.h"

#define NET_MAX_WIDTH HRPINN_MAX_WIDTH
#define NET_MAX_DEPTH 8

enum architecture { ARCH_MLP, ARCH_KAN, ARCH_ERKAN, ARCH_CHEBYKAN, ARCH_FASTKAN };
enum activation { ACT_NONE, ACT_RELU, ACT_LEAKY_RELU, ACT_TANH, ACT_SIGMOID, ACT_SILU };

/* "mlp", "kan", "erkan", "chebykan", "fastkan"; "none", "relu", ... Each ends in NULL. */
extern const char *const architecture_names[];
extern const char *const activation_names[];

struct layer_type;

struct layer {
	const struct layer_type *type;
	int in, out;
	enum activation activation;
	size_t first, count; /* its share of the net's weights */
};

struct net {
	int in, out, layers;
	struct layer *layer;
	size_t weights;
	double *weight; /* everything trainable, in one vector */
};

/* Zero in a field but the first three selects the architecture's usual value. */
struct net_shape {
	enum architecture architecture;
	int depth;
	int width[NET_MAX_DEPTH + 1];
	enum activation activation; /* of an MLP's hidden layers */
	int grid; /* spline intervals, Gaussian centres or Chebyshev degree */
	int order; /* of B-splines */
};

/* A network ready for training on inputs in [-1, 1]. */
struct net *net_create(const struct net_shape *shape, struct rng *rng);
struct net *net_copy(const struct net *net);
void net_free(struct net *net);
/* Such as "kan 2-8-1 (grid 5, order 3)". */
void net_describe(const struct net *net, char *text, size_t size);

/*
 * A tape is net_tape_size() doubles of the caller's. It serves as scratch space
 * and records a forward pass for any number of backward ones. With a tape each,
 * threads may share a net.
 */
size_t net_tape_size(const struct net *net);
void net_forward(const struct net *net, const double *x, double *y, double *tape);
/* Sets @dx to dy . dy/dx and adds dy . dy/dweight to @dweight. Either may be NULL. */
void net_backward(const struct net *net, double *tape, const double *dy, double *dx,
		  double *dweight);

/* Emits the network through the calls of compile/lower.h. */
struct lowering;
void net_lower(const struct net *net, struct lowering *lowering, const int *x, int *y);

#endif /* HRPINN_NET_H */
