// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A steady window's power is its mean away from the edges, which the meter blurs. The idle
 * power under a load is the line between the idle windows on either side.
 */
#include <math.h>

#include "support/base.h"
#include "energy/estimate.h"

#define SETTLE_SHARE 0.1 /* of a window, at each end */
#define MAX_TRIM_SHARE 0.42
#define MAX_BLOCKS 8
#define COVERED 0.7
/* The difference of two roundings stays within this many steps 95 times in 100. */
#define TWO_ROUNDINGS_95 0.7764

/* One way to lay the windows on the trace. The others show how much the choice matters. */
struct cut {
	double shift; /* in standard deviations of the alignment */
	double settle;
};

struct level {
	double power; /* NaN if the meter missed the window */
	double length;
	double spread, freedom; /* @spread / @freedom is the variance of a mean over a second */
};

struct analysis {
	const struct recording *recording;
	const struct trace *trace;
	const struct alignment *alignment;
	const struct estimates *estimates;
	struct level *level;
	double idle_noise, idle_freedom; /* as in struct level, pooled */
};

/*
 * Means over blocks scatter with the noise of every time scale up to theirs. Power that is not
 * @steady has short blocks, and each is held against its neighbours instead of the whole.
 */
static void measure_noise(struct level *level, const struct trace *trace, double from, bool steady)
{
	int blocks = (int)fmin(fmax(level->length / (2 * trace->step), 2),
			       steady ? MAX_BLOCKS : MAX_BLOCKS * MAX_BLOCKS);
	double block = level->length / blocks;
	/* Straight lines between samples smooth a short block more than a long one. */
	double smoothing = 1 - fmin(trace->step / block, 1) / 2;

	for (int i = 0; i < blocks; i++) {
		double start = from + i * block;
		double miss = trace_mean(trace, start, start + block, COVERED);

		if (steady)
			miss -= level->power;
		else
			miss = sqrt(1.5) * (miss - trace_mean(trace, start - block,
							      start + 2 * block, COVERED));
		if (isnan(miss))
			continue;
		level->spread += miss * miss * block / smoothing;
		level->freedom++;
	}
	level->freedom = fmax(level->freedom - 1, 0);
}

/* A command's power may vary as it runs, so its window is widened instead of trimmed. */
static struct level measure(const struct analysis *analysis, const struct window *window,
			    struct cut cut)
{
	const struct trace *trace = analysis->trace;
	double error = alignment_error(analysis->alignment, window_middle(window));
	double from = alignment_apply(analysis->alignment, window->start) + cut.shift * error;
	double to = alignment_apply(analysis->alignment, window->end) + cut.shift * error;
	double trim = trace->step + 2 * error, inside;
	struct level level = {};

	inside = fmin(trim + cut.settle * (to - from), MAX_TRIM_SHARE * (to - from));
	level.length = to - from - 2 * inside;
	level.power = trace_mean(trace, from + inside, to - inside, COVERED);
	measure_noise(&level, trace, from + inside, window->kind != WINDOW_COMMAND);
	if (window->kind == WINDOW_COMMAND) {
		double room = fmin(window_length(window - 1), window_length(window + 1));

		trim = fmin(trim + cut.settle * room, MAX_TRIM_SHARE * room);
		level.length = to - from + 2 * trim;
		level.power = trace_mean(trace, from - trim, to + trim, 0.98);
	}
	return level;
}

/* How far window @i lies from window @i - @reach towards window @i + @reach. */
static double place_between(const struct analysis *analysis, size_t i, size_t reach)
{
	const struct window *window = &analysis->recording->window[i];

	return (window_middle(window) - window_middle(window - reach)) /
	       (window_middle(window + reach) - window_middle(window - reach));
}

static double baseline(const struct analysis *analysis, const struct level *level, size_t i,
		       size_t reach)
{
	double place = place_between(analysis, i, reach);

	return (1 - place) * level[i - reach].power + place * level[i + reach].power;
}

static double stretch(const struct analysis *analysis, const struct level *level, size_t i)
{
	const struct window *window = &analysis->recording->window[i];

	return window->kind == WINDOW_COMMAND ? level[i].length / window_length(window) : 1;
}

static double added_power(const struct analysis *analysis, const struct level *level, size_t i)
{
	return (level[i].power - baseline(analysis, level, i, 1)) * stretch(analysis, level, i);
}

static struct level *measure_all(const struct analysis *analysis, struct cut cut)
{
	struct level *level = NEW(struct level, analysis->recording->windows);

	for (size_t i = 0; i < analysis->recording->windows; i++)
		level[i] = measure(analysis, &analysis->recording->window[i], cut);
	return level;
}

static double pool_idle(struct analysis *analysis)
{
	double energy = 0, time = 0, spread = 0;

	for (size_t i = 0; i < analysis->recording->windows; i += 2) {
		const struct level *level = &analysis->level[i];

		if (isnan(level->power))
			continue;
		energy += level->power * level->length;
		time += level->length;
		spread += level->spread;
		analysis->idle_freedom += level->freedom;
	}
	analysis->idle_noise = spread / fmax(analysis->idle_freedom, 1);
	return energy / time;
}

