// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The step loop: feeds a machine its inputs, runs its entries and writes the rows.
 * There is one run for each lane. They stay in step, and the first speaks for all.
 */
#include "kernel.h"

#define DETOUR 4 /* steps that are too few to enter the fused path for */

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

INLINE void copy_words(float *to, size_t to_stride, const float *from, size_t from_stride,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		((union word *)to)[i * to_stride] = ((const union word *)from)[i * from_stride];
}

static const struct insn *loop_each(const struct insn *insn)
{
	for_each_lane(lane)
	{
		copy_words(insn->each.one_x, 1, insn->each.x + lane, LANES, insn->each.inputs);
		if (!execute(insn + 1))
			return ENTRY_FAULT;
		copy_words(insn->y + lane, LANES, insn->each.one_y, 1, insn->each.outputs);
	}
	return insn->each.landing;
}

static const struct insn *loop_pause(const struct insn *insn)
{
	return insn + 1;
}

static const struct insn *loop_done(const struct insn *insn)
{
	(void)insn;
	return ENTRY_DONE;
}

static const struct insn *loop_fault(const struct insn *insn)
{
	(void)insn;
	return ENTRY_FAULT;
}

const struct machine_kind OF_KIND(hrpinn_kind) = {
	.lanes = LANES,
	.scalar = &SCALAR_LOOPS,
	.state = &STATE_LOOPS,
	.each = loop_each,
	.pause = loop_pause,
	.done = loop_done,
	.fault = loop_fault,
};

INLINE bool all_finite(const float *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rarely(!bits_are_finite(((const union word *)values)[i].bits)))
			return false;
	return true;
}

/* Sets the inputs' registers for the start (0) or @end (1) of a step, from @ahead floats on. */
INLINE bool feed(const struct hrpinn_machine *machine, const struct hrpinn_run *run, size_t ahead,
		 size_t end)
{
	size_t inputs = machine->program->inputs;
	float *reg = machine->reg + (machine->program->states + end * inputs) * LANES;

	for (size_t i = 0; i < inputs; i++, reg += LANES) {
		__u32 faults = 0;

		for_each_lane(lane)
		{
			union word input = ((const union word *)run[lane].inputs)[ahead + i];

			faults |= !bits_are_finite(input.bits);
			((union word *)reg)[lane] = input;
		}
		if (rarely(faults))
			return false;
	}
	return true;
}

/* A feature that is not finite is out of range. With several lanes, it is not known whose it is. */
INLINE bool check_range(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const struct hrpinn_header *program = machine->program;
	bool computed;

	if (!(run->flags & HRPINN_RUN_CHECK_RANGE) || !program->ops[HRPINN_ENTRY_RANGE])
		return true;
	computed = execute(machine->entry[HRPINN_ENTRY_RANGE]);
	if (!computed && LANES > 1)
		return false;
	for_each_lane(lane) if (!computed ||
				!(machine->reg[(size_t)program->range_register * LANES + lane] <=
				  0)) run[lane]
		.out_of_range = true;
	return true;
}

/* Adding zero leaves one zero of the two, whose sign could tell architectures apart. */
INLINE bool write_rows(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	size_t states = machine->program->states, outputs = machine->program->outputs;
	const float *result = machine->reg + (size_t)machine->program->output_register * LANES;

	if (outputs &&
	    !(execute(machine->entry[HRPINN_ENTRY_OUTPUT]) && all_finite(result, outputs * LANES)))
		return false;
	for_each_lane(lane)
	{
		float *row = run[lane].rows;

		copy_words(row, 1, machine->reg + lane, LANES, states);
		for (size_t j = 0; j < outputs; j++)
			row[states + j] = result[j * LANES + lane] + 0.0f;
		run[lane].rows = row + states + outputs;
	}
	return true;
}

INLINE void hand_back_states(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const double *state = machine->state;

	for (size_t i = 0, states = machine->program->states; i < states; i++)
		for_each_lane(lane) run[lane].state[i] = state[i * LANES + lane];
}

/* Any step. @fed tells whether the registers of the inputs hold the present row. */
INLINE enum hrpinn_fault step(const struct hrpinn_machine *machine, struct hrpinn_run *run,
			      bool *fed)
{
	const struct hrpinn_header *program = machine->program;
	size_t ahead = run->input_rows > 1 ? program->inputs : 0;
	__u64 phase = run->every ? run->phase + 1 : 0;

	if (!*fed && !feed(machine, run, 0, 0))
		return HRPINN_FAULT_INPUT;
	*fed = !ahead;
	if (program->flags & HRPINN_PROGRAM_INTERPOLATES && !feed(machine, run, ahead, 1))
		return HRPINN_FAULT_INPUT;
	if (!check_range(machine, run) || !execute(machine->entry[HRPINN_ENTRY_STEP]))
		return HRPINN_FAULT_STATE;

	if (phase && phase == run->every) {
		if (ahead && program->flags & HRPINN_PROGRAM_FEEDTHROUGH) {
			if (!feed(machine, run, ahead, 0))
				return HRPINN_FAULT_INPUT;
			*fed = true;
		}
		if (!write_rows(machine, run))
			return HRPINN_FAULT_OUTPUT;
		phase = 0;
	}
	for_each_lane(lane)
	{
		run[lane].phase = phase;
		if (ahead) {
			run[lane].inputs += ahead;
			run[lane].input_rows--;
		}
	}
	return HRPINN_FAULT_NONE;
}

