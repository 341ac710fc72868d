/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the library's own files know about a loop. */
#ifndef HRPINN_LIB_LOOP_H
#define HRPINN_LIB_LOOP_H

#include "runtime/hrpinn_loop.h"
#include "module/engine/period.h"

/*
 * @create sets the loop's configuration, layout and mapping; @destroy undoes as
 * much of that as was done. All that return int do so as the public calls.
 */
struct hrpinn_loop_backend {
	int (*create)(struct hrpinn_loop *loop, struct hrpinn *program);
	void (*destroy)(struct hrpinn_loop *loop);
	int (*start)(struct hrpinn_loop *loop, uint64_t start_ns);
	void (*stop)(struct hrpinn_loop *loop);
	int (*swap)(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		    char cause[HRPINN_CAUSE_SIZE]);
	int (*wait)(struct hrpinn_loop *loop, int timeout_ms);
};

extern const struct hrpinn_loop_backend hrpinn_loop_in_kernel, hrpinn_loop_in_process;

/**
 * struct hrpinn_loop - a loop
 * @backend: runs it
 * @fd: the kernel's descriptor, or -1
 * @thread: the user backend's own, or NULL
 * @shared: the mapping
 * @samples: its ring of samples
 * @rows: its ring of rows
 * @inputs: of the program
 * @samples_written: the writer's count
 * @rows_read: the reader's
 * @row: the reader's copy of the last row
 * @layout: of the mapping
 * @config: as accepted
 */
struct hrpinn_loop {
	const struct hrpinn_loop_backend *backend;
	int fd;
	struct hrpinn_loop_thread *thread;
	struct hrpinn_loop_shared *shared;
	struct hrpinn_ring samples, rows;
	uint32_t inputs;
	uint64_t samples_written;
	uint64_t rows_read;
	struct hrpinn_loop_row *row;
	struct hrpinn_loop_layout layout;
	struct hrpinn_loop_config config;
};

static inline uint32_t hrpinn_loop_end(const struct hrpinn_loop *loop)
{
	/* Pairs with hrpinn_period_end(). */
	return smp_load_acquire(&loop->shared->end);
}

/* Whether a read would give anything but -EAGAIN. */
static inline bool hrpinn_loop_ready(const struct hrpinn_loop *loop)
{
	return hrpinn_ring_count(&loop->rows) > loop->rows_read || hrpinn_loop_end(loop);
}

#endif /* HRPINN_LIB_LOOP_H */
