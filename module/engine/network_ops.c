// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The checks and costs of the ops that only networks use. An op's counts are within their
 * limits, so no size overflows.
 */
#include "verify.h"

#define SEARCH_STEP_COST 18
#define SPARE (HRPINN_LANES * sizeof(__u32))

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

	if (op->count & (op->count - 1))
		return "an op's number of buckets is no power of two";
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

/* The rest of @op's data from @record on must be @count records of @words. */
static const char *check_patches(const struct hrpinn_op *op, const __u32 *record, size_t before,
				 __u64 count, __u32 words)
{
	if (op->size != before + count * words * sizeof(*record))
		return wrong_size;
	for (__u64 i = 0; i < count; i++, record += words) {
		pause_at_times(i);
		if (*record > 1)
			return "a patch is neither present nor missing";
		if (!all_finite(record + 1, words - 1))
			return not_finite;
	}
	return NULL;
}

const char *hrpinn_check_dot(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->outputs == 1 && op->value[1])
		return unused_field;
	return check_floats(op, op_data(program, op), sizeof(__u32) * op->inputs * op->outputs);
}

__u32 hrpinn_cost_dot(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return (90 + 3 * op->inputs) * op->outputs;
}

const char *hrpinn_check_dense(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->flags && op->flags != HRPINN_OP_RELU &&
	    op->flags != (HRPINN_OP_RELU | HRPINN_OP_SPARSE))
		return unused_field;
	return check_floats(op, op_data(program, op),
			    (1 + op->inputs) * sizeof(__u32) * op->outputs + SPARE);
}

__u32 hrpinn_cost_dense(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 20 + 6 * op->inputs + (op->outputs + 15) / 16 * (30 + 10 * op->inputs) +
	       op->outputs * (3 + op->inputs);
}

const char *hrpinn_check_pieces(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return check_curves(op, op_data(program, op));
}

__u32 hrpinn_cost_pieces(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	const struct hrpinn_curve *curve = op_data(program, op);
	__u32 cost = 40 + 3 * op->outputs;

	for (__u32 i = 0; i < op->inputs; i++) {
		cost += 110 + 6 * op_curve_width(op);
		for (__u32 left = curve[i % op_curves(op)].pieces; left > 1; left -= left / 2)
			cost += SEARCH_STEP_COST;
	}
	return cost;
}

const char *hrpinn_check_map(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return op->inputs == op->outputs ? hrpinn_check_pieces(program, op) : wrong_width;
}

__u32 hrpinn_cost_map(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return hrpinn_cost_pieces(program, op);
}

const char *hrpinn_check_clamp(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->inputs != op->outputs)
		return wrong_width;
	return check_floats(op, op_data(program, op), 2 * sizeof(__u32) * op->inputs);
}

__u32 hrpinn_cost_clamp(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 50 + 30 * op->inputs;
}

const char *hrpinn_check_uniform(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	if (op->inputs != op->outputs)
		return wrong_width;
	if (op->count & (op->count - 1))
		return "an op's number of cells is no power of two";
	return check_floats(op, op_data(program, op), 4 * sizeof(__u32) * op->count);
}

__u32 hrpinn_cost_uniform(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 100 + 14 * op->inputs;
}

const char *hrpinn_check_regions(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return check_regions(op, op_data(program, op));
}

__u32 hrpinn_cost_regions(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	const struct hrpinn_regions *regions = op_data(program, op);

	return 70 + 20 * regions->levels + 18 * op->outputs;
}

const char *hrpinn_check_patches(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	return check_patches(op, op_data(program, op), 0,
			     (__u64)op->count * op->count * op->outputs, 1 + HRPINN_PATCH_TERMS);
}

__u32 hrpinn_cost_patches(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 40 + 45 * op->outputs;
}

const char *hrpinn_check_hyperpatches(const struct hrpinn_header *program,
				      const struct hrpinn_op *op)
{
	const struct hrpinn_hypergrid *grid = op_data(program, op);
	__u32 words = HRPINN_HYPERPATCH_WORDS(op->inputs);
	__u64 records = op->outputs;

	if (op->size < sizeof(*grid))
		return wrong_size;
	if (!all_finite(grid->scale, 4) || !all_finite(grid->offset, 4))
		return not_finite;
	if (op->inputs == 3 &&
	    (grid->scale[3] | grid->offset[3] | grid->cells[3] | grid->stride[3]))
		return "a grid has more axes than inputs";
	for (int i = op->inputs; i--; records *= grid->cells[i])
		if (!grid->cells[i] || grid->cells[i] > HRPINN_MAX_CELLS ||
		    grid->stride[i] != records * words)
			return "a grid's cells do not agree with its strides";
	return check_patches(op, (const __u32 *)(grid + 1), sizeof(*grid), records, words);
}

__u32 hrpinn_cost_hyperpatches(const struct hrpinn_header *program, const struct hrpinn_op *op)
{
	(void)program;
	return 110 + 2 * HRPINN_HYPERPATCH_WORDS(op->inputs) * op->outputs;
}