/* Unless steps are atomic, the caller's state follows each, so that a fault leaves it whole. */
INLINE __u32 take_steps(const struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	bool fed = true;
	__u32 taken;

	for (taken = 0; taken < steps; taken++) {
		run->fault = step(machine, run, &fed);
		if (run->fault)
			break;
		if (!machine->atomic)
			hand_back_states(machine, run);
	}
	if (machine->atomic)
		hand_back_states(machine, run);
	return taken;
}

COLD __u32 run_any(const struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	return take_steps(machine, run, steps);
}

/*
 * The same for atomic steps without interpolation or a check of the range. It works on
 * copies, which stay in registers and tell the compiler what it can leave out.
 */
COLD __u32 run_lean(const struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	const struct hrpinn_header program = {
		.states = machine->program->states,
		.inputs = machine->program->inputs,
	};
	const struct hrpinn_machine lean = {
		.program = &program,
		.entry = { machine->entry[HRPINN_ENTRY_STEP] },
		.reg = machine->reg,
		.state = machine->state,
		.atomic = true,
	};
	struct hrpinn_run copy[LANES];

	for_each_lane(lane) copy[lane] = run[lane];
	copy->flags = 0;
	steps = take_steps(&lean, copy, steps);
	copy->flags = run->flags;
	for_each_lane(lane) run[lane] = copy[lane];
	return steps;
}

/* Atomic steps under held inputs, with a row of @width states after each or, for 0, no row. */
INLINE __u32 run_plain(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps,
		       size_t width, fused_fn *fused)
{
	const struct insn *entry = machine->entry[HRPINN_ENTRY_STEP];
	const float *reg = machine->reg;
	float *row = width ? run->rows : NULL;
	size_t left = steps;

	while (left) {
		if (fused) {
			size_t taken = left - fused(machine, row, left);

			row = width ? row + taken * width : NULL;
			left -= taken;
			if (!left)
				break;
		}
		/* What stops the fused path tends to last. */
		for (size_t until = fused && left > DETOUR ? left - DETOUR : 0; left != until;
		     left--) {
			if (rarely(!execute(entry))) {
				run->fault = HRPINN_FAULT_STATE;
				goto out;
			}
			copy_words(row, 1, reg, 1, width);
			row = width ? row + width : NULL;
		}
	}
out:
	if (width)
		run->rows = row;
	hand_back_states(machine, run);
	return steps - left;
}

COLD __u32 run_cruising(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	return run_plain(machine, run, steps, run->every ? 2 : 0, machine->fused);
}

INLINE __u32 run_steps(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	const struct hrpinn_header *program = machine->program;

	if (!machine->atomic || program->flags || run->flags & HRPINN_RUN_CHECK_RANGE)
		return run_any(machine, run, steps);
	if (LANES > 1 || run->every > 1 || (run->input_rows > 1 && program->inputs))
		return run_lean(machine, run, steps);
	if (machine->fused && steps > DETOUR)
		return run_cruising(machine, run, steps);
	if (!run->every)
		return run_plain(machine, run, steps, 0, NULL);
	if (program->states == 2)
		return run_plain(machine, run, steps, 2, NULL);
	return run_plain(machine, run, steps, program->states, NULL);
}

INLINE enum hrpinn_fault begin(struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	double *carried = machine->state;
	float *reg = machine->reg;

	for (size_t i = 0, states = machine->program->states; i < states; i++) {
		for_each_lane(lane)
		{
			double state = run[lane].state[i];

			if (rarely(!bits_fit_float(double_bits(state))))
				return HRPINN_FAULT_STATE;
			carried[i * LANES + lane] = state;
			reg[i * LANES + lane] = (float)state;
		}
	}
	if (!feed(machine, run, 0, 0))
		return HRPINN_FAULT_INPUT;
	if (run->flags & HRPINN_RUN_FIRST_ROW) {
		if (!check_range(machine, run) || !write_rows(machine, run))
			return HRPINN_FAULT_OUTPUT;
		for_each_lane(lane) run[lane].flags &= ~HRPINN_RUN_FIRST_ROW;
	}
	return HRPINN_FAULT_NONE;
}

__u32 OF_KIND(hrpinn_machine_run)(struct hrpinn_machine *machine, struct hrpinn_run *run,
				  __u32 steps)
{
	if (!steps && !(run->flags & HRPINN_RUN_FIRST_ROW))
		return 0;
	run->fault = begin(machine, run);
	return run->fault ? 0 : run_steps(machine, run, steps);
}

#if LANES == 1
enum hrpinn_fault hrpinn_machine_step(struct hrpinn_machine *machine, double *state,
				      const float *inputs, float *row)
{
	struct hrpinn_run run = {
		.state = state,
		.inputs = inputs,
		.input_rows = 1,
		.rows = row,
		.every = !!row,
	};
	enum hrpinn_fault fault = begin(machine, &run);
	bool fed = true;

	if (!fault)
		fault = step(machine, &run, &fed);
	if (!fault)
		hand_back_states(machine, &run);
	return fault;
}
#endif
