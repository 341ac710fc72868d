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

static int set_up(struct hrpinn_loop *loop, struct hrpinn *program, const double *state,
		  const double *inputs, const char *ports)
{
	const struct hrpinn_header *header = program->header;
	int ret;

	if (ports) {
		loop->ports = hrpinn_ports_file_read(program, &loop->config.observer, ports);
		if (!loop->ports)
			return -errno;
		loop->options.trigger_ns = loop->options.trigger_ns ?: loop->ports->trigger_ns;
	}
	ret = loop->backend->create(loop, program, state, inputs);
	if (ret)
		return fail_in(ret, "cannot create the loop");
	hrpinn_period_rings(&loop->config, &loop->layout, loop->shared, &loop->samples,
			    &loop->rows);
	loop->inputs = header->inputs;
	loop->values = header->states + header->outputs + loop->config.observer.measurements;
	loop->row = calloc(1, loop->layout.row_size);
	if (!loop->row)
		return fail(ENOMEM, "cannot create the loop: %m");
	return hrpinn_loop_tune_like(loop, program);
}

static struct hrpinn_loop *create(struct hrpinn *program, const struct hrpinn_loop_config *config,
				  const struct hrpinn_loop_options *options, const double *state,
				  const double *inputs, const char *ports)
{
	struct hrpinn_loop *loop = calloc(1, sizeof(*loop));
	int ret;

	if (!loop) {
		hrpinn_error_set(ENOMEM, "cannot create the loop: %m");
		return NULL;
	}
	loop->backend = hrpinn_loop_backend_of(program->fd >= 0);
	loop->fd = -1;
	loop->config = *config;
	loop->options = *options;
	ret = set_up(loop, program, state, inputs, ports);
	if (ret) {
		hrpinn_loop_close(loop);
		errno = -ret;
		return NULL;
	}
	return loop;
}

struct hrpinn_loop *hrpinn_loop_create(struct hrpinn *program,
				       const struct hrpinn_loop_config *config)
{
	return create(program, config, &(struct hrpinn_loop_options){}, NULL, NULL, NULL);
}

struct hrpinn_loop *hrpinn_loop_open(struct hrpinn *program,
				     const struct hrpinn_loop_config *config,
				     const struct hrpinn_loop_options *options, const double *state,
				     const double *inputs, const char *ports)
{
	static const double zeros[HRPINN_MAX_INPUTS];
	struct hrpinn_loop_options wanted = options ? *options : (struct hrpinn_loop_options){};
	double start[HRPINN_MAX_STATES];

	wanted.flags |= HRPINN_OPTION_DOUBLES;
	hrpinn_start_state(program, start);
	return create(program, config, &wanted, state ?: start, inputs ?: zeros, ports);
}

void hrpinn_loop_close(struct hrpinn_loop *loop)
{
	if (!loop)
		return;
	loop->backend->destroy(loop);
	hrpinn_ports_file_free(loop->ports);
	hrpinn_tuning_free(loop->tuning);
	free(loop->row);
	free(loop);
}

const struct hrpinn_loop_config *hrpinn_loop_config(const struct hrpinn_loop *loop)
{
	return &loop->config;
}

const struct hrpinn_loop_options *hrpinn_loop_options(const struct hrpinn_loop *loop)
{
	return &loop->options;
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

const char *hrpinn_loop_reason(const struct hrpinn_loop *loop)
{
	static const char *const reasons[] = {
		[HRPINN_REASON_ASKED] = "as asked",
		[HRPINN_REASON_FITS] = "a period fits section_us",
		[HRPINN_REASON_PROCESS] = "the backend is in-process",
		[HRPINN_REASON_ARCHITECTURE] = "on arm64 the interrupt is on request",
		[HRPINN_REASON_PRIVILEGE] = "the interrupt needs CAP_SYS_ADMIN",
		[HRPINN_REASON_PORT] = "a port may sleep",
		[HRPINN_REASON_LENGTH] =
			"in the interrupt, the CPU's periods would not fit section_us",
		[HRPINN_REASON_PREEMPT_RT] = "on PREEMPT_RT the interrupt is on request",
	};
	uint32_t reason = READ_ONCE(loop->shared->reason);

	return reason < sizeof(reasons) / sizeof(*reasons) ? reasons[reason] : "";
}

static const char *cause_of(uint32_t end, bool by_port)
{
	static const char *const causes[] = {
		[HRPINN_END_OVERRUN] = "it fell further behind the clock than its policy allows",
		[HRPINN_END_STALE] = "no new sample came in time",
		[HRPINN_END_SAMPLE] = "an input or a measurement was not finite",
		[HRPINN_END_STATE] = "the next state or output would not have been finite",
		[HRPINN_END_CPU_OFFLINE] = "its CPU went offline",
		[HRPINN_END_SUSPEND] = "the system was suspended",
		[HRPINN_END_REBOOT] = "the system is going down",
		[HRPINN_END_PORT_FAILED] = "the port failed",
		[HRPINN_END_PORT_LIMIT] = "a reading was outside its limits",
		[HRPINN_END_PORT_GONE] = "the port's driver or interface went away",
		[HRPINN_END_TRIGGER] = "the edges come faster than the period",
		[HRPINN_END_HEARTBEAT] = "its owner's heartbeat did not come in time",
		[HRPINN_END_ALARM] = "the alarm went up",
	};

	return end == HRPINN_END_STALE && by_port ? "the port fell silent" : causes[end];
}

/* @port counts from 1, and comes from the mapping. */
static bool has_port(const struct hrpinn_loop *loop, uint32_t port)
{
	return loop->ports && port && port <= loop->ports->count;
}

static int explain_end(const struct hrpinn_loop *loop)
{
	const struct hrpinn_ports_file *ports = loop->ports;
	uint32_t end = hrpinn_loop_end(loop), port = READ_ONCE(loop->shared->end_port);
	uint32_t unsafe = READ_ONCE(loop->shared->unsafe_port);
	int ret = hrpinn_period_errno(end);

	if (has_port(loop, unsafe)) {
		port = unsafe;
		ret = fail(ret ?: EIO, "THE SAFE VALUE COULD NOT BE WRITTEN");
	} else if (ret) {
		ret = fail(ret, "%s", cause_of(end, has_port(loop, port)));
	} else {
		return 0;
	}
	if (has_port(loop, port))
		hrpinn_error_prefix("%s:%u: %s", ports->path, ports->line[port - 1],
				    ports->signal[port - 1]);
	return fail_in(ret, "the loop ended after %" PRIu64 " rows",
		       (uint64_t)hrpinn_ring_count(&loop->rows));
}

int hrpinn_loop_refusal(int ret, const char *action, const char *cause)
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
		return hrpinn_loop_refusal(-EINVAL, "start the loop", "the time is beyond 2^62 ns");
	ret = loop->backend->start(loop, start_ns);
	return hrpinn_loop_refusal(ret, "start the loop", ret == -EALREADY ? "it is running" : "");
}

