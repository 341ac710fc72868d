// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A Hampel filter on the model's errors. What the model explains, such as the response to a short
 * pulse, is therefore safe; so is a slow misfit, which the running median follows.
 */
#include <math.h>
#include <string.h>

#include "train/identify/glitch.h"

#define THRESHOLD 6.0 /* deviations of the noise */
#define LEAST_SIZE 0.005 /* of the signal's deviation */
#define SHORT_REACH 5 /* samples to each side: the longest run that the short filter finds */
#define LONG_REACH 60
#define FEW 0.08 /* a larger share of the measurements is no glitch, but the way the plant is */
#define SCALE_SAMPLES 512

/* One channel of one trajectory, without its gaps. */
struct series {
	const struct take *take;
	int inputs;
	size_t count, *sample;
	double *y, *error;
	double *change; /* of @y, from the value before */
	double *excess; /* a glitch's error over its neighbours'; 0 for a good measurement */
	double floor;
};

/* The deviation of normal values that are differences @lag apart, or for 0 the values, of @x. */
static double robust_deviation(const double *x, size_t count, size_t lag)
{
	size_t stride = howmany(count, SCALE_SAMPLES), taken = 0;
	double size[SCALE_SAMPLES];

	for (size_t k = lag; k < count; k += stride)
		size[taken++] = fabs(x[k] - (lag ? x[k - lag] : 0));
	sort_doubles(size, taken);
	/* Three in four normal values lie within 1.15 deviations. */
	return sorted_quantile(size, taken, 0.75) / 1.15;
}

static double median_change(const double *x, size_t stride, size_t count)
{
	double change[2 * LONG_REACH];

	for (size_t k = 1; k < count; k++)
		change[k - 1] = fabs(x[k * stride] - x[(k - 1) * stride]);
	return median(change, count - 1);
}

/* Whether an input makes an unusual move just as measurement @k is reached. */
static bool input_jumps(const struct series *s, size_t k)
{
	size_t t = s->sample[k], first = t - MIN(t, SHORT_REACH);
	size_t count = MIN(t + SHORT_REACH + 1, s->take->samples) - first;

	for (int i = 0; i < s->inputs; i++) {
		const double *u = s->take->input + i;
		double usual = median_change(u + first * s->inputs, s->inputs, count);

		for (size_t at = MAX(t, 2) - 1; at <= t; at++)
			if (fabs(u[at * s->inputs] - u[(at - 1) * s->inputs]) > THRESHOLD * usual)
				return true;
	}
	return false;
}

/*
 * Whether the recording itself leaps by about @size before measurement @k and back after it, in
 * the part from @first to @end, and not each time with an input.
 */
static bool leaps_and_returns(const struct series *s, size_t k, size_t first, size_t end,
			      double size)
{
	double slope = median(s->change + first, end - first);
	size_t in = k, out = k + 1;

	while (in > first && (s->change[in] - slope) / size < 0.5)
		in--;
	while (out < end && (s->change[out] - slope) / size > -0.5)
		out++;
	if ((in == first && first) || (out == end && end < s->count) || (!in && out == end))
		return false;
	return !((!in || input_jumps(s, in)) && (out == end || input_jumps(s, out)));
}

static void judge(struct series *s, size_t k, size_t reach, double limit)
{
	size_t first = k - MIN(k, reach), end = MIN(k + reach + 1, s->count);
	double excess = s->error[k] - median(s->error + first, end - first);

	if (fabs(excess) > limit &&
	    fabs(excess) > THRESHOLD * median_change(s->error + first, 1, end - first) &&
	    leaps_and_returns(s, k, first, end, excess))
		s->excess[k] = excess;
}

/* Only the neighbours of a leap in the errors need the filter. */
static void filter(struct series *s, size_t reach, double limit)
{
	double *before __autofree = xmemdup(s->excess, s->count * sizeof(double));
	size_t next = 0, found = 0;

	for (size_t k = 1; k < s->count; k++) {
		if (!(fabs(s->error[k] - s->error[k - 1]) > 0.75 * limit))
			continue;
		for (next = MAX(next, k - MIN(k, reach)); next < MIN(k + reach, s->count); next++)
			judge(s, next, reach, limit);
	}
	for (size_t k = 0; k < s->count; k++)
		found += s->excess[k] != 0;
	if ((double)found > fmax(FEW * (double)s->count, 2))
		memcpy(s->excess, before, s->count * sizeof(double));
}

