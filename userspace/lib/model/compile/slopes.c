// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reverse-mode differentiation of whatever a network emits. Each call is lowered as usual and
 * leaves a link: its operands, its results, and the partial derivatives between them. For each
 * output the links are then followed backwards. Adjoints start as constants, which cost no op, so
 * the last layer is free and a network with one hidden layer needs one more dense op an output.
 */
#include <math.h>

#include "model/compile/slopes.h"

#define NONE (-1) /* an adjoint that is zero */

/* One of the three lists is set. */
struct link {
	int in, out;
	int *x, *y;
	double *weight; /* [in][out]: constant partial derivatives */
	int *diagonal; /* [in]: dy[k]/dx[k] */
	int *partial; /* [in][out] */
};

struct recorder {
	struct emitter emitter;
	struct lowering *lowering;
	struct link *link;
	size_t links;
};

static struct lowering *lowering_of(struct emitter *to)
{
	return ((struct recorder *)to)->lowering;
}

/* The caller sets the results, and the derivatives. */
static struct link *add_link(struct emitter *to, const int *x, int in, int out)
{
	struct recorder *recorder = (struct recorder *)to;
	struct link *link = APPEND(recorder->link, recorder->links);

	*link = (struct link){ in, out, xmemdup(x, in * sizeof(*x)), .y = NEW(int, out) };
	return link;
}

static int constant(struct emitter *to, double number)
{
	return lower_constant(lowering_of(to), number);
}

static int affine(struct emitter *to, int x, double scale, double offset)
{
	struct link *link = add_link(to, &x, 1, 1);

	link->diagonal = NEW(int, 1);
	*link->diagonal = constant(to, scale);
	*link->y = lower_affine(lowering_of(to), x, scale, offset);
	return *link->y;
}

/* Sets @by to the derivatives of @y = @a op @b. A tie between two operands goes to the first. */
static void differentiate(struct lowering *lowering, enum expr_kind kind, int a, int b, int y,
			  int *by)
{
	int one = lower_constant(lowering, 1);

	switch (kind) {
	case EXPR_ADD:
	case EXPR_SUB:
		by[0] = one;
		by[1] = lower_constant(lowering, kind == EXPR_ADD ? 1 : -1);
		break;
	case EXPR_MUL:
		by[0] = b;
		by[1] = a;
		break;
	case EXPR_DIV:
		by[0] = lower_operator(lowering, EXPR_DIV, one, b);
		by[1] = lower_affine(lowering, lower_operator(lowering, EXPR_MUL, y, by[0]), -1, 0);
		break;
	case EXPR_MIN:
	case EXPR_MAX:
		by[1] = kind == EXPR_MIN ? value_add(lowering, a, -1, b) :
					   value_add(lowering, b, -1, a);
		lower_positive(lowering, &by[1], 1, &by[1]);
		by[0] = lower_affine(lowering, by[1], -1, 1);
		break;
	case EXPR_ABS:
		by[0] = lower_operator(lowering, EXPR_SIGN, a, a);
		break;
	case EXPR_SQRT:
		by[0] = lower_operator(lowering, EXPR_DIV, lower_constant(lowering, 0.5), y);
		break;
	case EXPR_EXP:
		by[0] = y;
		break;
	case EXPR_LOG:
		by[0] = lower_operator(lowering, EXPR_DIV, one, a);
		break;
	case EXPR_SIN:
		by[0] = lower_operator(lowering, EXPR_COS, a, a);
		break;
	case EXPR_COS:
		by[0] = lower_affine(lowering, lower_operator(lowering, EXPR_SIN, a, a), -1, 0);
		break;
	default: /* no layer emits another; NaN would make the program fail its verification */
		by[0] = lower_constant(lowering, NAN);
	}
}

static int apply(struct emitter *to, enum expr_kind kind, int a, int b)
{
	int y = lower_operator(lowering_of(to), kind, a, b), by[2] = { NONE, NONE };
	struct link *link;

	differentiate(lowering_of(to), kind, a, b, y, by);
	link = add_link(to, (int[]){ a, b }, by[1] == NONE ? 1 : 2, 1);
	link->partial = xmemdup(by, sizeof(by));
	*link->y = y;
	return y;
}

static void dense(struct emitter *to, const int *x, int in, const double *weight,
		  const double *bias, double slope, int *y, int out)
{
	struct lowering *lowering = lowering_of(to);
	struct link *link = add_link(to, x, in, out);
	int *sum = link->y;

	link->weight = NEW(double, (size_t)in *out);
	for (size_t k = 0; k < (size_t)in * out; k++)
		link->weight[k % in * out + k / in] = weight[k];
	/* A ReLU's result tells its sign. Its sums then need names, but no registers. */
	lower_dense(lowering, x, in, weight, bias, slope != 0, y, out);
	for (int j = 0; j < out; j++)
		sum[j] = slope == 1 ? y[j] : lower_affine(lowering, y[j], 1, 0);
	if (slope == 1)
		return;
	link = add_link(to, sum, out, out);
	link->diagonal = NEW(int, out);
	lower_positive(lowering, y, out, link->diagonal);
	for (int j = 0; slope != 0 && j < out; j++)
		link->diagonal[j] = lower_affine(lowering, link->diagonal[j], 1 - slope, slope);
	if (slope != 0)
		lower_products(lowering, y, link->diagonal, out, y);
	memcpy(link->y, y, out * sizeof(*y));
}

/* The slopes of the curves that leave one input, as curves of their own. */
struct slope_curves {
	const struct curves *of;
	int input, width, breaks;
	double point[CURVES_MAX_BREAKS];
};

/*
 * A second-order difference in double precision is good to some 1e-9, far below the tables'
 * tolerance. It looks to the right, unless a break is in the way.
 */
