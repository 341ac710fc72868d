// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a step, a look at the clock and a loop's wake-up take on this machine. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hrpinnctl/histogram.h"
#include "hrpinnctl/selftest/selftest.h"
#include "support/host/host.h"

#define STEPS 200
#define CLOCK_READS 20000
#define PERIOD_NS 1000000
#define DRAIN_US 100000
#define CHURNED_BYTES (4 << 20) /* twice the U74's second-level cache */

/* Shares of the whole test's time. */
#define MODELS_SHARE 0.15
#define LATENCY_SHARE 0.75

static double seconds_now(void)
{
	return (double)host_clock_ns(CLOCK_MONOTONIC) / 1e9;
}

/* The medians of many short rollouts. */
static int time_steps(const struct subject *subject, struct hrpinn_runner *runner, double seconds,
		      double *ns, double *cycles)
{
	double *state __autofree = NEW(double, hrpinn_runner_info(runner)->states);
	double *times __autofree = NULL, *counts __autofree = NULL, end = seconds_now() + seconds;
	size_t timed = 0, counted = 0;

	do {
		struct hrpinn_result result = {};
		int ret = subject_roll(subject, runner, STEPS, state, NULL, &result);

		if (ret && (ret != -ERANGE || !result.steps))
			return fail_in(ret, "%s", subject->name);
		*APPEND(times, timed) = (double)result.busy_ns / (double)result.steps;
		if (result.counted)
			*APPEND(counts, counted) = (double)result.cycles / (double)result.steps;
	} while (seconds_now() < end && !cli_interrupted());
	*ns = median(times, timed);
	*cycles = median(counts, counted);
	return 0;
}

/* FNV-1a of the last state, which must be the same on every machine. */
static json_t *checksum(const struct subject *subject)
{
	size_t states = hrpinn_runner_info(subject->user)->states;
	double *state __autofree = NEW(double, states);
	uint32_t hash = 0x811c9dc5;

	subject_roll(subject, subject->user, STEPS, state, NULL, NULL);
	for (size_t i = 0; i < states * sizeof(*state); i++)
		hash = (hash ^ ((const uint8_t *)state)[i]) * 0x01000193;
	return json_sprintf("%08x", hash);
}

int measure_models(const struct selftest *test, json_t *report)
{
	double seconds = test->seconds * MODELS_SHARE / 2 / (double)test->subjects;
	json_t *table = json_array();
	int ret = 0;

	json_object_set_new(report, "models", table);
	for (size_t i = 0; i < test->subjects && !ret && !cli_interrupted(); i++) {
		const struct subject *subject = &test->subject[i];
		double user = NAN, kernel = NAN, cycles = NAN;
		json_t *row = json_pack("{so}", "model", report_text(subject->name));

		cli_progress(-1, "timing %s", subject->name);
		ret = time_steps(subject, subject->user, seconds, &user, &cycles);
		if (!ret && subject->kernel)
			ret = time_steps(subject, subject->kernel, seconds, &kernel, &cycles);
		report_add_count(row, "estimated_u74_cycles",
				 hrpinn_runner_info(subject->user)->cost);
		report_add_number(row, "counted_cycles", rint(cycles));
		report_add_number(row, "cycles_by_time",
				  rint((isnan(kernel) ? user : kernel) * host_frequency(test->cpu) /
				       1e9));
		report_add_number(row, "kernel_ns", kernel);
		report_add_number(row, "user_ns", user);
		json_object_set_new(row, "checksum", checksum(subject));
		json_array_append_new(table, row);
	}
	return ret;
}

static void add_parameter(json_t *object, const char *name)
{
	char text[HOST_WORD_SIZE];
	double value;

	if (host_read(text, sizeof(text), "/sys/module/hrpinn/parameters/%s", name) &&
	    parse_number(text, &value))
		report_add_number(object, name, value);
}

void measure_clock(json_t *report)
{
	uint64_t first = host_clock_ns(CLOCK_MONOTONIC), last = first, least = UINT64_MAX;
	json_t *clock = json_object();

	for (int i = 0; i < CLOCK_READS; i++) {
		uint64_t now = host_clock_ns(CLOCK_MONOTONIC);

		least = now > last ? MIN(least, now - last) : least;
		last = now;
	}
	report_add_number(clock, "read_ns", (double)(last - first) / CLOCK_READS);
	report_add_number(clock, "least_step_ns", last > first ? (double)least : NAN);
	add_parameter(clock, "interrupt_overhead_ns");
	add_parameter(clock, "thread_overhead_ns");
	json_object_set_new(report, "clock", clock);
}

