// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The curves that the compiler tabulates, written out in operators for a tool that differentiates. */
#include "model/net/imported.h"
#include "model/net/layer.h"

static int unary(struct emitter *to, enum expr_kind kind, int x)
{
	return to->apply(to, kind, x, x);
}

static int product(struct emitter *to, int a, int b)
{
	return to->apply(to, EXPR_MUL, a, b);
}

static int against(struct emitter *to, enum expr_kind kind, int x, double number)
{
	return to->apply(to, kind, x, to->constant(to, number));
}

static int clip(struct emitter *to, int x, double low, double high)
{
	return emit_clamp(to, x, (struct hold){ low, high });
}

/* Through tanh, which cannot overflow. */
static int sigmoid(struct emitter *to, int x)
{
	return to->affine(to, unary(to, EXPR_TANH, to->affine(to, x, 0.5, 0)), 0.5, 0.5);
}

/* max(x, 0) + log(1 + exp(-|x|)), with -|x| = x - 2 max(x, 0) so that the slope at 0 is right. */
static int softplus(struct emitter *to, int x)
{
	int ramp = against(to, EXPR_MAX, x, 0);
	int tail = unary(to, EXPR_EXP, to->apply(to, EXPR_ADD, x, to->affine(to, ramp, -2, 0)));

	return to->apply(to, EXPR_ADD, ramp, unary(to, EXPR_LOG, to->affine(to, tail, 1, 1)));
}

static int elu(struct emitter *to, double alpha, int x)
{
	int grown = unary(to, EXPR_EXP, against(to, EXPR_MIN, x, 0));

	return to->apply(to, EXPR_ADD, against(to, EXPR_MAX, x, 0),
			 to->affine(to, grown, alpha, -alpha));
}

/* The series of imported.c, by Horner's rule. Beyond |x| = 4, erf is within 2e-8 of its limit. */
static int error_function(struct emitter *to, int x)
{
	int held = clip(to, x, -4, 4), square = product(to, held, held), sum = to->constant(to, 1);

	for (int odd = 93; odd > 1; odd -= 2)
		sum = to->affine(to, product(to, sum, square), 2.0 / odd, 1);
	return product(to, to->affine(to, product(to, sum, held), M_2_SQRTPI, 0),
		       unary(to, EXPR_EXP, unary(to, EXPR_NEG, square)));
}

int emit_activation(struct emitter *to, enum activation activation, double slope, int x)
{
	const double root = M_2_SQRTPI * M_SQRT1_2; /* of 2 / pi */
	int gate;

	switch (activation) {
	case ACT_RELU:
	case ACT_LEAKY_RELU:
		return to->apply(to, EXPR_MAX, x, to->affine(to, x, slope, 0));
	case ACT_TANH:
		return unary(to, EXPR_TANH, x);
	case ACT_SIGMOID:
		return sigmoid(to, x);
	case ACT_SILU:
		return product(to, x, sigmoid(to, x));
	case ACT_ELU:
		return elu(to, slope, x);
	case ACT_SELU:
		return to->affine(to, elu(to, SELU_ALPHA, x), SELU_SCALE, 0);
	case ACT_GELU:
		gate = error_function(to, to->affine(to, x, M_SQRT1_2, 0));
		return product(to, x, to->affine(to, gate, 0.5, 0.5));
	case ACT_GELU_TANH:
		gate = product(to, x, to->affine(to, product(to, x, x), root * GELU_CUBE, root));
		return product(to, x, to->affine(to, unary(to, EXPR_TANH, gate), 0.5, 0.5));
	case ACT_SOFTPLUS:
		return softplus(to, x);
	case ACT_MISH:
		return product(to, x, unary(to, EXPR_TANH, softplus(to, x)));
	case ACT_HARDTANH:
		return clip(to, x, -1, 1);
	case ACT_HARDSIGMOID:
	case ACT_HARDSWISH:
		gate = clip(to, to->affine(to, x, 1.0 / 6, 0.5), 0, 1);
		return activation == ACT_HARDSWISH ? product(to, x, gate) : gate;
	case ACT_RELU6:
		return clip(to, x, 0, 6);
	case ACT_ABS:
		return unary(to, EXPR_ABS, x);
	case ACT_ERF:
		return error_function(to, x);
	case ACT_STEP:
		return to->affine(to, against(to, EXPR_LESS, x, 0), -1, 1);
	default:
		imported_emit(activation, to, &x, 1);
		return x;
	}
}

int emit_gaussian(struct emitter *to, int x, double centre, double sigma)
{
	int u = to->affine(to, x, 1, -centre);

	return unary(to, EXPR_EXP, to->affine(to, product(to, u, u), -0.5 / (sigma * sigma), 0));
}

void emit_term(const struct layer *layer, const double *weight, struct emitter *to, int i, int t,
	       int term, int *y)
{
	for (int j = 0; j < layer->out; j++)
		y[j] = to->apply(to, EXPR_ADD, y[j],
				 to->affine(to, term, weight[layer_weight(layer, i, t, j)], 0));
}
