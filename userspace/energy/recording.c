// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "energy/recording.h"

#define FORMAT "hrpinn-energy"
#define VERSION 1
#define SAMPLES_PER_LINE 1000
#define MAX_NS 4e18
#define MAX_VALUE 1e18
/* Assumed for a sensor that never shows its step. An INA3221 at 5 V often has 40 mW. */
#define QUIET_SENSOR_WATTS 0.05

const char *const window_kinds[WINDOW_KINDS] = { "idle", "marker", "flat-out", "loop", "command" };
static const char *const meters[RECORDING_METERS] = { "external", "power", "energy", "hand" };

static int write_line(FILE *stream, const char *path, json_t *line)
{
	int failed = json_dumpf(line, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));

	json_decref(line);
	if (failed || putc('\n', stream) == EOF || fflush(stream))
		return fail(errno, "cannot write %s: %m", path);
	return 0;
}

static json_t *nanoseconds(double seconds)
{
	return isfinite(seconds) ? json_integer(llround(seconds * 1e9)) : NULL;
}

int recording_write_start(FILE *stream, const char *path, const struct recording *recording)
{
	return write_line(stream, path,
			  json_pack("{sssissso*sO}", "format", FORMAT, "version", VERSION, "meter",
				    meters[recording->meter], "resolution_j",
				    recording->resolution ? json_real(recording->resolution) : NULL,
				    "about", recording->about));
}

/* json_real() gives NULL for NaN, and "o*" then leaves the key out. */
int recording_write_window(FILE *stream, const char *path, const struct window *window)
{
	return write_line(stream, path,
			  json_pack("{ssss* sosososo sIso so*so*so*so*}", "window",
				    window_kinds[window->kind], "name",
				    *window->name ? window->name : NULL, "start_ns",
				    nanoseconds(window->start), "end_ns", nanoseconds(window->end),
				    "wall_start_ns", nanoseconds(window->wall_start), "wall_end_ns",
				    nanoseconds(window->wall_end), "steps",
				    (json_int_t)window->steps, "busy_ns", nanoseconds(window->busy),
				    "period_ns",
				    window->period ? nanoseconds(window->period) : NULL, "min_hz",
				    json_real(window->min_hz), "max_hz", json_real(window->max_hz),
				    "celsius", json_real(window->celsius)));
}

int recording_write_samples(FILE *stream, const char *path, const struct sample *samples,
			    size_t count)
{
	int ret = 0;

	for (size_t i = 0; i < count && !ret;) {
		json_t *list = json_array();

		for (; i < count && json_array_size(list) < SAMPLES_PER_LINE; i++)
			json_array_append_new(list, json_pack("[off]", nanoseconds(samples[i].time),
							      samples[i].value, samples[i].volts));
		ret = write_line(stream, path, json_pack("{so}", "samples", list));
	}
	return ret;
}

int recording_write_end(FILE *stream, const char *path)
{
	return write_line(stream, path, json_pack("{sb}", "finished", true));
}

static int index_of(const char *word, const char *const *words, int count, const char *key)
{
	for (int i = 0; i < count; i++) {
		if (!strcmp(word, words[i]))
			return i;
	}
	return fail(EINVAL, "\"%s\" is \"%.40s\"; the nearest that is known is \"%s\"", key, word,
		    nearest_name(word, words, count));
}

static int read_start(struct recording *recording, json_t *line)
{
	const char *format = "", *meter = "";
	json_error_t error;
	json_t *about;
	int version, ret;

	if (json_unpack(line, "{sssi}", "format", &format, "version", &version) ||
	    strcmp(format, FORMAT))
		return fail(EINVAL,
			    "expected a recording, as \"hrpinnctl energy record\" writes it");
	if (version != VERSION)
		return fail(EINVAL, "found a recording of version %d; expected version %d", version,
			    VERSION);
	if (json_unpack_ex(line, &error, 0, "{sss?Fso}", "meter", &meter, "resolution_j",
			   &recording->resolution, "about", &about))
		return fail(EINVAL, "%s", error.text);
	ret = index_of(meter, meters, RECORDING_METERS, "meter");
	if (ret < 0)
		return ret;
	if (!json_is_object(about) || (ret == RECORDING_HAND && !(recording->resolution > 0)))
		return fail(
			EINVAL,
			"expected an object in \"about\" and, for a hand-read meter, a positive \"resolution_j\"");
	recording->meter = ret;
	recording->about = json_incref(about);
	return 0;
}

static int check_window(const struct recording *recording, const struct window *window)
{
	size_t count = recording->windows;

	if (count == RECORDING_MAX_WINDOWS)
		return fail(EFBIG, "found more than %d windows, the limit", RECORDING_MAX_WINDOWS);
	if ((window->kind == WINDOW_IDLE) == count % 2)
		return fail(EINVAL, "found a window that is %s; expected idle and load in turn",
			    window_kinds[window->kind]);
	if (window->start < (count ? recording->window[count - 1].end : 0) ||
	    window_length(window) < 1e-6 || window->end > MAX_NS / 1e9)
		return fail(
			EINVAL,
			"found a window from %.9g s to %.9g s; expected it to end after it starts, and start after the last",
			window->start, window->end);
	return 0;
}

