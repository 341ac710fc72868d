/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A network's weights as a starting point plus a sum of modes. An edge's modes are a straight
 * line and the principal curves of a Gaussian process, written in the edge's own basis. Small
 * amplitudes then mean smooth edges in every architecture, and a smooth edge needs few of them.
 */
#ifndef HRPINN_FIT_MODES_H
#define HRPINN_FIT_MODES_H

#include "model/net/net.h"

/* Bases cover [-1, 1]. Samples keep to this part of it, which leaves room to extrapolate. */
#define MODES_REACH 0.8

/* Gives a KAN about @terms bases to an edge, which overlap enough to draw smooth curves. */
void smooth_basis(struct net_shape *shape, int terms);

/* A Gaussian process of variance 1: squared exponential or, if @rough, Matern 3/2. */
struct kernel {
	double length;
	bool rough;
};

/* The modes of each edge of a layer, the line first. A dense layer has no other. */
struct edge_modes {
	int count;
	double *weight; /* [count][terms]; the caller frees it */
};

int edge_modes(const struct net *net, int l, struct kernel kernel, int limit,
	       struct edge_modes *modes);

/* Where most samples of a skewed input lie: within 1 / @zoom of its range, about @centre. */
struct crowd {
	double centre, zoom;
};

/*
 * Makes each hidden unit of a fresh KAN a linear function of the layer's inputs, for inputs
 * within MODES_REACH. With a @gain of 1 the units stay within the next layer's bases; with more,
 * each covers a part of the range more finely. An MLP's first layer gets the same directions.
 */
struct layout {
	bool axes; /* each unit sees one input, which suits a sum of functions of one input */
	double gain;
	const struct crowd *crowd; /* one for each input, or NULL: some units magnify these */
};

int lay_out(struct net *net, const struct layout *layout, struct rng *rng);

/* The amplitudes of a group are of like size. */
enum mode_group {
	GROUP_OUTPUT_LINES,
	GROUP_OUTPUT_CURVES,
	GROUP_OUTPUT_BIAS,
	GROUP_HIDDEN_LINES,
	GROUP_HIDDEN_CURVES,
	GROUP_BASES,
	GROUP_INPUT_LINES,
	GROUP_INPUT_CURVES,
	MODE_GROUPS
};

struct mode_place {
	enum mode_group group;
	int input; /* of its layer, that the mode's edge leaves; one past the last for other weights */
};

struct modes {
	struct net *net;
	double *origin;
	struct edge_modes *edge; /* one for each layer */
	bool fixed_widths;
	size_t count;
	double *amplitude;
	struct mode_place *place;
};

/*
 * Starts from @net as it is, but for a last layer of zeros. That layer's curves come from
 * @kernel and the others' from @hidden, with at most @limit modes to a hidden edge.
 */
int modes_init(struct modes *modes, struct net *net, struct kernel kernel, struct kernel hidden,
	       int limit, bool fixed_widths);
void modes_release(struct modes *modes);
/* Sets the network's weights from the amplitudes. */
void modes_apply(const struct modes *modes);
/* Adds to @damplitude the gradient that is @dweight by the weights. */
void modes_project(const struct modes *modes, const double *dweight, double *damplitude);

#endif /* HRPINN_FIT_MODES_H */
