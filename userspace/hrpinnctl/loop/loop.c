// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl loop */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "support/host/host.h"
#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/measurements.h"
#include "hrpinnctl/loop/feed.h"
#include "hrpinnctl/loop/log.h"

#define DEFAULT_RING 65536
#define DEFAULT_RING_VALUES (1 << 21)
/* Faster loops are read in bursts, which spares them a wake-up in every period. */
#define BURST_NS 10000000
#define PATIENCE_NS 100000000
/* Of a trigger's mean interval from the period. */
#define RATE_TOLERANCE 0.02

static const char *const overrun_names[] = { "catch-up", "skip", "stop", NULL };
static const char *const stale_names[] = { "hold", "stop", NULL };

struct request {
	struct scenario_options given;
	struct control_options control;
	const char *observer, *data, *ports;
	double period, start, reserve, heartbeat, early_by;
	long cycles, every, cpu, priority, catch_up, ring;
	int overrun, stale, context;
	bool any_period, early, stop_on_alarm, live, quiet, json;
};

/* @ported tells for each input whether a port gives it. */
struct session {
	const struct request *request;
	struct hrpinn_runner *runner;
	struct hrpinn_loop_config config;
	struct scenario scenario;
	bool ported[HRPINN_MAX_INPUTS];
	bool writes, measures;
	struct hrpinn_loop *loop;
	struct loop_feed feed;
	struct loop_log log;
};

static uint64_t nanoseconds(double seconds)
{
	return llrint(seconds * 1e9);
}

static uint32_t ring_slots(const struct request *request, const struct hrpinn_info *info,
			   uint64_t rows)
{
	uint64_t width = info->states + info->inputs + info->outputs;
	uint64_t wanted = request->ring ?:
				  (long)MIN(DEFAULT_RING, DEFAULT_RING_VALUES / MAX(width, 1));
	uint32_t slots = 2;

	/* A loop that skips goes through more periods than it has rows, and so may a triggered one. */
	if (rows && request->overrun != HRPINN_OVERRUN_SKIP && !request->ports)
		wanted = MIN(wanted, rows);
	while (slots < wanted)
		slots *= 2;
	return slots;
}

static struct hrpinn_loop *open_loop(struct session *session, uint64_t rows)
{
	const struct request *request = session->request;
	struct hrpinn_loop_config *config = &session->config;
	const struct hrpinn_loop_options options = {
		.flags = (request->early ? HRPINN_OPTION_MEASURE_EARLY : 0) |
			 (request->stop_on_alarm ? HRPINN_OPTION_STOP_ON_ALARM : 0),
		.context = request->context,
		.early_ns = nanoseconds(request->early_by),
		.heartbeat_ns = nanoseconds(request->heartbeat),
	};

	config->period_ns = nanoseconds(request->period);
	config->budget_ns = nanoseconds(request->reserve);
	config->cycles = rows;
	config->flags = HRPINN_LOOP_TIMED_SAMPLES |
			(request->any_period ? HRPINN_LOOP_ANY_PERIOD : 0);
	config->cpu = (int)request->cpu;
	if (request->priority >= 0 || hrpinn_runner_backend(session->runner) == HRPINN_RUN_USER)
		config->priority = MAX(request->priority, 0);
	config->overrun = request->overrun;
	config->catch_up_limit = request->catch_up;
	config->stale = request->stale;
	config->row_slots = ring_slots(request, hrpinn_runner_info(session->runner), rows);
	config->sample_slots = config->row_slots;
	return hrpinn_loop_open(hrpinn_runner_program(session->runner), config, &options,
				session->scenario.state, session->scenario.inputs, request->ports);
}

static void note_conditions(const struct hrpinn_loop *loop, double step)
{
	uint64_t period_ns = hrpinn_loop_config(loop)->period_ns;
	const char *preemption = host_preemption();

	if (hrpinn_loop_status(loop)->context == HRPINN_CONTEXT_THREAD &&
	    strcmp(preemption, "rt") != 0)
		cli_note(
			"periods run in a thread (%s), and this kernel is not PREEMPT_RT (preemption: %s), so other work in it can delay them by milliseconds",
			hrpinn_loop_reason(loop), preemption);
	if (hrpinn_loop_layout(loop)->delayed)
		cli_note(
			"this model needs the inputs at the end of a step, so the loop runs one sample late");
	if (period_ns != nanoseconds(step))
		cli_note("model time runs at %.4g times the speed of the clock",
			 step * 1e9 / (double)period_ns);
}

