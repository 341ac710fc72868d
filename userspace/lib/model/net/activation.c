// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Activation functions, with three derivatives of those that are trained, and their part in a layer. */
#include <string.h>

#include "model/net/imported.h"
#include "model/net/layer.h"

#define TRAINED_NAMES "none", "relu", "leaky_relu", "tanh", "sigmoid", "silu"

const char *const activation_names[] = { TRAINED_NAMES, NULL };
const char *const all_activation_names[] = { TRAINED_NAMES, "elu",	   "selu",	 "gelu",
					     "gelu_tanh",   "softplus",	   "mish",	 "softsign",
					     "hardtanh",    "hardsigmoid", "hardswish",	 "relu6",
					     "abs",	    "erf",	   "step",	 "exp",
					     "log",	    "sqrt",	   "reciprocal", "sin",
					     "cos",	    NULL };
_Static_assert(ARRAY_SIZE(all_activation_names) == ACTIVATIONS + 1, "an activation has no name");

VECTORIZED void exp_all(double *values, size_t count)
{
	for (size_t k = 0; k < count; k++)
		values[k] = portable_exp(values[k]);
}

VECTORIZED static void expand_ramp(double slope, const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = x[k] <= 0 ? slope * x[k] : x[k];
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = x[k] <= 0 ? slope : 1;
	if (planes > 2)
		memset(d + 2 * n, 0, 2 * n * sizeof(*d));
}

VECTORIZED static void expand_tanh(const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = portable_tanh(x[k]);
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = 1 - d[k] * d[k];
	for (size_t k = 0; planes > 2 && k < n; k++) {
		d[2 * n + k] = -2 * d[k] * d[n + k];
		d[3 * n + k] = (6 * d[k] * d[k] - 2) * d[n + k];
	}
}

VECTORIZED static void expand_sigmoid(const double *restrict x, size_t n, int planes,
				      double *restrict d)
{
	for (size_t k = 0; k < n; k++)
		d[k] = -x[k];
	exp_all(d, n);
	for (size_t k = 0; k < n; k++)
		d[k] = 1 / (1 + d[k]);
	for (size_t k = 0; planes > 1 && k < n; k++)
		d[n + k] = d[k] * (1 - d[k]);
	for (size_t k = 0; planes > 2 && k < n; k++) {
		d[2 * n + k] = d[n + k] * (1 - 2 * d[k]);
		d[3 * n + k] = d[n + k] * (1 - 6 * d[n + k]);
	}
}

/* Derivative p of x s(x) is x times derivative p of s, plus p times derivative p - 1. */
VECTORIZED static void expand_silu(const double *restrict x, size_t n, int planes,
				   double *restrict d)
{
	expand_sigmoid(x, n, planes, d);
	for (int p = planes - 1; p > 0; p--)
		for (size_t k = 0; k < n; k++)
			d[p * n + k] = x[k] * d[p * n + k] + p * d[(p - 1) * n + k];
	for (size_t k = 0; k < n; k++)
		d[k] *= x[k];
}

void activation_expand(enum activation activation, double slope, const double *x, int count,
		       int planes, double *value)
{
	switch (activation) {
	case ACT_NONE:
		expand_ramp(1, x, count, planes, value);
		break;
	case ACT_RELU:
	case ACT_LEAKY_RELU:
		expand_ramp(slope, x, count, planes, value);
		break;
	case ACT_TANH:
		expand_tanh(x, count, planes, value);
		break;
	case ACT_SIGMOID:
		expand_sigmoid(x, count, planes, value);
		break;
	case ACT_SILU:
		expand_silu(x, count, planes, value);
		break;
	default:
		for (int k = 0; k < count; k++) {
			struct tangent at = imported_activation(activation, slope, x[k]);

			value[k] = at.y;
			if (planes > 1)
				value[count + k] = at.slope;
		}
	}
}

int activation_breaks(double *points)
{
	static const double outline[ACTIVATION_BREAKS] = { -6, -2, 0, 2, 6 };

	memcpy(points, outline, sizeof(outline));
	return ACTIVATION_BREAKS;
}

double activation_value(enum activation activation, double slope, double x)
{
	double y;

	activation_expand(activation, slope, &x, 1, 1, &y);
	return y;
}

double activation_usual_slope(enum activation activation)
{
	return activation == ACT_LEAKY_RELU ? NET_USUAL_SLOPE : activation == ACT_ELU;
}

int activation_lay_out(struct layer *layer)
{
	if (activation_usual_slope(layer->activation) == 0)
		layer->slope = 0;
	if (layer->activation == ACT_LEAKY_RELU && !(fabs(layer->slope) <= 1))
		return fail(EINVAL, "the leaky ReLU's slope is %g; expected -1 to 1", layer->slope);
	if (!(fabs(layer->slope) <= 1e3))
		return fail(EINVAL, "the ELU's alpha is %g; expected -1000 to 1000", layer->slope);
	layer->record = (size_t)GRADIENT_PLANES * layer->out;
	return 0;
}

void layer_activate(const struct layer *layer, double *y)
{
	double value[NET_MAX_WIDTH];

	activation_expand(layer->activation, layer->slope, y, layer->out, 1, value);
	memcpy(y, value, layer->out * sizeof(*y));
}

void activation_forward(const struct layer *layer, const struct pass *pass, double *y)
{
	if (layer->activation == ACT_NONE)
		return;
	activation_expand(layer->activation, layer->slope, y, layer->out, GRADIENT_PLANES,
			  pass->record);
	memcpy(y, pass->record, layer->out * sizeof(*y));
}

VECTORIZED const double *activation_backward(const struct layer *layer, const struct pass *pass,
					     double *room)
{
	if (layer->activation == ACT_NONE)
		return pass->dy;
	for (int j = 0; j < layer->out; j++)
		room[j] = pass->dy[j] * pass->record[layer->out + j];
	return room;
}

static void evaluate(const void *context, int i, double x, double *y)
{
	const struct layer *layer = context;

	(void)i;
	*y = activation_value(layer->activation, layer->slope, x);
}

static int outline(const void *context, int i, double *points)
{
	const struct layer *layer = context;
	int count = activation_breaks(points);

	(void)i;
	return count + imported_kinks(layer->activation, points + count);
}

static void formula(const void *context, struct emitter *to, int, int x, int *y)
{
	const struct layer *layer = context;

	*y = emit_activation(to, layer->activation, layer->slope, x);
}

void activation_emit(const struct layer *layer, struct emitter *to, int *y)
{
	const struct curves curve = { evaluate, outline, layer, formula };

	if (layer->activation != ACT_NONE && !imported_emit(layer->activation, to, y, layer->out))
		to->map(to, y, layer->out, &curve, y);
}
