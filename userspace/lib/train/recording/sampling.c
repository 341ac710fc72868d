// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/recording/sampling.h"

#define CLOCK_ERROR 1e-3
#define PHASE_ROWS 16 /* over which the clock's phase is averaged */
#define MAX_JITTER 0.47 /* in steps */
#define MAX_RMS_JITTER 0.23 /* times that ignore the steps have 0.29 */
#define LEAST_RUNS 8

/* The circular mean of the first rows' places within a step. */
static double first_phase(const struct row *row, size_t rows, double step)
{
	double x = 0, y = 0;

	for (size_t r = 0; r < rows && r < 2 * PHASE_ROWS; r++) {
		x += cos(2 * M_PI * (row[r].time - row[0].time) / step);
		y += sin(2 * M_PI * (row[r].time - row[0].time) / step);
	}
	return atan2(y, x) / (2 * M_PI);
}

/* A first-order phase-locked loop follows the logger's clock, and numbers the rows by it. */
bool sampling_snap(struct row *row, size_t rows, double step)
{
	double *sample __autofree = NEW(double, rows);
	double first = first_phase(row, rows, step), phase = first, squares = 0,
	       start = row[0].time;
	size_t single = 0, moves = 0;

	for (size_t r = 0; r < rows; r++) {
		double place = (row[r].time - start) / step - phase, jitter = place - rint(place);
		bool moved = r && row[r].time > row[r - 1].time;

		sample[r] = rint(place);
		if (fabs(jitter) > MAX_JITTER || (moved && sample[r] <= sample[r - 1]))
			return false;
		moves += moved;
		single += moved && sample[r] == sample[r - 1] + 1;
		squares += jitter * jitter;
		phase += jitter / PHASE_ROWS;
	}
	if (2 * single < moves || squares > MAX_RMS_JITTER * MAX_RMS_JITTER * (double)rows ||
	    fabs(phase - first) > CLOCK_ERROR * sample[rows - 1] + 0.5)
		return false;
	for (size_t r = 0; r < rows; r++)
		row[r].time = start + sample[r] * step;
	return true;
}

/*
 * A logger repeats a slower sensor's last value. That shows as runs of equal values, none shorter
 * than the sensor's period and most of just that length. Gives the period in rows, or 1.
 */
static size_t repeat_period(const struct series *series)
{
	size_t *length __autofree = NULL, runs = 0, period = SIZE_MAX, usual = 0;

	for (size_t i = 1, from = 0; i < series->count && period > 1; i++) {
		if (series->value[i] == series->value[from])
			continue;
		if (from) {
			*APPEND(length, runs) = i - from;
			period = MIN(period, i - from);
		}
		from = i;
	}
	for (size_t k = 0; k < runs; k++)
		usual += length[k] <= period + 1;
	return runs >= LEAST_RUNS && 2 * usual > runs ? period : 1;
}

static void drop_repeats(struct series *series)
{
	size_t period = repeat_period(series), kept = 0, count = series->count;

	for (size_t from = 0, end; period > 1 && from < count; from = end) {
		double value = series->value[from];

		for (end = from; end < count && series->value[end] == value; end++)
			continue;
		for (size_t i = from; i == from || i + period <= end; i += period) {
			series->time[kept] = series->time[i];
			series->line[kept] = series->line[i];
			series->value[kept++] = value;
		}
		series->count = kept;
	}
}

static double place_of(const struct step_grid *grid, double time)
{
	double place = (time - grid->start) / grid->step;

	return fabs(place - rint(place)) < ON_THE_GRID ? rint(place) : place;
}

/*
 * The measurements within a step give their mean, at their mean time. That filter delays nothing,
 * leaves the noise of different steps independent, and has its zeros at the very frequencies that
 * thinning would fold onto the plant's slow motion.
 */
void sampling_measure(const struct step_grid *grid, struct series *series,
		      const struct plant *plant, const struct dataset *data, int channel,
		      struct take *take)
{
	int signal = data->signal[channel], state = plant_signal_state(plant, signal);
	/* q and -q are one rotation, and their mean is none. */
	bool first_only = state >= 0 && plant->state[state].quaternion;

	drop_repeats(series);
	for (size_t from = 0, end; from < series->count; from = end) {
		double sample = floor(place_of(grid, series->time[from])), change = 0, late = 0,
		       count = 0;
		size_t at = (size_t)sample * data->channels + channel;

		for (end = from; end < series->count; end++) {
			double share = place_of(grid, series->time[end]) - sample;

			if (share >= 1)
				break;
			if (first_only && end > from)
				continue;
			count++;
			change += plant_signal_error(plant, signal, series->value[end],
						     series->value[from]);
			late += share;
		}
		take->measured[at] = series->value[from] + change / count;
		take->line[(size_t)sample] = take->line[(size_t)sample] ?: series->line[from];
		if (late && !take->late)
			take->late = NEW(double, take->samples * data->channels);
		if (late)
			take->late[at] = late / count;
	}
}

/* The value at @place, which is in steps and lies from value @i to the next. */
static double between(const struct step_grid *grid, const struct series *series, size_t i,
		      double place)
{
	double from = place_of(grid, series->time[i]), to;

	if (i + 1 == series->count || place <= from)
		return series->value[i];
	to = place_of(grid, series->time[i + 1]);
	return series->value[i] +
	       (series->value[i + 1] - series->value[i]) * (place - from) / (to - from);
}

/* The mean over one step from @from, where value @i is the last that is not after it. */
static double mean_from(const struct step_grid *grid, const struct series *series, size_t i,
			double from, bool interpolate)
{
	double first = series->value[i], change = 0, to = from + 1;

	for (double at = from; at < to; i++) {
		double end = i + 1 < series->count ? place_of(grid, series->time[i + 1]) : to;

		end = fmax(fmin(end, to), at);
		if (end > at)
			change += (end - at) *
				  ((interpolate ? between(grid, series, i, (at + end) / 2) :
						  series->value[i]) -
				   first);
		at = end;
	}
	return first + change;
}

void sampling_input(const struct step_grid *grid, const struct series *series, bool interpolate,
		    double *sample, size_t stride)
{
	double span = place_of(grid, series->time[series->count - 1]) -
		      place_of(grid, *series->time);
	bool thinned = (double)series->count - 1 > 1.5 * span;
	size_t i = 0;

	for (size_t k = 0; k < grid->samples; k++) {
		double from = (double)k - (interpolate && thinned ? 0.5 : 0);

		while (i + 1 < series->count && place_of(grid, series->time[i + 1]) <= from)
			i++;
		sample[k * stride] = interpolate && !thinned ?
					     between(grid, series, i, from) :
					     mean_from(grid, series, i, from, interpolate);
	}
}
