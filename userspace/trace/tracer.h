/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Watches the module's tracepoints through BPF. */
#ifndef HRPINN_TRACER_H
#define HRPINN_TRACER_H

#include "support/base.h"
#include "trace/record.h"

struct traced_section {
	struct section_event event;
	struct interrupt interrupt[TRACE_LOG_LENGTH]; /* that landed in it, earliest first */
	int interrupts; /* if TRACE_LOG_LENGTH, there may have been earlier ones */
};

struct tracer_options {
	uint32_t program; /* the one to watch, or 0 for all */
	uint64_t threshold_ns; /* a longer section is slow; 0 for none */
	bool every_section; /* @on_section gets more than the slow ones */
	bool verbose; /* libbpf speaks on stderr */
	size_t buffer_size; /* bytes; a power of two, and whole pages */
	void (*on_section)(void *context, const struct traced_section *section);
	void *context;
};

struct traced_program {
	uint32_t id;
	char name[HRPINN_NAME_SIZE]; /* empty unless it was kept */
	bool unloaded;
	struct tally *tally; /* of all CPUs, as of tracer_collect(); NULL if it has not run */
};

struct tracer_losses {
	uint64_t dropped; /* the buffer was full */
	uint64_t untallied; /* the table of programs was full */
	uint64_t missed; /* the kernel skipped a BPF program; Linux 6.7 and later count these */
};

struct tracer;

struct tracer *tracer_open(const struct tracer_options *options);
void tracer_close(struct tracer *tracer);

/* Waits for up to @timeout_ms, or for a signal, and passes the sections so far on. */
int tracer_poll(struct tracer *tracer, int timeout_ms);
/* Ends the counting, and passes the last sections on. */
int tracer_stop(struct tracer *tracer);

/* Brings the tallies up to date. The programs, by rising id, last until the next call or poll. */
const struct traced_program *tracer_collect(struct tracer *tracer, size_t *count);
/* Its name, or "#" and its id. The caller frees it. */
char *tracer_program_name(const struct tracer *tracer, uint32_t id);
/* As "riscv-timer" or "softirq RCU". It belongs to the tracer. */
const char *tracer_interrupt_name(struct tracer *tracer, const struct interrupt *interrupt);
struct tracer_losses tracer_losses(const struct tracer *tracer);

#endif /* HRPINN_TRACER_H */
