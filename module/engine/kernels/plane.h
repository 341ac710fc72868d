/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lookups in the tables over the plane of two inputs. */
#ifndef HRPINN_ENGINE_PLANE_H
#define HRPINN_ENGINE_PLANE_H

#include "kernel.h"

/* The fields of struct hrpinn_plane, as floats. */
enum {
	A,
	B,
	C
};

INLINE float scaled(const struct insn *insn, size_t axis, float x)
{
	return madd(x, insn->plane.value[2 * axis].real, insn->plane.value[2 * axis + 1].real);
}

/* The cell on the border that is nearest to @place, if that is outside the grid. */
INLINE size_t nearest_cell(float place, size_t cells)
{
	if (bucket_of(place) < cells)
		return bucket_of(place);
	return place > bits_float(HRPINN_BUCKET_ZERO) ? cells - 1 : 0;
}

/* The first plane of the leaf for (@x0, @x1). */
INLINE const struct hrpinn_plane *find_leaf(const struct insn *insn, float x0, float x1)
{
	const struct hrpinn_plane *plane = insn->plane.table;
	float place0 = scaled(insn, 0, x0), place1 = scaled(insn, 1, x1);
	size_t row = bucket_of(place0), column = bucket_of(place1);
	size_t cells = insn->plane.cells, splits = insn->plane.splits, at;

	if (rarely(row >= cells) || rarely(column >= cells)) {
		row = nearest_cell(place0, cells);
		column = nearest_cell(place1, cells);
	}
	at = ((const __u16 *)insn->plane.also)[row * cells + column];
	while (at < splits) {
		const float *of = (const float *)&plane[at];

		at = plane[at].child[madd(of[A], x0, of[C]) < of[B] * x1];
	}
	return &plane[at];
}

INLINE float affine(const struct hrpinn_plane *leaf, float x0, float x1)
{
	const float *of = (const float *)leaf;

	return madd(of[B], x1, madd(of[A], x0, of[C]));
}

/* Horner's rule in v for each power of u, and in u over those: five multiply-adds deep. */
INLINE float polynomial(const struct hrpinn_patch *patch, float u, float v)
{
	const float *c = (const float *)patch->c + HRPINN_PATCH_TERMS;
	float sum = *--c;

	for_each_unrolled(row, HRPINN_PATCH_DEGREE) {
		float factor = *--c;

		for_each_unrolled(k, row + 1)
			factor = madd(factor, v, *--c);
		sum = madd(sum, u, factor);
	}
	return sum;
}

/* The offset and @place are whole numbers, so the distance from the cell's middle is rounded once. */
INLINE float within_cell(const struct insn *insn, size_t axis, float x, float place)
{
	const union word *value = &insn->plane.value[2 * axis];

	return madd(x, value[0].real, value[1].real - place);
}

/* Sets @y to the patches at (@x0, @x1), if that cell has any. */
INLINE bool patch_at(const struct insn *insn, size_t outputs, float x0, float x1, float *y)
{
	const struct hrpinn_patch *patch = insn->plane.table;
	float place0 = scaled(insn, 0, x0), place1 = scaled(insn, 1, x1);
	float u = within_cell(insn, 0, x0, place0), v = within_cell(insn, 1, x1, place1);
	size_t row = bucket_of(place0), column = bucket_of(place1), cells = insn->plane.cells;

	if (rarely(row >= cells) || rarely(column >= cells))
		return false;
	patch += (row * cells + column) * outputs;
	if (rarely(patch->missing))
		return false;
	for (size_t j = 0; j < outputs; j++)
		y[j] = polynomial(&patch[j], u, v);
	return true;
}

#endif /* HRPINN_ENGINE_PLANE_H */
