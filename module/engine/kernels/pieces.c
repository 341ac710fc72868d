// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Piecewise functions: the pieces, map and clamp ops. */
#include "kernel.h"
#include "../values/curves.h"
#include "../values/elements.h"

_Static_assert(sizeof(struct located) == sizeof(struct pick) &&
		       sizeof(struct curve) == sizeof(struct hrpinn_curve),
	       "the layouts differ");

INLINE const struct insn *group(const struct insn *insn, size_t count, size_t width, enum use use)
{
	const struct group group = { insn->y,
				     insn->curves.x,
				     insn->curves.carry,
				     insn->curves.data,
				     (const struct curve *)insn->curves.curve,
				     (const int *)insn->curves.index,
				     insn->curves.buckets,
				     width ?: insn->curves.width };

	curve_group(&group, count, width, use);
	return proceed(insn);
}

INLINE const struct insn *cubics(const struct insn *insn, size_t count, bool pair)
{
	const struct located *pick = (const struct located *)insn->cubics.pick;

	cubics_block(insn->y, pick, pair ? pick + 2 : (const struct located *)insn->cubics.end,
		     insn->cubics.first, insn->cubics.width, count);
	return proceed(insn);
}

const struct insn *hrpinn_loop_clamp(const struct insn *insn)
{
	value_clamp(insn->y, insn->dense.x, insn->dense.weight,
		    &(struct shape){ .inputs = insn->dense.inputs });
	return proceed(insn);
}

VARIANTS(CURVE_GROUP, sum_one, group, 1, USE_SUM)
VARIANTS(CURVE_GROUP, sum_two, group, 2, USE_SUM)
VARIANTS(CURVE_GROUP, sum_three, group, 3, USE_SUM)
VARIANTS(CURVE_GROUP, map, group, 1, USE_MAP)
VARIANTS(CURVE_GROUP, locate, group, 0, USE_LOCATE)
VARIANTS(PIECES_BLOCK, cubics, cubics, false)
VARIANTS(PIECES_BLOCK, cubics_pair, cubics, true)

loop_fn *const hrpinn_narrow_loops[NARROW_PIECES][CURVE_GROUP] = {
	LIST(CURVE_GROUP, sum_one),
	LIST(CURVE_GROUP, sum_two),
	LIST(CURVE_GROUP, sum_three),
};

loop_fn *const hrpinn_map_loops[CURVE_GROUP] = LIST(CURVE_GROUP, map);
loop_fn *const hrpinn_locate_loops[CURVE_GROUP] = LIST(CURVE_GROUP, locate);
loop_fn *const hrpinn_cubic_loops[2][PIECES_BLOCK] = {
	LIST(PIECES_BLOCK, cubics),
	LIST(PIECES_BLOCK, cubics_pair),
};
