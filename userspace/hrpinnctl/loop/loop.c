// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl loop */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "support/host/host.h"
#include "hrpinnctl/loop/log.h"

#define DEFAULT_RING 65536
/* Faster loops are read in bursts, which spares them a wake-up in every period. */
#define BURST_NS 10000000
#define PATIENCE_MS 100

static const char *const overrun_names[] = { "catch-up", "skip", "stop", NULL };
static const char *const stale_names[] = { "hold", "stop", NULL };

struct request {
	struct scenario_options given;
	const char *observer, *data;
	double period, start, reserve;
	long cycles, cpu, priority, catch_up, ring;
	int overrun, stale;
	bool any_period, quiet, json;
};

static uint64_t nanoseconds(double seconds)
{
	return llrint(seconds * 1e9);
}

static void configure(struct hrpinn_loop_config *config, const struct request *request,
		      const struct runner *runner)
{
	uint64_t slots = request->ring ?: DEFAULT_RING;

	/* A loop that skips goes through more periods than it has rows. */
	if (request->cycles && request->overrun != HRPINN_OVERRUN_SKIP)
		slots = MIN(slots, (uint64_t)request->cycles);
	config->period_ns = nanoseconds(request->period);
	config->budget_ns = nanoseconds(request->reserve);
	config->cycles = request->cycles;
	config->flags = HRPINN_LOOP_TIMED_SAMPLES;
	if (request->any_period)
		config->flags |= HRPINN_LOOP_ANY_PERIOD;
	config->cpu = (int)request->cpu;
	if (request->priority >= 0 || runner->options.backend == BACKEND_USER)
		config->priority = MAX(request->priority, 0);
	config->overrun = request->overrun;
	config->catch_up_limit = request->catch_up;
	config->stale = request->stale;
	for (config->row_slots = 2; config->row_slots < slots;)
		config->row_slots *= 2;
	config->sample_slots = config->row_slots;
}

static void note_conditions(const struct hrpinn_loop *loop, const struct runner *runner)
{
	uint64_t period_ns = hrpinn_loop_config(loop)->period_ns;
	const char *preemption = host_preemption();

	if (strcmp(preemption, "rt") != 0)
		cli_note(
			"this kernel is not PREEMPT_RT (preemption: %s), so other work in it can delay a wake-up by milliseconds",
			preemption);
	if (hrpinn_loop_layout(loop)->delayed)
		cli_note(
			"this model needs the inputs at the end of a step, so the loop runs one sample late");
	if (period_ns != nanoseconds(runner->info.step))
		cli_note("model time runs at %.4g times the speed of the clock",
			 runner->info.step * 1e9 / (double)period_ns);
}

/* Fills the ring of samples from period @next on. Gives the next after that. */
static uint64_t feed(struct hrpinn_loop *loop, const struct replay *replay, uint64_t next)
{
	for (next = MAX(next, hrpinn_loop_status(loop)->periods + 1);; next++) {
		const float *measurements, *inputs = replay_sample(replay, next, &measurements);

		if (hrpinn_loop_write_for(loop, next, inputs, measurements) == -EAGAIN)
			return next;
	}
}

static int idle(struct hrpinn_loop *loop)
{
	const struct timespec burst = { .tv_nsec = BURST_NS };

	if (fflush(stdout) || ferror(stdout))
		return fail(errno, "cannot write the rows: %m");
	if (hrpinn_loop_config(loop)->period_ns < BURST_NS)
		nanosleep(&burst, NULL);
	else
		hrpinn_loop_wait(loop, PATIENCE_MS);
	return 0;
}

static int stream_rows(struct hrpinn_loop *loop, const struct replay *replay, uint64_t next,
		       struct loop_log *log)
{
	const struct hrpinn_loop_row *row;
	uint64_t lost;
	int ret;

	do {
		if (cli_interrupted())
			hrpinn_loop_stop(loop);
		next = feed(loop, replay, next);
		ret = hrpinn_loop_read(loop, &row, &lost);
		if (!ret)
			loop_log_row(log, row, lost);
		else if (ret == -EAGAIN)
			ret = idle(loop);
	} while (!ret);
	return ret == -ENODATA ? 0 : ret;
}

static int run_loop(struct hrpinn_loop *loop, const struct replay *replay,
		    const struct request *request)
{
	const struct hrpinn_loop_shared *status = hrpinn_loop_status(loop);
	uint64_t next = feed(loop, replay, 1);
	struct loop_log log;
	int ret;

	if (!request->quiet && !request->json)
		note_conditions(loop, replay->runner);
	loop_log_start(&log, replay, loop);
	cli_catch_interrupts();
	ret = hrpinn_loop_start(loop, nanoseconds(request->start));
	if (ret)
		return ret;
	ret = stream_rows(loop, replay, next, &log);
	hrpinn_loop_stop(loop);
	fflush(stdout);
	if (!request->quiet)
		loop_log_summarise(&log, request->json);

	if (ret)
		return ret;
	if (log.lost)
		return fail(ENOBUFS,
			    "the output was read too slowly, and %" PRIu64
			    " rows are lost; write to a file, or raise --ring",
			    log.lost);
	if (status->stats.stale && replay->scenario.rows > 1)
		return fail(ESTALE, "%s did not reach %" PRIu64 " periods in time; raise --ring",
			    request->given.inputs, (uint64_t)status->stats.stale);
	if (request->cycles && status->end != HRPINN_END_DONE)
		return fail(EINTR, "interrupted after %" PRIu64 " rows",
			    (uint64_t)status->rows_written);
	return 0;
}

