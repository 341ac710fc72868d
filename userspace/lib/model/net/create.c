// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each architecture's usual layers, ready for training. */
#include "model/net/layer.h"

static struct layer usual_layer(const struct net_shape *shape, int l)
{
	struct layer layer = {
		.in = shape->width[l],
		.out = shape->width[l + 1],
		.grid = shape->grid ?: 8,
		.base = shape->linear_path ? BASE_LINEAR : BASE_NONE,
		.has_bias = true,
	};

	switch (shape->architecture) {
	case ARCH_MLP:
		layer.kind = LAYER_DENSE;
		layer.grid = 0;
		layer.base = BASE_NONE;
		layer.slope = NET_USUAL_SLOPE;
		if (l + 1 < shape->depth)
			layer.activation = shape->activation ?: ACT_RELU;
		break;
	case ARCH_KAN:
		layer.kind = LAYER_SPLINE;
		layer.grid = shape->grid ?: 5;
		layer.order = shape->order ?: 3;
		layer.base = BASE_SILU;
		layer.has_bias = shape->bias;
		break;
	case ARCH_ERKAN:
		layer.kind = shape->per_edge ? LAYER_EDGE_GAUSSIAN : LAYER_GAUSSIAN;
		break;
	case ARCH_CHEBYKAN:
		layer.kind = LAYER_CHEBYSHEV;
		layer.has_bias = shape->bias;
		break;
	case ARCH_FASTKAN:
		layer.kind = LAYER_FASTKAN;
		layer.base = BASE_SILU;
		layer.normalize = shape->layer_norm && layer.in > 1;
		break;
	}
	return layer;
}

static double *even_knots(const struct layer *layer, double span)
{
	double *knot = NEW(double, layer->knots);

	for (size_t k = 0; k < layer->knots; k++) {
		if (layer_knot_rows(layer))
			knot[k] =
				spaced_evenly(span,
					      (int)(k % (layer->knots / layer->in)) - layer->order,
					      layer->grid);
		else
			knot[k] = spaced_evenly(span, (int)k, layer->grid - 1);
	}
	return knot;
}

struct net *net_create(const struct net_shape *shape, struct rng *rng)
{
	double span = shape->span ?: shape->architecture == ARCH_FASTKAN ? 2 : 1;
	struct layer layers[NET_MAX_DEPTH];
	struct net *net = NULL;
	int count;

	if (layer_check_range("the number of layers", shape->depth, 1, NET_MAX_DEPTH))
		return NULL;
	for (count = 0; count < shape->depth; count++) {
		layers[count] = usual_layer(shape, count);
		if (layer_lay_out(&layers[count])) {
			hrpinn_error_prefix("layer %d", count);
			break;
		}
		layers[count].knot = even_knots(&layers[count], span);
	}
	if (count == shape->depth)
		net = net_assemble(layers, count);
	for (int l = 0; l < count; l++) {
		free(layers[l].knot);
		if (net)
			net->layer[l].type->initialize(&net->layer[l], net->weight, shape, rng);
	}
	return net;
}
