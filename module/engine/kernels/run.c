// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The step loop: feeds a machine its inputs, runs its entries and writes the rows.
 * There is one run for each lane. They stay in step, so the first one holds the
 * counts, the flags and any fault for all of them.
 */
#include "../values/real.h"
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
	for_each_lane(lane) {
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
	.doubles = &DOUBLE_KERNELS,
	.state = &STATE_LOOPS,
	.each = loop_each,
	.pause = loop_pause,
	.done = loop_done,
	.fault = loop_fault,
};

INLINE bool has_doubles(const struct hrpinn_run *run)
{
	return run->flags & HRPINN_RUN_DOUBLES;
}

/* @row, moved on by @count numbers of the run's precision. */
INLINE void *past_numbers(const struct hrpinn_run *run, const void *row, size_t count)
{
	return (char *)row + count * (has_doubles(run) ? sizeof(double) : sizeof(float));
}

/* Whether every input that is no finite float is a missing sample that the program allows. */
COLD bool are_optional(const struct hrpinn_header *program, const double *input)
{
	const struct hrpinn_signal *signal = hrpinn_signals(program) + program->states;

	for (size_t i = 0; i < (size_t)program->inputs * LANES; i++)
		if (!fits_float(input[i]) && !(__builtin_isnan(input[i]) &&
					       signal[i / LANES].flags & HRPINN_SIGNAL_OPTIONAL))
			return false;
	return true;
}

/*
 * A machine as the step loop sees it. Where the caller can give constants, the compiler leaves out
 * what they rule out, and the rest stays in registers.
 */
struct view {
	struct hrpinn_machine *machine;
	size_t states, inputs;
	__u32 flags; /* the program's */
	bool atomic;
	bool fed; /* the registers of the inputs hold the present row */
	bool has_outputs; /* the outputs' entry has run for the present states and inputs */
};

INLINE struct view view_of(struct hrpinn_machine *machine)
{
	const struct hrpinn_header *program = machine->program;

	return (struct view){ machine,	      program->states, program->inputs,
			      program->flags, machine->atomic, .fed = true };
}

/* Sets the inputs' registers for the start (0) or @end (1) of a step, from @ahead numbers on. */
INLINE bool feed(const struct view *view, const struct hrpinn_run *run, size_t ahead, size_t end)
{
	size_t inputs = view->inputs;
	double *input = view->machine->input + end * inputs * LANES;
	float *reg = view->machine->reg + (view->states + end * inputs) * LANES;
	long fit = 1;

	for (size_t i = 0; has_doubles(run) && i < inputs; i++) {
		for_each_lane(lane) {
			double u = run[lane].double_inputs[ahead + i];

			fit &= fits_float(u);
			input[i * LANES + lane] = u;
			reg[i * LANES + lane] = (float)u;
		}
	}
	for (size_t i = 0; !has_doubles(run) && i < inputs; i++) {
		for_each_lane(lane) {
			float u = run[lane].inputs[ahead + i];

			fit &= __builtin_fabsf(u) < __builtin_inff();
			input[i * LANES + lane] = u;
			reg[i * LANES + lane] = u;
		}
	}
	return !rarely(!fit) || are_optional(view->machine->program, input);
}

/* Output or range result @number, which format 1 leaves in a float. */
INLINE double result(const struct hrpinn_machine *machine, bool floats, size_t number, size_t lane)
{
	return floats ? machine->reg[number * LANES + lane] : machine->state[number * LANES + lane];
}

/* Once every lane has been out of range, there is nothing more to learn. */
INLINE bool needs_range(const struct hrpinn_machine *machine, const struct hrpinn_run *run)
{
	bool all_out = true;

	if (!(run->flags & HRPINN_RUN_CHECK_RANGE))
		return false;
	for_each_lane(lane)
		all_out &= run[lane].out_of_range;
	return !all_out && machine->program->ops[HRPINN_ENTRY_RANGE];
}

/* A feature that is not finite is out of range. With several lanes, it is not known whose it is. */
INLINE bool check_range(const struct hrpinn_machine *machine, struct hrpinn_run *run)
{
	const struct hrpinn_header *program = machine->program;
	bool computed;

	if (!needs_range(machine, run))
		return true;
	computed = execute(machine->entry[HRPINN_ENTRY_RANGE]);
	if (!computed && LANES > 1)
		return false;
	for_each_lane(lane) {
		if (!computed ||
		    !as_computed(result(machine, program->version == HRPINN_PROGRAM_VERSION,
					program->range_register, lane) <= 0))
			run[lane].out_of_range = true;
	}
	return true;
}