static int idle(struct session *session)
{
	uint64_t beat_ns = hrpinn_loop_options(session->loop)->heartbeat_ns / 4 ?: PATIENCE_NS;
	const struct timespec burst = { .tv_nsec = (long)MIN(beat_ns, BURST_NS) };
	int ret = table_writer_finish(&session->log.writer);

	if (ret)
		return ret;
	if (hrpinn_loop_config(session->loop)->period_ns < BURST_NS || beat_ns < BURST_NS)
		nanosleep(&burst, NULL);
	else
		hrpinn_loop_wait(session->loop, (int)(MIN(beat_ns, PATIENCE_NS) / 1000000));
	loop_feed_changes(&session->feed);
	return 0;
}

static int stream_rows(struct session *session)
{
	const struct hrpinn_loop_row *row;
	uint64_t lost;
	int ret;

	do {
		if (cli_interrupted())
			hrpinn_loop_stop(session->loop);
		hrpinn_loop_beat(session->loop);
		loop_feed_samples(&session->feed);
		ret = hrpinn_loop_read(session->loop, &row, &lost);
		if (!ret)
			loop_log_row(&session->log, row, lost);
		else if (ret == -EAGAIN)
			ret = idle(session);
	} while (!ret);
	return ret == -ENODATA ? 0 : ret;
}

/* What makes a run that ended well a failure all the same. */
static int judge(const struct session *session)
{
	const struct hrpinn_loop_config *config = hrpinn_loop_config(session->loop);
	const struct hrpinn_loop_shared *status = hrpinn_loop_status(session->loop);
	double interval = loop_log_interval(&session->log),
	       period = (double)config->period_ns / 1e9;

	if (session->log.lost)
		return fail(ENOBUFS,
			    "the output was read too slowly, and %" PRIu64
			    " rows are lost; write to a file, or raise --ring",
			    session->log.lost);
	if (status->stats.stale && session->scenario.rows > 1 && !session->request->ports)
		return fail(ESTALE, "%s did not reach %" PRIu64 " periods in time; raise --ring",
			    session->request->given.inputs, (uint64_t)status->stats.stale);
	if (config->cycles && status->end != HRPINN_END_DONE)
		return fail(EINTR, "interrupted after %" PRIu64 " rows",
			    (uint64_t)status->rows_written);
	/* The first and the last edge may each be off by most of a period. */
	if (fabs(interval / period - 1) > RATE_TOLERANCE + 2 / (double)status->rows_written &&
	    !session->request->any_period)
		return fail(EDOM, "the trigger came every %.4g s, but the model's step is %g s",
			    interval, period);
	return 0;
}

static int run_loop(struct session *session)
{
	const struct request *request = session->request;
	struct hrpinn_loop *loop = session->loop;
	int ret;

	session->feed = (struct loop_feed){ .runner = session->runner,
					    .loop = loop,
					    .scenario = &session->scenario,
					    .ported = session->ported,
					    .live = request->live };
	session->log = (struct loop_log){ .runner = session->runner,
					  .loop = loop,
					  .writes = session->writes,
					  .every = request->every };
	loop_feed_samples(&session->feed);
	if (!request->quiet && !request->json)
		note_conditions(loop, hrpinn_runner_info(session->runner)->step);
	loop_log_start(&session->log, session->scenario.start);
	cli_catch_interrupts();
	ret = hrpinn_loop_start(loop, nanoseconds(request->start));
	if (ret)
		return ret;
	ret = stream_rows(session);
	ret = hrpinn_loop_stop(loop) ?: ret;
	if (ret == -ERANGE && request->control.filter.measure)
		hrpinn_error_prefix("the filter may have diverged");
	fflush(stdout);
	if (hrpinn_loop_status(loop)->stats.out_of_range && (request->quiet || !request->json))
		source_note_range(session->runner);
	if (!request->quiet)
		loop_log_summarise(&session->log, request->json);
	return ret ?: table_writer_finish(&session->log.writer) ?: judge(session);
}

