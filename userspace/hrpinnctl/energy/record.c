// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "support/output.h"
#include "energy/heading.h"
#include "energy/schedule.h"
#include "support/host/host.h"
#include "hrpinnctl/energy/load.h"
#include "hrpinnctl/energy/log.h"
#include "hrpinnctl/energy/monitor.h"

#define MIN_SAMPLES 5 /* of a sensor, in a window */

struct request {
	struct strings models, commands;
	struct source_options how;
	struct scenario_options given;
	const char *path, *sensor, *shunt, *by_hand;
	double window, idle, period, rate, volts;
	long rounds, cpu;
	bool flat_out, force;
};

struct recorder {
	const struct request *request;
	struct schedule schedule;
	struct load *loads;
	cpu_set_t allowed;
	int cpu;
	struct recording head;
	struct sensor sensor;
	double count_scale, count_volts; /* a hand-read counter's step, and what makes it joules */
	double unit_scale, last_reading;
	struct monitor *monitor;
	FILE *stream;
};

/* "1mAh" is the counter's step, and its readings are in mAh. */
static void parse_counter(struct recorder *recorder)
{
	const struct request *request = recorder->request;
	const char *unit = request->by_hand + strspn(request->by_hand, "0123456789. ");
	enum quantity quantity = unit_parse(request->by_hand, &recorder->count_scale);

	if ((quantity != QUANTITY_CHARGE && quantity != QUANTITY_ENERGY) ||
	    recorder->count_scale < 0 || unit_parse(unit, &recorder->unit_scale) != quantity)
		cli_usage_error(
			"--by-hand: found \"%s\", expected the counter's step, such as 1mAh or 0.001Wh",
			request->by_hand);
	if (quantity == QUANTITY_CHARGE && !request->volts)
		cli_usage_error("a counter of charge needs the supply's voltage: add --volts");
	recorder->count_volts = quantity == QUANTITY_CHARGE ? request->volts : 1;
	recorder->head.meter = RECORDING_HAND;
	recorder->head.resolution = recorder->count_scale * recorder->count_volts;
}

static void plan(struct recorder *recorder)
{
	const struct request *request = recorder->request;
	struct schedule *schedule = &recorder->schedule;
	int ways = request->period && request->flat_out ? 2 : 1;

	*schedule = (struct schedule){
		.loads = ways * request->models.count + request->commands.count,
		.rounds = (int)request->rounds ?: (request->by_hand ? 1 : 3),
		.window = request->window ?: (request->by_hand ? 120 : 10),
		.recognisable = !request->sensor && !request->by_hand,
	};
	schedule->idle = request->idle ?: schedule->window;
	if (!schedule->loads)
		cli_usage_error("expected a MODEL or a --command");
	if (!request->path)
		cli_usage_error("expected -o and the name of the recording");
	if (request->sensor && request->by_hand)
		cli_usage_error("expected --sensor or --by-hand, not both");
	if (request->shunt && !request->sensor)
		cli_usage_error("--shunt needs --sensor");
	if (request->period > schedule->window / 2)
		cli_usage_error("--period: expected at most half of --window");
	if (schedule_count(schedule) > RECORDING_MAX_WINDOWS)
		cli_usage_error("that makes %zu windows; the limit is %d", schedule_count(schedule),
				RECORDING_MAX_WINDOWS);
	if (request->sensor && request->rate * fmin(schedule->window, schedule->idle) < MIN_SAMPLES)
		cli_usage_error(
			"expected at least %d samples in a window: raise --rate, --window or --idle",
			MIN_SAMPLES);
	if (request->sensor && request->rate * (double)schedule_count(schedule) *
					       fmax(schedule->window, schedule->idle) >
				       RECORDING_MAX_SAMPLES)
		cli_usage_error("that makes more than %d samples, the limit: lower --rate",
				RECORDING_MAX_SAMPLES);
	if (request->by_hand)
		parse_counter(recorder);
}

/* Each load is tried for a moment, so that a mistake shows now and not after minutes. */
static int open_model(struct recorder *recorder, struct load *load)
{
	const struct request *request = recorder->request;
	struct window trial;
	int ret;

	load->runner = source_open(load->name, &request->how);
	if (!load->runner)
		return -EINVAL;
	ret = source_need_states(load->runner) ?:
		      scenario_read(&load->scenario, load->runner, &request->given);
	if (ret)
		return ret;
	scenario_typical_state(load->runner, request->given.state, load->scenario.state);
	return load_run(load, fmax(load->period, 0.05), &trial);
}

