// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lays out a machine, and sets what it keeps between runs. */
#include "bind.h"

#define BITS_OF_ONE 0x3ff0000000000000ULL

_Static_assert(sizeof(struct insn) <= HRPINN_PROGRAM_ALIGN, "an instruction fits a cache line");

/* Nothing but a limit, which cannot fault, follows the first change of the states. */
static bool is_atomic(const struct hrpinn_header *program)
{
	const struct hrpinn_op *op = hrpinn_ops(program);

	for (__u32 k = 1; k < program->ops[HRPINN_ENTRY_STEP]; k++)
		if (!op[k - 1].outputs && op[k].code != HRPINN_OP_LIMIT)
			return false;
	return !program->outputs && !program->hidden && !program->history &&
	       !(program->flags & (HRPINN_PROGRAM_FEEDTHROUGH | HRPINN_PROGRAM_OUTPUTS_FIRST));
}

struct layout {
	size_t doubles, registers, single, picks, insns, undo, history, end;
};

static size_t whole_lines(size_t size)
{
	return (size + HRPINN_PROGRAM_ALIGN - 1) / HRPINN_PROGRAM_ALIGN * HRPINN_PROGRAM_ALIGN;
}

/* One more double follows the program's. It holds 1, for a term without a factor. */
static struct layout lay_out(const struct hrpinn_header *program, const struct machine_kind *kind)
{
	struct binder binder = { .program = program, .kind = kind };
	size_t file = whole_lines(program->registers * sizeof(float));
	struct layout layout;

	hrpinn_bind_entries(&binder);
	layout.doubles = whole_lines(sizeof(struct hrpinn_machine));
	layout.registers = layout.doubles + whole_lines((hrpinn_doubles(program).end + 1) *
							kind->lanes * sizeof(double));
	layout.single = layout.registers + (kind->lanes > 1 ? kind->lanes * file : 0);
	layout.picks = layout.single + file;
	layout.insns = layout.picks + whole_lines(binder.picks * sizeof(struct pick));
	layout.undo = layout.insns + whole_lines(binder.insns * sizeof(struct insn));
	layout.history = layout.undo + whole_lines(program->hidden * sizeof(double));
	layout.end = layout.history + whole_lines(program->history * sizeof(double));
	return layout;
}

size_t hrpinn_bind_size(const struct hrpinn_header *program, const struct machine_kind *kind)
{
	return lay_out(program, kind).end;
}

/* As integers. Unless told that they are aligned, GCC copies them byte by byte on RISC-V. */
static void copy_doubles(void *to, const void *from, size_t count)
{
	char *target = __builtin_assume_aligned(to, sizeof(double));
	const char *source = __builtin_assume_aligned(from, sizeof(double));

	for (size_t at = 0; at < count * sizeof(double); at += sizeof(double))
		__builtin_memcpy(target + at, source + at, sizeof(double));
}

static void set_double(struct hrpinn_machine *machine, size_t number, __u64 bits)
{
	for (size_t lane = 0; lane < machine->lanes; lane++)
		copy_doubles(&machine->state[number * machine->lanes + lane], &bits, 1);
}

static void bind_instructions(struct hrpinn_machine *machine, const struct machine_kind *kind,
			      const struct layout *layout)
{
	struct binder binder = {
		.program = machine->program,
		.kind = kind,
		.machine = machine,
		.single = (float *)((char *)machine + layout->single),
		.pick = (struct pick *)((char *)machine + layout->picks),
		.insn = (struct insn *)((char *)machine + layout->insns),
	};

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		machine->native_insn[entry].room = binder.pick;
	machine->most_misses = 0;
	hrpinn_bind_entries(&binder);
	/* A run that is resumed computes its outputs both before and after its first step. */
	if (machine->program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST)
		machine->most_misses *= 2;
}