INLINE double output(const struct hrpinn_machine *machine, const struct hrpinn_signal *signal,
		     bool floats, size_t j, size_t lane)
{
	return result(machine, floats,
		      floats ? machine->program->output_register + j : signal[j].source, lane);
}

/* Adding zero leaves one zero of the two, whose sign could tell architectures apart. */
INLINE bool put_outputs_from(const struct hrpinn_machine *machine, bool floats,
			     struct hrpinn_run *run, size_t first)
{
	const struct hrpinn_signal *signal = hrpinn_outputs(machine->program);
	size_t outputs = machine->program->outputs;
	long fit = 1;

	for (size_t j = 0; j < outputs; j++)
		for_each_lane(lane)
			fit &= fits_float(output(machine, signal, floats, j, lane));
	if (rarely(!fit))
		return false;
	for_each_lane(lane) {
		double *double_row = run[lane].double_rows + first;
		float *row = run[lane].rows + first;

		for (size_t j = 0; has_doubles(run) && j < outputs; j++)
			double_row[j] = output(machine, signal, floats, j, lane) + 0.0;
		for (size_t j = 0; !has_doubles(run) && j < outputs; j++)
			row[j] = (float)output(machine, signal, floats, j, lane) + 0.0f;
	}
	return true;
}

/* Computes the outputs and, if all are sound, writes them from number @first of the row on. */
INLINE bool put_outputs(struct view *view, struct hrpinn_run *run, size_t first)
{
	const struct hrpinn_machine *machine = view->machine;

	if (!execute(machine->entry[HRPINN_ENTRY_OUTPUT]))
		return false;
	view->has_outputs = true;
	if (machine->program->version == HRPINN_PROGRAM_VERSION)
		return put_outputs_from(machine, true, run, first);
	return put_outputs_from(machine, false, run, first);
}

INLINE void put_states(const struct view *view, struct hrpinn_run *run)
{
	const double *state = view->machine->state;

	for_each_lane(lane) {
		double *double_row = run[lane].double_rows;
		float *row = run[lane].rows;

		for (size_t i = 0; !has_doubles(run) && i < view->states; i++)
			row[i] = (float)state[i * LANES + lane];
		for (size_t i = 0; has_doubles(run) && i < view->states; i++)
			double_row[i] = state[i * LANES + lane];
	}
}

INLINE bool write_rows(struct view *view, struct hrpinn_run *run)
{
	size_t outputs = view->atomic ? 0 : view->machine->program->outputs;

	if (outputs && !put_outputs(view, run, view->states))
		return false;
	put_states(view, run);
	for_each_lane(lane)
		run[lane].rows = past_numbers(run, run[lane].rows, view->states + outputs);
	return true;
}

INLINE void hand_back_states(const struct view *view, struct hrpinn_run *run)
{
	const double *state = view->machine->state;

	for (size_t i = 0; i < view->states; i++)
		for_each_lane(lane)
			run[lane].state[i] = state[i * LANES + lane];
}

/* Runs the step's entry, after that of the outputs if it needs theirs. */
INLINE enum hrpinn_fault advance(struct view *view)
{
	const struct insn *const *entry = view->machine->entry;

	if (view->flags & HRPINN_PROGRAM_OUTPUTS_FIRST && !view->has_outputs &&
	    !execute(entry[HRPINN_ENTRY_OUTPUT]))
		return HRPINN_FAULT_OUTPUT;
	view->has_outputs = false;
	if (!execute(entry[HRPINN_ENTRY_STEP]))
		return HRPINN_FAULT_STATE;
	if (!view->atomic)
		view->machine->age++;
	return HRPINN_FAULT_NONE;
}

/* Saves the hidden values, or puts them @back and so takes back a step. */
INLINE void undo_hidden(const struct view *view, bool back)
{
	struct hrpinn_machine *machine = view->machine;
	double *hidden = machine->state + view->states;

	if (view->atomic || LANES > 1)
		return;
	for (size_t i = 0, count = machine->program->hidden; i < count; i++) {
		if (back)
			hidden[i] = machine->undo[i];
		else
			machine->undo[i] = hidden[i];
	}
	machine->age -= back;
}

/* The row after a step. Its outputs read the inputs from @ahead numbers on. */
INLINE enum hrpinn_fault end_with_row(struct view *view, struct hrpinn_run *run, size_t ahead)
{
	if (ahead && view->flags & HRPINN_PROGRAM_FEEDTHROUGH) {
		if (!feed(view, run, ahead, 0))
			return HRPINN_FAULT_INPUT;
		view->fed = true;
	}
	return write_rows(view, run) ? HRPINN_FAULT_NONE : HRPINN_FAULT_OUTPUT;
}

