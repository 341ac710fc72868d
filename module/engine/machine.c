// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lays out a machine and binds a verified program's ops to loops. */
#include "machine.h"

#define SPARSE_WIDTH (VECTOR_FLOATS > 1 ? 4 : 12) /* from which skipping zeros pays */
#define ONE 0x3f800000 /* the bits of 1.0f */

_Static_assert(sizeof(struct insn) <= HRPINN_PROGRAM_ALIGN, "an instruction fits a cache line");

/* A first pass, without memory, only counts instructions and picks. */
struct binder {
	const struct hrpinn_header *program;
	const struct machine_kind *kind;
	struct hrpinn_machine *machine;
	float *single; /* registers for one trajectory: with one lane, the machine's own */
	struct insn *insn, spare;
	struct pick *pick;
	size_t insns, picks;
	unsigned int chain; /* the most calls that can lead to the next instruction */
};

static float *reg(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->machine->reg + number * binder->kind->lanes : NULL;
}

static float *single(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->single + number : NULL;
}

static double *state(const struct binder *binder, __u32 number)
{
	return binder->machine ? binder->machine->state + number * binder->kind->lanes : NULL;
}

static struct pick *picks(struct binder *binder, __u32 first, __u32 count)
{
	if (binder->picks < first + count)
		binder->picks = first + count;
	return binder->machine ? binder->pick + first : NULL;
}

static struct insn *next_insn(struct binder *binder)
{
	return binder->machine ? &binder->insn[binder->insns] : &binder->spare;
}

static struct insn *emit(struct binder *binder, loop_fn *run, float *y)
{
	struct insn *insn;

	if (binder->chain++ >= MAX_CHAIN) {
		next_insn(binder)->run = binder->kind->pause;
		binder->insns++;
		binder->chain = 1;
	}
	insn = next_insn(binder);
	binder->insns++;
	insn->run = run;
	insn->y = y;
	return insn;
}

/* The next of the fewest, nearly equal parts of at most @most that make up @left. */
static __u32 share(__u32 left, __u32 most)
{
	__u32 parts = (left + most - 1) / most;

	return (left + parts - 1) / parts;
}

static __u32 vectors(__u32 floats)
{
	return (floats + VECTOR_FLOATS - 1) / VECTOR_FLOATS;
}

static void bind_scalar(struct binder *binder, const struct hrpinn_op *op)
{
	const struct scalar_loops *loops = binder->kind->scalar;
	loop_fn *run = loops->by_code[op->code];
	struct insn *insn;

	if (op->code == HRPINN_OP_SUM)
		run = loops->sum[op->inputs];
	else if (op->code == HRPINN_OP_MUL && op->value[0] == ONE && op->value[2] == ONE &&
		 !op->value[1] && !op->value[3])
		run = loops->product;
	insn = emit(binder, run, reg(binder, op->dst));
	for (int k = 0; k < OP_SUM_TERMS; k++)
		insn->scalar.x[k] = reg(binder, op->src[k]);
	for (int k = 0; k < 4; k++)
		insn->scalar.value[k].bits = op->value[k];
}

static void bind_precise(struct binder *binder, const struct hrpinn_op *op)
{
	const struct hrpinn_signal *signal = &hrpinn_signals(binder->program)[op->src[0]];
	struct insn *insn;

	if (op->code == HRPINN_OP_LIMIT) {
		const struct state_loops *loops = binder->kind->state;
		bool wraps = signal->flags & HRPINN_SIGNAL_WRAPS;

		insn = emit(binder, wraps ? loops->wrap : loops->clamp, reg(binder, op->src[0]));
		insn->precise.value = (const double *)&signal->low;
	} else {
		insn = emit(binder, binder->kind->scalar->by_code[op->code], reg(binder, op->dst));
		insn->precise.value = (const double *)op->value;
	}
	for (int k = 0; k < 2; k++)
		insn->precise.state[k] = state(binder, op->src[k]);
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
	loop_fn *run = op->inputs > SHORT_DOT ? hrpinn_loop_long_dot :
						hrpinn_dot_loops[op->inputs - 1];
	struct insn *insn = emit_dense(binder, op, run, 0);

	insn->dense.bias = (const float *)op->value;
	insn->dense.weight = op_data(binder->program, op);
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
		count = share(vectors(op->outputs - first), DENSE_BLOCK);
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
		count = share(vectors(op->outputs - first), PIECES_BLOCK);
		insn = emit(binder, hrpinn_cubic_loops[op->inputs == 2][count - 1],
			    single(binder, op->dst + first));
		insn->cubics.pick = picks(binder, 0, 0);
		insn->cubics.end = picks(binder, op->inputs, 0);
		insn->cubics.first = 1 + 2 * op->outputs + first;
		insn->cubics.width = op->outputs;
	}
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

