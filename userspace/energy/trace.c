// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/base.h"
#include "energy/trace.h"

static void append(struct trace *trace, struct trace_point point)
{
	size_t count = trace->count;

	if (count > 1 &&
	    trace->point[count - 1].time - trace->point[count - 2].time < trace->spacing)
		trace->count--;
	trace->point[trace->count++] = point;
}

/* The points hold running totals, so leaving some out loses no energy. */
static void thin(struct trace *trace)
{
	size_t count = trace->count;

	trace->spacing = fmax(1.5 * trace->spacing,
			      1.5 * trace->point[count - 1].covered / TRACE_MAX_POINTS);
	trace->spacing = fmax(trace->spacing, 1e-9);
	trace->count = 0;
	for (size_t i = 0; i < count; i++)
		append(trace, trace->point[i]);
}

void trace_add(struct trace *trace, struct trace_point point)
{
	if (trace->count && !(point.time > trace->point[trace->count - 1].time))
		return;
	if (trace->count == TRACE_MAX_POINTS) {
		while (trace->count > TRACE_MAX_POINTS * 7 / 8)
			thin(trace);
	}
	trace->point = array_grow(trace->point, trace->count, sizeof(point));
	append(trace, point);
}

/* Sampled by time and not by point, or rows that arrive in bursts would seem a fast meter. */
void trace_finish(struct trace *trace)
{
	double steps[1000], total = trace->count ? trace->point[trace->count - 1].covered : 0;
	size_t count = 0;

	for (size_t i = 1; i < trace->count; i++) {
		const struct trace_point *point = &trace->point[i];

		while (count < ARRAY_SIZE(steps) && point->covered > total * (double)count / 1000)
			steps[count++] = point->covered - point[-1].covered;
	}
	sort_doubles(steps, count);
	trace->step = sorted_quantile(steps, count, 0.8);
}

void trace_release(struct trace *trace)
{
	free(trace->point);
	*trace = (struct trace){};
}

static struct trace_point trace_at(const struct trace *trace, double time)
{
	const struct trace_point *low = trace->point, *high = low + trace->count - 1;
	double share;

	if (time <= low->time || time >= high->time)
		return time <= low->time ? *low : *high;
	while (high - low > 1) {
		const struct trace_point *middle = low + (high - low) / 2;

		if (middle->time <= time)
			low = middle;
		else
			high = middle;
	}
	share = (time - low->time) / (high->time - low->time);
	return (struct trace_point){ time, low->energy + share * (high->energy - low->energy),
				     low->covered + share * (high->covered - low->covered) };
}

double trace_mean(const struct trace *trace, double from, double to, double share)
{
	struct trace_point first, last;

	if (!trace->count || !(to > from))
		return NAN;
	first = trace_at(trace, from);
	last = trace_at(trace, to);
	if (last.covered - first.covered < share * (to - from))
		return NAN;
	return (last.energy - first.energy) / (last.covered - first.covered);
}
