// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What all kinds of layer have in common. */
#include <float.h>
#include <string.h>

#include "model/net/layer.h"

const char *const base_path_names[] = { "none", "silu", "linear", NULL };
const char *const layer_kind_names[] = { "dense",     "spline",	 "gaussian", "edge_gaussian",
					 "chebyshev", "fastkan", "product",  "norm",
					 "sum",	      "maximum", "clamp",    NULL };

static const struct layer_type *const types[] = {
	[LAYER_DENSE] = &dense_type,
	[LAYER_SPLINE] = &spline_type,
	[LAYER_GAUSSIAN] = &gaussian_type,
	[LAYER_EDGE_GAUSSIAN] = &edge_gaussian_type,
	[LAYER_CHEBYSHEV] = &chebyshev_type,
	[LAYER_FASTKAN] = &fastkan_type,
	[LAYER_PRODUCT] = &product_type,
	[LAYER_NORM] = &norm_type,
	[LAYER_SUM] = &sum_type,
	[LAYER_MAXIMUM] = &maximum_type,
	[LAYER_CLAMP] = &clamp_type,
};

int layer_check_range(const char *what, int value, int low, int high)
{
	if (value < low || value > high)
		return fail(EINVAL, "%s is %d; expected %d to %d", what, value, low, high);
	return 0;
}

static int check_groups(const struct layer *layer)
{
	int total = 0;

	if (!layer->factors)
		return fail(EINVAL, "a %s layer has a list of factors",
			    layer_kind_names[layer->kind]);
	for (int j = 0; j < layer->out; j++) {
		int ret = layer_check_range("an output's factors", layer->factors[j], 1, layer->in);

		if (ret)
			return ret;
		total += layer->factors[j];
	}
	if (total != layer->in)
		return fail(EINVAL,
			    "the outputs have %d factors; expected one for each of %d inputs",
			    total, layer->in);
	return 0;
}

int layer_lay_out(struct layer *layer)
{
	const struct layer_type *type = types[layer->kind];
	int ret =
		layer_check_range("the number of inputs", layer->in, 1, type->grouped ? NET_MAX_OPERANDS : NET_MAX_WIDTH) ?:
			layer_check_range("the number of outputs", layer->out, 1, NET_MAX_WIDTH);

	if (ret)
		return ret;
	if (layer->activation != ACT_NONE && !type->activates)
		return fail(EINVAL, "only a dense layer or a sum has an activation");
	if (layer->normalize && layer->kind != LAYER_FASTKAN)
		return fail(EINVAL, "only a FastKAN layer has a LayerNorm of its own");
	layer->type = type;
	layer->terms = 0;
	layer->live = 0;
	layer->extras = 0;
	layer->knots = 0;
	layer->record = 0;
	ret = (type->grouped ? check_groups(layer) : 0) ?: type->lay_out(layer);
	if (ret)
		return ret;
	layer->bias = layer_weight(layer, layer->in, 0, 0);
	layer->extra = layer->bias + (layer->has_bias ? layer->out : 0);
	layer->count = layer->extra + layer->extras - layer->first;
	return 0;
}

int layer_prepare(struct layer *layer)
{
	for (size_t k = 0; k < layer->knots; k++)
		if (!(fabs(layer->knot[k]) <= FLT_MAX))
			return fail(EINVAL, "knot %zu is %g; expected a finite float", k,
				    layer->knot[k]);
	return layer->type->prepare ? layer->type->prepare(layer) : 0;
}

void layers_release(struct layer *layers, int count)
{
	for (int l = 0; l < count; l++) {
		free(layers[l].knot);
		free(layers[l].factors);
		free(layers[l].source);
		free(layers[l].cache);
	}
}

void layer_start_sums(const struct layer *layer, const double *weight, double *y)
{
	if (layer->has_bias)
		memcpy(y, weight + layer->bias, layer->out * sizeof(*y));
	else
		memset(y, 0, layer->out * sizeof(*y));
}

void layer_bias_gradient(const struct layer *layer, const double *dy, double *dweight)
{
	for (int j = 0; layer->has_bias && j < layer->out; j++)
		dweight[layer->bias + j] += dy[j];
}

bool layer_is_linear(const struct layer *layer)
{
	return layer->type->linear;
}

bool layer_shares_terms(const struct layer *layer)
{
	return layer->type->linear || (layer->type->expand && !layer->normalize);
}

size_t layer_log_widths(const struct layer *layer)
{
	return layer->type->log_widths ? layer->type->log_widths(layer) : 0;
}

int layer_knot_rows(const struct layer *layer)
{
	return layer->type->knots_by_input ? layer->in : 0;
}
