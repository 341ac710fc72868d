// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * While the board idles, a counter's readings lie on a line whose slope is the idle power. Each
 * load lifts that line by the energy that it adds. One slope is fitted to all the idle windows,
 * since a single one holds too few counts, and with it the time spent reading cancels.
 */
#include <math.h>

#include "support/base.h"
#include "energy/estimate.h"

#define READING_DELAY 1.0 /* seconds from the look at the meter to Enter: its spread */

/* The readings between two loads. */
struct rest {
	double count, time, energy; /* the last two are means */
};

struct fit {
	struct rest *rest; /* rest k is around window 2 * k */
	double slope, slope_weight; /* the slope's variance is a reading's over @slope_weight */
	double scatter; /* the variance of a reading about the lines */
};

/* The rest that holds @time, or -1 during a load. */
static int rest_at(const struct recording *recording, double time)
{
	size_t i = 1;

	while (i < recording->windows && recording->window[i].end <= time)
		i += 2;
	return i < recording->windows && time > recording->window[i].start ? -1 : (int)i / 2;
}

static void fit_lines(struct fit *fit, const struct recording *recording)
{
	double xy = 0, yy = 0, freedom = -1;
	struct integral integral = { .counter = true };

	for (size_t i = 0; i < recording->samples; i++) {
		int k = rest_at(recording, recording->sample[i].time);
		struct rest *rest = &fit->rest[MAX(k, 0)];
		double dt = recording->sample[i].time - rest->time, de, weight;

		integral_add(&integral, recording->sample[i], i);
		if (k < 0)
			continue;
		de = integral.energy - rest->energy;
		weight = rest->count / (rest->count + 1);
		freedom += rest->count > 0;
		fit->slope_weight += weight * dt * dt;
		xy += weight * dt * de;
		yy += weight * de * de;
		rest->count++;
		rest->time += dt / rest->count;
		rest->energy += de / rest->count;
	}
	fit->slope = xy / fit->slope_weight;
	fit->scatter = freedom > 0 ? fmax(yy - fit->slope * xy, 0) / freedom : 0;
}

static bool is_read(const struct fit *fit, size_t window)
{
	return fit->rest[window / 2].count && fit->rest[window / 2 + 1].count;
}

static void add_doubts(struct estimates *estimates, int index, const struct fit *fit,
		       const struct recording *recording)
{
	struct estimate *load = &estimates->load[index];
	double rounding = pow(recording->resolution, 2) / 12;
	double timing = pow(READING_DELAY * fit->slope, 2);
	double unexplained = fmax(fit->scatter - rounding - timing, 0);
	double weight = 0, time = 0, scale;

	/* The load's energy is a sum of rests with signs; between two of its windows they cancel. */
	for (size_t i = 0; i < recording->windows; i += 2) {
		const struct rest *rest = &fit->rest[i / 2];
		bool after = i && estimates->load_of[i - 1] == index && is_read(fit, i - 1);
		bool before = i + 1 < recording->windows && estimates->load_of[i + 1] == index &&
			      is_read(fit, i + 1);

		if (after != before) {
			weight += 1 / rest->count;
			time += after ? rest->time : -rest->time;
		}
	}
	scale = NORMAL_95 / load->time;
	load->resolution = recording->resolution * load->windows / load->time;
	load->doubt.resolution = scale * sqrt(weight * rounding);
	load->doubt.alignment = scale * sqrt(weight * timing);
	load->doubt.noise = scale * sqrt(weight * unexplained);
	load->doubt.idle = scale * fabs(time) *
			   sqrt((rounding + timing + unexplained) / fit->slope_weight);
}

int estimates_from_readings(struct estimates *estimates, const struct recording *recording)
{
	struct rest *rests __autofree = NEW(struct rest, recording->windows / 2 + 1);
	struct fit fit = { .rest = rests };

	if (recording->samples > 2 * RECORDING_MAX_WINDOWS)
		return fail(EFBIG, "found more than %d readings, the limit",
			    2 * RECORDING_MAX_WINDOWS);
	for (size_t i = 1; i < recording->samples; i++) {
		if (recording->sample[i].value < recording->sample[i - 1].value)
			return fail(EINVAL, "reading %zu is below the one before it", i + 1);
	}
	fit_lines(&fit, recording);
	if (!isfinite(fit.slope))
		return fail(EINVAL, "no idle window was read at both of its ends");
	estimates->idle = fit.slope;
	for (size_t i = 1; i < recording->windows; i += 2) {
		const struct rest *before = &rests[i / 2], *after = before + 1;
		double added = after->energy - before->energy -
			       fit.slope * (after->time - before->time);

		added /= window_length(&recording->window[i]);
		if (estimates->load_of[i] >= 0 && is_read(&fit, i))
			estimate_add(&estimates->load[estimates->load_of[i]], &recording->window[i],
				     fit.slope + added, added);
	}
	for (size_t i = 0; i < estimates->count; i++) {
		if (estimates->load[i].windows)
			add_doubts(estimates, (int)i, &fit, recording);
	}
	return 0;
}