static int open_loads(struct recorder *recorder)
{
	const struct request *request = recorder->request;
	int models = recorder->schedule.loads - request->commands.count, ret = 0;

	recorder->loads = NEW(struct load, recorder->schedule.loads);
	for (int i = 0; i < recorder->schedule.loads && !ret; i++) {
		bool loop = request->period && i >= models - request->models.count;
		struct load *load = &recorder->loads[i];

		*load = (struct load){ .cpu = recorder->cpu, .allowed = &recorder->allowed };
		if (i < models) {
			load->kind = loop ? WINDOW_LOOP : WINDOW_FLAT_OUT;
			load->name = request->models.value[i % request->models.count];
			load->period = loop ? request->period : 0;
			ret = open_model(recorder, load);
		} else {
			load->kind = WINDOW_COMMAND;
			load->name = request->commands.value[i - models];
		}
	}
	return ret;
}

static json_t *describe_machine(const struct recorder *recorder)
{
	const struct request *request = recorder->request;
	char board[128], governor[HOST_WORD_SIZE];
	json_t *about = json_object();
	struct utsname system = {};

	uname(&system);
	if (host_read(board, sizeof(board), "/sys/firmware/devicetree/base/model"))
		json_object_set_new(about, "board", report_text(board));
	json_object_set_new(about, "kernel", json_sprintf("%s %s", system.release, system.machine));
	json_object_set_new(about, "cpu", json_integer(recorder->cpu));
	if (host_governor(recorder->cpu, governor))
		json_object_set_new(about, "governor", report_text(governor));
	if (request->models.count)
		json_object_set_new(about, "backend",
				    json_string(source_backends[request->how.runner.backend]));
	if (request->sensor)
		json_object_set_new(about, "sensor", report_text(recorder->sensor.name));
	if (recorder->sensor.shunt) {
		report_add_number(about, "shunt_ohm", recorder->sensor.shunt);
		report_add_number(about, "driver_shunt_ohm", recorder->sensor.driver_shunt);
	}
	report_emulation(about);
	return about;
}

static int open_file(struct recorder *recorder)
{
	const char *path = recorder->request->path;

	recorder->stream = fopen(path, recorder->request->force ? "we" : "wxe");
	if (!recorder->stream)
		return fail(errno, "%s: %m%s", path,
			    errno == EEXIST ? "; add --force to replace it" : "");
	recorder->head.about = describe_machine(recorder);
	return recording_write_start(recorder->stream, path, &recorder->head);
}

static int ask_reading(struct recorder *recorder)
{
	char line[128];

	for (;;) {
		struct sample sample = { .volts = recorder->count_volts };

		fprintf(stderr, "%sType what the meter shows now, then Enter: ",
			isatty(STDERR_FILENO) ? "\a" : "");
		if (cli_interrupted() || !fgets(line, sizeof(line), stdin))
			return fail(EINTR, cli_interrupted() ?
						   "interrupted" :
						   "standard input ended; expected a reading");
		sample.time = (double)host_clock_ns(CLOCK_MONOTONIC) / 1e9;
		line[strcspn(line, "\r\n")] = '\0';
		if (strchr(line, ','))
			*strchr(line, ',') = '.';
		if (parse_number(line, &sample.value) && sample.value >= recorder->last_reading &&
		    sample.value < 1e12) {
			recorder->last_reading = sample.value;
			sample.value *= recorder->unit_scale;
			return recording_write_samples(recorder->stream, recorder->request->path,
						       &sample, 1);
		}
		cli_note("found \"%s\"; expected a number that is at least %g", line,
			 recorder->last_reading);
	}
}

static int run_window(struct recorder *recorder, const struct slot *slot, double done, double total)
{
	const struct load own = { .kind = slot->load == SLOT_IDLE ? WINDOW_IDLE : WINDOW_MARKER,
				  .name = "" };
	const struct load *load = slot->load < 0 ? &own : &recorder->loads[slot->load];
	bool read = recorder->request->by_hand && slot->load == SLOT_IDLE;
	const char *path = recorder->request->path;
	json_t *name = report_text(load->name);
	struct window window;
	int ret = read ? ask_reading(recorder) : 0;

	if (!ret) {
		monitor_begin(recorder->monitor,
			      *load->name ? load->name : window_kinds[load->kind], done, total);
		ret = load_run(load, slot->length, &window);
		monitor_end(recorder->monitor, &window);
		window.name = json_string_value(name);
	}
	ret = ret ?: monitor_flush(recorder->monitor, recorder->stream, path);
	ret = ret ?: recording_write_window(recorder->stream, path, &window);
	json_decref(name);
	return !ret && read ? ask_reading(recorder) : ret;
}

