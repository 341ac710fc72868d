// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/import/sketch.h"

#define MAX_UNITS (1 << 19)
#define MAX_TERMS (1 << 23)

void sketch_release(struct sketch *sketch)
{
	free(sketch->unit);
	free(sketch->term);
}

static void add_term(struct sketch *sketch, int unit, double weight)
{
	sketch->full |= sketch->terms == MAX_TERMS;
	if (!sketch->full)
		*APPEND(sketch->term, sketch->terms) = (struct operand_term){ unit, weight };
}

/* Its operands are the terms from @unit.first on. */
static struct element add_unit(struct sketch *sketch, struct unit unit)
{
	sketch->full |= sketch->units == MAX_UNITS;
	if (sketch->full)
		return element_constant(0);
	unit.operands = (int)(sketch->terms - unit.first);
	unit.stage = sketch->stage;
	for (int k = 0; k < unit.operands; k++) {
		const struct unit *source = &sketch->unit[sketch->term[unit.first + k].unit];

		if (source->stage == unit.stage)
			unit.depth = MAX(unit.depth, source->depth + 1);
		unit.row = !k || unit.row == source->row ? source->row : -1;
	}
	*APPEND(sketch->unit, sketch->units) = unit;
	return (struct element){ (int)sketch->units - 1, 1, 0 };
}

struct element sketch_input(struct sketch *sketch, int row, int place)
{
	return add_unit(sketch,
			(struct unit){ .first = sketch->terms, .place = place, .row = row });
}

/*
 * The first reader's scaling of an input becomes that of the model's port. It then keeps its
 * precision whatever the offset, and tells the compiler where the input is likely to lie.
 */
struct element sketch_read(struct sketch *sketch, struct element x)
{
	struct unit *unit = element_is_constant(x) ? NULL : &sketch->unit[x.unit];

	if (!unit || unit->operands)
		return x;
	if (unit->scale == 0) {
		bool usable = fabs(x.scale) > 1e-15 && fabs(x.scale) < 1e15 &&
			      fabs(x.offset) < 1e15;

		unit->scale = usable ? x.scale : 1;
		unit->offset = usable ? x.offset : 0;
	}
	x.scale /= unit->scale;
	x.offset -= x.scale * unit->offset;
	return x;
}

/* Of elements that have been read. */
static struct element sum_unit(struct sketch *sketch, const struct element *x, size_t count,
			       enum activation activation, double slope)
{
	struct unit unit = { LAYER_SUM, activation, slope, .first = sketch->terms };

	for (size_t k = 0; k < count; k++) {
		unit.bias += x[k].offset;
		if (!element_is_constant(x[k]))
			add_term(sketch, x[k].unit, x[k].scale);
	}
	if (unit.first == sketch->terms)
		return element_constant(activation_value(activation, slope, unit.bias));
	return add_unit(sketch, unit);
}

struct element sketch_unit(struct sketch *sketch, struct element x, enum activation activation,
			   double slope)
{
	x = sketch_read(sketch, x);
	return sum_unit(sketch, &x, 1, activation, slope);
}

/* The unit whose value is @x, which is no constant. */
static int plain(struct sketch *sketch, struct element x)
{
	x = sketch_read(sketch, x);
	return x.scale == 1 && x.offset == 0 ? x.unit : sum_unit(sketch, &x, 1, ACT_NONE, 0).unit;
}

struct element sketch_add(struct sketch *sketch, struct element a, double scale, struct element b)
{
	if (element_is_constant(b))
		return element_affine(a, 1, scale * b.offset);
	if (element_is_constant(a))
		return element_affine(b, scale, a.offset);
	if (a.unit == b.unit)
		return element_affine((struct element){ a.unit, 1, 0 }, a.scale + scale * b.scale,
				      a.offset + scale * b.offset);
	a = sketch_read(sketch, a);
	b = element_affine(sketch_read(sketch, b), scale, 0);
	return sum_unit(sketch, (struct element[]){ a, b }, 2, ACT_NONE, 0);
}

/* A unit of @kind over the values of @count elements, none of them constant. */
static struct element group_unit(struct sketch *sketch, struct unit unit, const struct element *x,
				 size_t count)
{
	int *operand __autofree = NEW(int, count);

	for (size_t k = 0; k < count; k++)
		operand[k] = plain(sketch, x[k]);
	unit.first = sketch->terms;
	for (size_t k = 0; k < count; k++)
		add_term(sketch, operand[k], 1);
	return add_unit(sketch, unit);
}

struct element sketch_multiply(struct sketch *sketch, struct element a, struct element b)
{
	if (element_is_constant(b))
		return element_affine(a, b.offset, 0);
	if (element_is_constant(a))
		return element_affine(b, a.offset, 0);
	return group_unit(sketch, (struct unit){ .kind = LAYER_PRODUCT },
			  (struct element[]){ a, b }, 2);
}

/* A weight of zero stays a term, so that a pruned layer is still a dense one. */
struct element sketch_dot(struct sketch *sketch, const struct element *a, size_t a_stride,
			  const struct element *b, size_t b_stride, size_t count)
{
	struct element *term __autofree = NEW(struct element, count + 1);

	for (size_t k = 0; k < count; k++, a += a_stride, b += b_stride) {
		const struct element *weight = element_is_constant(*b) ? b : a;

		if (!element_is_constant(*weight)) {
			term[k] = sketch_multiply(sketch, *a, *b);
			continue;
		}
		term[k] = sketch_read(sketch, weight == b ? *a : *b);
		term[k].scale *= weight->offset;
		term[k].offset *= weight->offset;
	}
	return sum_unit(sketch, term, count, ACT_NONE, 0);
}

