// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/compile/steepness.h"
#include "model/net/emitter.h"

#define SAMPLES_IN_GAP 4

/* A curve's breaks, rising. */
struct outline {
	double *point;
	size_t count;
};

struct steepness {
	struct emitter emitter;
	const struct subject *subject;
	struct span *span;
	size_t spans, room;
	struct outline *outline; /* in the order that the network asks for them */
	size_t outlines, next_outline;
	double features;
};

static const struct span unbounded = { -INFINITY, INFINITY, INFINITY };

static struct steepness *owner(struct emitter *to)
{
	return (struct steepness *)to;
}

static int add(struct steepness *steepness, struct span span)
{
	if (!isfinite(span.high - span.low)) {
		steepness->features = INFINITY;
		span = (struct span){};
	}
	span.change = fmin(span.change, span.high - span.low);
	if (steepness->spans == steepness->room)
		APPEND(steepness->span, steepness->room)->low = 0;
	steepness->span[steepness->spans] = span;
	return (int)steepness->spans++;
}

static void add_scaled(struct span *sum, double scale, struct span x)
{
	sum->low += scale * (scale < 0 ? x.high : x.low);
	sum->high += scale * (scale < 0 ? x.low : x.high);
	sum->change += fabs(scale) * x.change;
}

static double magnitude(struct span x)
{
	return fmax(-x.low, x.high);
}

static struct span product(struct span a, struct span b)
{
	double p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;

	return (struct span){ fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s)),
			      magnitude(a) * b.change + magnitude(b) * a.change };
}

/* The distance from zero, which is the width of a feature of 1 / x and of sqrt(x). */
static double clearance(struct steepness *steepness, struct span x)
{
	double distance = fmax(0, fmax(x.low, -x.high));

	steepness->features = distance > 0 ? fmax(steepness->features, x.change / distance) :
					     INFINITY;
	return distance;
}

static int constant(struct emitter *to, double number)
{
	return add(owner(to), (struct span){ number, number, 0 });
}

static int affine(struct emitter *to, int x, double scale, double offset)
{
	struct span y = { offset, offset, 0 };

	add_scaled(&y, scale, owner(to)->span[x]);
	return add(owner(to), y);
}

static int apply(struct emitter *to, enum expr_kind kind, int first, int second)
{
	struct steepness *steepness = owner(to);
	struct span a = steepness->span[first], b = steepness->span[second];
	double near;

	switch (kind) {
	case EXPR_ADD:
	case EXPR_SUB:
		add_scaled(&a, kind == EXPR_ADD ? 1 : -1, b);
		return add(steepness, a);
	case EXPR_MUL:
		a = product(a, b);
		if (first == second)
			a.low = fmax(a.low, 0);
		return add(steepness, a);
	case EXPR_DIV:
		near = clearance(steepness, b);
		b = (struct span){ 1 / b.high, 1 / b.low, b.change / (near * near) };
		return add(steepness, near > 0 ? product(a, b) : unbounded);
	case EXPR_SQRT:
		near = clearance(steepness, a);
		return add(steepness,
			   (struct span){ sqrt(a.low), sqrt(a.high), a.change / (2 * sqrt(near)) });
	case EXPR_MIN:
	case EXPR_MAX:
		if (a.high <= b.low || b.high <= a.low)
			return (a.high <= b.low) == (kind == EXPR_MIN) ? first : second;
		return add(steepness, unbounded);
	default:
		return add(steepness, unbounded);
	}
}

static void dense(struct emitter *to, const int *x, int in, const double *weight,
		  const double *bias, double slope, int *y, int out)
{
	struct steepness *steepness = owner(to);
	int first = (int)steepness->spans;

	for (int j = 0; j < out; j++) {
		struct span sum = { bias ? bias[j] : 0, bias ? bias[j] : 0, 0 };

		for (int i = 0; i < in; i++)
			add_scaled(&sum, *weight++, steepness->span[x[i]]);
		add(steepness, slope == 1 ? sum : unbounded);
	}
	for (int j = 0; j < out; j++)
		y[j] = first + j;
}

