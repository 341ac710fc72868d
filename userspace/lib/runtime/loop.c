// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The loop's public calls, and the controller's end of the two rings. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/handle.h"
#include "runtime/loop.h"

/* Above the interrupt threads of PREEMPT_RT, which run at 50. */
#define DEFAULT_PRIORITY 80

void hrpinn_loop_defaults(struct hrpinn_loop_config *config)
{
	*config = (struct hrpinn_loop_config){ .cpu = -1, .priority = DEFAULT_PRIORITY };
}

static const struct hrpinn_loop_backend *backend_of(const struct hrpinn *program)
{
	return program->fd >= 0 ? &hrpinn_loop_in_kernel : &hrpinn_loop_in_process;
}

static int set_up(struct hrpinn_loop *loop, struct hrpinn *program)
{
	int ret = loop->backend->create(loop, program);

	if (ret)
		return fail_in(ret, "cannot create the loop");
	hrpinn_period_rings(&loop->config, &loop->layout, loop->shared, &loop->samples,
			    &loop->rows);
	loop->row = calloc(1, loop->layout.row_size);
	return loop->row ? 0 : fail(ENOMEM, "cannot create the loop: %m");
}

struct hrpinn_loop *hrpinn_loop_create(struct hrpinn *program,
				       const struct hrpinn_loop_config *config)
{
	struct hrpinn_loop *loop = calloc(1, sizeof(*loop));
	int ret;

	if (!loop) {
		hrpinn_error_set(ENOMEM, "cannot create the loop: %m");
		return NULL;
	}
	loop->backend = backend_of(program);
	loop->fd = -1;
	loop->inputs = program->header->inputs;
	loop->config = *config;
	ret = set_up(loop, program);
	if (ret) {
		hrpinn_loop_close(loop);
		errno = -ret;
		return NULL;
	}
	return loop;
}

void hrpinn_loop_close(struct hrpinn_loop *loop)
{
	if (!loop)
		return;
	loop->backend->destroy(loop);
	free(loop->row);
	free(loop);
}

const struct hrpinn_loop_config *hrpinn_loop_config(const struct hrpinn_loop *loop)
{
	return &loop->config;
}

const struct hrpinn_loop_layout *hrpinn_loop_layout(const struct hrpinn_loop *loop)
{
	return &loop->layout;
}

const struct hrpinn_loop_shared *hrpinn_loop_status(const struct hrpinn_loop *loop)
{
	return loop->shared;
}

int hrpinn_loop_fd(const struct hrpinn_loop *loop)
{
	return loop->fd >= 0 ? loop->fd : fail(EOPNOTSUPP, "an in-process loop has no descriptor");
}

static int explain_end(const struct hrpinn_loop *loop)
{
	static const char *const causes[] = {
		[HRPINN_END_OVERRUN] = "it fell further behind the clock than its policy allows",
		[HRPINN_END_STALE] = "no new sample came in time",
		[HRPINN_END_SAMPLE] = "an input or a measurement was not finite",
		[HRPINN_END_STATE] = "the next state or output would not have been finite",
		[HRPINN_END_CPU_OFFLINE] = "its CPU went offline",
		[HRPINN_END_SUSPEND] = "the system was suspended",
	};
	uint32_t end = hrpinn_loop_end(loop);

	if (!hrpinn_period_errno(end))
		return 0;
	return fail(hrpinn_period_errno(end), "the loop ended after %" PRIu64 " rows: %s",
		    (uint64_t)hrpinn_ring_count(&loop->rows), causes[end]);
}

static int refusal(int ret, const char *action, const char *cause)
{
	if (!ret)
		return 0;
	if (ret == -ESHUTDOWN)
		cause = "it has ended";
	return fail(-ret, "cannot %s: %s", action, *cause ? cause : strerror(-ret));
}

int hrpinn_loop_start(struct hrpinn_loop *loop, uint64_t start_ns)
{
	int ret;

	if (start_ns > HRPINN_LOOP_MAX_START_NS)
		return refusal(-EINVAL, "start the loop", "the time is beyond 2^62 ns");
	ret = loop->backend->start(loop, start_ns);
	return refusal(ret, "start the loop", ret == -EALREADY ? "it is running" : "");
}

