/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine verifies programs and steps them. It is freestanding and is built
 * unchanged into the module and into libhrpinn. It never allocates, sleeps or
 * prints, and gives the same bits on every architecture as long as the
 * floating-point control register holds its defaults.
 *
 * Only the calls from hrpinn_machine_run() to the end of this file touch the
 * floating-point unit. On x86-64 they need AVX2 and FMA.
 */
#ifndef HRPINN_ENGINE_H
#define HRPINN_ENGINE_H

#include "../../uapi/hrpinn.h"

#ifdef __KERNEL__
#include <linux/stddef.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

/**
 * struct hrpinn_verdict - what the verifier found
 * @cost: worst-case U74 cycles of each entry, estimated for a warm cache. A step's
 *	includes that of the outputs, if those come first.
 * @cause: why the image was refused, as static text; NULL if it was accepted
 * @op: the op at fault, counted over all entries, or -1
 * @too_large: the cause is a HRPINN_MAX_* limit rather than an inconsistency
 */
struct hrpinn_verdict {
	__u32 cost[HRPINN_ENTRIES];
	const char *cause;
	int op;
	bool too_large;
};

/*
 * Checks @size bytes at @image, which is aligned to HRPINN_PROGRAM_ALIGN and
 * must never change afterwards. Takes time in proportion to @size.
 */
bool hrpinn_verify(const void *image, size_t size, struct hrpinn_verdict *verdict);

/* The verifier calls this now and then: a large image takes it tens of milliseconds. */
#ifdef __KERNEL__
void hrpinn_verify_pause(void);
#else
#define hrpinn_verify_pause() ((void)0)
#endif

/* The states, then the inputs, the outputs and the tunable parameters. */
static inline const struct hrpinn_signal *hrpinn_signals(const struct hrpinn_header *program)
{
	return (const struct hrpinn_signal *)(program + 1);
}

static inline __u32 hrpinn_signal_count(const struct hrpinn_header *program)
{
	return program->states + program->inputs + program->outputs + program->tunables;
}

static inline const struct hrpinn_signal *hrpinn_outputs(const struct hrpinn_header *program)
{
	return hrpinn_signals(program) + program->states + program->inputs;
}

static inline const struct hrpinn_signal *hrpinn_tunables(const struct hrpinn_header *program)
{
	return hrpinn_outputs(program) + program->outputs;
}

/* The ops of all entries, one after another. */
static inline const struct hrpinn_op *hrpinn_ops(const struct hrpinn_header *program)
{
	return (const struct hrpinn_op *)(hrpinn_signals(program) + hrpinn_signal_count(program));
}

/* The first op of @entry; for HRPINN_ENTRIES, the end of all ops. */
static inline const struct hrpinn_op *hrpinn_entry_ops(const struct hrpinn_header *program,
						       int entry)
{
	const struct hrpinn_op *op = hrpinn_ops(program);

	while (entry--)
		op += program->ops[entry];
	return op;
}

/* The bits of the first values of the hidden registers, the tunables and the constants. */
static inline const __u64 *hrpinn_values(const struct hrpinn_header *program)
{
	return (const __u64 *)hrpinn_entry_ops(program, HRPINN_ENTRIES);
}

/* The float registers that hold states and inputs. */
static inline __u32 hrpinn_fixed_registers(const struct hrpinn_header *program)
{
	return program->states +
	       (program->flags & HRPINN_PROGRAM_INTERPOLATES ? 2 : 1) * program->inputs;
}

/* Where each part of the file of doubles begins. The states are first. */
struct hrpinn_doubles {
	__u32 hidden, inputs, tunables, constants, scratch, end;
};

static inline struct hrpinn_doubles hrpinn_doubles(const struct hrpinn_header *program)
{
	struct hrpinn_doubles first = { .hidden = program->states };

	first.inputs = first.hidden + program->hidden;
	first.tunables = program->hidden + hrpinn_fixed_registers(program);
	first.constants = first.tunables + program->tunables;
	first.scratch = first.constants + program->constants;
	first.end = first.scratch + program->scratch;
	return first;
}

/* The bits of the first value of double register @number, which is a tunable or a constant. */
static inline __u64 hrpinn_value_of(const struct hrpinn_header *program, __u32 number)
{
	return hrpinn_values(program)[number - hrpinn_fixed_registers(program)];
}

/*
 * A machine is one caller's means to run a verified program: its ops, bound to
 * kernels chosen for their shapes, and its registers. Between runs it keeps the
 * tunable parameters, the hidden values and the delay lines, but not the states.
 * It refers to the program, cannot be moved, and serves one caller at a time, which
 * may be an interrupt handler. @memory is aligned to HRPINN_PROGRAM_ALIGN.
 */
struct hrpinn_machine;

/* A limit on missed patches that is never reached. */
#define HRPINN_ANY_MISSES (~0ULL >> 1)

