// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "support/host/host.h"
#include "hrpinnctl/common/cli.h"
#include "hrpinnctl/energy/monitor.h"
#include "runtime/hrpinn.h"

#define WATCH_NS 500000000ull

struct monitor {
	struct sensor *sensor;
	uint64_t period_ns;
	int cpu;
	pthread_t thread;
	pthread_cond_t wake;

	pthread_mutex_t lock; /* over all that follows */
	bool stopping;
	const char *label; /* NULL between windows */
	uint64_t began_ns;
	double done, total;
	double min_hz, max_hz;
	struct sample *samples;
	size_t count, taken;
	char *failure; /* the sensor's latest */
};

static void watch_frequency(struct monitor *monitor)
{
	double hz = host_frequency(monitor->cpu);

	monitor->min_hz = fmin(monitor->min_hz, hz);
	monitor->max_hz = fmax(monitor->max_hz, hz);
}

static void watch(struct monitor *monitor, uint64_t now)
{
	double done = monitor->done + (double)(now - MIN(monitor->began_ns, now)) / 1e9;

	watch_frequency(monitor);
	cli_progress(done / monitor->total, "%.0f s left: %s", fmax(monitor->total - done, 0),
		     monitor->label);
}

/* A read that fails now and then, as on a noisy bus, only leaves a sample out. */
static void take_sample(struct monitor *monitor)
{
	struct sample sample;
	int ret;

	pthread_mutex_unlock(&monitor->lock);
	ret = sensor_read(monitor->sensor, &sample);
	pthread_mutex_lock(&monitor->lock);
	if (!ret && monitor->taken++ >= RECORDING_MAX_SAMPLES)
		ret = fail(EFBIG, "took %d samples, the limit; lower --rate",
			   RECORDING_MAX_SAMPLES);
	if (ret) {
		free(monitor->failure);
		monitor->failure = xstrdup(hrpinn_error());
	} else {
		*APPEND(monitor->samples, monitor->count) = sample;
	}
}

/*
 * At a fixed rate every sample could fall on the same part of a periodic load. Random intervals
 * visit all its phases alike; and with no slack, the timer does not wait to share a loop's tick.
 */
static void *run(void *context)
{
	struct monitor *monitor = context;
	uint64_t due = host_clock_ns(CLOCK_MONOTONIC), watched = 0;
	struct rng rng = rng_seed(due, 0);

	prctl(PR_SET_TIMERSLACK, 1);
	pthread_mutex_lock(&monitor->lock);
	while (!monitor->stopping) {
		uint64_t interval =
			(uint64_t)((double)monitor->period_ns * rng_uniform(&rng, 0.75, 1.25));
		struct timespec until;

		if (monitor->sensor)
			take_sample(monitor);
		if (monitor->label && due - watched >= WATCH_NS) {
			watch(monitor, due);
			watched = due;
		}
		due += interval;
		if (due < host_clock_ns(CLOCK_MONOTONIC))
			due = host_clock_ns(CLOCK_MONOTONIC) + interval;
		until = (struct timespec){ (time_t)(due / 1000000000), (long)(due % 1000000000) };
		if (!monitor->stopping)
			pthread_cond_clockwait(&monitor->wake, &monitor->lock, CLOCK_MONOTONIC,
					       &until);
	}
	pthread_mutex_unlock(&monitor->lock);
	return NULL;
}

struct monitor *monitor_start(struct sensor *sensor, double rate, int cpu, const cpu_set_t *allowed)
{
	struct monitor *monitor = NEW(struct monitor, 1);
	cpu_set_t others = *allowed;
	pthread_attr_t attributes;
	sigset_t all;
	int error;

	*monitor = (struct monitor){ .sensor = sensor,
				     .period_ns = sensor ? (uint64_t)(1e9 / rate) : WATCH_NS,
				     .cpu = cpu,
				     .wake = PTHREAD_COND_INITIALIZER,
				     .lock = PTHREAD_MUTEX_INITIALIZER };
	CPU_CLR(cpu, &others);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setaffinity_np(&attributes, sizeof(others),
				    CPU_COUNT(&others) ? &others : allowed);
	error = pthread_create(&monitor->thread, &attributes, run, monitor);
	pthread_attr_destroy(&attributes);
	if (!error)
		return monitor;
	free(monitor);
	hrpinn_error_set(error, "cannot start a thread: %m");
	return NULL;
}

void monitor_stop(struct monitor *monitor)
{
	pthread_mutex_lock(&monitor->lock);
	monitor->stopping = true;
	pthread_cond_signal(&monitor->wake);
	pthread_mutex_unlock(&monitor->lock);
	pthread_join(monitor->thread, NULL);
	free(monitor->samples);
	free(monitor->failure);
	free(monitor);
}

void monitor_begin(struct monitor *monitor, const char *label, double done, double total)
{
	pthread_mutex_lock(&monitor->lock);
	monitor->label = label;
	monitor->began_ns = host_clock_ns(CLOCK_MONOTONIC);
	monitor->done = done;
	monitor->total = total;
	monitor->min_hz = NAN;
	monitor->max_hz = NAN;
	pthread_mutex_unlock(&monitor->lock);
}

void monitor_end(struct monitor *monitor, struct window *window)
{
	pthread_mutex_lock(&monitor->lock);
	watch_frequency(monitor);
	window->min_hz = monitor->min_hz;
	window->max_hz = monitor->max_hz;
	monitor->label = NULL;
	cli_progress_end();
	pthread_mutex_unlock(&monitor->lock);
	window->celsius = host_temperature();
}

int monitor_flush(struct monitor *monitor, FILE *stream, const char *path)
{
	struct sample *samples __autofree = NULL;
	char *failure __autofree = NULL;
	size_t count;

	pthread_mutex_lock(&monitor->lock);
	samples = monitor->samples;
	count = monitor->count;
	failure = monitor->failure;
	monitor->samples = NULL;
	monitor->count = 0;
	monitor->failure = NULL;
	pthread_mutex_unlock(&monitor->lock);
	if (failure && !count)
		return fail(EIO, "%s", failure);
	if (failure)
		cli_note("some samples are missing: %s", failure);
	return recording_write_samples(stream, path, samples, count);
}
