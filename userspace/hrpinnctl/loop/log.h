/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A loop's rows as CSV, and the summary of its timing. */
#ifndef HRPINN_LOOP_LOG_H
#define HRPINN_LOOP_LOG_H

#include "hrpinnctl/common/rows.h"
#include "hrpinnctl/histogram.h"
#include "runtime/hrpinn_loop.h"

/* The caller sets the first four, and leaves the rest zero. */
struct loop_log {
	const struct hrpinn_runner *runner;
	const struct hrpinn_loop *loop;
	bool writes; /* the loop has actuators */
	uint64_t every;
	struct table_writer writer;
	struct time_axis axis;
	uint64_t lost;
	uint64_t first_period, first_ns, last_period, last_ns;
	struct histogram wakeup, step, write;
};

/* By enum hrpinn_loop_context, and ending in NULL. */
extern const char *const loop_contexts[];

/* Prints the header. The model's time begins at @start. */
void loop_log_start(struct loop_log *log, double start);
/* For the row that was last read. */
void loop_log_row(struct loop_log *log, const struct hrpinn_loop_row *row, uint64_t lost);
/* The mean time from one period to the next, in seconds; 0 before there are two. */
double loop_log_interval(const struct loop_log *log);
/* On stderr, once the loop has ended. */
void loop_log_summarise(const struct loop_log *log, bool json);

#endif /* HRPINN_LOOP_LOG_H */