static int look_at_ports(struct session *session, const char *path)
{
	struct hrpinn_port_spec *ports __autofree = NEW(struct hrpinn_port_spec, HRPINN_MAX_PORTS);
	int count = hrpinn_loop_read_ports(hrpinn_runner_program(session->runner),
					   &session->config.observer, path, ports);

	for (int i = 0; i < count; i++) {
		if (ports[i].role == HRPINN_PORT_INPUT)
			session->ported[ports[i].index] = true;
		session->measures |= ports[i].role == HRPINN_PORT_MEASUREMENT;
		session->writes |= ports[i].role == HRPINN_PORT_OUTPUT;
	}
	return MIN(count, 0);
}

static int read_scenario(struct session *session, struct request *request)
{
	const struct hrpinn_loop_observer *observer = &session->config.observer;
	struct scenario *scenario = &session->scenario;
	int ret;

	if (request->observer && !request->data == !session->measures)
		cli_usage_error("--observer needs either --data, or --ports with its measurements");
	request->given.supplied = session->ported;
	if (!request->data)
		return scenario_read(scenario, session->runner, &request->given);
	request->given.inputs = request->data;
	ret = measurements_read(scenario, session->runner, &request->given, observer);
	if (!ret && !request->given.state)
		measurements_start(scenario, session->runner, observer);
	return ret;
}

/* With its outputs first, a loop has a row for the starting state too, as "hrpinnctl run" has. */
static int count_rows(const struct session *session, const struct request *request, long *rows)
{
	const struct hrpinn_info *info = hrpinn_runner_info(session->runner);
	bool row_for_start = session->writes || info->outputs_first || !info->states;
	int ret;

	*rows = request->cycles;
	ret = scenario_steps(&session->scenario, &request->given, rows);
	if (request->cycles < 0 && request->given.inputs)
		*rows += row_for_start;
	if (!ret && !*rows && request->given.inputs)
		return fail(EINVAL, "%s: found one row, which gives no step; --cycles 1 takes one",
			    request->given.inputs);
	return ret;
}

static int carry_out(struct session *session, struct request *request)
{
	struct hrpinn_runner *runner = session->runner;
	double step = hrpinn_runner_info(runner)->step;
	int ret = source_need_states(runner);
	long rows;

	hrpinn_loop_defaults(&session->config);
	if (!ret && request->observer)
		ret = hrpinn_loop_read_observer(hrpinn_runner_program(runner), request->observer,
						&session->config.observer);
	if (!ret && request->ports)
		ret = look_at_ports(session, request->ports);
	if (ret)
		return ret;
	if (request->period && !request->any_period &&
	    nanoseconds(request->period) != nanoseconds(step))
		return fail(
			EINVAL,
			"%s: found a step of %g s, expected the period of %g s; --any-period lets model time part from the clock",
			hrpinn_runner_origin(runner), step, request->period);

	ret = read_scenario(session, request) ?: count_rows(session, request, &rows);
	ret = ret   ?:
		      hrpinn_runner_check_step(runner, session->scenario.state,
					       session->scenario.inputs);
	if (!ret) {
		session->loop = open_loop(session, rows);
		ret = session->loop ? run_loop(session) : -errno;
		hrpinn_loop_close(session->loop);
	}
	scenario_release(&session->scenario);
	return ret;
}

static void check_usage(const struct request *request)
{
	if (request->data && !request->observer)
		cli_usage_error("--data needs --observer");
	if (request->observer && (request->control.controller || request->control.filter.measure))
		cli_usage_error(
			"--observer has a fixed gain; with --controller or --measure, leave it out");
	if (request->data && request->given.inputs)
		cli_usage_error("--data gives the inputs too; leave out --inputs");
	if (request->live && (request->data || request->given.inputs))
		cli_usage_error("--live changes held inputs, so it goes with no file of them");
	if (request->early && request->early_by)
		cli_usage_error("--early measures what --early-by gives; leave out one");
}

