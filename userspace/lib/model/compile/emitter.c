// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/compile/emitter.h"

static struct lowering *lowering_of(struct emitter *to)
{
	return ((struct lowering_emitter *)to)->lowering;
}

static int constant(struct emitter *to, double number)
{
	return lower_constant(lowering_of(to), number);
}

static int affine(struct emitter *to, int x, double scale, double offset)
{
	return lower_affine(lowering_of(to), x, scale, offset);
}

static int apply(struct emitter *to, enum expr_kind kind, int a, int b)
{
	return lower_operator(lowering_of(to), kind, a, b);
}

static void dense(struct emitter *to, const int *x, int in, const double *weight,
		  const double *bias, double slope, int *y, int out)
{
	lower_dense(lowering_of(to), x, in, weight, bias, slope, y, out);
}

static void edges(struct emitter *to, const int *x, int in, const struct curves *curves, int *y,
		  int out)
{
	lower_edges(lowering_of(to), x, in, curves, y, out);
}

static void map(struct emitter *to, const int *x, int count, const struct curves *curve, int *y)
{
	lower_map(lowering_of(to), x, count, curve, y);
}

static void clamp(struct emitter *to, const int *x, int count, const struct hold *hold, int *y)
{
	lower_clamp(lowering_of(to), x, count, hold, y);
}

struct lowering_emitter lowering_emitter(struct lowering *lowering)
{
	return (struct lowering_emitter){ { constant, affine, apply, dense, edges, map, clamp },
					  lowering };
}
