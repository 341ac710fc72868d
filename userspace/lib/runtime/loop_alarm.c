// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sets an observer's alarm from a recording of the healthy plant. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/hrpinn_loop.h"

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

/*
 * No scale is below the rounding of a network's floats, even if the model made the measurements
 * itself. That follows how far they travel, not how far they are from zero.
 */
static double scale_of(const double *innovation, const double *measured, size_t rows, size_t width)
{
	double squares = 0, low = *measured, high = *measured;

	for (size_t at = 0; at < rows * width; at += width) {
		squares += innovation[at] * innovation[at];
		low = fmin(low, measured[at]);
		high = fmax(high, measured[at]);
	}
	return fmax(sqrt(squares / (double)rows),
		    fmax(4 * (FLT_EPSILON * (high - low) + DBL_EPSILON * fabs(high)), FLT_MIN));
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

/* @level has room for a zero for each row of @innovation. */
static void weigh(struct hrpinn_loop_observer *observer, const double *innovation,
		  const double *measured, double *level, struct hrpinn_loop_alarm *alarm)
{
	size_t width = observer->measurements, persistence = observer->persistence;
	size_t rows = alarm->rows, first = alarm->settling;

	for (size_t j = 0; j < width; j++) {
		observer->scale[j] =
			scale_of(innovation + first * width + j, measured + j, rows - first, width);
		for (size_t row = 0; row < rows; row++)
			level[row] = fmax(level[row],
					  fabs(innovation[row * width + j]) / observer->scale[j]);
	}
	alarm->sustained = sustained_level(level + first, rows - first, persistence);
	alarm->threshold = fmax(MARGIN * alarm->sustained, noise_threshold(width, persistence));
	alarm->raised_while_settling = raises_alarm(level, rows, alarm->threshold, persistence);
}

int hrpinn_loop_calibrate_alarm(struct hrpinn *program, struct hrpinn_loop_observer *observer,
				const struct hrpinn_loop_recording *recording, double decay,
				struct hrpinn_loop_alarm *alarm)
{
	uint64_t least = MIN_WINDOWS * (uint64_t)observer->persistence;
	size_t width = observer->measurements;
	double *innovation;
	int ret;

	*alarm = (struct hrpinn_loop_alarm){};
	if (!least || !width)
		return fail(EINVAL, "an alarm needs a measurement and a persistence");
	/* The levels follow the innovations. */
	innovation = calloc(recording->rows, (width + 1) * sizeof(double));
	if (!innovation)
		return fail(ENOMEM, "%m");
	ret = hrpinn_loop_replay(program, observer, recording, innovation, &alarm->rows);
	if (!ret && alarm->rows < least)
		ret = fail(EINVAL,
			   "found %" PRIu64 " measurements, expected at least %" PRIu64
			   " for a persistence of %u",
			   alarm->rows, least, observer->persistence);
	if (!ret) {
		alarm->settling = settling_rows(decay, alarm->rows, hrpinn_info(program)->states);
		weigh(observer, innovation, recording->measurements,
		      innovation + recording->rows * width, alarm);
	}
	free(innovation);
	return ret;
}
