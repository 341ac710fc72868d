/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn: step a program periodically, as a simulator or an observer.
 *
 * A program of the kernel backend runs in a kernel thread, one of the user
 * backend in a thread of this process. "uapi/hrpinn_loop.h" explains the
 * structures. Writing and reading neither allocate, lock nor enter the kernel.
 * One thread may write, another read and wait, and a third swap, all at once.
 */
#ifndef HRPINN_LOOP_H
#define HRPINN_LOOP_H

#include "hrpinn.h"
#include "uapi/hrpinn_loop.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hrpinn_loop;

/*
 * The model's own period on the caller's last CPU at priority 80, from a state of
 * zeros. The user backend also takes priority 0, for an ordinary thread.
 */
void hrpinn_loop_defaults(struct hrpinn_loop_config *config);

/* Reads what "hrpinnctl linearize -o" wrote, and checks its names against @program's. */
int hrpinn_loop_read_observer(const struct hrpinn *program, const char *path,
			      struct hrpinn_loop_observer *observer);

/*
 * Gives a loop that has not started, to free with hrpinn_loop_close(). @program
 * may be closed afterwards.
 */
struct hrpinn_loop *hrpinn_loop_create(struct hrpinn *program,
				       const struct hrpinn_loop_config *config);
void hrpinn_loop_close(struct hrpinn_loop *loop);

/* These belong to the loop. The configuration has its defaults filled in. */
const struct hrpinn_loop_config *hrpinn_loop_config(const struct hrpinn_loop *loop);
const struct hrpinn_loop_layout *hrpinn_loop_layout(const struct hrpinn_loop *loop);
/* Counts, statistics and the end, as they change. */
const struct hrpinn_loop_shared *hrpinn_loop_status(const struct hrpinn_loop *loop);

/* Period 1 is due at @start_ns by CLOCK_MONOTONIC; 0 stands for a period from now. */
int hrpinn_loop_start(struct hrpinn_loop *loop, uint64_t start_ns);
/* Ends the loop and waits for its thread. Fails as hrpinn_loop_read() after a fault. */
int hrpinn_loop_stop(struct hrpinn_loop *loop);

/*
 * Makes a running loop go on with @program, of the same backend, from its next period,
 * and waits for that. @flags is 0 or HRPINN_LOOP_ANY_PERIOD. After a failure nothing changed.
 */
int hrpinn_loop_swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags);

/*
 * Publishes a sample and returns its sequence number, which rows echo, or a
 * negative errno. @measurements may be NULL, for inputs alone.
 */
int64_t hrpinn_loop_write(struct hrpinn_loop *loop, const float *inputs, const float *measurements);

/*
 * With HRPINN_LOOP_TIMED_SAMPLES: publishes the sample of @period. Gives -EAGAIN
 * while that is more than sample_slots ahead, and -ETIME once it has passed;
 * neither leaves a message.
 */
int hrpinn_loop_write_for(struct hrpinn_loop *loop, uint64_t period, const float *inputs,
			  const float *measurements);

/*
 * Gives the oldest unread row, which lasts until the next read. @lost, unless
 * NULL, is how many rows before it will never be read. With no row it gives,
 * without a message, -EAGAIN or, if the loop ended well, -ENODATA. After the
 * last row before a fault it gives -ETIME for an overrun, -ESTALE, -EDOM for a
 * sample, -ERANGE for a state, -ENODEV for the CPU or -ECANCELED for a suspend.
 */
int hrpinn_loop_read(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row, uint64_t *lost);
/* The same for the newest row; the unread ones before it count as lost. */
int hrpinn_loop_read_newest(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row,
			    uint64_t *lost);

/*
 * Sleeps until there is a row to read or the loop has ended. Fails with -EINTR, or
 * with -ETIMEDOUT after @timeout_ms unless that is negative.
 */
int hrpinn_loop_wait(struct hrpinn_loop *loop, int timeout_ms);
/* For a poll() of the caller's own; -EOPNOTSUPP with the user backend. Do not close it. */
int hrpinn_loop_fd(const struct hrpinn_loop *loop);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_LOOP_H */
