/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A sketch records a computation number by number, as it is run on unknown inputs. Scalings and
 * shifts stay in the elements, so that they end up in the weights of whatever reads them. Anything
 * else makes a unit, and sketch_model() gathers the units that the outputs need into layers.
 */
#ifndef HRPINN_SKETCH_H
#define HRPINN_SKETCH_H

#include "model/model.h"

/* offset + scale * the value of a unit; a constant has the unit -1. */
struct element {
	int unit;
	double scale, offset;
};

static inline struct element element_constant(double value)
{
	return (struct element){ -1, 0, value };
}

static inline bool element_is_constant(struct element x)
{
	return x.unit < 0;
}

/* offset + scale * x */
static inline struct element element_affine(struct element x, double scale, double offset)
{
	if (element_is_constant(x) || scale == 0)
		return element_constant(offset + scale * x.offset);
	return (struct element){ x.unit, scale * x.scale, offset + scale * x.offset };
}

struct operand_term {
	int unit;
	double weight;
};

/* One output of a layer of @kind or, without operands, an input. */
struct unit {
	enum layer_kind kind;
	enum activation activation;
	double slope; /* of the activation; a norm's epsilon */
	double bias, low, high;
	size_t first; /* of its operands; the outputs of one norm share theirs */
	int operands;
	int stage, depth; /* only units that agree in both share a layer */
	int place; /* an input's within its row of the batch, and an output's within its norm */
	int row; /* of the batch that it depends on, or -1 for several */
	/* An input is offset + scale * the source's, as its first reader had it. 0 until then. */
	double scale, offset;
};

/* Start with zeros. Once it is @full, results are meaningless. */
struct sketch {
	struct unit *unit;
	struct operand_term *term;
	size_t units, terms;
	int stage; /* the caller counts it up between steps that do not belong in one layer */
	bool full;
};

void sketch_release(struct sketch *sketch);
struct element sketch_input(struct sketch *sketch, int row, int place);
/* @x over its unit's own value, which for an input is the normalised one. */
struct element sketch_read(struct sketch *sketch, struct element x);
/* A unit whose value is activation(@x). */
struct element sketch_unit(struct sketch *sketch, struct element x, enum activation activation,
			   double slope);

struct element sketch_add(struct sketch *sketch, struct element a, double scale, struct element b);
struct element sketch_multiply(struct sketch *sketch, struct element a, struct element b);
/* The sum of a[k * @a_stride] b[k * @b_stride] */
struct element sketch_dot(struct sketch *sketch, const struct element *a, size_t a_stride,
			  const struct element *b, size_t b_stride, size_t count);
struct element sketch_activate(struct sketch *sketch, struct element x, enum activation activation,
			       double slope);
/* Either limit may be infinite. Where they cross, the upper one wins. */
struct element sketch_clamp(struct sketch *sketch, struct element x, double low, double high);
/* The greatest of @count elements for a @sign of 1, and the least for -1. */
struct element sketch_extreme(struct sketch *sketch, const struct element *x, size_t count,
			      double sign);
/* Turns @x into (x - mean) / sqrt(variance + epsilon). */
void sketch_normalize(struct sketch *sketch, struct element *x, size_t count, double epsilon);

/* Whether @y is @rows of @each elements, every one the same function of its own row of inputs. */
bool sketch_rows_agree(struct sketch *sketch, const struct element *y, size_t rows, size_t each);

/* schedule.c: the bare network from the inputs @x to @y; NULL and a message if there is none. */
struct model *sketch_model(struct sketch *sketch, const struct element *x, size_t in,
			   const struct element *y, size_t out);

#endif /* HRPINN_SKETCH_H */