/* A thread on each CPU that faults pages in and out, which fills the caches and the kernel's time. */
struct churn {
	pthread_t *thread;
	size_t threads;
	atomic_bool stopping;
};

static void *churn_memory(void *context)
{
	struct churn *churn = context;

	while (!churn->stopping) {
		void *memory = mmap(NULL, CHURNED_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory != MAP_FAILED)
			munmap(memset(memory, 1, CHURNED_BYTES), CHURNED_BYTES);
	}
	return NULL;
}

static int churn_start(struct churn *churn, const cpu_set_t *allowed)
{
	pthread_attr_t attributes;
	sigset_t all;
	int error = 0;

	churn->thread = NEW(pthread_t, CPU_COUNT(allowed));
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	for (int cpu = 0; cpu < CPU_SETSIZE && !error; cpu++) {
		cpu_set_t one = {};

		if (!CPU_ISSET(cpu, allowed))
			continue;
		CPU_SET(cpu, &one);
		pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);
		error = pthread_create(&churn->thread[churn->threads], &attributes, churn_memory,
				       churn);
		churn->threads += !error;
	}
	pthread_attr_destroy(&attributes);
	return error ? fail(error, "cannot start a thread: %m") : 0;
}

static void churn_stop(struct churn *churn)
{
	churn->stopping = true;
	for (size_t i = 0; i < churn->threads; i++)
		pthread_join(churn->thread[i], NULL);
	free(churn->thread);
}

/* The rows are read seldom, so that the reader is not part of what is measured. */
static int watch(struct hrpinn_loop *loop, double seconds, json_t *line)
{
	struct histogram *latency __autofree = NEW(struct histogram, 1);
	const struct hrpinn_loop_stats *stats = &hrpinn_loop_status(loop)->stats;
	double end = seconds_now() + seconds;
	const struct hrpinn_loop_row *row;
	int ret;

	do {
		usleep(DRAIN_US);
		while (!(ret = hrpinn_loop_read(loop, &row, NULL)))
			histogram_add(latency, row->publish_ns - row->deadline_ns, 1);
	} while (ret == -EAGAIN && (seconds_now() < end || !latency->total) && !cli_interrupted());
	report_add_count(line, "periods", latency->total);
	report_add_count(line, "median_ns", histogram_quantile(latency, 0.5));
	report_add_count(line, "p99_ns", histogram_quantile(latency, 0.99));
	report_add_count(line, "max_ns", latency->max_ns);
	report_add_count(line, "skipped", stats->skipped);
	report_add_count(line, "reserved_ns", hrpinn_loop_config(loop)->budget_ns);
	return ret == -EAGAIN ? 0 : ret;
}

static int measure_contexts(const struct selftest *test, const char *load, json_t *report)
{
	static const struct {
		const char *name;
		enum hrpinn_loop_context context;
	} places[] = { { "interrupt", HRPINN_CONTEXT_INTERRUPT },
		       { "kernel thread", HRPINN_CONTEXT_THREAD },
		       { "user thread", HRPINN_CONTEXT_ANY } };
	const struct subject *subject = test->subject;
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(places) && !ret && !cli_interrupted(); i++) {
		struct hrpinn_runner *runner = places[i].context ? subject->kernel : subject->user;
		struct hrpinn_loop *loop = runner ? subject_loop(test, subject, runner,
								 places[i].context, PERIOD_NS, 0) :
						    NULL;
		json_t *line;

		if (!loop) {
			json_object_set_new(json_object_get(report, "not_measured"), places[i].name,
					    report_text(runner ? hrpinn_error() : "no module"));
			continue;
		}
		cli_progress(-1, "timing a loop in the %s, %s", places[i].name, load);
		line = json_pack("{ssss}", "context", places[i].name, "machine", load);
		json_array_append_new(json_object_get(report, "latency"), line);
		ret = watch(loop, test->seconds * LATENCY_SHARE / 6, line);
		hrpinn_loop_close(loop);
	}
	return ret;
}

int measure_latency(const struct selftest *test, json_t *report)
{
	struct churn churn = {};
	int ret;

	json_object_set_new(report, "latency", json_array());
	json_object_set_new(report, "not_measured", json_object());
	ret = measure_contexts(test, "idle", report) ?: churn_start(&churn, &test->allowed);
	ret = ret ?: measure_contexts(test, "loaded", report);
	churn_stop(&churn);
	if (!json_object_size(json_object_get(report, "not_measured")))
		json_object_del(report, "not_measured");
	return ret;
}
