// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/sampling.h"

#define GAP 1.9 /* intervals; jitter of up to 0.45 either way stays below it */
#define RESAMPLED_GAP 4
#define CLOCK_ERROR 1e-3
#define SHIFT_ROWS 16
#define MAX_SHIFT 0.7

static int check_order(const struct sampling *sampling, size_t *row)
{
	double *delta __autofree = NEW(double, sampling->rows), interval, limit;

	for (size_t k = 1; k < sampling->rows; k++)
		delta[k] = sampling->time[k] - sampling->time[k - 1];
	interval = median(delta + 1, sampling->rows - 1);
	if (!sampling->resample && fabs(interval / sampling->step - 1) < 0.1)
		interval = sampling->step;
	limit = sampling->resample ? fmax(RESAMPLED_GAP * interval, sampling->step) :
				     GAP * interval;
	for (*row = 1; *row < sampling->rows; ++*row)
		if (delta[*row] <= 0)
			return fail(
				EINVAL,
				"the time moves by %g s from the row before; expected it to rise. Separate runs with --rows or a column \"trajectory\"",
				delta[*row]);
	for (*row = 1; *row < sampling->rows; ++*row)
		if (delta[*row] > limit)
			return fail(
				EINVAL,
				"found a gap of %g s before this row; expected about %g s. Give the parts around it with --rows",
				delta[*row], interval);
	return 0;
}

/* A row lost among jittered ones shifts all later times, which jitter alone does not. */
static int check_shifts(const struct sampling *sampling, double interval, size_t *row)
{
	double worst = MAX_SHIFT * interval;

	*row = 0;
	for (size_t k = SHIFT_ROWS; k + SHIFT_ROWS <= sampling->rows; k++) {
		double shift = -SHIFT_ROWS * interval;

		for (size_t i = k; i < k + SHIFT_ROWS; i++)
			shift += (sampling->time[i] - sampling->time[i - SHIFT_ROWS]) / SHIFT_ROWS;
		if (fabs(shift) > worst) {
			worst = fabs(shift);
			*row = k;
		}
	}
	if (*row)
		return fail(
			EINVAL,
			"near this row the times shift by %.2g s, as at a gap; expected %g s between rows. Use --rows or --resample",
			worst, interval);
	return 0;
}

static int check_interval(const struct sampling *sampling, size_t *row)
{
	double steps = (double)(sampling->rows - 1), step = sampling->step;
	double interval = sampling->time[sampling->rows - 1] / steps;
	int ret = check_shifts(sampling, interval, row);

	if (ret || fabs(interval / step - 1) <= fmin(CLOCK_ERROR + 0.9 / steps, 0.3))
		return ret;
	*row = 1;
	return fail(
		EINVAL,
		"the rows are %g s apart; expected the plant's step of %g s. Change the step, or use --resample; --scale t=FACTOR converts to seconds",
		interval, step);
}

int sampling_check(struct sampling *sampling, size_t *row)
{
	double steps;
	int ret;

	*row = 0;
	if (sampling->rows < 2)
		return fail(EINVAL, "found a trajectory of one row; expected at least two");
	ret = check_order(sampling, row);
	if (!ret && !sampling->resample)
		ret = check_interval(sampling, row);
	if (ret)
		return ret;
	for (size_t k = 0; !sampling->resample && k < sampling->rows; k++)
		sampling->time[k] = (double)k * sampling->step;
	steps = floor(sampling->time[sampling->rows - 1] / sampling->step + 1e-6);
	sampling->samples = (size_t)fmin(steps, DATA_MAX_SAMPLES) + 1;
	*row = 0;
	return steps ? 0 : fail(EINVAL, "the trajectory is shorter than the plant's step");
}

/* Moves *@row on to the one that begins the interval around @time, and gives the share passed. */
static double locate(const struct sampling *sampling, double time, size_t *row)
{
	const double *t = sampling->time;

	while (*row + 2 < sampling->rows && t[*row + 1] <= time)
		++*row;
	return fmin(fmax((time - t[*row]) / (t[*row + 1] - t[*row]), 0), 1);
}

void sampling_measure(const struct sampling *sampling, const struct plant *plant, int signal,
		      const double *value, double *sample, size_t stride)
{
	size_t row = 0;

	for (size_t k = 0; k < sampling->samples; k++) {
		double share = locate(sampling, (double)k * sampling->step, &row);
		double change = plant_signal_error(plant, signal, value[row + 1], value[row]);

		sample[k * stride] = share < 1 ? value[row] + share * change : value[row + 1];
	}
}

static double held_mean(const struct sampling *sampling, const double *value, size_t row,
			double from, double to)
{
	double mean = 0;

	for (double at = from; at < to; row++) {
		double end = row + 1 < sampling->rows ? fmin(sampling->time[row + 1], to) : to;

		mean += value[row] * (fmax(end - at, 0) / (to - from));
		at = fmax(at, end);
	}
	return mean;
}

void sampling_input(const struct sampling *sampling, const struct plant *plant, double delay,
		    const double *value, double *sample, size_t stride)
{
	size_t row = 0;

	for (size_t k = 0; k < sampling->samples; k++) {
		double from = (double)k * sampling->step - delay;
		double to = (double)(k + 1) * sampling->step - delay;
		double share = locate(sampling, from, &row);

		sample[k * stride] = plant->interpolate ?
					     (1 - share) * value[row] + share * value[row + 1] :
					     held_mean(sampling, value, row, from, to);
	}
}
