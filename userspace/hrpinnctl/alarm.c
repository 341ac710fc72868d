// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>

#include "hrpinnctl/alarm.h"

#define MARGIN 2
#define FALSE_ALARMS 1e-12 /* for each measurement: one in 30 years at 1 kHz */
#define SETTLED 1e-4 /* of the starting error */
#define MIN_WINDOWS 10 /* of the persistence, in the recording */

/* At most a quarter of the recording, so that a slow observer still leaves some evidence. */
static size_t settling_rows(double decay, size_t rows, unsigned int states)
{
	double steps = decay < 1 ? states + log(SETTLED) / log(decay) : INFINITY;

	return (size_t)fmin(steps, (double)rows / 4);
}

/* No scale is below the rounding of its measurements, even if the model made them itself. */
static double scale_of(const float *innovation, const float *measured, size_t rows, size_t width)
{
	double squares = 0, largest = 0;

	for (size_t at = 0; at < rows * width; at += width) {
		squares += (double)innovation[at] * innovation[at];
		largest = fmax(largest, fabsf(measured[at]));
	}
	return fmax(sqrt(squares / (double)rows), fmax(4 * FLT_EPSILON * largest, FLT_MIN));
}

static bool raises_alarm(const double *level, size_t rows, double threshold, size_t persistence)
{
	size_t above = 0;

	for (size_t row = 0; row < rows && above < persistence; row++)
		above = level[row] > threshold ? above + 1 : 0;
	return above == persistence;
}

/* By bisection, whose cost does not grow with the persistence. */
static double sustained_level(const double *level, size_t rows, size_t persistence)
{
	double low = 0, high = sqrt((double)rows); /* of values whose mean square is at most 1 */

	for (int pass = 0; pass < 40; pass++) {
		double middle = (low + high) / 2;

		if (raises_alarm(level, rows, middle, persistence))
			low = middle;
		else
			high = middle;
	}
	return high;
}

/* What white Gaussian innovations alone call for, which a short recording cannot show. */
static double noise_threshold(size_t width, size_t persistence)
{
	double chance = pow(FALSE_ALARMS, 1 / (double)persistence) / (double)width;
	int hundredths = 100;

	while (erfc(hundredths / 100.0 / M_SQRT2) > chance)
		hundredths++;
	return hundredths / 100.0;
}

int alarm_calibrate(const struct replay *replay, struct hrpinn_loop_observer *observer,
		    double decay, struct alarm_evidence *evidence)
{
	size_t width = observer->measurements, persistence = observer->persistence, rows, first;
	float *innovation __autofree = replay_innovations(replay, &rows);
	double *level __autofree = NULL;

	if (!innovation)
		return -ERANGE;
	if (rows < MIN_WINDOWS * persistence)
		return fail(
			EINVAL,
			"found %zu measurements, expected at least %zu for a persistence of %zu",
			rows, MIN_WINDOWS * persistence, persistence);
	first = settling_rows(decay, rows, replay->runner->info.states);
	level = NEW(double, rows);
	for (size_t j = 0; j < width; j++) {
		observer->scale[j] = scale_of(innovation + first * width + j,
					      replay->measurements + j, rows - first, width);
		for (size_t row = 0; row < rows; row++)
			level[row] = fmax(level[row],
					  fabsf(innovation[row * width + j]) / observer->scale[j]);
	}

	*evidence = (struct alarm_evidence){ .rows = rows, .settling = first };
	evidence->sustained = sustained_level(level + first, rows - first, persistence);
	evidence->threshold =
		fmax(MARGIN * evidence->sustained, noise_threshold(width, persistence));
	if (raises_alarm(level, rows, evidence->threshold, persistence))
		cli_note(
			"the alarm was up while the observer settled: start a loop from a better --state, or ignore its first %zu rows",
			first + persistence);
	return 0;
}
