// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "energy/estimate.h"
#include "energy/sensor.h"
#include "hrpinnctl/energy/log.h"
#include "hrpinnctl/energy/picture.h"
#include "support/output.h"
#include "support/plot/plot.h"

/* The VisionFive 2's steps are a third or more apart; cpufreq's readings wobble by less. */
#define FREQUENCY_TOLERANCE 0.03
#define GIVEN_OFFSET_ERROR 0.25

struct request {
	const char *recording, *log, *picture, *shunt;
	struct log_options given;
	double offset, resolution;
	bool any_frequency, json;
};

struct join {
	struct recording recording;
	struct meter_log log;
	struct trace trace;
	struct alignment alignment;
	struct estimates estimates;
	double hz;
};

static int open_recording(struct recording *recording, const char *path)
{
	FILE *stream = fopen(path, "re");
	int ret;

	if (!stream)
		return fail(errno, "%s: %m", path);
	ret = recording_read(recording, stream, path);
	fclose(stream);
	if (!ret && !recording->finished)
		cli_note("%s: the recording was cut short; using its first %zu windows", path,
			 recording->windows);
	return ret;
}

static int check_frequency(struct join *join, const struct request *request)
{
	const struct window *slowest = NULL, *fastest = NULL, *first = join->recording.window;

	for (const struct window *window = first; window < first + join->recording.windows;
	     window++) {
		if (window->kind == WINDOW_MARKER || !(window->min_hz <= window->max_hz))
			continue;
		if (!slowest || window->min_hz < slowest->min_hz)
			slowest = window;
		if (!fastest || window->max_hz > fastest->max_hz)
			fastest = window;
	}
	join->hz = NAN;
	if (!slowest || !fastest)
		cli_note("%s: the CPU's frequency was not recorded, so it may have changed",
			 request->recording);
	else if (fastest->max_hz <= slowest->min_hz * (1 + FREQUENCY_TOLERANCE))
		join->hz = fastest->max_hz;
	else if (!request->any_frequency)
		return fail(
			EINVAL,
			"%s: the CPU's frequency was %.0f MHz in window %td (%s) and %.0f MHz in window %td (%s), so they cannot be compared; record again as root, to pin the governor, and keep the board cool",
			request->recording, slowest->min_hz / 1e6, slowest - first + 1,
			window_kinds[slowest->kind], fastest->max_hz / 1e6, fastest - first + 1,
			window_kinds[fastest->kind]);
	return 0;
}

static int join_log(struct join *join, struct request *request)
{
	double start = join->recording.window[0].start;
	int ret = log_read(&join->log, request->log, &request->given, &join->trace);

	if (ret)
		return ret;
	join->trace.resolution = request->resolution ?: join->trace.resolution;
	if (isnan(request->offset))
		ret = align_find(&join->alignment, &join->recording, &join->trace);
	else
		join->alignment = (struct alignment){ start, request->offset - start,
						      GIVEN_OFFSET_ERROR, 0, 200e-6 };
	ret = ret   ?:
		      estimates_from_trace(&join->estimates, &join->recording, &join->trace,
					   &join->alignment);
	return ret ? fail_in(ret, "%s", request->log) : 0;
}

/* Recordings from before shunts were recorded hold what the driver gave. */
static int correct_shunt(struct recording *recording, const struct request *request)
{
	const char *sensor = json_string_value(json_object_get(recording->about, "sensor")) ?: "";
	double recorded = json_number_value(json_object_get(recording->about, "shunt_ohm"));
	double shunt = parse_shunt(request->shunt);

	if (!recorded && !strncmp(sensor, "ina", 3)) {
		recorded = INA_DEFAULT_SHUNT;
		if (!shunt)
			cli_note(
				"%s does not say which shunt its sensor had; if the driver assumed 10 milliohms, --shunt gives the real one",
				request->recording);
	}
	if (!shunt)
		return 0;
	if (!(recorded > 0))
		return fail(EINVAL, "%s: --shunt is for a recording of an INA sensor",
			    request->recording);
	for (size_t i = 0; i < recording->samples; i++)
		recording->sample[i].value *= recorded / shunt;
	report_add_number(recording->about, "shunt_ohm", shunt);
	return 0;
}

