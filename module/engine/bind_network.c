// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Chooses kernels for the ops of networks. */
#include "bind.h"

/* The next part of at most @most, when @left is left. */
static __u32 share(__u32 left, __u32 most)
{
	return PARTS(left, PARTS(left, most));
}

static struct insn *emit_dense(struct binder *binder, const struct hrpinn_op *op, loop_fn *run,
			       __u32 first)
{
	struct insn *insn = emit(binder, run, single(binder, op->dst + first));

	insn->dense.x = single(binder, op->src[0]);
	insn->dense.bias = (const float *)op_data(binder->program, op) + first;
	insn->dense.weight = insn->dense.bias + op->outputs;
	insn->dense.inputs = op->inputs;
	insn->dense.stride = op->outputs;
	return insn;
}

static void bind_dot(struct binder *binder, const struct hrpinn_op *op)
{
	bool is_long = op->inputs > SHORT_DOT;

	for (__u32 j = 0; j < (is_long ? op->outputs : 1); j++) {
		struct insn *insn =
			emit_dense(binder, op,
				   is_long ? hrpinn_loop_long_dot :
					     hrpinn_dot_loops[op->outputs - 1][op->inputs - 1],
				   j);

		insn->dense.bias = (const float *)op->value + j;
		insn->dense.weight = (const float *)op_data(binder->program, op) +
				     (size_t)j * op->inputs;
	}
}

static void bind_dense(struct binder *binder, const struct hrpinn_op *op)
{
	bool relu = op->flags & HRPINN_OP_RELU;
	loop_fn *const *loops = hrpinn_dense_loops[relu];
	__u32 count;

	if (op->flags & HRPINN_OP_SPARSE && op->inputs >= SPARSE_WIDTH &&
	    op->outputs >= SPARSE_WIDTH) {
		loops = hrpinn_sparse_loops;
	} else if (relu && op->inputs == op->outputs && op->inputs % VECTOR_FLOATS == 0 &&
		   op->inputs <= SMALL_SQUARE * VECTOR_FLOATS) {
		loops = hrpinn_square_loops;
	} else if (op->inputs == 2) {
		loops = hrpinn_dense_pair_loops[relu];
	}
	for (__u32 first = 0; first < op->outputs; first += count * VECTOR_FLOATS) {
		count = share(VECTORS(op->outputs - first), DENSE_BLOCK);
		emit_dense(binder, op, loops[count - 1], first);
	}
}

static struct insn *emit_group(struct binder *binder, const struct hrpinn_op *op, loop_fn *run,
			       __u32 first)
{
	const struct hrpinn_curve *curve = op_data(binder->program, op);
	__u32 own = op->code == HRPINN_OP_MAP ? 0 : first;
	struct insn *insn = emit(binder, run, single(binder, op->dst + first - own));

	insn->curves.x = single(binder, op->src[0] + first);
	insn->curves.carry = insn->y;
	if (!first && binder->machine)
		insn->curves.carry = (const float *)binder->machine->zeros;
	insn->curves.data = (const char *)curve;
	insn->curves.curve = curve + own;
	insn->curves.index = (const __u32 *)(curve + op_curves(op)) + (size_t)own * op->count;
	insn->curves.buckets = op->count;
	insn->curves.width = op_curve_width(op);
	return insn;
}

static void bind_curves(struct binder *binder, const struct hrpinn_op *op)
{
	bool wide = op_curve_width(op) > NARROW_PIECES;
	loop_fn *const *loops = hrpinn_map_loops;
	struct insn *insn;
	__u32 count;

	if (op->code == HRPINN_OP_PIECES)
		loops = wide ? hrpinn_locate_loops : hrpinn_narrow_loops[op->outputs - 1];
	for (__u32 first = 0; first < op->inputs; first += count) {
		count = share(op->inputs - first, CURVE_GROUP);
		insn = emit_group(binder, op, loops[count - 1], first);
		if (wide)
			insn->y = (float *)picks(binder, first, count);
	}
	for (__u32 first = 0; wide && first < op->outputs; first += count * VECTOR_FLOATS) {
		count = share(VECTORS(op->outputs - first), PIECES_BLOCK);
		insn = emit(binder, hrpinn_cubic_loops[op->inputs == 2][count - 1],
			    single(binder, op->dst + first));
		insn->cubics.pick = picks(binder, 0, 0);
		insn->cubics.end = picks(binder, op->inputs, 0);
		insn->cubics.first = 1 + 2 * op->outputs + first;
		insn->cubics.width = op->outputs;
	}
}

static void bind_clamp(struct binder *binder, const struct hrpinn_op *op)
{
	emit_dense(binder, op, hrpinn_loop_clamp, 0)->dense.weight = op_data(binder->program, op);
}

