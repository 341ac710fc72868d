/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A loop's rows as CSV, and the summary of its timing. */
#ifndef HRPINN_LOOP_LOG_H
#define HRPINN_LOOP_LOG_H

#include "hrpinnctl/histogram.h"
#include "hrpinnctl/replay.h"
#include "hrpinnctl/trajectory.h"

struct loop_log {
	const struct runner *runner;
	const struct hrpinn_loop *loop;
	struct timeline timeline;
	uint64_t lost;
	struct histogram wakeup, step;
};

/* Prints the header. */
void loop_log_start(struct loop_log *log, const struct replay *replay,
		    const struct hrpinn_loop *loop);
void loop_log_row(struct loop_log *log, const struct hrpinn_loop_row *row, uint64_t lost);
/* On stderr, once the loop has ended. */
void loop_log_summarise(const struct loop_log *log, bool json);

#endif /* HRPINN_LOOP_LOG_H */