static int read_window(struct recording *recording, json_t *line)
{
	struct window window = { .name = "", .min_hz = NAN, .max_hz = NAN, .celsius = NAN };
	json_int_t steps;
	json_error_t error;
	const char *kind;
	int ret;

	if (json_unpack_ex(line, &error, 0, "{ss s?s sF sF sF sF sI sF s?F s?F s?F s?F}", "window",
			   &kind, "name", &window.name, "start_ns", &window.start, "end_ns",
			   &window.end, "wall_start_ns", &window.wall_start, "wall_end_ns",
			   &window.wall_end, "steps", &steps, "busy_ns", &window.busy, "period_ns",
			   &window.period, "min_hz", &window.min_hz, "max_hz", &window.max_hz,
			   "celsius", &window.celsius))
		return fail(EINVAL, "%s", error.text);
	ret = index_of(kind, window_kinds, WINDOW_KINDS, "window");
	if (ret < 0)
		return ret;
	window.kind = ret;
	if (steps < (window.kind > WINDOW_MARKER))
		return fail(EINVAL, "found %lld steps; expected at least 1 in a load", steps);
	window.steps = steps;
	window.start /= 1e9;
	window.end /= 1e9;
	window.wall_start /= 1e9;
	window.wall_end /= 1e9;
	window.busy /= 1e9;
	window.period /= 1e9;
	ret = check_window(recording, &window);
	if (ret)
		return ret;
	window.name = xstrdup(window.name);
	*APPEND(recording->window, recording->windows) = window;
	return 0;
}

static int read_samples(struct recording *recording, json_t *list)
{
	json_t *item;
	size_t i;

	if (recording->samples + json_array_size(list) > RECORDING_MAX_SAMPLES)
		return fail(EFBIG, "found more than %d samples, the limit", RECORDING_MAX_SAMPLES);
	json_array_foreach(list, i, item) {
		size_t count = recording->samples;
		struct sample sample;

		if (json_unpack(item, "[FFF!]", &sample.time, &sample.value, &sample.volts) ||
		    sample.time > MAX_NS || fabs(sample.value) + fabs(sample.volts) > MAX_VALUE ||
		    sample.time / 1e9 < (count ? recording->sample[count - 1].time : 0))
			return fail(
				EINVAL,
				"sample %zu: expected a time in ns that is not before the last, a value and volts",
				i + 1);
		sample.time /= 1e9;
		*APPEND(recording->sample, recording->samples) = sample;
	}
	return 0;
}

static int read_line(struct recording *recording, json_t *line)
{
	if (!recording->about)
		return read_start(recording, line);
	if (recording->finished)
		return fail(EINVAL, "found more after the end of the recording");
	if (json_object_get(line, "window"))
		return read_window(recording, line);
	if (json_is_array(json_object_get(line, "samples")))
		return read_samples(recording, json_object_get(line, "samples"));
	recording->finished = json_is_true(json_object_get(line, "finished"));
	if (!recording->finished)
		return fail(EINVAL, "expected \"window\", \"samples\" or \"finished\"");
	return 0;
}

static int parse_line(struct recording *recording, const char *text, bool last)
{
	json_error_t error;
	json_t *line;
	int ret;

	if (!recording->about && !strncmp(text, "\ufeff", 3))
		text += 3;
	if (!text[strspn(text, " \t\r\n")])
		return 0;
	if (!last && strlen(text) == RECORDING_MAX_LINE && !strchr(text, '\n'))
		return fail(EFBIG, "found more than %d bytes, the limit", RECORDING_MAX_LINE);
	line = json_loads(text, JSON_REJECT_DUPLICATES, &error);
	if (!line && recording->about)
		return last ? 0 : fail(EINVAL, "%s", error.text);
	ret = read_line(recording, line);
	json_decref(line);
	return ret;
}

static int read_lines(struct recording *recording, FILE *stream, const char *path)
{
	char *text __autofree = xreallocarray(NULL, RECORDING_MAX_LINE + 1, 1);

	for (size_t line = 1; fgets(text, RECORDING_MAX_LINE + 1, stream); line++) {
		int ret = parse_line(recording, text, feof(stream));

		if (ret)
			return fail_in(ret, "%s: line %zu", path, line);
	}
	if (ferror(stream))
		return fail(errno, "%s: %m", path);
	if (recording->windows < 3)
		return fail(EINVAL, "%s: found %zu windows; expected a load between two idle ones",
			    path, recording->windows);
	if (recording->windows % 2 == 0)
		free((char *)recording->window[--recording->windows].name);
	return 0;
}

int recording_read(struct recording *recording, FILE *stream, const char *path)
{
	int ret;

	*recording = (struct recording){};
	ret = read_lines(recording, stream, path);
	if (ret)
		recording_release(recording);
	return ret;
}

void recording_release(struct recording *recording)
{
	for (size_t i = 0; i < recording->windows; i++)
		free((char *)recording->window[i].name);
	free(recording->window);
	free(recording->sample);
	json_decref(recording->about);
	*recording = (struct recording){};
}

void recording_trace(const struct recording *recording, struct trace *trace)
{
	size_t count = recording->samples;
	double *values __autofree = NEW(double, count), *steps __autofree = NEW(double, count);
	struct integral integral = { .counter = recording->meter != RECORDING_POWER,
				     .trace = trace };
	double volts = 0;

	for (size_t i = 0; i < count; i++) {
		values[i] = recording->sample[i].value;
		steps[i] = i ? recording->sample[i].time - recording->sample[i - 1].time : 0;
		volts += fabs(recording->sample[i].volts) / (double)count;
	}
	integral.step = median(steps, count);
	for (size_t i = 0; i < count; i++)
		integral_add(&integral, recording->sample[i], i);
	integral_finish(&integral);
	trace->counter = integral.counter;
	trace->resolution = series_resolution(values, count, integral.counter) * volts;
	if (!trace->resolution && !integral.counter)
		trace->resolution = QUIET_SENSOR_WATTS;
	trace_finish(trace);
}

bool windows_match(const struct window *a, const struct window *b)
{
	return a->kind == b->kind && a->period == b->period && !strcmp(a->name, b->name);
}