static void bind_advance(struct binder *binder, const struct hrpinn_op *op)
{
	const double *weight = op_data(binder->program, op);
	__u32 states = binder->program->states;
	const __u16 *list = (const __u16 *)(weight + advance_weights(states, op->inputs));
	const struct state_loops *loops = binder->kind->state;
	loop_fn *run = states > FEW_STATES ? loops->many : loops->few[op->inputs == 1][states - 1];
	struct insn *insn = emit(binder, run, reg(binder, 0));

	insn->advance.state = state(binder, 0);
	insn->advance.weight = weight;
	insn->advance.first = reg(binder, op->inputs ? list[0] : 0);
	insn->advance.states = states;
	insn->advance.inputs = op->inputs;
}

static void bind_op(struct binder *binder, const struct hrpinn_op *op)
{
	if (op_is_scalar(op))
		bind_scalar(binder, op);
	else if (op->code == HRPINN_OP_DOT)
		bind_dot(binder, op);
	else if (op->code == HRPINN_OP_DENSE)
		bind_dense(binder, op);
	else if (op->code == HRPINN_OP_PIECES || op->code == HRPINN_OP_MAP)
		bind_curves(binder, op);
	else if (op->code == HRPINN_OP_REGIONS)
		bind_plane(binder, op);
	else if (op->code == HRPINN_OP_ADVANCE)
		bind_advance(binder, op);
	else
		bind_precise(binder, op);
}

static void count_miss(struct binder *binder)
{
	struct insn *insn = emit(binder, hrpinn_loop_miss, NULL);

	if (!binder->machine)
		return;
	insn->misses_left = &binder->machine->misses_left;
	binder->machine->most_misses++;
}

static void bind_patches(struct binder *binder, const struct hrpinn_op *op, enum hrpinn_entry entry)
{
	struct insn *insn = bind_plane(binder, op);
	unsigned int chain = binder->chain;

	/* A fault in that entry is a result. */
	if (entry != HRPINN_ENTRY_RANGE)
		count_miss(binder);
	for (__u32 k = 1; k <= op->skip; k++)
		bind_op(binder, op + k);
	insn->plane.also = next_insn(binder);
	if (binder->chain < chain)
		binder->chain = chain;
}

/* A missing patch is a fault here, so that the caller takes that step one trajectory at a time. */
static void bind_each_lane(struct binder *binder, const struct hrpinn_op *op)
{
	struct insn *insn = emit(binder, binder->kind->each, reg(binder, op->dst));
	unsigned int chain = binder->chain;

	insn->each.x = reg(binder, op->src[0]);
	insn->each.one_x = single(binder, op->src[0]);
	insn->each.one_y = single(binder, op->dst);
	insn->each.inputs = op->inputs;
	insn->each.outputs = op->outputs;
	if (op->code == HRPINN_OP_PATCHES) {
		struct insn *patches = bind_plane(binder, op);

		emit(binder, binder->kind->fault, NULL);
		patches->plane.also = next_insn(binder);
	} else {
		bind_op(binder, op);
	}
	emit(binder, binder->kind->done, NULL);
	insn->each.landing = next_insn(binder);
	binder->chain = chain;
}

static void bind_entries(struct binder *binder)
{
	const struct hrpinn_op *op = hrpinn_ops(binder->program);

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++) {
		const struct hrpinn_op *end = op + binder->program->ops[entry];

		if (binder->machine)
			binder->machine->entry[entry] = next_insn(binder);
		binder->chain = 0;
		for (; op < end; op += 1 + op->skip) {
			if (binder->kind->lanes > 1 && op_is_vector(op))
				bind_each_lane(binder, op);
			else if (op->code == HRPINN_OP_PATCHES)
				bind_patches(binder, op, entry);
			else
				bind_op(binder, op);
		}
		emit(binder, binder->kind->done, NULL);
	}
}

