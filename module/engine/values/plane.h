/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The tables that stand for a whole network: regions, patches and hyperpatches. */
#ifndef HRPINN_VALUES_PLANE_H
#define HRPINN_VALUES_PLANE_H

#include "vector.h"

#define PATCH_DEGREE 4
#define PATCH_WORDS(inputs) ((inputs) == 2 ? 16 : (inputs) == 3 ? 36 : 71) /* of one output */
#define CELL_ZERO 0x1.8p23f /* the place of the first cell */

/* As struct hrpinn_plane. */
struct plane {
	float a, b, c;
	unsigned short child[2];
};

/* As struct hrpinn_hypergrid. */
struct hypergrid {
	float scale[4], offset[4];
	unsigned int cells[4], stride[4];
};

/* @axes is the scale and the offset of each. */
INLINE float place_along(const float *axes, size_t axis, float x)
{
	return madd(x, axes[2 * axis], axes[2 * axis + 1]);
}

/* The cell on the border that is nearest to @place, if that is outside the grid. */
INLINE size_t nearest_cell(float place, size_t cells)
{
	if (bucket_of(place) < cells)
		return bucket_of(place);
	return place > CELL_ZERO ? cells - 1 : 0;
}

/* The first plane of the leaf for (@x0, @x1). The planes before @splits are no leaves. */
INLINE const struct plane *find_leaf(const struct plane *plane, size_t splits,
				     const unsigned short *root, const float *axes, size_t cells,
				     float x0, float x1)
{
	float place0 = place_along(axes, 0, x0), place1 = place_along(axes, 1, x1);
	size_t row = bucket_of(place0), column = bucket_of(place1), at;

	if (rarely(row >= cells) || rarely(column >= cells)) {
		row = nearest_cell(place0, cells);
		column = nearest_cell(place1, cells);
	}
	at = root[row * cells + column];
	while (at < splits)
		at = plane[at].child[madd(plane[at].a, x0, plane[at].c) < plane[at].b * x1];
	return &plane[at];
}

INLINE float leaf_value(const struct plane *leaf, float x0, float x1)
{
	return madd(leaf->b, x1, madd(leaf->a, x0, leaf->c));
}

/* The data starts with struct hrpinn_regions: the planes, the levels, and where each level starts. */
INLINE void value_regions(float *y, const float *x, const void *data, const struct shape *op)
{
	const unsigned short *head = data;
	const struct plane *plane = (const struct plane *)(head + 32), *leaf;

	leaf = find_leaf(plane, head[2 + head[1]], (const unsigned short *)(plane + head[0]),
			 op->value, op->count, x[0], x[1]);
	for (size_t j = 0; j < op->outputs; j++)
		y[j] = leaf_value(&leaf[j], x[0], x[1]);
}

/*
 * horner_N() is the polynomial of @degree in the N variables @u, whose coefficients end at *@c and
 * are taken from there backwards. It is Horner's rule in u[0], on polynomials in the others.
 */
INLINE float horner_0(const float **c, const float *u, size_t degree)
{
	(void)u;
	(void)degree;
	return *--*c;
}

#define HORNER(variables, others)                                                       \
	INLINE float horner_##variables(const float **c, const float *u, size_t degree) \
	{                                                                               \
		float sum = *--*c;                                                      \
                                                                                        \
		for_each_unrolled(k, degree)                                            \
			sum = madd(sum, u[0], horner_##others(c, u + 1, k + 1));        \
		return sum;                                                             \
	}
HORNER(1, 0)
HORNER(2, 1)
HORNER(3, 2)
HORNER(4, 3)

/* Sets @y from a cell's @record, at the place @u within the cell. */
INLINE void patch_values(float *restrict y, size_t outputs, const float *record, const float *u,
			 size_t inputs)
{
	for_each_by(4, j, outputs) {
		const float *c = record + (j + 1) * PATCH_WORDS(inputs);

		y[j] = inputs == 2 ? horner_2(&c, u, PATCH_DEGREE) :
		       inputs == 3 ? horner_3(&c, u, PATCH_DEGREE) :
				     horner_4(&c, u, PATCH_DEGREE);
	}
}

/* Where a point lies in a grid: its cell's record, at @offset floats, and its place in that cell. */
struct spot {
	size_t offset;
	float u[4];
	_Bool outside[4];
};

INLINE struct spot spot_in_plane(const float *axes, size_t cells, size_t outputs, float x0,
				 float x1)
{
	float place0 = place_along(axes, 0, x0), place1 = place_along(axes, 1, x1);
	size_t row = bucket_of(place0), column = bucket_of(place1);

	/* An offset and a place are whole numbers, so the distance from the middle is rounded once. */
	return (struct spot){ (row * cells + column) * outputs * PATCH_WORDS(2),
			      { madd(x0, axes[0], axes[1] - place0),
				madd(x1, axes[2], axes[3] - place1) },
			      { row >= cells, column >= cells } };
}

INLINE struct spot spot_in_hypergrid(const struct hypergrid *grid, size_t inputs, const float *x)
{
	struct spot spot = { 0 };

	for_each_unrolled(i, inputs) {
		float along = madd(x[i], grid->scale[i], grid->offset[i]),
		      place = along + CELL_ZERO;

		spot.u[i] = along - (place - CELL_ZERO);
		spot.outside[i] = bucket_of(place) >= grid->cells[i];
		spot.offset += bucket_of(place) * grid->stride[i];
	}
	return spot;
}

INLINE _Bool is_missing(const float *record)
{
	unsigned int word;

	__builtin_memcpy(&word, __builtin_assume_aligned(record, sizeof(float)), sizeof(word));
	return word;
}

/* Sets @y, if the cell has a patch. */
INLINE _Bool patch_if_any(float *y, size_t outputs, const float *table, const struct spot *spot,
			  size_t inputs)
{
	for_each_unrolled(i, inputs)
		if (rarely(spot->outside[i]))
			return 0;
	if (rarely(is_missing(table + spot->offset)))
		return 0;
	patch_values(y, outputs, table + spot->offset, spot->u, inputs);
	return 1;
}

/* The same without a branch, so that other work can overlap it. Without a patch, @y is spoilt. */
INLINE _Bool patch_anyway(float *y, size_t outputs, const float *table, const struct spot *spot,
			  size_t inputs)
{
	size_t outside = 0;

	for_each_unrolled(i, inputs)
		outside |= spot->outside[i];
	table = base(table + (spot->offset & (outside - 1)));
	patch_values(y, outputs, table, spot->u, inputs);
	return !(outside | is_missing(table));
}

INLINE _Bool value_patches(float *y, const float *x, const void *data, const struct shape *op)
{
	struct spot spot = spot_in_plane(op->value, op->count, op->outputs, x[0], x[1]);

	return patch_anyway(y, op->outputs, data, &spot, 2);
}

INLINE _Bool value_hyperpatches(float *y, const float *x, const void *data, const struct shape *op)
{
	const struct hypergrid *grid = data;
	struct spot spot = spot_in_hypergrid(grid, op->inputs, x);

	return patch_if_any(y, op->outputs, (const float *)(grid + 1), &spot, op->inputs);
}

#endif /* HRPINN_VALUES_PLANE_H */
