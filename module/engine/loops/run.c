// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The step loop: feeds a machine its inputs, runs its entries and writes the rows. */
#include "loop.h"

const struct insn *hrpinn_loop_pause(const struct insn *insn)
{
	return insn + 1;
}

const struct insn *hrpinn_loop_done(const struct insn *insn)
{
	(void)insn;
	return ENTRY_DONE;
}

INLINE bool execute(const struct insn *insn)
{
	insn = insn->run(insn);
	while (rarely(insn != ENTRY_DONE)) {
		if (insn == ENTRY_FAULT)
			return false;
		insn = insn->run(insn);
	}
	return true;
}

/* Adding zero leaves one zero of the two, whose sign could tell architectures apart. */
INLINE bool copy_finite(float *to, const float *from, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (rarely(!bits_are_finite(((const union word *)from)[i].bits)))
			return false;
		to[i] = from[i] + 0.0f;
	}
	return true;
}

INLINE void copy_words(float *to, const float *from, size_t count)
{
	_Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++)
		((union word *)to)[i] = ((const union word *)from)[i];
}

INLINE void copy_states(double *to, const double *from, size_t count)
{
	for (size_t i = 0; i < count; i++)
		to[i] = from[i];
}

/* Sets the registers of the inputs at the start (0) or end (1) of a step. */
INLINE bool feed(const struct hrpinn_machine *machine, const float *row, size_t end)
{
	const struct hrpinn_header *program = machine->program;

	return copy_finite(machine->reg + program->states + end * program->inputs, row,
			   program->inputs);
}

INLINE void check_range(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const struct hrpinn_header *program = machine->program;

	if (run->flags & HRPINN_RUN_CHECK_RANGE && program->ops[HRPINN_ENTRY_RANGE] &&
	    !(execute(machine->entry[HRPINN_ENTRY_RANGE]) &&
	      machine->reg[program->range_register] <= 0))
		run->out_of_range = true;
}

INLINE bool write_row(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const struct hrpinn_header *program = machine->program;
	const float *result = machine->reg + program->output_register;

	if (program->outputs && !execute(machine->entry[HRPINN_ENTRY_OUTPUT]))
		return false;
	for (size_t j = 0; j < program->outputs; j++)
		if (rarely(!bits_are_finite(((const union word *)result)[j].bits)))
			return false;
	copy_words(run->rows, machine->reg, program->states);
	for (size_t j = 0; j < program->outputs; j++)
		run->rows[program->states + j] = result[j] + 0.0f;
	run->rows += program->states + program->outputs;
	return true;
}

/* Any step. @fed is the row that the registers of the inputs hold. */
INLINE enum hrpinn_fault step(struct hrpinn_machine *machine, struct hrpinn_run *run,
			      const float **fed)
{
	const struct hrpinn_header *program = machine->program;
	bool moves = program->inputs && run->input_rows > 1;
	const float *next = moves ? run->inputs + program->inputs : run->inputs;

	if (*fed != run->inputs && !feed(machine, run->inputs, 0))
		return HRPINN_FAULT_INPUT;
	*fed = run->inputs;
	if (program->flags & HRPINN_PROGRAM_INTERPOLATES && !feed(machine, next, 1))
		return HRPINN_FAULT_INPUT;
	check_range(machine, run);
	if (!execute(machine->entry[HRPINN_ENTRY_STEP]))
		return HRPINN_FAULT_STATE;

	if (run->every && run->phase + 1 == run->every) {
		if (moves && program->flags & HRPINN_PROGRAM_FEEDTHROUGH) {
			if (!feed(machine, next, 0))
				return HRPINN_FAULT_INPUT;
			*fed = next;
		}
		if (!write_row(machine, run))
			return HRPINN_FAULT_OUTPUT;
		run->phase = 0;
	} else if (run->every) {
		run->phase++;
	}
	run->inputs = next;
	run->input_rows -= moves;
	return HRPINN_FAULT_NONE;
}

/* The caller's state follows every step, so a fault halfway through one leaves it whole. */
COLD __u32 run_any(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	const float *fed = run->inputs;

	for (__u32 taken = 0; taken < steps; taken++) {
		run->fault = step(machine, run, &fed);
		if (run->fault)
			return taken;
		copy_states(run->state, machine->state, machine->program->states);
	}
	return steps;
}

/* Atomic steps under held inputs, with a row of @width states after each or, for 0, no row. */
INLINE __u32 run_plain(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps,
		       size_t width)
{
	const struct insn *entry = machine->entry[HRPINN_ENTRY_STEP];
	const float *reg = machine->reg;
	float *row = run->rows, *end = width ? row + steps * width : row;
	size_t left = steps;

	/* Only one of the two counts in the loop: an instruction is 1% of a small step. */
	while (width ? row != end : left) {
		if (rarely(!execute(entry))) {
			run->fault = HRPINN_FAULT_STATE;
			break;
		}
		copy_words(row, reg, width);
		if (width)
			row += width;
		else
			left--;
	}
	if (width)
		left = row == end ? 0 : (end - row) / width;
	run->rows = row;
	copy_states(run->state, machine->state, machine->program->states);
	return steps - left;
}

INLINE __u32 run_steps(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	const struct hrpinn_header *program = machine->program;

	if (!machine->atomic || run->every > 1 || run->flags & HRPINN_RUN_CHECK_RANGE ||
	    (program->inputs && (run->input_rows > 1 || program->flags & HRPINN_PROGRAM_INTERPOLATES)))
		return run_any(machine, run, steps);
	if (!run->every)
		return run_plain(machine, run, steps, 0);
	if (program->states == 2)
		return run_plain(machine, run, steps, 2);
	return run_plain(machine, run, steps, program->states);
}

INLINE enum hrpinn_fault begin(struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const double *given = run->state;
	float *reg = machine->reg;

	for (size_t i = 0, states = machine->program->states; i < states; i++) {
		double state = given[i];

		if (rarely(!bits_fit_float(double_bits(state))))
			return HRPINN_FAULT_STATE;
		machine->state[i] = state;
		reg[i] = (float)state;
	}
	if (!feed(machine, run->inputs, 0))
		return HRPINN_FAULT_INPUT;
	if (run->flags & HRPINN_RUN_FIRST_ROW) {
		check_range(machine, run);
		if (!write_row(machine, run))
			return HRPINN_FAULT_OUTPUT;
		run->flags &= ~HRPINN_RUN_FIRST_ROW;
	}
	return HRPINN_FAULT_NONE;
}

__u32 hrpinn_machine_run(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	if (!steps && !(run->flags & HRPINN_RUN_FIRST_ROW))
		return 0;
	run->fault = begin(machine, run);
	return run->fault ? 0 : run_steps(machine, run, steps);
}
