/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A thread that samples the sensor, watches the CPU's frequency and draws the progress bar. It
 * does the same in every window, so its own power is part of the idle board's.
 */
#ifndef HRPINN_ENERGY_MONITOR_H
#define HRPINN_ENERGY_MONITOR_H

#include <sched.h>

#include "energy/recording.h"
#include "energy/sensor.h"

struct monitor;

/* It runs on @allowed, and not on @cpu if it can help it. @sensor may be NULL. */
struct monitor *monitor_start(struct sensor *sensor, double rate, int cpu,
			      const cpu_set_t *allowed);
void monitor_stop(struct monitor *monitor);

/* A window begins, with @done of the @total seconds behind it. @label must last to its end. */
void monitor_begin(struct monitor *monitor, const char *label, double done, double total);
/* Fills in the window's frequencies and temperature, and clears the progress bar. */
void monitor_end(struct monitor *monitor, struct window *window);
/* Writes the samples so far. Fails if there are none because the sensor did. */
int monitor_flush(struct monitor *monitor, FILE *stream, const char *path);

#endif /* HRPINN_ENERGY_MONITOR_H */