int hrpinn_loop_stop(struct hrpinn_loop *loop)
{
	loop->backend->stop(loop);
	return explain_end(loop);
}

int hrpinn_loop_swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags)
{
	char cause[HRPINN_CAUSE_SIZE] = "";

	if (backend_of(program) != loop->backend)
		return refusal(-EINVAL, "swap the loop's model", "it has the other backend");
	return refusal(loop->backend->swap(loop, program, flags, cause), "swap the loop's model",
		       cause);
}

int hrpinn_loop_wait(struct hrpinn_loop *loop, int timeout_ms)
{
	if (hrpinn_loop_ready(loop))
		return 0;
	return refusal(loop->backend->wait(loop, timeout_ms), "wait for a row", "");
}

static void write_sample(struct hrpinn_loop *loop, uint64_t n, const float *inputs,
			 const float *measurements)
{
	struct hrpinn_loop_sample *sample = hrpinn_ring_claim(&loop->samples, n);

	sample->flags = measurements ? HRPINN_SAMPLE_MEASURED : 0;
	sample->padding = 0;
	hrpinn_ring_copy(sample->values, inputs, loop->inputs);
	if (measurements)
		hrpinn_ring_copy(sample->values + loop->inputs, measurements,
				 loop->config.observer.measurements);
	hrpinn_ring_publish(&loop->samples, n);
}

int64_t hrpinn_loop_write(struct hrpinn_loop *loop, const float *inputs, const float *measurements)
{
	if (loop->config.flags & HRPINN_LOOP_TIMED_SAMPLES)
		return fail(EINVAL, "a loop with timed samples takes hrpinn_loop_write_for()");
	write_sample(loop, ++loop->samples_written, inputs, measurements);
	return (int64_t)loop->samples_written;
}

int hrpinn_loop_write_for(struct hrpinn_loop *loop, uint64_t period, const float *inputs,
			  const float *measurements)
{
	/* Pairs with hrpinn_period_begin(): the loop is done with the slots up to this one. */
	uint64_t passed = smp_load_acquire(&loop->shared->periods);

	if (!(loop->config.flags & HRPINN_LOOP_TIMED_SAMPLES))
		return fail(EINVAL, "hrpinn_loop_write_for() needs HRPINN_LOOP_TIMED_SAMPLES");
	if (period <= passed)
		return -ETIME;
	if (period - passed > loop->config.sample_slots)
		return -EAGAIN;
	write_sample(loop, period, inputs, measurements);
	return 0;
}

static bool copy_row(struct hrpinn_loop *loop, uint64_t n)
{
	const void *slot = hrpinn_ring_slot(&loop->rows, n);

	if (!hrpinn_ring_holds(slot, n))
		return false;
	memcpy(loop->row, slot, loop->rows.size);
	return hrpinn_ring_still_holds(slot, n);
}

/* Reads the oldest unread row that is whole, among the newest @window. */
static int read_row(struct hrpinn_loop *loop, uint64_t window, const struct hrpinn_loop_row **row,
		    uint64_t *lost)
{
	/* Before the count, which is final once there is an end. */
	uint32_t end = hrpinn_loop_end(loop);
	uint64_t count = hrpinn_ring_count(&loop->rows);
	uint64_t left = count > loop->rows_read ? count - loop->rows_read : 0;

	for (left = left < window ? left : window; left; left--) {
		uint64_t n = count - left + 1;

		if (!copy_row(loop, n))
			continue;
		if (lost)
			*lost = n - loop->rows_read - 1;
		loop->rows_read = n;
		WRITE_ONCE(loop->shared->rows_read, n);
		*row = loop->row;
		return 0;
	}
	if (!end)
		return -EAGAIN;
	return explain_end(loop) ?: -ENODATA;
}

int hrpinn_loop_read(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row, uint64_t *lost)
{
	return read_row(loop, loop->config.row_slots, row, lost);
}

int hrpinn_loop_read_newest(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row,
			    uint64_t *lost)
{
	return read_row(loop, 1, row, lost);
}
