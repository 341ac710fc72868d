/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the BPF programs hand to the tracer. Stamps are CLOCK_MONOTONIC. */
#ifndef HRPINN_RECORD_H
#define HRPINN_RECORD_H

#include "trace/bucket.h"
#include "uapi/hrpinn.h"

#define TRACE_MAX_TALLIES 1024
#define TRACE_LOG_LENGTH 32 /* interrupts that a CPU remembers; a power of two */
#define TRACE_TASK_SIZE 16

#define TRACE_MAX_RECORD 96

/*
 * Where the fields lie in the records of the module's tracepoints. The header before them has 8
 * bytes in most kernels, and 12 in those with the real-time patches before Linux 6.6.
 */
struct record_layout {
	__u32 section_id, steps, start_ns, end_ns;
	__u32 interrupt; /* 0 if the module has no such field */
	__u32 section_size;
	__u32 rollout_id, fault_id, unload_id, keep_id, keep_name;
};

struct tally_key {
	__u32 program, cpu;
};

struct tally {
	__u64 sections, steps, busy_ns, max_ns, rollouts, faults;
	__u64 slow; /* sections over the threshold */
	__u64 count[BUCKETS];
	char task[TRACE_TASK_SIZE]; /* the first that ran the program */
};

enum interrupt_kind {
	INTERRUPT_HARD,
	INTERRUPT_SOFT,
	INTERRUPT_VECTOR
};

/* The tracepoints of x86's own interrupts, numbered here in order from 0. */
#define TRACE_VECTORS(X)  \
	X(local_timer, 0) \
	X(reschedule, 1) X(call_function, 2) X(call_function_single, 3) X(irq_work, 4)

struct interrupt {
	__u64 start_ns, ns;
	__u64 own_ns; /* without the interrupts that landed in this one */
	__u32 kind, number;
};

enum event_kind {
	EVENT_SECTION,
	EVENT_KEEP,
	EVENT_UNLOAD
};

struct event {
	__u32 kind, program;
};

struct keep_event {
	struct event event;
	char name[HRPINN_NAME_SIZE];
};

/* If an interrupt may have landed in the section, its CPU's log follows, in no order. */
struct section_event {
	struct event event;
	__u64 start_ns, end_ns;
	__u32 steps, cpu, pid, slow;
	char task[TRACE_TASK_SIZE];
};

#endif /* HRPINN_RECORD_H */
