/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/hrpinn. A descriptor is bound once to a program, by
 * HRPINN_IOC_LOAD or HRPINN_IOC_OPEN, and then runs it. Pointers travel as
 * 64-bit integers. Padding and unknown flags must be zero.
 */
#ifndef _UAPI_HRPINN_H
#define _UAPI_HRPINN_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "hrpinn_program.h"

#define HRPINN_DEVICE "/dev/hrpinn"
#define HRPINN_ABI_VERSION 1

#define HRPINN_NAME_SIZE 64
#define HRPINN_CAUSE_SIZE 128
#define HRPINN_MAX_KEPT 256 /* named programs of one user */
#define HRPINN_MAX_STEPS (1ULL << 48) /* of one call, over all its trajectories */
#define HRPINN_MAX_TRAJECTORIES (1 << 24)

/**
 * struct hrpinn_ioc_version - what the module speaks; this never changes
 * @abi: HRPINN_ABI_VERSION
 * @program: HRPINN_PROGRAM_VERSION; HRPINN_IOC_NEWEST gives the newest format instead
 */
struct hrpinn_ioc_version {
	__u32 abi;
	__u32 program;
};

/**
 * struct hrpinn_ioc_load - verify an image and bind the descriptor to it
 * @image: the image
 * @size: its size in bytes
 * @op: out: the op that the verifier refused, or -1
 * @padding: must be zero
 * @cause: out: why the verifier refused the image; otherwise left as it was
 */
struct hrpinn_ioc_load {
	__aligned_u64 image;
	__aligned_u64 size;
	__s32 op;
	__u32 padding;
	char cause[HRPINN_CAUSE_SIZE];
};

/* HRPINN_IOC_KEEP may take the name from another program of the same user. */
#define HRPINN_NAME_REPLACE (1 << 0)

/**
 * struct hrpinn_ioc_name - the name of a kept program
 * @name: NUL-terminated; ASCII letters, digits and "_", and after the first
 *	character also ".", "+" and "-"
 * @flags: HRPINN_NAME_*
 * @padding: must be zero
 */
struct hrpinn_ioc_name {
	char name[HRPINN_NAME_SIZE];
	__u32 flags;
	__u32 padding;
};

/**
 * struct hrpinn_ioc_info - a loaded program
 * @id: unique among loaded programs, and never 0. HRPINN_IOC_NEXT reads it and
 *	describes the kept program with the lowest id above it.
 * @owner: the user who loaded it
 * @cost: worst-case U74 cycles of each entry, as the verifier estimates them
 * @native: 1 if it runs as native code, and else 0
 * @name: empty unless the program is kept
 * @header: the start of its image
 */
struct hrpinn_ioc_info {
	__u32 id;
	__u32 owner;
	__u32 cost[HRPINN_ENTRIES];
	union {
		__u32 native;
		__u32 padding; /* its first name */
	};
	char name[HRPINN_NAME_SIZE];
	struct hrpinn_header header;
};

/**
 * struct hrpinn_ioc_read - copy out the start of the bound program's image
 * @image: where to
 * @size: how many bytes, at most the image's size
 */
struct hrpinn_ioc_read {
	__aligned_u64 image;
	__aligned_u64 size;
};

/**
 * struct hrpinn_ioc_step - one step, in one section, under held inputs
 * @state: a double for each state; replaced if the step succeeds
 * @inputs: a float for each input
 * @outputs: receives a float for each output, for the new state or, under
 *	HRPINN_PROGRAM_OUTPUTS_FIRST, for the old one; may be 0
 * @stamps: receives two __u64, the section's start and end in nanoseconds of
 *	CLOCK_MONOTONIC; may be 0, since the clock can cost more than the step
 *
 * With HRPINN_IOC_STEP_DOUBLE the inputs and outputs are doubles.
 */
