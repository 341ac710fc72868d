/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The parts of hrpinnctl selftest. None of them opens a port. */
#ifndef HRPINN_SELFTEST_H
#define HRPINN_SELFTEST_H

#include <sched.h>

#include "hrpinnctl/common/source.h"
#include "runtime/hrpinn_loop.h"

/* A model on both backends, with a start and inputs from which it stays finite. */
struct subject {
	const char *name;
	struct hrpinn_runner *user, *kernel; /* the second is NULL without the module */
	double *start, *inputs;
};

struct selftest {
	struct subject *subject; /* the first is small enough for any loop */
	size_t subjects;
	double seconds; /* for all of it */
	int cpu; /* this thread is pinned there */
	cpu_set_t allowed;
};

/* subjects.c: the built-in models, and then the user's. */
int subjects_open(struct selftest *test, struct strings paths);
int subject_from_text(struct subject *subject, const char *name, const void *text, size_t size);
void subject_release(struct subject *subject);
/* Steps from the start, and leaves the last state in @state. @rows may be NULL. */
int subject_roll(const struct subject *subject, struct hrpinn_runner *runner, uint64_t steps,
		 double *state, double *rows, struct hrpinn_result *result);
/*
 * A loop on the test's CPU that skips what it misses; @rows is 0 for one that never ends. A machine
 * too slow for @period_ns gets a multiple of it.
 */
struct hrpinn_loop *subject_loop(const struct selftest *test, const struct subject *subject,
				 struct hrpinn_runner *runner, enum hrpinn_loop_context context,
				 uint64_t period_ns, uint64_t rows);

/* Each gives 0 and what it saw, for the caller to free, or fails with what was wrong. */
int check_bits(const struct selftest *test, char **seen);
int check_loop_bits(const struct selftest *test, char **seen);
int check_faults(const struct selftest *test, char **seen);
int check_registers(const struct selftest *test, char **seen);

/* timing.c: each adds its part to @report. */
int measure_models(const struct selftest *test, json_t *report);
void measure_clock(json_t *report);
int measure_latency(const struct selftest *test, json_t *report);

#endif /* HRPINN_SELFTEST_H */
