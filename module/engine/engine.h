/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The engine verifies programs and steps them. It is freestanding and is built
 * unchanged into the module and into libhrpinn. It never allocates, sleeps or
 * prints, and gives the same bits on every architecture as long as the
 * floating-point control register holds its defaults.
 *
 * Only hrpinn_machine_run() touches the floating-point unit. On x86-64 it needs
 * AVX2 and FMA.
 */
#ifndef HRPINN_ENGINE_H
#define HRPINN_ENGINE_H

#include "../../uapi/hrpinn_program.h"

#ifdef __KERNEL__
#include <linux/stddef.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

/**
 * struct hrpinn_verdict - what the verifier found
 * @cost: worst-case U74 cycles of each entry, estimated for a warm cache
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

/* The states, then the inputs, then the outputs. */
static inline const struct hrpinn_signal *hrpinn_signals(const struct hrpinn_header *program)
{
	return (const struct hrpinn_signal *)(program + 1);
}

/* The ops of all entries, one after another. */
static inline const struct hrpinn_op *hrpinn_ops(const struct hrpinn_header *program)
{
	return (const struct hrpinn_op *)(hrpinn_signals(program) + program->states +
					  program->inputs + program->outputs);
}

/* The registers that hold states and inputs. */
static inline __u32 hrpinn_fixed_registers(const struct hrpinn_header *program)
{
	return program->states +
	       (program->flags & HRPINN_PROGRAM_INTERPOLATES ? 2 : 1) * program->inputs;
}

/*
 * A machine is one caller's means to run a verified program: its ops, bound to
 * loops chosen for their shapes, and a register file. It keeps no model state
 * between runs, refers to the program, cannot be moved, and serves one thread
 * at a time. @memory is aligned to HRPINN_PROGRAM_ALIGN.
 */
struct hrpinn_machine;

/* A limit on missed patches that is never reached. */
#define HRPINN_ANY_MISSES (~0ULL >> 1)

size_t hrpinn_machine_size(const struct hrpinn_header *program);
struct hrpinn_machine *hrpinn_machine_init(void *memory, const struct hrpinn_header *program);
/* A machine uses its patches at first. Without them, it is as slow as it is outside them. */
void hrpinn_machine_use_patches(struct hrpinn_machine *machine, bool use);

enum hrpinn_fault {
	HRPINN_FAULT_NONE,
	HRPINN_FAULT_STATE, /* a state is, or was about to become, no finite float */
	HRPINN_FAULT_INPUT, /* an input is not finite */
	HRPINN_FAULT_OUTPUT, /* an output is not finite */
};

/* Before the first step, write a row for the state as it is. Cleared once done. */
#define HRPINN_RUN_FIRST_ROW (1 << 0)
/* Before each step and first row, check the trained range and set @out_of_range. */
#define HRPINN_RUN_CHECK_RANGE (1 << 1)

/**
 * struct hrpinn_run - a rollout in progress; each call continues the last
 * @state: one double for each state. After a fault, the last finite state.
 * @inputs: the row of inputs at the present time, followed by later ones. A
 *	step moves on by one row while @input_rows is above 1, so the last row
 *	is held. An interpolating step, and the outputs of a row written after a
 *	step, read the row that the step moves on to. Unused without inputs.
 * @input_rows: rows at @inputs, at least 1
 * @rows: where the next row goes: the states as floats, then the outputs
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
	const float *inputs;
	__u64 input_rows;
	float *rows;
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

/* A run of one step under held @inputs, at less cost. @row may be NULL. A fault changes nothing. */
enum hrpinn_fault hrpinn_machine_step(struct hrpinn_machine *machine, double *state,
				      const float *inputs, float *row);

#endif /* HRPINN_ENGINE_H */