/* Predicts each idle window from its neighbours, as is done for a load, less what noise explains. */
static double idle_doubt(const struct analysis *analysis)
{
	const struct level *level = analysis->level;
	size_t windows = analysis->recording->windows;
	double excess = 0, count = 0, change = 0;

	for (size_t i = 2; i < windows; i += 2) {
		double miss = i + 2 < windows ? level[i].power - baseline(analysis, level, i, 2) :
						NAN;

		change = fmax(change, fabs(level[i].power - level[i - 2].power));
		if (isnan(miss))
			continue;
		excess += miss * miss -
			  analysis->idle_noise * (1 / level[i].length + 0.25 / level[i - 2].length +
						  0.25 / level[i + 2].length);
		count++;
	}
	/* With too few to learn from, the idle power may be anywhere between its neighbours'. */
	if (count < 2)
		return fmax(change, count ? NORMAL_95 * sqrt(fmax(excess, 0)) : 0);
	return student_95(count) * sqrt(fmax(excess, 0) / count);
}

static bool counts_for(const struct analysis *analysis, size_t i, int load)
{
	return analysis->estimates->load_of[i] == load &&
	       !isnan(added_power(analysis, analysis->level, i));
}

/* If the rounds differ by more than the noise within them explains, their scatter is the noise. */
static double noise_doubt(const struct analysis *analysis, int index)
{
	const struct estimate *load = &analysis->estimates->load[index];
	const struct level *level = analysis->level;
	double own = 0, idle = 0, spread = 0, freedom = 0, scatter = 0, carried = 0;

	for (size_t i = 1; i < analysis->recording->windows; i += 2) {
		double share = window_length(&analysis->recording->window[i]) / load->time;
		double place = place_between(analysis, i, 1), before = carried;

		carried = 0;
		if (!counts_for(analysis, i, index))
			continue;
		scatter += pow(share * (added_power(analysis, level, i) - load->added), 2);
		share *= stretch(analysis, level, i);
		own += share * share / level[i].length;
		/* Two rounds in a row share the idle window between them. */
		idle += (pow(share * (1 - place) + before, 2) - before * before) /
			level[i - 1].length;
		carried = share * place;
		idle += carried * carried / level[i + 1].length;
		spread += level[i].spread;
		freedom += level[i].freedom;
	}
	own *= freedom ? spread / freedom : analysis->idle_noise;
	idle *= analysis->idle_noise;
	if (load->windows > 1 && scatter > 4 * (own + idle))
		return student_95(load->windows - 1) *
		       sqrt(scatter * load->windows / (load->windows - 1));
	return hypot(student_95(freedom) * sqrt(own),
		     student_95(analysis->idle_freedom) * sqrt(idle));
}

static void try_cut(const struct analysis *analysis, struct cut cut, double weight)
{
	const struct estimates *estimates = analysis->estimates;
	struct level *level __autofree = measure_all(analysis, cut);
	double *change __autofree = NEW(double, estimates->count);

	for (size_t i = 1; i < analysis->recording->windows; i += 2) {
		double more = added_power(analysis, level, i) -
			      added_power(analysis, analysis->level, i);

		if (estimates->load_of[i] >= 0 && !isnan(more))
			change[estimates->load_of[i]] +=
				more * window_length(&analysis->recording->window[i]);
	}
	for (size_t i = 0; i < estimates->count; i++) {
		struct estimate *load = &estimates->load[i];

		if (load->windows)
			load->doubt.alignment =
				fmax(load->doubt.alignment, weight * fabs(change[i]) / load->time);
	}
}

static void add_doubts(const struct analysis *analysis)
{
	const struct trace *trace = analysis->trace;
	double idle = idle_doubt(analysis);

	try_cut(analysis, (struct cut){ -NORMAL_95, SETTLE_SHARE }, 1);
	try_cut(analysis, (struct cut){ NORMAL_95, SETTLE_SHARE }, 1);
	try_cut(analysis, (struct cut){ 0, 2 * SETTLE_SHARE }, 1.5);
	for (size_t i = 0; i < analysis->estimates->count; i++) {
		struct estimate *load = &analysis->estimates->load[i];
		double length = load->time / load->windows;

		if (!load->windows)
			continue;
		load->resolution = trace->resolution / (trace->counter ? length : 1);
		load->doubt.resolution = TWO_ROUNDINGS_95 * load->resolution;
		load->doubt.noise = noise_doubt(analysis, (int)i);
		load->doubt.idle = idle;
		/* Each end of a command may fall anywhere between two samples. */
		if (load->first->kind == WINDOW_COMMAND)
			load->doubt.alignment =
				hypot(load->doubt.alignment,
				      TWO_ROUNDINGS_95 * load->added * trace->step / length);
	}
}

int estimates_from_trace(struct estimates *estimates, const struct recording *recording,
			 const struct trace *trace, const struct alignment *alignment)
{
	struct analysis analysis = { recording, trace, alignment, estimates, NULL, 0, 0 };
	struct level *level __autofree = NULL;
	int ret = align_check_rate(recording, trace), covered = 0;

	if (ret)
		return ret;
	level = measure_all(&analysis, (struct cut){ 0, SETTLE_SHARE });
	analysis.level = level;
	estimates->idle = pool_idle(&analysis);
	for (size_t i = 1; i < recording->windows; i += 2) {
		double added = added_power(&analysis, level, i);

		if (estimates->load_of[i] < 0 || isnan(added))
			continue;
		estimate_add(&estimates->load[estimates->load_of[i]], &recording->window[i],
			     baseline(&analysis, level, i, 1) + added, added);
		covered++;
	}
	if (!covered)
		return fail(EINVAL,
			    "the meter covers no load together with the idle windows around it");
	add_doubts(&analysis);
	return 0;
}
