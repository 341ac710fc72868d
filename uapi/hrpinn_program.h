/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The program format: what the compiler emits and the kernel verifies and runs.
 *
 * An image is little-endian and holds, in this order: the header, one signal
 * for each state, input and output, the ops, and the data that ops refer to.
 * Offsets count bytes from the start of the image. Reals are IEEE 754; those
 * that code without a floating-point unit handles are declared as their bits.
 *
 * Ops work on one file of float registers, which starts with the states, the
 * inputs at the start of the step, the inputs at its end (only with
 * HRPINN_PROGRAM_INTERPOLATES) and the constants. The states are carried in
 * double precision; their registers hold the nearest floats.
 */
#ifndef _UAPI_HRPINN_PROGRAM_H
#define _UAPI_HRPINN_PROGRAM_H

#include <linux/types.h>

#define HRPINN_PROGRAM_MAGIC 0x47505248 /* "HRPG" */
#define HRPINN_PROGRAM_VERSION 1

#define HRPINN_MAX_STATES 32
#define HRPINN_MAX_INPUTS 256 /* a bare network's; a plant has at most 16 */
#define HRPINN_MAX_OUTPUTS 256
#define HRPINN_MAX_WIDTH 256 /* inputs or outputs of one op */
#define HRPINN_MAX_REGISTERS 16384
#define HRPINN_MAX_OPS 16384
#define HRPINN_MAX_PROGRAM_SIZE (64 << 20)
#define HRPINN_MAX_COST 1500000 /* estimated U74 cycles for a step and its outputs */
#define HRPINN_SIGNAL_NAME_SIZE 32
#define HRPINN_SUMMARY_SIZE 64

/* Images start on a cache line, so that a table can keep a record within one. */
#define HRPINN_PROGRAM_ALIGN 64

/* A step reads the inputs at both of its ends. */
#define HRPINN_PROGRAM_INTERPOLATES (1 << 0)
/* Some output depends directly on an input. */
#define HRPINN_PROGRAM_FEEDTHROUGH (1 << 1)

/**
 * enum hrpinn_entry - the op lists of a program, in the order they are stored
 * @HRPINN_ENTRY_STEP: advances the states
 * @HRPINN_ENTRY_OUTPUT: computes the outputs from the states and inputs
 * @HRPINN_ENTRY_RANGE: leaves a positive number in the range register if the
 *	network's inputs are outside those it was trained on; may be empty
 * @HRPINN_ENTRIES: their number
 */
enum hrpinn_entry {
	HRPINN_ENTRY_STEP,
	HRPINN_ENTRY_OUTPUT,
	HRPINN_ENTRY_RANGE,
	HRPINN_ENTRIES
};

/**
 * struct hrpinn_header - the start of an image
 * @magic: HRPINN_PROGRAM_MAGIC
 * @version: HRPINN_PROGRAM_VERSION
 * @size: of the whole image
 * @flags: HRPINN_PROGRAM_*
 * @step: the time step in seconds, as the bits of a double; 0 without states
 * @step_ns: the same, rounded to nanoseconds
 * @states: number of states; 0 for a bare network
 * @inputs: number of inputs
 * @outputs: number of outputs
 * @constants: number of constant registers
 * @constant_data: offset of their values
 * @registers: size of the register file
 * @output_register: the first of @outputs consecutive result registers
 * @range_register: the result of HRPINN_ENTRY_RANGE
 * @ops: number of ops in each entry
 * @parameters: of the model; only shown
 * @error: the compiler's measured error, as the bits of a float; only shown
 * @padding: must be zero
 * @summary: the network's shape in printable ASCII, NUL-padded; only shown
 */
struct hrpinn_header {
	__u32 magic;
	__u32 version;
	__u32 size;
	__u32 flags;
	__aligned_u64 step;
	__aligned_u64 step_ns;
	__u32 states;
	__u32 inputs;
	__u32 outputs;
	__u32 constants;
	__u32 constant_data;
	__u32 registers;
	__u32 output_register;
	__u32 range_register;
	__u32 ops[HRPINN_ENTRIES];
	__u32 parameters;
	__u32 error;
	__u32 padding[3];
	char summary[HRPINN_SUMMARY_SIZE];
};

/* The signal stays within [low, high]. */
#define HRPINN_SIGNAL_BOUNDED (1 << 0)
/* The signal wraps around into [low, high), as an angle does. */
#define HRPINN_SIGNAL_WRAPS (1 << 1)

/**
 * struct hrpinn_signal - a state, an input or an output
 * @name: NUL-padded and NUL-terminated, without control characters
 * @low: lower limit, as the bits of a double; may be infinite if only bounded
 * @high: upper limit, likewise
 * @flags: at most one of HRPINN_SIGNAL_*
 * @padding: must be zero
 */
struct hrpinn_signal {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	__aligned_u64 low;
	__aligned_u64 high;
	__u32 flags;
	__u32 padding;
};

#endif /* _UAPI_HRPINN_PROGRAM_H */