static int loop_command(int argc, char **argv)
{
	struct request request = { .cycles = -1, .every = 1, .cpu = -1, .priority = -1 };
	struct source_options how = {};
	const struct cli_option options[] = {
		OPT_STRING("ports", &request.ports, "FILE",
			   "tie inputs and outputs to sensors and actuators"),
		OPT_STATE(&request.given),
		OPT_INTEGER("cycles", &request.cycles, "N", 1, SCENARIO_MAX_STEPS,
			    "rows to publish (default: to the file's last row, or until Ctrl-C)"),
		OPT_INTEGER("every", &request.every, "N", 1, SCENARIO_MAX_STEPS,
			    "print only every N-th row (default: 1)"),
		OPT_INPUTS(&request.given),
		OPT_SET(&how),
		OPT_FLAG(
			"live", &request.live,
			"change held inputs and tunable parameters by lines on stdin: target=50,kp=0.2"),
		OPT_CONTROLLER(&request.control),
		OPT_STRING("observer", &request.observer, "FILE",
			   "correct the state as \"hrpinnctl linearize -o\" designed"),
		OPT_STRING("data", &request.data, "FILE",
			   "CSV of inputs and measurements to play to that observer"),
		OPT_FLAG("stop-on-alarm", &request.stop_on_alarm,
			 "end the loop when an alarm goes up"),
		OPT_SECONDS("heartbeat", &request.heartbeat, 1e-3, 4e9,
			    "end the loop if this command stands still for so long"),
		OPT_SECONDS("period", &request.period, HRPINN_LOOP_MIN_PERIOD_NS / 1e9,
			    HRPINN_LOOP_MAX_PERIOD_NS / 1e9,
			    "between deadlines (default: the model's step)"),
		OPT_FLAG("any-period", &request.any_period, "accept a period that is not the step"),
		OPT_SECONDS(
			"start", &request.start, 0, 4e9,
			"when the first period is due, by CLOCK_MONOTONIC (default: a period from now)"),
		OPT_CHOICE("context", &request.context, loop_contexts,
			   "where periods run (default: any, which is the interrupt if it can be)"),
		OPT_FLAG("early", &request.early,
			 "set the timer early by a measured time, and write on the deadline"),
		OPT_SECONDS("early-by", &request.early_by, 0, 1e-3, "the same by this much"),
		OPT_INTEGER("cpu", &request.cpu, "N", 0, INT32_MAX,
			    "where to run (default: the last CPU allowed)"),
		OPT_INTEGER("priority", &request.priority, "N", 0, 99,
			    "of the thread (default: 80; in-process 0, an ordinary thread)"),
		OPT_SECONDS("reserve", &request.reserve, 0, HRPINN_LOOP_MAX_PERIOD_NS / 1e9,
			    "CPU time to reserve in each period (default: as measured)"),
		OPT_CHOICE("overrun", &request.overrun, overrun_names,
			   "after a missed period (default: catch-up)"),
		OPT_INTEGER("catch-up", &request.catch_up, "N", 1, HRPINN_LOOP_MAX_CATCH_UP,
			    "most periods to catch up (default: a second's, and at least 8)"),
		OPT_CHOICE("stale", &request.stale, stale_names,
			   "when a period's inputs are not there (default: hold)"),
		OPT_INTEGER("ring", &request.ring, "N", 2, HRPINN_LOOP_MAX_SLOTS,
			    "rows that may wait to be printed (default: up to 65536)"),
		OPT_ENGINE(&how),
		OPT_COMPILE(&how),
		OPT_NATIVE(&how),
		OPT_FLAG("quiet,q", &request.quiet, "print no summary"),
		OPT_FLAG("json", &request.json, "print the summary, on stderr, as JSON"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct session *session __autofree = NEW(struct session, 1);
	struct hrpinn_runner *runner __autoclose = NULL;

	check_usage(&request);
	runner = control_open(words.value[0], &how, &request.control);
	if (!runner)
		return -EINVAL;
	session->request = &request;
	session->runner = runner;
	return carry_out(session, &request);
}

COMMAND(loop_command, "loop", "run a model or a controller in real time, on hardware if asked");