/* Nothing but a limit, which cannot fault, follows the first change of the states. */
static bool is_atomic(const struct hrpinn_header *program)
{
	const struct hrpinn_op *op = hrpinn_ops(program);

	for (__u32 k = 1; k < program->ops[HRPINN_ENTRY_STEP]; k++)
		if (!op[k - 1].outputs && op[k].code != HRPINN_OP_LIMIT)
			return false;
	return !program->outputs && !(program->flags & HRPINN_PROGRAM_FEEDTHROUGH);
}

static void choose_fused(struct hrpinn_machine *machine)
{
	const struct hrpinn_header *program = machine->program;
	const struct hrpinn_op *table = hrpinn_ops(program), *advance;
	__u32 ops = program->ops[HRPINN_ENTRY_STEP];
	const double *weight;

	if (program->states != 2 || !ops || ops != 2U + table->skip)
		return;
	advance = table + ops - 1;
	if ((table->code != HRPINN_OP_REGIONS && table->code != HRPINN_OP_PATCHES) ||
	    table->src[0] || table->outputs != 1 || advance->code != HRPINN_OP_ADVANCE ||
	    advance->inputs != 1)
		return;
	weight = op_data(program, advance);
	if (*(const __u16 *)(weight + advance_weights(2, 1)) != table->dst)
		return;
	machine->fused = hrpinn_fused_kernels[table->code == HRPINN_OP_PATCHES];
	machine->fused_weight = weight;
}

struct layout {
	size_t states, registers, single, picks, insns, end;
};

static size_t whole_lines(size_t size)
{
	return (size + HRPINN_PROGRAM_ALIGN - 1) / HRPINN_PROGRAM_ALIGN * HRPINN_PROGRAM_ALIGN;
}

static struct layout lay_out(const struct hrpinn_header *program, const struct machine_kind *kind)
{
	struct binder binder = { .program = program, .kind = kind };
	size_t file = whole_lines(program->registers * sizeof(float));
	struct layout layout;

	bind_entries(&binder);
	layout.states = whole_lines(sizeof(struct hrpinn_machine));
	layout.registers = layout.states +
			   whole_lines(program->states * kind->lanes * sizeof(double));
	layout.single = layout.registers + (kind->lanes > 1 ? kind->lanes * file : 0);
	layout.picks = layout.single + file;
	layout.insns = layout.picks + whole_lines(binder.picks * sizeof(struct pick));
	layout.end = layout.insns + whole_lines(binder.insns * sizeof(struct insn));
	return layout;
}

size_t hrpinn_bind_size(const struct hrpinn_header *program, const struct machine_kind *kind)
{
	return lay_out(program, kind).end;
}

struct hrpinn_machine *hrpinn_bind(void *memory, const struct hrpinn_header *program,
				   const struct machine_kind *kind)
{
	struct layout layout = lay_out(program, kind);
	struct binder binder = {
		.program = program,
		.kind = kind,
		.machine = memory,
		.single = (float *)((char *)memory + layout.single),
		.pick = (struct pick *)((char *)memory + layout.picks),
		.insn = (struct insn *)((char *)memory + layout.insns),
	};

	__builtin_memset(memory, 0, layout.end);
	binder.machine->program = program;
	binder.machine->state = (double *)((char *)memory + layout.states);
	binder.machine->reg = (float *)((char *)memory + layout.registers);
	binder.machine->misses_left = HRPINN_ANY_MISSES;
	binder.machine->atomic = is_atomic(program);
	choose_fused(binder.machine);
	bind_entries(&binder);
	return binder.machine;
}

size_t hrpinn_machine_size(const struct hrpinn_header *program)
{
	return hrpinn_bind_size(program, &hrpinn_kind);
}

struct hrpinn_machine *hrpinn_machine_init(void *memory, const struct hrpinn_header *program)
{
	return hrpinn_bind(memory, program, &hrpinn_kind);
}

void hrpinn_machine_use_patches(struct hrpinn_machine *machine, bool use)
{
	struct machine_kind kind = hrpinn_kind;

	kind.patchless = !use;
	hrpinn_bind(machine, machine->program, &kind);
}
