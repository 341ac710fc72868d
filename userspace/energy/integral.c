// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/base.h"
#include "energy/integral.h"

/* USB loggers stall for a second and stamp a packet a few tens of milliseconds out of turn. */
#define GAP_SECONDS 2
#define GAP_STEPS 10
#define JITTER_SECONDS 0.25
#define JITTER_STEPS 2.5

/* A counter goes on counting through a gap, so its energy is known. */
static bool is_gap(const struct integral *integral, double step)
{
	if (integral->max_gap)
		return step > integral->max_gap;
	return !integral->counter && step > GAP_SECONDS && step > GAP_STEPS * integral->step;
}

static bool is_restart(const struct integral *integral, double time, double step)
{
	if (step >= 0)
		return false;
	return (-step > JITTER_SECONDS && -step > JITTER_STEPS * integral->step) ||
	       (time <= integral->run_start && -step > JITTER_STEPS * integral->step);
}

static void add_step(struct integral *integral, const struct sample *sample, size_t line)
{
	const struct sample *last = &integral->last;
	double step = sample->time - last->time;

	if (is_gap(integral, step)) {
		flaw_add(&integral->gaps, line);
		integral->gap_time += step;
		return;
	}
	if (is_restart(integral, sample->time, step)) {
		flaw_add(&integral->restarts, line);
		integral->run_start = sample->time;
		integral->splice += integral->step - step;
		return;
	}
	if (integral->counter && sample->value < last->value) {
		flaw_add(&integral->resets, line);
		return;
	}
	if (step <= 0)
		flaw_add(step < 0 ? &integral->jitter : &integral->repeats, line);
	integral->duration += step;
	if (integral->counter)
		integral->energy += (sample->value - last->value) * (sample->volts + last->volts) /
				    2;
	else
		integral->energy += step *
				    (sample->value * sample->volts + last->value * last->volts) / 2;
}

void integral_add(struct integral *integral, struct sample sample, size_t line)
{
	/* A coarse counter is exact at the moments when it ticks, and only then. */
	bool exact = !integral->counter ||
		     (integral->samples && sample.value != integral->last.value);

	if (integral->samples++)
		add_step(integral, &sample, line);
	else
		integral->run_start = sample.time;
	integral->last = sample;
	if (integral->trace && exact)
		trace_add(integral->trace,
			  (struct trace_point){ sample.time + integral->splice, integral->energy,
						integral->duration });
}

/* Two steady levels say nothing about the steps between them; a reading that flickers does. */
double series_resolution(const double *values, size_t count, bool counter)
{
	double least = INFINITY, last_change = 0;
	size_t changed_at = 0;
	bool flickers = counter;

	for (size_t i = 1 + counter; i < count; i++) {
		double change = values[i] - values[i - 1];

		if (counter)
			change -= values[i - 1] - values[i - 2];
		if (!(fabs(change) > 1e-12 * fabs(values[i])))
			continue;
		flickers |= change * last_change < 0 && i - changed_at <= 3;
		least = fmin(least, fabs(change));
		last_change = change;
		changed_at = i;
	}
	return flickers && isfinite(least) ? least : 0;
}
