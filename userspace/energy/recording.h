/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What "energy record" did and when: one JSON object on each line, so that the file can
 * grow as the windows pass and still be read if the recorder is killed.
 */
#ifndef HRPINN_ENERGY_RECORDING_H
#define HRPINN_ENERGY_RECORDING_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "energy/integral.h"

#define RECORDING_MAX_WINDOWS 2001
#define RECORDING_MAX_SAMPLES 2000000
#define RECORDING_MAX_LINE (1 << 20)

enum window_kind {
	WINDOW_IDLE,
	WINDOW_MARKER, /* a busy CPU, which shows in a meter's log when the loads do not */
	WINDOW_FLAT_OUT,
	WINDOW_LOOP,
	WINDOW_COMMAND,
	WINDOW_KINDS,
};

extern const char *const window_kinds[WINDOW_KINDS];

/* Times are in seconds by CLOCK_MONOTONIC. What the machine does not tell is NaN. */
struct window {
	enum window_kind kind;
	const char *name; /* the model or the command; "" for the others */
	double start, end;
	double wall_start, wall_end; /* the same moments, since 1970 */
	uint64_t steps; /* or runs of a command */
	double busy;
	double period; /* of a loop */
	double min_hz, max_hz;
	double celsius; /* at the end */
};

/* Where the power comes from; the unit of a sample's value times its volts. */
enum recording_meter {
	RECORDING_EXTERNAL, /* no samples */
	RECORDING_POWER, /* a sensor, in W */
	RECORDING_ENERGY, /* a sensor that counts J */
	RECORDING_HAND, /* a counter that somebody read, in J */
	RECORDING_METERS,
};

struct recording {
	enum recording_meter meter;
	double resolution; /* of a hand-read counter, in J */
	json_t *about; /* an object for people to read: the machine, the backend, the sensor */
	struct window *window; /* in order of time, and every other one is idle */
	size_t windows;
	struct sample *sample;
	size_t samples;
	bool finished;
};

/* Each writes one line and flushes it. @path is for messages. */
int recording_write_start(FILE *stream, const char *path, const struct recording *recording);
int recording_write_window(FILE *stream, const char *path, const struct window *window);
int recording_write_samples(FILE *stream, const char *path, const struct sample *samples,
			    size_t count);
int recording_write_end(FILE *stream, const char *path);

/* A last line that is cut short is ignored, and so is a last load with no idle window after it. */
int recording_read(struct recording *recording, FILE *stream, const char *path);
void recording_release(struct recording *recording);

/* The power that the recording's own sensor saw. */
void recording_trace(const struct recording *recording, struct trace *trace);

/* Whether the two ran the same load. */
bool windows_match(const struct window *a, const struct window *b);

static inline double window_length(const struct window *window)
{
	return window->end - window->start;
}

static inline double window_middle(const struct window *window)
{
	return (window->start + window->end) / 2;
}

#endif /* HRPINN_ENERGY_RECORDING_H */
