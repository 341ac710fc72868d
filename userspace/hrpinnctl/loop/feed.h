/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the command gives a running loop: its samples, and the changes that the user asks for. */
#ifndef HRPINN_LOOP_FEED_H
#define HRPINN_LOOP_FEED_H

#include "hrpinnctl/common/scenario.h"
#include "runtime/hrpinn_loop.h"

/**
 * struct loop_feed - the caller sets the first five, and leaves the rest zero
 * @runner: the loop's
 * @loop: with timed samples
 * @scenario: its inputs, and its measurements if it has any
 * @ported: for each input, whether a port gives it
 * @live: lines of NAME=VALUE are to be read from stdin
 * @next: the first period that has no sample yet
 * @length: of @line
 * @line: as much of one as has come
 */
struct loop_feed {
	const struct hrpinn_runner *runner;
	struct hrpinn_loop *loop;
	struct scenario *scenario;
	const bool *ported;
	bool live;
	uint64_t next;
	size_t length;
	char line[4096];
};

/* Fills the ring of samples. */
void loop_feed_samples(struct loop_feed *feed);
/* Carries out the lines that have come, without waiting. A bad one is noted, and changes nothing. */
void loop_feed_changes(struct loop_feed *feed);

#endif /* HRPINN_LOOP_FEED_H */