/* Any step. */
INLINE enum hrpinn_fault step(struct view *view, struct hrpinn_run *run)
{
	size_t ahead = run->input_rows > 1 ? view->inputs : 0;
	__u64 phase = run->every ? run->phase + 1 : 0;
	bool with_row = phase && phase == run->every;
	enum hrpinn_fault fault;

	if (!view->fed && !feed(view, run, 0, 0))
		return HRPINN_FAULT_INPUT;
	view->fed = !ahead;
	if (view->flags & HRPINN_PROGRAM_INTERPOLATES && !feed(view, run, ahead, 1))
		return HRPINN_FAULT_INPUT;
	if (!check_range(view->machine, run))
		return HRPINN_FAULT_STATE;
	if (with_row)
		undo_hidden(view, false);
	fault = advance(view);
	if (fault)
		return fault;

	fault = with_row ? end_with_row(view, run, ahead) : HRPINN_FAULT_NONE;
	if (fault) {
		undo_hidden(view, true);
		return fault;
	}
	for_each_lane(lane) {
		run[lane].phase = with_row ? 0 : phase;
		if (ahead) {
			run[lane].inputs = past_numbers(run, run[lane].inputs, ahead);
			run[lane].input_rows--;
		}
	}
	return HRPINN_FAULT_NONE;
}

/* Unless steps are atomic, the caller's state follows each, so that a fault leaves it whole. */
INLINE __u32 take_steps(struct view *view, struct hrpinn_run *run, __u32 steps)
{
	__u32 taken;

	for (taken = 0; taken < steps; taken++) {
		run->fault = step(view, run);
		if (run->fault)
			break;
		if (!view->atomic)
			hand_back_states(view, run);
	}
	if (view->atomic)
		hand_back_states(view, run);
	return taken;
}

COLD __u32 run_any(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps,
		   bool has_outputs)
{
	struct view view = view_of(machine);

	view.has_outputs = has_outputs;
	return take_steps(&view, run, steps);
}

/*
 * The same for atomic steps without interpolation. It works on
 * copies, which stay in registers and tell the compiler what it can leave out.
 */
COLD __u32 run_lean(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	struct view view = view_of(machine);
	struct hrpinn_run copy[LANES];

	view.flags = 0;
	view.atomic = true;
	for_each_lane(lane)
		copy[lane] = run[lane];
	steps = take_steps(&view, copy, steps);
	for_each_lane(lane)
		run[lane] = copy[lane];
	return steps;
}

/* Atomic steps under held inputs and with no check of the range, with a row after each or none. */
INLINE __u32 run_plain(const struct view *view, struct hrpinn_run *run, __u32 steps, bool rows)
{
	const struct insn *entry = view->machine->entry[HRPINN_ENTRY_STEP];
	struct hrpinn_run copy = { .rows = run->rows, .flags = run->flags };
	__u32 left;

	for (left = steps; left; left--) {
		if (rarely(!execute(entry))) {
			run->fault = HRPINN_FAULT_STATE;
			break;
		}
		if (rows) {
			put_states(view, &copy);
			copy.rows = past_numbers(&copy, copy.rows, view->states);
		}
	}
	run->rows = copy.rows;
	hand_back_states(view, run);
	return steps - left;
}

/* What stops the fused path tends to last, so the general one then takes a few steps. */
COLD __u32 run_fused(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	const struct view view = view_of(machine);
	__u32 left = steps;

	while (left && !run->fault) {
		const double *box = needs_range(machine, run) ? machine->box : NULL;
		__u32 taken = left - machine->fused(machine, run->every ? run->rows : NULL,
						    has_doubles(run), box, left);

		if (run->every)
			run->rows = past_numbers(run, run->rows, taken * view.states);
		left -= taken;
		if (left)
			left -= run_lean(machine, run, left < DETOUR ? left : DETOUR);
	}
	hand_back_states(&view, run);
	return steps - left;
}

INLINE __u32 run_steps(const struct view *view, struct hrpinn_run *run, __u32 steps)
{
	struct hrpinn_machine *machine = view->machine;
	bool checks = needs_range(machine, run);

	if (!view->atomic || view->flags)
		return run_any(machine, run, steps, view->has_outputs);
	if (LANES > 1 || run->every > 1 || (run->input_rows > 1 && view->inputs))
		return run_lean(machine, run, steps);
	if (machine->fused && steps > DETOUR && (!checks || machine->box))
		return run_fused(machine, run, steps);
	if (checks)
		return run_lean(machine, run, steps);
	return run->every ? run_plain(view, run, steps, true) : run_plain(view, run, steps, false);
}