static void find(struct series *s)
{
	double quantum = INFINITY, limit;
	size_t repeats = 0;

	if (s->count <= 2 * SHORT_REACH)
		return;
	for (size_t k = 1; k < s->count; k++) {
		repeats += s->change[k] == 0;
		quantum = s->change[k] ? fmin(quantum, fabs(s->change[k])) : quantum;
	}
	limit = fmax(THRESHOLD * robust_deviation(s->error, s->count, 1) / M_SQRT2, s->floor);
	/* A coarse sensor rests on one value, and its flicker to the next is no glitch. */
	if (4 * repeats > s->count)
		limit = fmax(limit, 2.5 * quantum);
	filter(s, SHORT_REACH, limit);
	if (s->count > 4 * LONG_REACH)
		filter(s, LONG_REACH,
		       fmax(limit, THRESHOLD * robust_deviation(s->error, s->count, 0)));
}

static void judge_channel(struct glitches *found, const struct simulator *simulator,
			  struct take *take, int c, const double *predicted)
{
	const struct plant *plant = simulator->model->plant;
	size_t n = take->samples, channels = simulator->channels;
	size_t *sample __autofree = NEW(size_t, n);
	double *space __autofree = NEW(double, 4 * n);
	int signal = simulator->data->signal[c];
	struct series s = {
		take,	       plant->inputs, 0,
		sample,	       space,	      space + n,
		space + 2 * n, space + 3 * n, .floor = LEAST_SIZE * simulator->deviation[c]
	};

	for (size_t t = 0; t < n; t++) {
		double y = take->measured[t * channels + c];

		if (isnan(y) || isnan(predicted[t * channels + c]))
			continue;
		sample[s.count] = t;
		s.y[s.count] = y;
		if (s.count)
			s.change[s.count] = plant_signal_error(plant, signal, y, s.y[s.count - 1]);
		s.error[s.count++] =
			plant_signal_error(plant, signal, y, predicted[t * channels + c]);
	}
	find(&s);
	for (size_t k = 0; k < s.count; k++)
		if (s.excess[k])
			*APPEND(found->glitch, found->count) =
				(struct glitch){ take, sample[k], c, s.y[k], s.y[k] - s.excess[k] };
}

static double *place_of(const struct glitch *glitch, size_t channels)
{
	return &glitch->take->measured[glitch->sample * channels + glitch->channel];
}

/* What the windows from *@k on give for @take, and NaN where they give nothing. */
static double *predict(const struct shooting *shooting, const struct take *take, size_t *k,
		       double *space)
{
	const struct simulator *simulator = shooting->simulator;
	double *predicted = NEW(double, take->samples * simulator->channels);

	for (size_t i = 0; i < take->samples * simulator->channels; i++)
		predicted[i] = NAN;
	for (; *k < shooting->windows && shooting->window[*k].take == take; ++*k) {
		const struct window *window = &shooting->window[*k];

		window_predict(simulator, window, shooting->start + *k * simulator->states,
			       predicted + window->first * simulator->channels, NULL, space);
	}
	return predicted;
}

static int by_place(const void *a, const void *b)
{
	const struct glitch *x = a, *y = b;

	if (x->take != y->take)
		return x->take < y->take ? -1 : 1;
	if (x->sample != y->sample)
		return x->sample < y->sample ? -1 : 1;
	return x->channel - y->channel;
}

bool glitches_update(struct glitches *glitches, struct dataset *data,
		     const struct shooting *shooting)
{
	double *space __autofree = NEW(double, shooting->space + 1);
	const struct glitch *old = glitches->glitch;
	size_t window = 0, next = 0, channels = data->channels;
	struct glitches found = {};
	bool changed;

	for (size_t k = 0; k < data->trajectories; k++) {
		struct take *take = &data->trajectory[k];
		double *predicted __autofree = predict(shooting, take, &window, space);

		for (; next < glitches->count && old[next].take == take; next++) {
			if (isnan(predicted[old[next].sample * channels + old[next].channel]))
				*APPEND(found.glitch, found.count) = old[next];
			else
				*place_of(&old[next], channels) = old[next].measured;
		}
		for (int c = 0; c < data->channels; c++)
			judge_channel(&found, shooting->simulator, take, c, predicted);
	}
	if (found.count)
		qsort(found.glitch, found.count, sizeof(*found.glitch), by_place);
	changed = found.count != glitches->count;
	for (size_t k = 0; k < found.count; k++) {
		*place_of(&found.glitch[k], channels) = NAN;
		changed = changed || by_place(&found.glitch[k], &old[k]);
	}
	free(glitches->glitch);
	*glitches = found;
	return changed;
}