static struct outline next_outline(struct steepness *steepness, const struct curves *curves, int i)
{
	if (steepness->next_outline == steepness->outlines) {
		double point[CURVES_MAX_BREAKS];
		size_t count = curves->breaks(curves->context, i, point), kept = 1;

		sort_doubles(point, count);
		for (size_t k = 1; k < count; k++)
			if (point[k] > point[kept - 1])
				point[kept++] = point[k];
		*APPEND(steepness->outline, steepness->outlines) =
			(struct outline){ xmemdup(point, kept * sizeof(*point)), kept };
	}
	return steepness->outline[steepness->next_outline++];
}

/* Gaps are averaged in pairs, since two lists of breaks may nearly share a point. */
static double narrowest_gap(struct outline outline, struct span x)
{
	double gap = outline.count < 3 ? 1 : INFINITY;

	for (size_t k = 2; k < outline.count; k++)
		if (outline.point[k] > x.low && outline.point[k - 2] < x.high)
			gap = fmin(gap, (outline.point[k] - outline.point[k - 2]) / 2);
	return gap;
}

/* Sets @y to the spans of the @out curves that leave input @i, from samples in every gap. */
static void follow(struct steepness *steepness, const struct curves *curves, int i,
		   struct outline outline, struct span x, struct span *y, int out)
{
	double last[NET_MAX_WIDTH], value[NET_MAX_WIDTH], from = x.low;

	steepness->features = fmax(steepness->features, x.change / narrowest_gap(outline, x));
	curves->evaluate(curves->context, i, from, last);
	for (int j = 0; j < out; j++)
		y[j] = (struct span){ last[j], last[j], 0 };
	for (size_t k = 0; from < x.high; k++) {
		double until = k < outline.count ? fmin(outline.point[k], x.high) : x.high;
		double stride = (until - from) / SAMPLES_IN_GAP;

		for (int n = 1; stride > 0 && n <= SAMPLES_IN_GAP; n++) {
			curves->evaluate(curves->context, i, from + n * stride, value);
			for (int j = 0; j < out; j++) {
				double change = fabs(value[j] - last[j]) / stride * x.change;

				y[j] = (struct span){ MIN(y[j].low, value[j]),
						      MAX(y[j].high, value[j]),
						      MAX(y[j].change, change) };
				last[j] = value[j];
			}
		}
		from = fmax(from, until);
	}
}

static void edges(struct emitter *to, const int *x, int in, const struct curves *curves, int *y,
		  int out)
{
	struct span *sum __autofree = NEW(struct span, 2 * (size_t)out), *edge = sum + out;
	struct steepness *steepness = owner(to);

	for (int i = 0; i < in; i++) {
		follow(steepness, curves, i, next_outline(steepness, curves, i),
		       steepness->span[x[i]], edge, out);
		for (int j = 0; j < out; j++)
			add_scaled(&sum[j], 1, edge[j]);
	}
	for (int j = 0; j < out; j++)
		y[j] = add(steepness, sum[j]);
}

static void map(struct emitter *to, const int *x, int count, const struct curves *curve, int *y)
{
	struct steepness *steepness = owner(to);
	struct outline outline = next_outline(steepness, curve, 0);
	struct span span;

	for (int k = 0; k < count; k++) {
		follow(steepness, curve, 0, outline, steepness->span[x[k]], &span, 1);
		y[k] = add(steepness, span);
	}
}

struct steepness *steepness_create(const struct subject *subject)
{
	struct steepness *steepness = NEW(struct steepness, 1);

	steepness->emitter = (struct emitter){ .constant = constant,
					       .affine = affine,
					       .apply = apply,
					       .dense = dense,
					       .edges = edges,
					       .map = map };
	steepness->subject = subject;
	return steepness;
}

void steepness_free(struct steepness *steepness)
{
	for (size_t k = 0; k < steepness->outlines; k++)
		free(steepness->outline[k].point);
	free(steepness->outline);
	free(steepness->span);
	free(steepness);
}

double steepness_in(struct steepness *steepness, const struct span *input)
{
	const struct subject *subject = steepness->subject;
	int x[NET_MAX_WIDTH], y[NET_MAX_WIDTH];

	steepness->spans = 0;
	steepness->next_outline = 0;
	steepness->features = 0;
	for (int i = 0; i < subject->net->in; i++)
		x[i] = affine(&steepness->emitter, add(steepness, input[i]), 1 / subject->scale[i],
			      -subject->offset[i] / subject->scale[i]);
	net_emit(subject->net, &steepness->emitter, x, y);
	return steepness->features;
}