static int join_own_meter(struct join *join, const struct request *request)
{
	struct recording *recording = &join->recording;
	const char *path = request->recording;
	int ret;

	if (recording->meter == RECORDING_EXTERNAL)
		cli_usage_error("%s holds no power; expected the meter's LOG after it", path);
	ret = correct_shunt(recording, request);
	if (ret)
		return ret;
	recording_trace(recording, &join->trace);
	join->trace.resolution = request->resolution ?: join->trace.resolution;
	recording->resolution = request->resolution ?: recording->resolution;
	if (recording->meter == RECORDING_HAND)
		ret = estimates_from_readings(&join->estimates, recording);
	else
		ret = estimates_from_trace(&join->estimates, recording, &join->trace,
					   &join->alignment);
	return ret ? fail_in(ret, "%s", path) : 0;
}

static json_t *describe_clock(const struct join *join)
{
	const struct alignment *alignment = &join->alignment;
	const struct window *first = join->recording.window;
	double start = alignment_apply(alignment, first->start);
	json_t *clock = json_object();

	report_add_number(clock, "recording_starts_at_s", start);
	report_add_number(clock, "offset_s", join->log.start + start - first->wall_start);
	report_add_number(clock, "offset_doubt_s",
			  NORMAL_95 * alignment_error(alignment, first->start));
	report_add_number(clock, "drift_ppm", 1e6 * alignment->drift);
	report_add_number(clock, "drift_doubt_ppm", 1e6 * NORMAL_95 * alignment->drift_error);
	return clock;
}

/* Each kind of load has a table and a key of its own, so that nobody compares them by accident. */
static const struct {
	const char *table, *name, *rate, *energy;
} wording[WINDOW_KINDS] = {
	[WINDOW_FLAT_OUT] = { "flat_out", "model", "steps_per_s", "j_per_step" },
	[WINDOW_LOOP] = { "periodic", "model", "periods_per_s", "j_per_period" },
	[WINDOW_COMMAND] = { "commands", "command", "runs_per_s", "j_per_run" },
};

static json_t *new_row(json_t *report, const char *table, const char *key, const char *name)
{
	json_t *row = json_pack("{so}", key, report_text(name));

	if (!json_object_get(report, table))
		json_object_set_new(report, table, json_array());
	json_array_append_new(json_object_get(report, table), row);
	return row;
}

static void add_energy(json_t *report, const struct estimate *load)
{
	enum window_kind kind = load->first->kind;
	json_t *row = new_row(report, wording[kind].table, wording[kind].name, load->first->name);
	double rate = load->steps / load->time;
	double added = estimate_is_resolved(load) ? load->added : NAN;

	json_object_set_new(row, "windows", json_integer(load->windows));
	report_add_number(row, wording[kind].rate, rate);
	if (kind != WINDOW_COMMAND)
		report_add_number(row, "busy_percent", 100 * load->busy / load->time);
	report_add_number(row, wording[kind].energy, added / rate);
	report_add_number(row, "low_j", (added - estimate_doubt(load)) / rate);
	report_add_number(row, "high_j", estimate_ceiling(load) / rate);
	report_add_number(row, "doubt_percent", 100 * estimate_doubt(load) / added);
}

static void add_power(json_t *report, const struct estimate *load)
{
	json_t *row = new_row(report, "power", "load", load->first->name);
	json_t *doubts = new_row(report, "doubt", "load", load->first->name);

	json_object_set_new(row, "kind", json_string(window_kinds[load->first->kind]));
	report_add_number(row, "board_w", load->board);
	report_add_number(row, "added_w", estimate_is_resolved(load) ? load->added : NAN);
	report_add_number(row, "added_below_w", estimate_ceiling(load));
	report_add_number(row, "meter_step_w", load->resolution);
	json_object_set(doubts, "kind", json_object_get(row, "kind"));
	report_add_number(doubts, "total_w", estimate_doubt(load));
	report_add_number(doubts, "noise_w", load->doubt.noise);
	report_add_number(doubts, "resolution_w", load->doubt.resolution);
	report_add_number(doubts, "idle_w", load->doubt.idle);
	report_add_number(doubts, "alignment_w", load->doubt.alignment);
}