static void bind_uniform(struct binder *binder, const struct hrpinn_op *op)
{
	struct insn *insn = emit(binder, hrpinn_uniform_loops[op->inputs % UNIFORM_GROUP],
				 single(binder, op->dst));

	insn->plane.x = single(binder, op->src[0]);
	insn->plane.table = op_data(binder->program, op);
	insn->plane.value[0].bits = op->value[0];
	insn->plane.value[1].bits = op->value[1];
	insn->plane.cells = op->count;
	insn->plane.outputs = op->inputs / UNIFORM_GROUP;
}

static struct insn *bind_plane(struct binder *binder, const struct hrpinn_op *op)
{
	const struct hrpinn_regions *regions = op_data(binder->program, op);
	bool patches = op->code == HRPINN_OP_PATCHES;
	loop_fn *const *loops = patches ? hrpinn_patches_loops : hrpinn_regions_loops;
	struct insn *insn = emit(binder, loops[op->outputs > 1], single(binder, op->dst));

	insn->plane.x = single(binder, op->src[0]);
	insn->plane.table = regions;
	for (int k = 0; k < 4; k++)
		insn->plane.value[k].bits = op->value[k];
	insn->plane.cells = patches && binder->kind->patchless ? 0 : op->count;
	insn->plane.outputs = op->outputs;
	if (!patches) {
		insn->plane.table = regions + 1;
		insn->plane.also = (const struct hrpinn_plane *)(regions + 1) + regions->planes;
		insn->plane.splits = regions->level_start[regions->levels];
	}
	return insn;
}

struct insn *hrpinn_bind_skipping(struct binder *binder, const struct hrpinn_op *op)
{
	struct insn *insn;

	if (op->code != HRPINN_OP_HYPERPATCHES)
		return bind_plane(binder, op);
	insn = emit(
		binder,
		hrpinn_hyperpatches_loops[op->inputs - 3][op->outputs > 3 ? 3 : op->outputs - 1],
		single(binder, op->dst));
	insn->plane.x = single(binder, op->src[0]);
	insn->plane.table = binder->kind->patchless ? NULL : op_data(binder->program, op);
	insn->plane.outputs = op->outputs;
	return insn;
}

void hrpinn_bind_vector(struct binder *binder, const struct hrpinn_op *op)
{
	if (op->code == HRPINN_OP_DOT)
		bind_dot(binder, op);
	else if (op->code == HRPINN_OP_DENSE)
		bind_dense(binder, op);
	else if (op->code == HRPINN_OP_CLAMP)
		bind_clamp(binder, op);
	else if (op->code == HRPINN_OP_UNIFORM)
		bind_uniform(binder, op);
	else if (op->code == HRPINN_OP_REGIONS)
		bind_plane(binder, op);
	else
		bind_curves(binder, op);
}

/* The step may begin by holding the two states for the table. */
/* Whether the range's entry only adds up, for each of two states, that it is outside constants. */
static bool find_box(const struct hrpinn_header *program, __u64 *box)
{
	const struct hrpinn_op *op = hrpinn_entry_ops(program, HRPINN_ENTRY_RANGE), *sum = op + 2;
	struct hrpinn_doubles first = hrpinn_doubles(program);
	const struct hrpinn_term *term;

	if (program->ops[HRPINN_ENTRY_RANGE] != 3 || sum->code != HRPINN_OP_TERMS ||
	    sum->count != 1)
		return false;
	for (__u32 i = 0; i < 2; i++) {
		if (op[i].code != HRPINN_OP_OUTSIDE || op[i].src[0] != i)
			return false;
		for (int k = 1; k <= 2; k++) {
			if (op[i].src[k] < first.constants || op[i].src[k] >= first.scratch)
				return false;
			*box++ = hrpinn_value_of(program, op[i].src[k]);
		}
	}
	term = op_data(program, sum);
	return sum->dst == program->range_register && sum->src[0] >= first.scratch &&
	       term->x >= first.scratch;
}

void hrpinn_choose_fused(struct hrpinn_machine *machine)
{
	const struct hrpinn_header *program = machine->program;
	const struct hrpinn_op *first = hrpinn_ops(program), *table, *advance;
	__u32 ops = program->ops[HRPINN_ENTRY_STEP];
	const double *weight;
	bool held;

	if (program->states != 2 || ops < 2 || first->src[0])
		return;
	held = first->code == HRPINN_OP_CLAMP && first->inputs == 2 &&
	       first[1].src[0] == first->dst;
	table = first + held;
	advance = first + ops - 1;
	if ((table->code != HRPINN_OP_REGIONS && table->code != HRPINN_OP_PATCHES) ||
	    advance != table + 1 + table->skip || table->outputs != 1 ||
	    advance->code != HRPINN_OP_ADVANCE || advance->inputs != 1)
		return;
	weight = op_data(program, advance);
	if (*(const __u16 *)(weight + advance_weights(2, 1)) != table->dst)
		return;
	machine->fused = hrpinn_fused_kernels[table->code == HRPINN_OP_PATCHES];
	machine->fused_weight = weight;
	if (find_box(program, machine->box_room))
		machine->box = (const double *)machine->box_room;
}