struct hrpinn_machine *hrpinn_bind(void *memory, const struct hrpinn_header *program,
				   const struct machine_kind *kind)
{
	struct hrpinn_doubles doubles = hrpinn_doubles(program);
	struct layout layout = lay_out(program, kind);
	struct hrpinn_machine *machine = memory;

	__builtin_memset(memory, 0, layout.end);
	machine->program = program;
	machine->lanes = kind->lanes;
	machine->state = (double *)((char *)memory + layout.doubles);
	machine->input = machine->state + doubles.inputs * kind->lanes;
	machine->reg = (float *)((char *)memory + layout.registers);
	machine->undo = (double *)((char *)memory + layout.undo);
	machine->history = (double *)((char *)memory + layout.history);
	machine->misses_left = HRPINN_ANY_MISSES;
	machine->atomic = is_atomic(program);
	for (__u32 i = doubles.tunables; i < doubles.scratch; i++)
		set_double(machine, i, hrpinn_value_of(program, i));
	set_double(machine, doubles.end, BITS_OF_ONE);
	hrpinn_machine_reset(machine);
	hrpinn_choose_fused(machine);
	bind_instructions(machine, kind, &layout);
	return machine;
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
	struct layout layout = lay_out(machine->program, &hrpinn_kind);
	struct machine_kind kind = hrpinn_kind;

	kind.patchless = !use;
	bind_instructions(machine, &kind, &layout);
	if (use && machine->native)
		hrpinn_machine_use_native(machine, machine->native);
}

/* The fused path is native code already, and a single step gains too little from any other. */
void hrpinn_machine_use_native(struct hrpinn_machine *machine, const struct native_code *code)
{
	machine->native = code;
	for (int entry = !!machine->fused; entry < HRPINN_ENTRIES; entry++) {
		struct native_insn *insn = &machine->native_insn[entry];

		insn->run = machine->lanes > 1 ? code->batch_entry[entry] : code->entry[entry];
		insn->floats = machine->reg;
		insn->doubles = machine->state;
		insn->image = (const char *)machine->program;
		insn->history = machine->history;
		insn->age = &machine->age;
		insn->misses_left = &machine->misses_left;
		if (insn->run)
			machine->entry[entry] = (const struct insn *)insn;
	}
}

void hrpinn_machine_reset(struct hrpinn_machine *machine)
{
	const struct hrpinn_header *program = machine->program;

	machine->age = 0;
	for (__u32 i = 0; i < program->hidden; i++)
		set_double(machine, program->states + i, hrpinn_values(program)[i]);
}

void hrpinn_machine_start_state(const struct hrpinn_machine *machine, double *state)
{
	const struct hrpinn_signal *signal = hrpinn_signals(machine->program);
	const __u64 zero = 0;

	for (__u32 i = 0; i < machine->program->states; i++) {
		if (signal[i].flags & HRPINN_SIGNAL_STARTS)
			copy_doubles(&state[i], &machine->state[signal[i].source], 1);
		else
			copy_doubles(&state[i], &zero, 1);
	}
}

static bool allows(const struct hrpinn_signal *tunable, __u64 bits)
{
	return double_bits_are_finite(bits) &&
	       (!(tunable->flags & HRPINN_SIGNAL_BOUNDED) ||
		(double_bits_rank(bits) >= double_bits_rank(tunable->low) &&
		 double_bits_rank(bits) <= double_bits_rank(tunable->high)));
}

__u32 hrpinn_settings_check(const struct hrpinn_header *program,
			    const struct hrpinn_setting *settings, __u32 count)
{
	for (__u32 k = 0; k < count; k++)
		if (settings[k].padding || settings[k].index >= program->tunables ||
		    !allows(&hrpinn_tunables(program)[settings[k].index], settings[k].value))
			return k;
	return count;
}

void hrpinn_machine_tunables(const struct hrpinn_machine *machine, __u64 *bits)
{
	copy_doubles(bits, machine->state + hrpinn_doubles(machine->program).tunables,
		     machine->program->tunables);
}

void hrpinn_machine_tune(struct hrpinn_machine *machine, const struct hrpinn_setting *settings,
			 __u32 count)
{
	__u32 first = hrpinn_doubles(machine->program).tunables;

	for (__u32 k = 0; k < count; k++)
		set_double(machine, first + settings[k].index, settings[k].value);
}

void hrpinn_machine_carry_over(struct hrpinn_machine *to, const struct hrpinn_machine *from)
{
	const struct hrpinn_header *program = to->program;

	hrpinn_machine_reset(to);
	if (program->hidden == from->program->hidden)
		copy_doubles(to->state + program->states, from->state + from->program->states,
			     program->hidden);
	if (program->history == from->program->history) {
		copy_doubles(to->history, from->history, program->history);
		to->age = from->age;
	}
}
