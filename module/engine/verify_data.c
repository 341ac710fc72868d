// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks what an op's data holds. Its counts are within their limits, so no size overflows. */
#include "op.h"

#define SPARE (HRPINN_LANES * sizeof(__u32))

static const char wrong_size[] = "the size of an op's data does not suit its shape";
static const char not_finite[] = "a weight is not finite";

/* For loops over tables, at their @turn. */
static void pause_at_times(__u64 turn)
{
	if (turn % 1024 == 1023)
		hrpinn_verify_pause();
}

static bool all_finite(const __u32 *bits, __u64 count)
{
	for (__u64 i = 0; i < count; i++) {
		pause_at_times(i);
		if (!bits_are_finite(bits[i]))
			return false;
	}
	return true;
}

static const char *check_floats(const struct hrpinn_op *op, const void *data, __u32 size)
{
	if (op->size != size)
		return wrong_size;
	return all_finite(data, size / sizeof(__u32)) ? NULL : not_finite;
}

static const char *check_curves(const struct hrpinn_op *op, const struct hrpinn_curve *curve)
{
	const __u32 *index = (const __u32 *)(curve + op_curves(op));
	__u32 stride = piece_size(op_curve_width(op));
	__u64 at = op_curves(op) * (sizeof(*curve) + op->count * sizeof(*index));
	const char *data = (const char *)curve;

	if (at + SPARE > op->size)
		return wrong_size;
	for (__u32 i = 0; i < op_curves(op); i++, curve++, index += op->count) {
		__u64 first = at + (__u64)curve->pieces * sizeof(__u32);
		__u64 end = first + (__u64)curve->pieces * stride;

		if (!curve->pieces || curve->pieces > HRPINN_MAX_PIECES)
			return "a curve has no pieces, or more than 65536";
		if (curve->starts != at || end + SPARE > op->size)
			return "a curve's pieces are not where they belong";
		if (!bits_are_finite(curve->scale) || !bits_are_finite(curve->offset) ||
		    !all_finite((const __u32 *)(data + at), (end - at) / sizeof(__u32)))
			return not_finite;
		for (__u32 b = 0; b < op->count; b++)
			if (index[b] != HRPINN_SEARCH && (index[b] < first || index[b] >= end ||
							  (__u32)(index[b] - first) % stride))
				return "a bucket leads to no piece of its curve";
		at = end;
		hrpinn_verify_pause();
	}
	return at + SPARE == op->size ? NULL : wrong_size;
}

/* Whether plane @to is a split from @first on, or the start of a whole leaf. */
static bool leads_on(const struct hrpinn_op *op, const struct hrpinn_regions *table, __u32 first,
		     __u32 to)
{
	return to >= first &&
	       (to < table->level_start[table->levels] || to + op->outputs <= table->planes);
}

/* Every step down a tree moves to a later level, so a path ends within the number of levels. */
static const char *check_regions(const struct hrpinn_op *op, const struct hrpinn_regions *table)
{
	const struct hrpinn_plane *plane = (const struct hrpinn_plane *)(table + 1);
	__u32 cells = op->count * op->count;
	const __u16 *root;

	if (op->size < sizeof(*table) ||
	    op->size != sizeof(*table) + table->planes * sizeof(*plane) + cells * sizeof(*root))
		return wrong_size;
	if (table->levels > HRPINN_MAX_LEVELS || table->level_start[0])
		return "a tree has too many levels, or its first does not start at 0";

	for (__u32 level = 0; level < table->levels; level++) {
		__u32 end = table->level_start[level + 1];

		if (end < table->level_start[level] || end > table->planes)
			return "the levels of a tree are out of order";
		for (__u32 i = table->level_start[level]; i < end; i++)
			if (!leads_on(op, table, end, plane[i].child[0]) ||
			    !leads_on(op, table, end, plane[i].child[1]))
				return "a split leads to neither a later level nor a leaf";
	}
	for (__u32 i = 0; i < table->planes; i++)
		if (!bits_are_finite(plane[i].a) || !bits_are_finite(plane[i].b) ||
		    !bits_are_finite(plane[i].c))
			return not_finite;

	root = (const __u16 *)(plane + table->planes);
	for (__u32 i = 0; i < cells; i++) {
		pause_at_times(i);
		if (!leads_on(op, table, 0, root[i]))
			return "a cell leads to neither a split nor a leaf";
	}
	return NULL;
}

static const char *check_patches(const struct hrpinn_op *op, const struct hrpinn_patch *patch)
{
	__u64 count = (__u64)op->count * op->count * op->outputs;

	if (op->size != count * sizeof(*patch))
		return wrong_size;
	for (__u64 i = 0; i < count; i++) {
		pause_at_times(i);
		if (patch[i].missing > 1)
			return "a patch is neither present nor missing";
		if (!all_finite(patch[i].c, HRPINN_PATCH_TERMS))
			return not_finite;
	}
	return NULL;
}

static const char *check_advance(const struct hrpinn_op *op, const __u64 *weight, __u32 states)
{
	__u32 weights = advance_weights(states, op->inputs);

	if (op->size != weights * sizeof(*weight) + op->inputs * sizeof(__u16))
		return wrong_size;
	for (__u32 i = 0; i < weights; i++)
		if (!bits_fit_float(weight[i]))
			return not_finite;
	return NULL;
}

const char *hrpinn_op_check_data(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	const void *data = op_data(program, op);

	switch (op->code) {
	case HRPINN_OP_DOT:
		return check_floats(op, data, op->inputs * sizeof(__u32));
	case HRPINN_OP_DENSE:
		return check_floats(op, data,
				    (1 + op->inputs) * sizeof(__u32) * op->outputs + SPARE);
	case HRPINN_OP_PIECES:
	case HRPINN_OP_MAP:
		return check_curves(op, data);
	case HRPINN_OP_REGIONS:
		return check_regions(op, data);
	case HRPINN_OP_PATCHES:
		return check_patches(op, data);
	default:
		return check_advance(op, data, program->states);
	}
}