size_t hrpinn_machine_size(const struct hrpinn_header *program);
struct hrpinn_machine *hrpinn_machine_init(void *memory, const struct hrpinn_header *program);
/* A machine uses its patches at first. Without them, it is as slow as it is outside them. */
void hrpinn_machine_use_patches(struct hrpinn_machine *machine, bool use);

struct native_code;

/* From now on it runs @code, which was generated from its program, unless it is without patches. */
void hrpinn_machine_use_native(struct hrpinn_machine *machine, const struct native_code *code);

/* Starts a new trajectory: the hidden values are as at first, and the delay lines empty. */
void hrpinn_machine_reset(struct hrpinn_machine *machine);
/* The declared starting values, and 0 for a state without one. */
void hrpinn_machine_start_state(const struct hrpinn_machine *machine, double *state);

/* The number of the first setting that @program does not allow, or else @count. */
__u32 hrpinn_settings_check(const struct hrpinn_header *program,
			    const struct hrpinn_setting *settings, __u32 count);
/* Sets @bits to those of the present values of all tunables. */
void hrpinn_machine_tunables(const struct hrpinn_machine *machine, __u64 *bits);
/* The settings have passed that check. */
void hrpinn_machine_tune(struct hrpinn_machine *machine, const struct hrpinn_setting *settings,
			 __u32 count);

/*
 * For a swap of programs. @to takes the hidden values of @from if it has as many, and the
 * delay lines if they are as long. The time for that follows their size.
 */
void hrpinn_machine_carry_over(struct hrpinn_machine *to, const struct hrpinn_machine *from);

enum hrpinn_fault {
	HRPINN_FAULT_NONE,
	HRPINN_FAULT_STATE, /* a state or hidden value is, or would be, no finite float */
	HRPINN_FAULT_INPUT, /* an input is no finite float */
	HRPINN_FAULT_OUTPUT, /* an output is no finite float */
};

/* Before the first step, write a row for the state as it is. Cleared once done. */
#define HRPINN_RUN_FIRST_ROW (1 << 0)
/* Before each step and first row, check the trained range and set @out_of_range. */
#define HRPINN_RUN_CHECK_RANGE (1 << 1)
/* The inputs and rows are doubles. */
#define HRPINN_RUN_DOUBLES (1 << 2)

/**
 * struct hrpinn_run - a rollout in progress; each call continues the last
 * @state: one double for each state. After a fault, the last finite state.
 * @inputs: the row of inputs at the present time, followed by later ones. A
 *	step moves on by one row while @input_rows is above 1, so the last row
 *	is held. An interpolating step, and the outputs of a row written after a
 *	step, read the row that the step moves on to. Unused without inputs.
 * @double_inputs: the same under HRPINN_RUN_DOUBLES
 * @input_rows: rows at @inputs, at least 1
 * @rows: where the next row goes: the states, then the outputs
 * @double_rows: the same under HRPINN_RUN_DOUBLES
 * @every: a row is written after each @every-th step; 0 for none
 * @phase: steps since the last row, below @every; start at 0
 * @flags: HRPINN_RUN_*
 * @fault: enum hrpinn_fault; start at HRPINN_FAULT_NONE
 * @out_of_range: set, never cleared, under HRPINN_RUN_CHECK_RANGE
 *
 * No memory that a run points to may be writable by an untrusted party.
 */
struct hrpinn_run {
	double *state;
	union {
		const float *inputs;
		const double *double_inputs;
	};
	__u64 input_rows;
	union {
		float *rows;
		double *double_rows;
	};
	__u64 every;
	__u64 phase;
	__u32 flags;
	__u32 fault;
	bool out_of_range;
};

/*
 * Takes up to @steps steps, which may be 0, and returns how many were completed.
 * If run->fault is then set, the next step (or, with HRPINN_RUN_FIRST_ROW still
 * set, the first row) failed and wrote no row.
 */
__u32 hrpinn_machine_run(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps);

/*
 * A run of one step under held @inputs, at less cost. @row may be NULL. Under
 * HRPINN_PROGRAM_OUTPUTS_FIRST its outputs are those from before the step. A fault changes
 * nothing but @row.
 */
enum hrpinn_fault hrpinn_machine_step(struct hrpinn_machine *machine, double *state,
				      const float *inputs, float *row);
enum hrpinn_fault hrpinn_machine_step_double(struct hrpinn_machine *machine, double *state,
					     const double *inputs, double *row);

/*
 * A step in two halves, for a caller that acts on the outputs in between. The first gives the
 * outputs for @state and @inputs. If that succeeded, the second may follow, and sets @state to
 * the next one under the same inputs.
 */
enum hrpinn_fault hrpinn_machine_outputs(struct hrpinn_machine *machine, const double *state,
					 const double *inputs, double *outputs);
enum hrpinn_fault hrpinn_machine_advance(struct hrpinn_machine *machine, double *state);
/* Between those halves: whether the network's inputs are outside its trained range. */
bool hrpinn_machine_out_of_range(struct hrpinn_machine *machine);

#endif /* HRPINN_ENGINE_H */