INLINE enum hrpinn_fault begin(const struct view *view, struct hrpinn_run *run)
{
	double *carried = view->machine->state;
	float *reg = view->machine->reg;

	for (size_t i = 0; i < view->states; i++) {
		for_each_lane(lane) {
			double state = run[lane].state[i];

			if (rarely(!bits_fit_float(double_bits(state))))
				return HRPINN_FAULT_STATE;
			carried[i * LANES + lane] = state;
			reg[i * LANES + lane] = (float)state;
		}
	}
	return feed(view, run, 0, 0) ? HRPINN_FAULT_NONE : HRPINN_FAULT_INPUT;
}

__u32 OF_KIND(hrpinn_machine_run)(struct hrpinn_machine *machine, struct hrpinn_run *run,
				  __u32 steps)
{
	struct view view = view_of(machine);

	if (!steps && !(run->flags & HRPINN_RUN_FIRST_ROW))
		return 0;
	run->fault = begin(&view, run);
	if (!run->fault && run->flags & HRPINN_RUN_FIRST_ROW) {
		if (!check_range(machine, run) || !write_rows(&view, run)) {
			run->fault = HRPINN_FAULT_OUTPUT;
			return 0;
		}
		for_each_lane(lane)
			run[lane].flags &= ~HRPINN_RUN_FIRST_ROW;
	}
	return run->fault ? 0 : run_steps(&view, run, steps);
}

#if LANES == 1
INLINE enum hrpinn_fault single_step(struct hrpinn_machine *machine, double *state,
				     const void *inputs, void *row, __u32 flags)
{
	struct hrpinn_run run = { .state = state,
				  .inputs = inputs,
				  .input_rows = 1,
				  .rows = row,
				  .every = !!row,
				  .flags = flags };
	struct view view = view_of(machine);
	enum hrpinn_fault fault = begin(&view, &run);

	if (fault)
		return fault;
	if (view.atomic && !view.flags && !row) {
		if (!execute(machine->entry[HRPINN_ENTRY_STEP]))
			return HRPINN_FAULT_STATE;
		hand_back_states(&view, &run);
		return HRPINN_FAULT_NONE;
	}
	if (view.flags & HRPINN_PROGRAM_OUTPUTS_FIRST && row) {
		if (!put_outputs(&view, &run, view.states))
			return HRPINN_FAULT_OUTPUT;
		run.every = 0;
	}
	fault = step(&view, &run);
	if (fault)
		return fault;
	if (row && !run.every)
		put_states(&view, &run);
	hand_back_states(&view, &run);
	return HRPINN_FAULT_NONE;
}

enum hrpinn_fault hrpinn_machine_step(struct hrpinn_machine *machine, double *state,
				      const float *inputs, float *row)
{
	return single_step(machine, state, inputs, row, 0);
}

enum hrpinn_fault hrpinn_machine_step_double(struct hrpinn_machine *machine, double *state,
					     const double *inputs, double *row)
{
	return single_step(machine, state, inputs, row, HRPINN_RUN_DOUBLES);
}

enum hrpinn_fault hrpinn_machine_outputs(struct hrpinn_machine *machine, const double *state,
					 const double *inputs, double *outputs)
{
	struct hrpinn_run run = { .state = (double *)state,
				  .double_inputs = inputs,
				  .double_rows = outputs,
				  .flags = HRPINN_RUN_DOUBLES };
	struct view view = view_of(machine);
	enum hrpinn_fault fault = begin(&view, &run);

	if (fault)
		return fault;
	if (view.flags & HRPINN_PROGRAM_INTERPOLATES)
		feed(&view, &run, 0, 1);
	return put_outputs(&view, &run, 0) ? HRPINN_FAULT_NONE : HRPINN_FAULT_OUTPUT;
}

bool hrpinn_machine_out_of_range(struct hrpinn_machine *machine)
{
	struct hrpinn_run run = { .flags = HRPINN_RUN_CHECK_RANGE };

	check_range(machine, &run);
	return run.out_of_range;
}

enum hrpinn_fault hrpinn_machine_advance(struct hrpinn_machine *machine, double *state)
{
	struct hrpinn_run run = { .state = state };
	struct view view = view_of(machine);
	enum hrpinn_fault fault;

	view.has_outputs = true;
	fault = advance(&view);
	if (!fault)
		hand_back_states(&view, &run);
	return fault;
}
#endif