static int run_windows(struct recorder *recorder)
{
	struct rng rng = rng_seed(host_clock_ns(CLOCK_REALTIME), 0);
	struct slot *slots __autofree = schedule_make(&recorder->schedule, &rng);
	size_t count = schedule_count(&recorder->schedule);
	const struct request *request = recorder->request;
	double done = 0, total = 0;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		total += slots[i].length;
	cli_note("recording %zu windows, for about %.0f s%s", count, total,
		 recorder->schedule.recognisable ? "; keep the meter logging until the end" : "");
	recorder->monitor = monitor_start(request->sensor ? &recorder->sensor : NULL, request->rate,
					  recorder->cpu, &recorder->allowed);
	if (!recorder->monitor)
		return -EAGAIN;
	for (size_t i = 0; i < count && !ret; i++) {
		ret = run_window(recorder, &slots[i], done, total);
		if (ret)
			cli_note("%s holds the %zu windows that were complete", request->path, i);
		done += slots[i].length;
	}
	monitor_stop(recorder->monitor);
	ret = ret ?: recording_write_end(recorder->stream, request->path);
	if (!ret && fdatasync(fileno(recorder->stream)) && errno != EINVAL)
		return fail(errno, "cannot write %s: %m", request->path);
	return ret;
}

static int prepare(struct recorder *recorder)
{
	const struct request *request = recorder->request;
	int ret = 0;

	sched_getaffinity(0, sizeof(recorder->allowed), &recorder->allowed);
	recorder->cpu = host_pin((int)request->cpu);
	if (recorder->cpu < 0)
		return recorder->cpu;
	if (request->sensor) {
		ret = sensor_open(&recorder->sensor, request->sensor, request->volts,
				  parse_shunt(request->shunt));
		recorder->head.meter = recorder->sensor.counter ? RECORDING_ENERGY :
								  RECORDING_POWER;
	}
	if (!ret && request->force)
		ret = output_guard_all(request->path, OUTPUT_ENERGY, request->models.value,
				       request->models.count);
	if (!ret && recorder->sensor.shunt)
		cli_note("%s: taking the shunt to be %g ohms", recorder->sensor.name,
			 recorder->sensor.shunt);
	ret = ret ?: open_loads(recorder);
	if (!ret && host_governor_pin(recorder->cpu))
		cli_note("%s", hrpinn_error());
	return ret ?: open_file(recorder);
}

static void release(struct recorder *recorder)
{
	host_governor_restore();
	if (recorder->stream)
		fclose(recorder->stream);
	for (int i = 0; recorder->loads && i < recorder->schedule.loads; i++) {
		scenario_release(&recorder->loads[i].scenario);
		hrpinn_runner_close(recorder->loads[i].runner);
	}
	free(recorder->loads);
	sensor_close(&recorder->sensor);
	recording_release(&recorder->head);
}

static int record(int argc, char **argv)
{
	struct request request = { .rate = 10, .cpu = -1 };
	const struct cli_option options[] = {
		OPT_STRING("output,o", &request.path, "FILE", "the recording to write"),
		OPT_FLAG("force", &request.force, "replace an older recording of that name"),
		OPT_SECONDS("window", &request.window, 0.01, 86400,
			    "how long each load runs (default: 10s, or 120s by hand)"),
		OPT_SECONDS("idle", &request.idle, 0.01, 86400,
			    "the least rest between two loads (default: as --window)"),
		OPT_INTEGER("rounds", &request.rounds, "N", 1, 1000,
			    "how often each load runs (default: 3, or 1 by hand)"),
		OPT_SECONDS("period", &request.period, 50e-6, 60,
			    "run each model as a periodic loop instead of flat out"),
		OPT_FLAG("flat-out", &request.flat_out, "with --period, run each model both ways"),
		OPT_STRINGS("command", &request.commands, "TEXT",
			    "one more load: a shell command, repeated until the window is full"),
		OPT_STRING("sensor", &request.sensor, "NAME",
			   "sample a hwmon, IIO or powercap sensor: its name, its path, or auto"),
		OPT_STRING("shunt", &request.shunt, "OHMS",
			   "the real resistor of an INA sensor, such as 0.1 or 100m"),
		OPT_NUMBER("rate", &request.rate, "HZ", 0.01, 1000,
			   "mean samples of the sensor in a second (default: 10)"),
		OPT_STRING("by-hand", &request.by_hand, "STEP",
			   "ask for the readings of a counter whose step is this, such as 1mAh"),
		OPT_NUMBER("volts", &request.volts, "V", 1e-3, 60,
			   "the supply's voltage, for a counter of charge or a sensor of current"),
		OPT_INTEGER("cpu", &request.cpu, "N", 0, CPU_SETSIZE - 1,
			    "where to run (default: the last CPU allowed)"),
		OPT_STATE(&request.given),
		OPT_STRING("hold", &request.given.hold, "LIST",
			   "constant inputs: 1,0.5 in order, or u=1"),
		OPT_ENGINE(&request.how),
		OPT_COMPILE(&request.how),
		{}
	};
	struct recorder recorder = { .request = &request };
	int ret;

	request.models = cli_parse(argc, argv, "[MODEL...]", options);
	plan(&recorder);
	cli_catch_interrupts();
	ret = prepare(&recorder) ?: run_windows(&recorder);
	release(&recorder);
	return ret;
}

COMMAND(record, "energy record", "run idle and load windows while a meter measures the board");