static void evaluate_slopes(const void *context, int i, double x, double *y)
{
	const struct slope_curves *slopes = context;
	double step = 0x1p-20 * fmax(1, fabs(x)), value[NET_MAX_WIDTH];
	static const double share[] = { -1.5, 2, -0.5 };

	(void)i;
	for (int k = 0; k < slopes->breaks && step > 0; k++)
		if (slopes->point[k] > x && slopes->point[k] <= x + 2 * step)
			step = -step;
	memset(y, 0, slopes->width * sizeof(*y));
	for (int k = 0; k < 3; k++) {
		slopes->of->evaluate(slopes->of->context, slopes->input, x + k * step, value);
		for (int j = 0; j < slopes->width; j++)
			y[j] += share[k] * value[j] / step;
	}
}

static int outline_slopes(const void *context, int i, double *points)
{
	const struct slope_curves *slopes = context;

	(void)i;
	memcpy(points, slopes->point, slopes->breaks * sizeof(*points));
	return slopes->breaks;
}

static struct curves slopes_of(struct slope_curves *slopes, const struct curves *of, int input,
			       int width)
{
	*slopes = (struct slope_curves){ .of = of, .input = input, .width = width };
	slopes->breaks = of->breaks(of->context, input, slopes->point);
	return (struct curves){ .evaluate = evaluate_slopes,
				.breaks = outline_slopes,
				.context = slopes };
}

static void edges(struct emitter *to, const int *x, int in, const struct curves *curves, int *y,
		  int out)
{
	struct link *link = add_link(to, x, in, out);
	struct slope_curves room;

	link->partial = NEW(int, (size_t)in *out);
	for (int i = 0; i < in; i++) {
		const struct curves slopes = slopes_of(&room, curves, i, out);

		lower_edges(lowering_of(to), x + i, 1, &slopes, link->partial + (size_t)i * out,
			    out);
	}
	lower_edges(lowering_of(to), x, in, curves, y, out);
	memcpy(link->y, y, out * sizeof(*y));
}

static void map(struct emitter *to, const int *x, int count, const struct curves *curve, int *y)
{
	struct link *link = add_link(to, x, count, count);
	struct slope_curves room;
	const struct curves slope = slopes_of(&room, curve, 0, 1);

	link->diagonal = NEW(int, count);
	lower_map(lowering_of(to), x, count, &slope, link->diagonal);
	lower_map(lowering_of(to), x, count, curve, y);
	memcpy(link->y, y, count * sizeof(*y));
}

static void accumulate(struct lowering *lowering, int *adjoint, int more)
{
	*adjoint = *adjoint == NONE ? more : value_add(lowering, *adjoint, 1, more);
}

/* Sets @dx to the adjoints of the link's operands from those of its results, @dy. */
static void pull_back(struct lowering *lowering, const struct link *link, const int *dy, int *dx)
{
	bool varies = false;

	for (int j = 0; j < link->out; j++)
		varies |= lowering->value[dy[j]].terms;
	if (link->diagonal) {
		lower_products(lowering, dy, link->diagonal, link->in, dx);
		return;
	}
	if (link->weight && varies) {
		lower_dense(lowering, dy, link->out, link->weight, NULL, 1, dx, link->in);
		return;
	}
	for (size_t i = 0; i < (size_t)link->in; i++) {
		double sum = 0;

		for (int j = 0; link->weight && j < link->out; j++)
			sum += link->weight[i * link->out + j] * lowering->value[dy[j]].constant;
		dx[i] = lower_constant(lowering, sum);
		for (int j = 0; link->partial && j < link->out; j++)
			accumulate(lowering, &dx[i],
				   lower_operator(lowering, EXPR_MUL, dy[j],
						  link->partial[i * link->out + j]));
	}
}

/* @adjoint has an entry for each value that the network made. */
static void sweep(const struct recorder *recorder, int *adjoint)
{
	struct lowering *lowering = recorder->lowering;
	int zero = lower_constant(lowering, 0), dy[NET_MAX_WIDTH], dx[NET_MAX_WIDTH];

	for (size_t n = recorder->links; n-- && !code_is_oversized(&lowering->code);) {
		const struct link *link = &recorder->link[n];
		bool needed = false;

		for (int j = 0; j < link->out; j++) {
			needed |= adjoint[link->y[j]] != NONE;
			dy[j] = adjoint[link->y[j]] == NONE ? zero : adjoint[link->y[j]];
		}
		if (!needed)
			continue;
		pull_back(lowering, link, dy, dx);
		for (int i = 0; i < link->in; i++)
			accumulate(lowering, &adjoint[link->x[i]], dx[i]);
	}
}

void lower_with_slopes(const struct net *net, struct lowering *lowering, const int *x, int *y,
		       int *dy)
{
	struct recorder recorder = {
		{ .constant = constant,
		  .affine = affine,
		  .apply = apply,
		  .dense = dense,
		  .edges = edges,
		  .map = map },
		.lowering = lowering,
	};
	int *adjoint __autofree = NULL;
	size_t values;

	net_emit(net, &recorder.emitter, x, y);
	values = lowering->values;
	adjoint = NEW(int, values);
	for (int j = 0; j < net->out; j++) {
		memset(adjoint, NONE, values * sizeof(*adjoint));
		adjoint[y[j]] = lower_constant(lowering, 1);
		sweep(&recorder, adjoint);
		for (int i = 0; i < net->in; i++)
			*dy++ = adjoint[x[i]] == NONE ? lower_constant(lowering, 0) : adjoint[x[i]];
	}
	for (struct link *link = recorder.link; link < recorder.link + recorder.links; link++) {
		free(link->x);
		free(link->y);
		free(link->weight);
		free(link->diagonal);
		free(link->partial);
	}
	free(recorder.link);
}