int hrpinn_loop_stop(struct hrpinn_loop *loop)
{
	loop->backend->stop(loop);
	return explain_end(loop);
}

void hrpinn_loop_beat(struct hrpinn_loop *loop)
{
	__atomic_fetch_add(&loop->shared->heartbeat, 1, __ATOMIC_RELAXED);
}

int hrpinn_loop_wait(struct hrpinn_loop *loop, int timeout_ms)
{
	if (hrpinn_loop_ready(loop))
		return 0;
	return hrpinn_loop_refusal(loop->backend->wait(loop, timeout_ms), "wait for a row", "");
}

static bool takes_doubles(const struct hrpinn_loop *loop)
{
	return loop->options.flags & HRPINN_OPTION_DOUBLES;
}

/* Puts @count values, which are doubles if @wide, into a sample from place @first on. */
static void fill(const struct hrpinn_loop *loop, struct hrpinn_loop_sample *sample, uint32_t first,
		 const void *values, uint32_t count, bool wide)
{
	double *doubles = (void *)sample->values;

	if (wide)
		hrpinn_ring_copy_doubles(doubles + first, values, count);
	else if (takes_doubles(loop))
		hrpinn_widen(doubles + first, values, count);
	else
		hrpinn_ring_copy(sample->values + first, values, count);
}

static int write_sample(struct hrpinn_loop *loop, uint64_t n, const void *inputs,
			const void *measurements, bool wide)
{
	struct hrpinn_loop_sample *sample;

	if (wide && !takes_doubles(loop))
		return fail(EINVAL, "only a loop from hrpinn_loop_open() takes doubles");
	sample = hrpinn_ring_claim(&loop->samples, n);
	sample->flags = measurements ? HRPINN_SAMPLE_MEASURED : 0;
	sample->padding = 0;
	fill(loop, sample, 0, inputs, loop->inputs, wide);
	if (measurements)
		fill(loop, sample, loop->inputs, measurements, loop->config.observer.measurements,
		     wide);
	hrpinn_ring_publish(&loop->samples, sample, n);
	return 0;
}

static int64_t write_newest(struct hrpinn_loop *loop, const void *inputs, const void *measurements,
			    bool wide)
{
	int ret;

	if (loop->config.flags & HRPINN_LOOP_TIMED_SAMPLES)
		return fail(EINVAL, "a loop with timed samples takes hrpinn_loop_write_for()");
	ret = write_sample(loop, loop->samples_written + 1, inputs, measurements, wide);
	return ret ?: (int64_t)++loop->samples_written;
}

static int write_timed(struct hrpinn_loop *loop, uint64_t period, const void *inputs,
		       const void *measurements, bool wide)
{
	/* Pairs with hrpinn_period_begin(): the loop is done with the slots up to this one. */
	uint64_t passed = smp_load_acquire(&loop->shared->periods);

	if (!(loop->config.flags & HRPINN_LOOP_TIMED_SAMPLES))
		return fail(EINVAL, "hrpinn_loop_write_for() needs HRPINN_LOOP_TIMED_SAMPLES");
	if (period <= passed)
		return -ETIME;
	if (period - passed > loop->config.sample_slots)
		return -EAGAIN;
	return write_sample(loop, period, inputs, measurements, wide);
}

int64_t hrpinn_loop_write(struct hrpinn_loop *loop, const float *inputs, const float *measurements)
{
	return write_newest(loop, inputs, measurements, false);
}

int64_t hrpinn_loop_write_double(struct hrpinn_loop *loop, const double *inputs,
				 const double *measurements)
{
	return write_newest(loop, inputs, measurements, true);
}

int hrpinn_loop_write_for(struct hrpinn_loop *loop, uint64_t period, const float *inputs,
			  const float *measurements)
{
	return write_timed(loop, period, inputs, measurements, false);
}

int hrpinn_loop_write_double_for(struct hrpinn_loop *loop, uint64_t period, const double *inputs,
				 const double *measurements)
{
	return write_timed(loop, period, inputs, measurements, true);
}

const double *hrpinn_loop_values(const struct hrpinn_loop *loop)
{
	if (!takes_doubles(loop))
		return NULL;
	return (const void *)((const char *)loop->row + hrpinn_row_doubles(loop->values));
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
