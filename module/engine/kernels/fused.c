// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Whole rollouts of the commonest step: a table over two states, which may be held, and their advance.
 * The two instructions run on copies of themselves and of the states, which the
 * compiler keeps in registers from one step to the next.
 */
#include "advance.h"
#include "plane.h"
#include "../values/elementary.h"
#include "../values/elements.h"

#define STATES 2

/*
 * The leaf seldom changes. Taking the last one until a branch says otherwise lets a core
 * that runs ahead start on the next step while it still looks this one's leaf up.
 */
INLINE const struct plane *guess_leaf(const struct plane *last, const struct plane *found)
{
	bool same = base((const float *)last) == (const float *)found;

	if (VECTOR_FLOATS > 1 && same)
		return last;
	__asm__ volatile("" : "+r"(found)); /* a branch, not a conditional move */
	return found;
}

INLINE bool is_inside(const double *state, const double *box)
{
	long inside = 1;

	for_each_unrolled(i, STATES)
		inside &= (state[i] >= box[2 * i]) & (state[i] <= box[2 * i + 1]);
	return as_computed(inside);
}

/* @rows is the size of each number in a row, or 0 for no rows. @box may be NULL. */
INLINE size_t fused(const struct hrpinn_machine *machine, char *row, size_t steps, bool patches,
		    bool held, size_t rows, const double *box)
{
	const struct insn *first = machine->entry[HRPINN_ENTRY_STEP], table = first[held];
	double weight[(1 + STATES + 1) * STATES], state[STATES], next[STATES], range[2 * STATES];
	const struct plane *leaf = NULL;
	char *end = rows ? row + steps * STATES * rows : NULL;
	float x[STATES], limit[2 * STATES], y;
	const struct insn advance = {
		.advance = { .state = state, .weight = weight, .first = &y },
	};

	for_each_unrolled(k, sizeof(weight) / sizeof(*weight))
		weight[k] = machine->fused_weight[k];
	for_each_unrolled(k, 2 * STATES)
		limit[k] = held ? first->dense.weight[k] : 0;
	for_each_unrolled(k, 2 * STATES)
		range[k] = box ? box[k] : 0;
	for (size_t i = 0; i < STATES; i++) {
		state[i] = machine->state[i];
		x[i] = machine->reg[i];
	}
	/* With rows, their pointer does the counting: an instruction is 2% of a step. */
	for (; rows ? row != end : steps; steps -= !rows) {
		for (size_t i = 0; held && i < STATES; i++)
			x[i] = clamped(x[i], limit[2 * i], limit[2 * i + 1]);
		if (!patches) {
			leaf = guess_leaf(leaf, leaf_at(&table, x[0], x[1]));
			y = leaf_value(leaf, x[0], x[1]);
		} else if (!patch_at(&table, 1, x[0], x[1], &y)) {
			break;
		}
		combine(&advance, STATES, 1, 0, STATES, next);
		for (size_t i = 0; i < STATES; i++)
			x[i] = (float)next[i];
		if (box && rarely(!is_inside(state, range)))
			break;
		if (rarely(is_unusual(next[0])) || rarely(is_unusual(next[1])))
			break;
		for (size_t i = 0; i < STATES; i++) {
#if defined(__riscv)
			/* Or GCC leaves the copy to a block of its own, behind a second jump. */
			__asm__ volatile("fmv.d %0, %1" : "+f"(state[i]) : "f"(next[i]));
#else
			state[i] = next[i];
#endif
			if (rows == sizeof(double))
				((double *)row)[i] = next[i];
			else if (rows)
				((float *)row)[i] = x[i];
		}
		row = rows ? row + STATES * rows : NULL;
	}
	for (size_t i = 0; i < STATES; i++) {
		machine->state[i] = state[i];
		machine->reg[i] = (float)state[i];
	}
	return rows ? (size_t)(end - row) / (STATES * rows) : steps;
}

INLINE size_t fused_in_box(const struct hrpinn_machine *machine, void *row, const double *box,
			   size_t steps, bool patches, bool held, size_t rows)
{
	if (box)
		return fused(machine, row, steps, patches, held, rows, box);
	return fused(machine, row, steps, patches, held, rows, NULL);
}

INLINE size_t fused_holding(const struct hrpinn_machine *machine, void *row, const double *box,
			    size_t steps, bool patches, size_t rows)
{
	if (machine->entry[HRPINN_ENTRY_STEP]->run == hrpinn_loop_clamp)
		return fused_in_box(machine, row, box, steps, patches, true, rows);
	return fused_in_box(machine, row, box, steps, patches, false, rows);
}

#define FUSED(name, patches)                                                                     \
	static size_t name(const struct hrpinn_machine *machine, void *row, bool doubles,        \
			   const double *box, size_t steps)                                      \
	{                                                                                        \
		if (!row)                                                                        \
			return fused_holding(machine, row, box, steps, patches, 0);              \
		if (doubles)                                                                     \
			return fused_holding(machine, row, box, steps, patches, sizeof(double)); \
		return fused_holding(machine, row, box, steps, patches, sizeof(float));          \
	}

FUSED(fused_regions, false)
FUSED(fused_patches, true)

fused_fn *const hrpinn_fused_kernels[2] = { fused_regions, fused_patches };
