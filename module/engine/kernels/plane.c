// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The regions and patches ops. */
#include "plane.h"

INLINE const struct insn *regions(const struct insn *insn, size_t outputs)
{
	float x0 = insn->plane.x[0], x1 = insn->plane.x[1], *y = insn->y;
	const struct hrpinn_plane *leaf = find_leaf(insn, x0, x1);

	for (size_t j = 0; j < outputs; j++)
		y[j] = affine(&leaf[j], x0, x1);
	return proceed(insn);
}

INLINE const struct insn *patches(const struct insn *insn, size_t outputs)
{
	const struct insn *landing = insn->plane.also;

	if (!patch_at(insn, outputs, insn->plane.x[0], insn->plane.x[1], insn->y))
		return proceed(insn);
	return landing->run(landing);
}

const struct insn *hrpinn_loop_miss(const struct insn *insn)
{
	return rarely(--*insn->misses_left < 0) ? ENTRY_FAULT : proceed(insn);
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