struct hrpinn_ioc_step {
	__aligned_u64 state;
	__aligned_u64 inputs;
	__aligned_u64 outputs;
	__aligned_u64 stamps;
};

/* Before the first step, write a row for the starting state. */
#define HRPINN_PLAN_FIRST_ROW (1 << 0)
/* Report whether the network left its trained range. */
#define HRPINN_PLAN_CHECK_RANGE (1 << 1)
/* Count the cycles and instructions spent in sections, where the hardware can. */
#define HRPINN_PLAN_COUNT_CYCLES (1 << 2)
/* Mask interrupts during each section. Needs CAP_SYS_ADMIN. */
#define HRPINN_PLAN_MASK_IRQS (1 << 3)
/* The inputs and rows are doubles. */
#define HRPINN_PLAN_DOUBLES (1 << 8)
/* Go on from the descriptor's hidden values and delay lines. For a single trajectory. */
#define HRPINN_PLAN_CONTINUE (1 << 9)

/**
 * struct hrpinn_ioc_plan - a trajectory to compute
 * @state: a double for each state, to start from
 * @steps: how many steps to take
 * @inputs: rows of a float for each input. Row k holds the inputs at step k,
 *	and the last row is held from there on.
 * @input_rows: their number; at least 1 if the program has inputs
 * @rows: receives rows of floats: the states, then the outputs
 * @every: a row is written after each @every-th step; 0 for none
 * @flags: HRPINN_PLAN_*
 * @padding: must be zero
 */
struct hrpinn_ioc_plan {
	__aligned_u64 state;
	__aligned_u64 steps;
	__aligned_u64 inputs;
	__aligned_u64 input_rows;
	__aligned_u64 rows;
	__aligned_u64 every;
	__u32 flags;
	__u32 padding;
};

/* The network left its trained range. */
#define HRPINN_REPORT_OUT_OF_RANGE (1 << 0)
/* Cycles and instructions were asked for, but some section could not be counted. */
#define HRPINN_REPORT_UNCOUNTED (1 << 1)

/**
 * struct hrpinn_ioc_report - what a call did
 * @steps: completed
 * @rows: written
 * @trajectories: ended, at their last step or by a fault
 * @faults: trajectories ended by a fault
 * @sections: stretches without preemption
 * @start_ns: when the first section began, by CLOCK_MONOTONIC
 * @end_ns: when the last one ended
 * @busy_ns: the sum of their lengths
 * @max_section_ns: the longest
 * @cycles: spent in sections; 0 unless all were counted
 * @instructions: likewise
 * @flags: HRPINN_REPORT_*
 * @padding: must be zero
 *
 * A call starts from a report of zeros. Repeated with the report that a signal
 * left behind, it goes on from where it stopped.
 */
struct hrpinn_ioc_report {
	__aligned_u64 steps;
	__aligned_u64 rows;
	__aligned_u64 trajectories;
	__aligned_u64 faults;
	__aligned_u64 sections;
	__aligned_u64 start_ns;
	__aligned_u64 end_ns;
	__aligned_u64 busy_ns;
	__aligned_u64 max_section_ns;
	__aligned_u64 cycles;
	__aligned_u64 instructions;
	__u32 flags;
	__u32 padding;
};

/**
 * struct hrpinn_ioc_rollout - one trajectory of any length
 * @plan: the trajectory; its state is replaced by the last finite one
 * @report: in and out
 */
struct hrpinn_ioc_rollout {
	struct hrpinn_ioc_plan plan;
	struct hrpinn_ioc_report report;
};

/**
 * struct hrpinn_ioc_outcome - how one trajectory of a batch ended
 * @steps: completed
 * @rows: written; the rest of its rows are left as they were
 * @error: 0, ERANGE if the next step left the finite numbers, or EDOM if the
 *	starting state or an input was not finite
 * @out_of_range: 1 if the network left its trained range, else 0
 */
struct hrpinn_ioc_outcome {
	__aligned_u64 steps;
	__aligned_u64 rows;
	__u32 error;
	__u32 out_of_range;
};

