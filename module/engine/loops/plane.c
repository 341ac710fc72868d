// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Tables over the plane of two inputs: the regions and patches ops. */
#include "loop.h"

/* The fields of struct hrpinn_plane, as floats. */
enum { A, B, C };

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

INLINE const struct insn *regions(const struct insn *insn, size_t outputs)
{
	const struct hrpinn_plane *plane = insn->plane.table;
	float x0 = insn->plane.x[0], x1 = insn->plane.x[1], *y = insn->y;
	float place0 = scaled(insn, 0, x0), place1 = scaled(insn, 1, x1);
	size_t row = bucket_of(place0), column = bucket_of(place1);
	size_t cells = insn->plane.cells, splits = insn->plane.splits, at;
	const float *of;

	if (rarely(row >= cells) || rarely(column >= cells)) {
		row = nearest_cell(place0, cells);
		column = nearest_cell(place1, cells);
	}
	at = ((const __u16 *)insn->plane.also)[row * cells + column];
	while (at < splits) {
		of = (const float *)&plane[at];
		at = plane[at].child[madd(of[A], x0, of[C]) < of[B] * x1];
	}
	for (size_t j = 0; j < outputs; j++) {
		of = (const float *)&plane[at + j];
		y[j] = madd(of[B], x1, madd(of[A], x0, of[C]));
	}
	return proceed(insn);
}

/* Horner's rule in v for each power of u, and in u over those: five multiply-adds deep. */
INLINE float polynomial(const struct hrpinn_patch *patch, float u, float v)
{
	const float *c = (const float *)patch->c + HRPINN_PATCH_TERMS;
	float sum = *--c;

	UNROLL
	for (int degree = 1; degree <= HRPINN_PATCH_DEGREE; degree++) {
		float factor = *--c;

		UNROLL
		for (int k = 0; k < degree; k++)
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

INLINE const struct insn *patches(const struct insn *insn, size_t outputs)
{
	const struct hrpinn_patch *patch = insn->plane.table;
	const struct insn *landing = insn->plane.also;
	float x0 = insn->plane.x[0], x1 = insn->plane.x[1], *y = insn->y;
	float place0 = scaled(insn, 0, x0), place1 = scaled(insn, 1, x1);
	float u = within_cell(insn, 0, x0, place0), v = within_cell(insn, 1, x1, place1);
	size_t row = bucket_of(place0), column = bucket_of(place1);
	size_t cells = insn->plane.cells;

	if (rarely(row >= cells) || rarely(column >= cells))
		return proceed(insn);
	patch += (row * cells + column) * outputs;
	if (rarely(patch->missing))
		return proceed(insn);
	for (size_t j = 0; j < outputs; j++)
		y[j] = polynomial(&patch[j], u, v);
	return landing->run(landing);
}

VARIANT(1, regions, regions)
VARIANT(1, patches, patches)

static const struct insn *regions_any(const struct insn *insn)
{
	return regions(insn, insn->plane.outputs);
}

static const struct insn *patches_any(const struct insn *insn)
{
	return patches(insn, insn->plane.outputs);
}

loop_fn *const hrpinn_regions_loops[2] = { regions_1, regions_any };
loop_fn *const hrpinn_patches_loops[2] = { patches_1, patches_any };
