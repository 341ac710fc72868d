/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lookups in an instruction's table over the plane of two inputs. */
#ifndef HRPINN_ENGINE_PLANE_H
#define HRPINN_ENGINE_PLANE_H

#include "../values/plane.h"
#include "kernel.h"

INLINE const struct plane *leaf_at(const struct insn *insn, float x0, float x1)
{
	const union word *value = insn->plane.value;
	const float axes[] = { value[0].real, value[1].real, value[2].real, value[3].real };

	return find_leaf(insn->plane.table, insn->plane.splits, insn->plane.also, axes,
			 insn->plane.cells, x0, x1);
}

/* Sets @y to the patches at (@x0, @x1), if that cell has any. */
INLINE bool patch_at(const struct insn *insn, size_t outputs, float x0, float x1, float *y)
{
	const union word *value = insn->plane.value;
	const float axes[] = { value[0].real, value[1].real, value[2].real, value[3].real };
	struct spot spot = spot_in_plane(axes, insn->plane.cells, outputs, x0, x1);

	return patch_if_any(y, outputs, insn->plane.table, &spot, 2);
}

#endif /* HRPINN_ENGINE_PLANE_H */