/**
 * struct hrpinn_ioc_batch - several trajectories from one state
 * @plan: the first one; the inputs and rows of the others follow its own
 * @count: their number
 * @finals: receives the last finite state of each, as doubles; may be 0
 * @outcomes: receives a struct hrpinn_ioc_outcome for each; may be 0
 * @report: in and out
 *
 * A fault ends only its own trajectory. The call then fails with ERANGE, after
 * finishing the others, only if @outcomes is 0.
 */
struct hrpinn_ioc_batch {
	struct hrpinn_ioc_plan plan;
	__aligned_u64 count;
	__aligned_u64 finals;
	__aligned_u64 outcomes;
	struct hrpinn_ioc_report report;
};

/**
 * struct hrpinn_setting - a new value for a tunable parameter
 * @index: its number among the program's tunables
 * @padding: must be zero
 * @value: the bits of a finite double within its bounds
 */
struct hrpinn_setting {
	__u32 index;
	__u32 padding;
	__aligned_u64 value;
};

/**
 * struct hrpinn_ioc_tune - set tunable parameters for this descriptor: all of them, or none
 * @settings: an array of struct hrpinn_setting
 * @count: its length, at most HRPINN_MAX_TUNABLES
 * @padding: must be zero
 */
struct hrpinn_ioc_tune {
	__aligned_u64 settings;
	__u32 count;
	__u32 padding;
};

/* Numbers 0x20 to 0x2f belong to the periodic loop. */
#define HRPINN_IOC_MAGIC 0xbb

#define HRPINN_IOC_VERSION _IOR(HRPINN_IOC_MAGIC, 0x00, struct hrpinn_ioc_version)
#define HRPINN_IOC_LOAD _IOWR(HRPINN_IOC_MAGIC, 0x01, struct hrpinn_ioc_load)
#define HRPINN_IOC_OPEN _IOW(HRPINN_IOC_MAGIC, 0x02, struct hrpinn_ioc_name)
#define HRPINN_IOC_KEEP _IOW(HRPINN_IOC_MAGIC, 0x03, struct hrpinn_ioc_name)
#define HRPINN_IOC_UNLOAD _IOW(HRPINN_IOC_MAGIC, 0x04, struct hrpinn_ioc_name)
#define HRPINN_IOC_INFO _IOR(HRPINN_IOC_MAGIC, 0x05, struct hrpinn_ioc_info)
#define HRPINN_IOC_NEXT _IOWR(HRPINN_IOC_MAGIC, 0x06, struct hrpinn_ioc_info)
#define HRPINN_IOC_READ _IOW(HRPINN_IOC_MAGIC, 0x07, struct hrpinn_ioc_read)
#define HRPINN_IOC_NEWEST _IOR(HRPINN_IOC_MAGIC, 0x08, struct hrpinn_ioc_version)
#define HRPINN_IOC_STEP _IOW(HRPINN_IOC_MAGIC, 0x10, struct hrpinn_ioc_step)
#define HRPINN_IOC_ROLLOUT _IOWR(HRPINN_IOC_MAGIC, 0x11, struct hrpinn_ioc_rollout)
#define HRPINN_IOC_BATCH _IOWR(HRPINN_IOC_MAGIC, 0x12, struct hrpinn_ioc_batch)
#define HRPINN_IOC_STEP_DOUBLE _IOW(HRPINN_IOC_MAGIC, 0x13, struct hrpinn_ioc_step)
#define HRPINN_IOC_TUNE _IOW(HRPINN_IOC_MAGIC, 0x14, struct hrpinn_ioc_tune)
/* The next step is the first of a trajectory: see HRPINN_PLAN_CONTINUE. */
#define HRPINN_IOC_RESET _IO(HRPINN_IOC_MAGIC, 0x15)

#endif /* _UAPI_HRPINN_H */