static void note_load(const struct join *join, size_t index)
{
	const struct estimate *load = &join->estimates.load[index];
	char *name __autofree =
		xasprintf("%s (%s)", load->first->name, window_kinds[load->first->kind]);
	int windows = 0;

	for (size_t i = 0; i < join->recording.windows; i++)
		windows += join->estimates.load_of[i] == (int)index;
	if (load->windows < windows)
		cli_note("%s: the meter missed %d of its %d windows", name, windows - load->windows,
			 windows);
	if (load->windows && load->added < -estimate_doubt(load))
		cli_note("%s: the board drew less than when idle; was something else running?",
			 name);
	else if (load->windows && !estimate_is_resolved(load))
		cli_note(
			"%s: the load is below what the meter resolves, so there is only an upper bound",
			name);
}

static json_t *describe(const struct join *join, const struct request *request)
{
	const struct estimates *estimates = &join->estimates;
	json_t *report = json_pack("{sO}", "recording", join->recording.about);

	report_add_number(report, "cpu_mhz", join->hz / 1e6);
	if (request->log) {
		json_t *meter = json_object();

		report_add_number(meter, "step_s", join->trace.step);
		log_describe(&join->log, meter);
		json_object_set_new(report, "meter", meter);
		json_object_set_new(report, "clock", describe_clock(join));
	}
	report_add_number(report, "idle_w", estimates->idle);
	for (size_t i = 0; i < estimates->count; i++) {
		note_load(join, i);
		if (estimates->load[i].windows)
			add_energy(report, &estimates->load[i]);
	}
	for (size_t i = 0; i < estimates->count; i++) {
		if (estimates->load[i].windows)
			add_power(report, &estimates->load[i]);
	}
	return report;
}

static int analyse(struct join *join, struct request *request)
{
	int ret = check_frequency(join, request);

	if (ret)
		return ret;
	estimates_init(&join->estimates, &join->recording);
	if (!join->estimates.count)
		return fail(EINVAL, "%s: the recording ends before its first load is complete",
			    request->recording);
	ret = request->log ? join_log(join, request) : join_own_meter(join, request);
	if (ret)
		return ret;
	report_print(stdout, describe(join, request), request->json);
	if (request->picture)
		return picture_write(request->picture, &join->recording, &join->trace,
				     &join->alignment);
	return 0;
}

static int report(int argc, char **argv)
{
	struct request request = { .offset = NAN };
	const struct cli_option options[] = {
		OPT_STRING("plot", &request.picture, "FILE",
			   "draw the power and the windows, as .png, .svg or .pdf"),
		OPT_SECONDS(
			"offset", &request.offset, -1e9, 1e9,
			"when the recording starts, after the log's first row (default: search)"),
		OPT_FLAG("any-frequency", &request.any_frequency,
			 "accept windows at different CPU frequencies"),
		OPT_NUMBER("resolution", &request.resolution, "W", 1e-15, 1e6,
			   "the meter's step, in J for a counter (default: as its values show)"),
		OPT_STRING("shunt", &request.shunt, "OHMS",
			   "the real resistor of the recording's INA sensor, if it was another"),
		OPT_LOG(&request.given),
		OPT_JSON(&request.json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "RECORDING [LOG]", options);
	struct join join = {};
	int ret;

	request.recording = words.value[0];
	request.log = words.count > 1 ? words.value[1] : NULL;
	if (request.shunt && request.log)
		cli_usage_error("--shunt is for a recording's own sensor, not for a LOG");
	ret = request.picture ? plot_check(request.picture) : 0;
	ret = ret ?: output_guard(request.picture, OUTPUT_PICTURE, request.recording, request.log);
	ret = ret ?: open_recording(&join.recording, request.recording) ?: analyse(&join, &request);
	estimates_release(&join.estimates);
	trace_release(&join.trace);
	recording_release(&join.recording);
	return ret;
}

COMMAND(report, "energy report", "give the energy per step from a recording and a meter's log");