static int read_replay(struct replay *replay, const struct runner *runner,
		       const struct hrpinn_loop_observer *observer, struct request *request)
{
	int ret = replay_read(replay, runner, observer, &request->given, request->data);

	if (ret)
		return ret;
	if (request->data) {
		request->given.inputs = request->data;
		if (!request->given.state)
			replay_start_at_first_row(replay);
	}
	return scenario_steps(&replay->scenario, &request->given, &request->cycles);
}

static int carry_out(struct runner *runner, struct request *request)
{
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop;
	struct replay replay;
	int ret = runner_need_states(runner);

	hrpinn_loop_defaults(&config);
	if (!ret && request->observer)
		ret = hrpinn_loop_read_observer(runner->handle, request->observer,
						&config.observer);
	if (ret)
		return ret;
	if (request->period && !request->any_period &&
	    nanoseconds(request->period) != nanoseconds(runner->info.step))
		return fail(
			EINVAL,
			"%s: found a step of %g s, expected the period of %g s; --any-period lets model time part from the clock",
			runner->source, runner->info.step, request->period);

	ret = read_replay(&replay, runner, &config.observer, request);
	if (!ret) {
		configure(&config, request, runner);
		replay_configure(&replay, &config);
		loop = hrpinn_loop_create(runner->handle, &config);
		ret = loop ? run_loop(loop, &replay, request) : -errno;
		hrpinn_loop_close(loop);
	}
	replay_release(&replay);
	return ret;
}

static int loop_command(int argc, char **argv)
{
	struct request request = { .cycles = -1, .cpu = -1, .priority = -1 };
	struct runner_options how = {};
	const struct cli_option options[] = {
		OPT_STATE(&request.given),
		OPT_INTEGER("cycles", &request.cycles, "N", 1, SCENARIO_MAX_STEPS,
			    "rows to publish (default: to the file's last row, or until Ctrl-C)"),
		OPT_INPUTS(&request.given),
		OPT_STRING("observer", &request.observer, "FILE",
			   "correct the state as \"hrpinnctl linearize -o\" designed"),
		OPT_STRING("data", &request.data, "FILE",
			   "CSV of inputs and measurements to play to that observer"),
		OPT_SECONDS("period", &request.period, HRPINN_LOOP_MIN_PERIOD_NS / 1e9,
			    HRPINN_LOOP_MAX_PERIOD_NS / 1e9,
			    "between deadlines (default: the model's step)"),
		OPT_FLAG("any-period", &request.any_period, "accept a period that is not the step"),
		OPT_SECONDS(
			"start", &request.start, 0, 4e9,
			"when the first period is due, by CLOCK_MONOTONIC (default: a period from now)"),
		OPT_INTEGER("cpu", &request.cpu, "N", 0, INT32_MAX,
			    "where to run (default: the last CPU allowed)"),
		OPT_INTEGER("priority", &request.priority, "N", 0, 99,
			    "under SCHED_FIFO (default: 80; in-process 0, an ordinary thread)"),
		OPT_SECONDS("reserve", &request.reserve, 0, HRPINN_LOOP_MAX_PERIOD_NS / 1e9,
			    "CPU time to reserve in each period (default: as measured)"),
		OPT_CHOICE("overrun", &request.overrun, overrun_names,
			   "after a missed period (default: catch-up)"),
		OPT_INTEGER("catch-up", &request.catch_up, "N", 1, HRPINN_LOOP_MAX_CATCH_UP,
			    "most periods to catch up (default: a second's, and at least 8)"),
		OPT_CHOICE("stale", &request.stale, stale_names,
			   "when a period's inputs are not there (default: hold)"),
		OPT_INTEGER("ring", &request.ring, "N", 2, HRPINN_LOOP_MAX_SLOTS,
			    "rows that may wait to be printed (default: 65536)"),
		OPT_ENGINE(&how),
		OPT_COMPILE(&how),
		OPT_FLAG("quiet,q", &request.quiet, "print no summary"),
		OPT_FLAG("json", &request.json, "print the summary, on stderr, as JSON"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct runner *runner __autoclose = NULL;

	if (!request.observer != !request.data)
		cli_usage_error("--observer and --data go together");
	if (request.data && request.given.inputs)
		cli_usage_error("--data gives the inputs too; leave out --inputs");
	runner = runner_open(words.value[0], &how);
	return runner ? carry_out(runner, &request) : -EINVAL;
}

COMMAND(loop_command, "loop", "step a model in real time, and report its jitter");
