// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Those that become tables use only portable arithmetic, so that every machine makes the same. */
#include <math.h>

#include "model/net/imported.h"

/* erf(x) = 2 / sqrt(pi) exp(-x^2) sum of 2^n x^(2n + 1) / (2n + 1)!!, whose terms share a sign. */
static struct tangent error_function(double x)
{
	double slope = M_2_SQRTPI * portable_exp(-x * x), term = x, sum = x;

	if (fabs(x) > 6)
		return (struct tangent){ copysign(1, x), 0 };
	for (int odd = 3; fabs(term) > 1e-17 * fabs(sum); odd += 2) {
		term *= 2 * x * x / odd;
		sum += term;
	}
	return (struct tangent){ slope * sum, slope };
}

/* max(x, 0) + log(1 + u) with u = exp(-|x|), and log(1 + u) = 2 atanh(u / (2 + u)). */
static struct tangent softplus(double x)
{
	double u = portable_exp(-fabs(x)), s = u / (2 + u), series = 0;

	for (int odd = 33; odd > 0; odd -= 2)
		series = series * (s * s) + 1.0 / odd;
	return (struct tangent){ (x > 0 ? x : 0) + 2 * s * series, (x > 0 ? 1 : u) / (1 + u) };
}

static struct tangent elu(double alpha, double scale, double x)
{
	double grown = alpha * portable_exp(x);

	return x > 0 ? (struct tangent){ scale * x, scale } :
		       (struct tangent){ scale * (grown - alpha), scale * grown };
}

static struct tangent clipped(double x, double slope, double low, double high)
{
	return (struct tangent){ hold_value((struct hold){ low, high }, x),
				 x > low && x < high ? slope : 0 };
}

static struct tangent tanh_of(struct tangent x)
{
	double y = portable_tanh(x.y);

	return (struct tangent){ y, (1 - y * y) * x.slope };
}

/* x (offset + scale gate(x)) */
static struct tangent gated(double x, double offset, double scale, struct tangent gate)
{
	double share = offset + scale * gate.y;

	return (struct tangent){ x * share, share + x * scale * gate.slope };
}

struct tangent imported_activation(enum activation activation, double alpha, double x)
{
	const double root = M_2_SQRTPI * M_SQRT1_2; /* of 2 / pi */
	struct tangent inner;

	switch (activation) {
	case ACT_ELU:
		return elu(alpha, 1, x);
	case ACT_SELU:
		return elu(SELU_ALPHA, SELU_SCALE, x);
	case ACT_GELU:
		inner = error_function(x * M_SQRT1_2);
		inner.slope *= M_SQRT1_2;
		return gated(x, 0.5, 0.5, inner);
	case ACT_GELU_TANH:
		inner.y = root * x * (1 + GELU_CUBE * x * x);
		inner.slope = root * (1 + 3 * GELU_CUBE * x * x);
		return gated(x, 0.5, 0.5, tanh_of(inner));
	case ACT_SOFTPLUS:
		return softplus(x);
	case ACT_MISH:
		return gated(x, 0, 1, tanh_of(softplus(x)));
	case ACT_SOFTSIGN:
		return (struct tangent){ x / (1 + fabs(x)), 1 / ((1 + fabs(x)) * (1 + fabs(x))) };
	case ACT_HARDTANH:
		return clipped(x, 1, -1, 1);
	case ACT_HARDSIGMOID:
		return clipped(x / 6 + 0.5, 1.0 / 6, 0, 1);
	case ACT_HARDSWISH:
		return gated(x, 0, 1, clipped(x / 6 + 0.5, 1.0 / 6, 0, 1));
	case ACT_RELU6:
		return clipped(x, 1, 0, 6);
	case ACT_ABS:
		return (struct tangent){ fabs(x), (x > 0) - (x < 0) };
	case ACT_ERF:
		return error_function(x);
	case ACT_STEP:
		return (struct tangent){ isnan(x) ? x : x >= 0, 0 };
	case ACT_EXP:
		return (struct tangent){ portable_exp(x), portable_exp(x) };
	case ACT_LOG:
		return (struct tangent){ log(x), 1 / x };
	case ACT_SQRT:
		return (struct tangent){ sqrt(x), 0.5 / sqrt(x) };
	case ACT_RECIPROCAL:
		return (struct tangent){ 1 / x, -1 / (x * x) };
	case ACT_SIN:
		return (struct tangent){ sin(x), cos(x) };
	case ACT_COS:
		return (struct tangent){ cos(x), -sin(x) };
	default:
		return (struct tangent){ x, 1 };
	}
}

int imported_kinks(enum activation activation, double *points)
{
	double at = activation == ACT_HARDTANH ? 1 : 3;

	if (activation != ACT_HARDTANH && activation != ACT_HARDSIGMOID &&
	    activation != ACT_HARDSWISH)
		return 0;
	points[0] = -at;
	points[1] = at;
	return 2;
}

bool imported_emit(enum activation activation, struct emitter *to, int *y, int count)
{
	static const enum expr_kind operators[ACTIVATIONS] = {
		[ACT_EXP] = EXPR_EXP, [ACT_LOG] = EXPR_LOG, [ACT_SQRT] = EXPR_SQRT,
		[ACT_SIN] = EXPR_SIN, [ACT_COS] = EXPR_COS,
	};

	for (int k = 0; k < count; k++) {
		if (activation == ACT_RECIPROCAL)
			y[k] = to->apply(to, EXPR_DIV, to->constant(to, 1), y[k]);
		else if (activation == ACT_SOFTSIGN)
			y[k] = to->apply(to, EXPR_DIV, y[k],
					 to->affine(to, to->apply(to, EXPR_ABS, y[k], y[k]), 1, 1));
		else if (operators[activation])
			y[k] = to->apply(to, operators[activation], y[k], y[k]);
		else
			return false;
	}
	return true;
}