struct element sketch_activate(struct sketch *sketch, struct element x, enum activation activation,
			       double slope)
{
	if (activation == ACT_LEAKY_RELU && !(fabs(slope) <= 1))
		return sketch_add(sketch, element_affine(x, slope, 0), 1 - slope,
				  sketch_unit(sketch, x, ACT_RELU, 0));
	return sketch_unit(sketch, x, activation, slope);
}

struct element sketch_clamp(struct sketch *sketch, struct element x, double low, double high)
{
	struct unit unit = { .kind = LAYER_CLAMP };

	if (element_is_constant(x) || low >= high)
		return element_constant(
			hold_value((struct hold){ fmin(low, high), high }, x.offset));
	if (low <= -FLT_MAX && high >= FLT_MAX)
		return x;
	if (low == 0 && high >= FLT_MAX)
		return sketch_unit(sketch, x, ACT_RELU, 0);
	unit.low = fmax(low, -FLT_MAX);
	unit.high = fmin(high, FLT_MAX);
	return group_unit(sketch, unit, &x, 1);
}

struct element sketch_extreme(struct sketch *sketch, const struct element *x, size_t count,
			      double sign)
{
	struct element *varying __autofree = NEW(struct element, count + 1);
	double least = -INFINITY;
	struct element best;
	size_t found = 0;

	for (size_t k = 0; k < count; k++) {
		if (!element_is_constant(x[k]))
			varying[found++] = element_affine(x[k], sign, 0);
		else if (!(sign * x[k].offset <= least) && !isnan(least))
			least = sign * x[k].offset;
	}
	if (!found || isnan(least))
		return element_constant(sign * least);
	best = found == 1 ?
		       *varying :
		       group_unit(sketch, (struct unit){ .kind = LAYER_MAXIMUM }, varying, found);
	best = element_affine(best, sign, 0);
	return sign > 0 ? sketch_clamp(sketch, best, least, INFINITY) :
			  sketch_clamp(sketch, best, -INFINITY, -least);
}

/* For inputs of which some are constant: by the formula. */
static void normalize_in_steps(struct sketch *sketch, struct element *x, size_t count,
			       double epsilon)
{
	const struct element share = element_constant(1 / (double)count);
	struct element mean = sketch_dot(sketch, x, 1, &share, 0, count), spread;

	for (size_t k = 0; k < count; k++)
		x[k] = sketch_add(sketch, x[k], -1, mean);
	spread = element_affine(sketch_dot(sketch, x, 1, x, 1, count), share.offset, epsilon);
	spread = sketch_unit(sketch, sketch_unit(sketch, spread, ACT_SQRT, 0), ACT_RECIPROCAL, 0);
	for (size_t k = 0; k < count; k++)
		x[k] = sketch_multiply(sketch, x[k], spread);
}

void sketch_normalize(struct sketch *sketch, struct element *x, size_t count, double epsilon)
{
	struct unit unit = { .kind = LAYER_NORM, .slope = fmax(epsilon, FLT_MIN) };

	for (size_t k = 0; k < count; k++) {
		if (element_is_constant(x[k])) {
			normalize_in_steps(sketch, x, count, epsilon);
			return;
		}
	}
	x[0] = group_unit(sketch, unit, x, count);
	for (size_t k = 1; k < count; k++) {
		sketch->full |= sketch->units == MAX_UNITS;
		if (sketch->full)
			return;
		unit = sketch->unit[x[0].unit];
		unit.place = (int)k;
		x[k] = (struct element){ (int)sketch->units, 1, 0 };
		*APPEND(sketch->unit, sketch->units) = unit;
	}
}

static uint64_t mix(uint64_t digest, double value)
{
	uint64_t bits;

	value += 0; /* -0 is 0 */
	memcpy(&bits, &value, sizeof(bits));
	return rng_next(&(struct rng){ digest ^ bits });
}

/* Units are compared by a digest of all that they are made of, except their row. */
bool sketch_rows_agree(struct sketch *sketch, const struct element *y, size_t rows, size_t each)
{
	uint64_t *digest __autofree = NEW(uint64_t, sketch->units + 1);

	for (size_t u = 0; u < sketch->units; u++) {
		const struct unit *unit = &sketch->unit[u];
		const double field[] = { unit->kind,  unit->activation, unit->slope,
					 unit->bias,  unit->low,	unit->high,
					 unit->place, unit->scale,	unit->offset };
		const struct operand_term *term = sketch->term + unit->first;
		bool shares = unit->operands && unit->place;

		digest[u] = shares ? digest[u - 1] : 0;
		for (size_t k = 0; k < ARRAY_SIZE(field); k++)
			digest[u] = mix(digest[u], field[k]);
		for (int k = 0; !shares && k < unit->operands; k++)
			digest[u] = mix(digest[u] ^ digest[term[k].unit], term[k].weight);
	}
	for (size_t k = 0; k < rows * each; k++) {
		struct element ours = y[k], first = y[k % each];

		if (ours.scale != first.scale || ours.offset != first.offset ||
		    element_is_constant(ours) != element_is_constant(first))
			return false;
		if (!element_is_constant(ours) && (digest[ours.unit] != digest[first.unit] ||
						   sketch->unit[ours.unit].row != (int)(k / each)))
			return false;
	}
	return true;
}
