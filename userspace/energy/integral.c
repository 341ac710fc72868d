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
static bool is_long(const struct integral *integral, double step)
{
	if (integral->max_gap)
		return step > integral->max_gap;
	return !integral->counter && step > GAP_SECONDS && step > 1.5 * integral->slow_step &&
	       step > GAP_STEPS * (integral->slow_step ? fmax(integral->step, integral->last_step) :
							 integral->step);
}

static bool is_restart(const struct integral *integral, double time, double step)
{
	if (step >= 0)
		return false;
	return (-step > JITTER_SECONDS && -step > JITTER_STEPS * integral->step) ||
	       (time <= integral->run_start && -step > JITTER_STEPS * integral->step);
}

static void add_step(struct integral *integral, const struct instant *next)
{
	const struct instant *last = &integral->last;
	double step = next->time - last->time;

	if (is_restart(integral, next->time, step)) {
		flaw_add(&integral->restarts, next->line);
		integral->run_start = next->time;
		integral->splice += integral->step - step;
		return;
	}
	if (integral->counter && next->before < last->after) {
		flaw_add(&integral->resets, next->line);
		return;
	}
	if (step <= 0)
		flaw_add(step < 0 ? &integral->jitter : &integral->repeats, next->line);
	integral->duration += step;
	integral->last_step = step;
	if (integral->counter)
		integral->energy += (next->before - last->after) * (next->volts + last->volts) / 2;
	else
		integral->energy += step * (next->before + last->after) / 2;
}

static void advance(struct integral *integral, const struct instant *next, bool gap)
{
	/* A coarse counter is exact at the moments when it ticks, and only then. */
	bool exact = !integral->counter ||
		     (integral->started && next->before != integral->last.after);

	if (!integral->started) {
		integral->run_start = next->time;
	} else if (gap) {
		flaw_add(&integral->gaps, next->line);
		integral->gap_time += next->time - integral->last.time;
	} else {
		add_step(integral, next);
	}
	integral->started = true;
	integral->last = *next;
	if (integral->trace && exact)
		trace_add(integral->trace,
			  (struct trace_point){ next->time + integral->splice, integral->energy,
						integral->duration });
}

static void settle_doubtful(struct integral *integral, bool gaps)
{
	for (int i = 0; i < integral->doubtfuls; i++) {
		advance(integral, &integral->doubtful[i], gaps);
		if (!gaps)
			integral->slow_step = fmax(integral->slow_step, integral->last_step);
	}
	integral->doubtfuls = 0;
}

/* A long step waits for those after it, which show whether the logger has only slowed down. */
static void add_instant(struct integral *integral, const struct instant *next)
{
	int waiting = integral->doubtfuls;
	const struct instant *latest = waiting ? &integral->doubtful[waiting - 1] : &integral->last;
	double step = next->time - latest->time;
	bool doubtful = integral->started && is_long(integral, step);

	if (waiting) {
		const struct instant *earlier = waiting > 1 ? latest - 1 : &integral->last;

		if (!doubtful || !steps_are_alike(step, latest->time - earlier->time))
			settle_doubtful(integral, true);
	}
	if (!doubtful || integral->max_gap) {
		advance(integral, next, doubtful);
		return;
	}
	integral->doubtful[integral->doubtfuls++] = *next;
	if (integral->doubtfuls == SLOWER_RATE_STEPS)
		settle_doubtful(integral, false);
}

/* Two rows with one stamp may be the two sides of a jump. More give their mean. */
static void close_instant(struct integral *integral)
{
	struct instant *open = &integral->open;

	if (integral->open_rows > 2) {
		open->before = integral->open_sum / (double)integral->open_rows;
		open->after = open->before;
	}
	if (integral->open_rows)
		add_instant(integral, open);
	integral->open_rows = 0;
	integral->open_sum = 0;
}

void integral_add(struct integral *integral, struct sample sample, size_t line)
{
	double value = integral->counter ? sample.value : sample.value * sample.volts;
	struct instant next = { sample.time, value, value, sample.volts, line };

	integral->samples++;
	if (integral->counter) {
		add_instant(integral, &next);
		return;
	}
	if (integral->open_rows && sample.time == integral->open.time) {
		flaw_add(&integral->repeats, line);
		integral->open.after = value;
	} else {
		close_instant(integral);
		integral->open = next;
	}
	integral->open_rows++;
	integral->open_sum += value;
}

void integral_finish(struct integral *integral)
{
	close_instant(integral);
	settle_doubtful(integral, true);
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
