// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The regions, patches and hyperpatches ops. */
#include "plane.h"

INLINE const struct insn *regions(const struct insn *insn, size_t outputs)
{
	float x0 = insn->plane.x[0], x1 = insn->plane.x[1], *y = insn->y;
	const struct plane *leaf = leaf_at(insn, x0, x1);

	for (size_t j = 0; j < outputs; j++)
		y[j] = leaf_value(&leaf[j], x0, x1);
	return proceed(insn);
}

INLINE const struct insn *patches(const struct insn *insn, size_t outputs)
{
	const struct insn *landing = insn->plane.also;

	if (!patch_at(insn, outputs, insn->plane.x[0], insn->plane.x[1], insn->y))
		return proceed(insn);
	return landing->run(landing);
}

/* A machine without patches has no table. */
INLINE const struct insn *hyperpatches(const struct insn *insn, size_t outputs, size_t inputs)
{
	const struct hypergrid *grid = insn->plane.table;
	const struct insn *landing = insn->plane.also;
	struct spot spot;

	if (rarely(!grid))
		return proceed(insn);
	spot = spot_in_hypergrid(grid, inputs, insn->plane.x);
	if (!patch_if_any(insn->y, outputs < 4 ? outputs : insn->plane.outputs,
			  (const float *)(grid + 1), &spot, inputs))
		return proceed(insn);
	return landing->run(landing);
}

const struct insn *hrpinn_loop_miss(const struct insn *insn)
{
	return rarely(--*insn->misses_left < 0) ? ENTRY_FAULT : proceed(insn);
}

VARIANT(1, regions, regions)
VARIANT(1, patches, patches)
VARIANTS(4, of_three, hyperpatches, 3)
VARIANTS(4, of_four, hyperpatches, 4)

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
loop_fn *const hrpinn_hyperpatches_loops[2][4] = { LIST(4, of_three), LIST(4, of_four) };
