// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Times the edges of each load that the search found, and judges whether they are real. */
#include <math.h>

#include "support/base.h"
#include "energy/search.h"

#define MIN_SAMPLES 4 /* in a window */
#define DRIFT_SPREAD 200e-6 /* of crystals, before any edge is seen */
#define VISIBLE_SIGMAS 4.5
#define COVERED 0.7
#define PASSES 3

struct view {
	const struct recording *recording;
	const struct trace *trace;
	double shortest;
	struct alignment alignment;
	double unrest; /* how much the power changes between parts of one window, in W */
	int visible;
};

double alignment_error(const struct alignment *alignment, double time)
{
	return hypot(alignment->offset_error, alignment->drift_error * (time - alignment->pivot));
}

static double shortest_window(const struct recording *recording)
{
	double shortest = INFINITY;

	for (size_t i = 0; i < recording->windows; i++)
		shortest = fmin(shortest, window_length(&recording->window[i]));
	return shortest;
}

int align_check_rate(const struct recording *recording, const struct trace *trace)
{
	if (trace->count < 2 || !(trace->step > 0))
		return fail(EINVAL, "the meter gave fewer than two values");
	if (trace->step * MIN_SAMPLES > 1.01 * shortest_window(recording))
		return fail(
			EINVAL,
			"the meter gives a value every %.3g s and the shortest window is %.3g s; record again with a --window and an --idle of at least %.3g s",
			trace->step, shortest_window(recording), 10 * trace->step);
	return 0;
}

static double mean_between(const struct view *view, double from, double to)
{
	return trace_mean(view->trace, alignment_apply(&view->alignment, from),
			  alignment_apply(&view->alignment, to), COVERED);
}

/* What an edge may spoil on each side of it. */
static double margin(const struct view *view)
{
	return fmin(view->trace->step + view->shortest / 10, view->shortest / 3);
}

/* The power in the first (0) or second (1) half of a window. */
static double half(const struct view *view, const struct window *window, int which)
{
	if (which)
		return mean_between(view, window_middle(window), window->end - margin(view));
	return mean_between(view, window->start + margin(view), window_middle(window));
}

/*
 * Noise, drift and a pattern that does not fit all make the halves of a window differ. With few
 * windows they may agree by chance, so their quarters give a second opinion on the noise.
 */
static double find_unrest(const struct view *view)
{
	double halves = 0, quarters = 0, count = 0, floor = 0;

	for (size_t i = 0; i < view->recording->windows; i++) {
		const struct window *window = &view->recording->window[i];
		double quarter = (window_length(window) - 2 * margin(view)) / 4, mean[4], change;

		for (int j = 0; j < 4; j++) {
			double from = window->start + margin(view) + j * quarter;

			mean[j] = mean_between(view, from, from + quarter);
		}
		change = (mean[0] + mean[1] - mean[2] - mean[3]) / 2;
		if (window->kind == WINDOW_COMMAND || isnan(change))
			continue;
		halves += change * change;
		quarters += (pow(mean[0] - mean[1], 2) + pow(mean[2] - mean[3], 2)) / 4;
		floor = 1e-6 * fabs(mean[0]);
		count++;
	}
	if (!view->trace->counter)
		floor += view->trace->resolution / 8;
	return fmax(sqrt(fmax(halves, quarters) / count), floor);
}

/* The smaller of the steps at the two ends of a load; NaN if the meter missed one. */
static double rise(const struct view *view, const struct window *load)
{
	double first = half(view, load, 0), second = half(view, load, 1);

	if (load->kind == WINDOW_COMMAND) {
		first = (first + second) / 2;
		second = first;
	}
	first -= half(view, load - 1, 1);
	second -= half(view, load + 1, 0);
	return isnan(first + second) ? NAN : fmin(first, second);
}

/* A load that ran more than once must show more than once. */
static bool is_visible(const struct view *view, const double *rises, size_t i)
{
	const struct window *window = view->recording->window;
	bool alone = true;

	if (!(rises[i] > VISIBLE_SIGMAS * view->unrest))
		return false;
	for (size_t twin = 1; twin < view->recording->windows; twin += 2) {
		if (twin == i || isnan(rises[twin]) || !windows_match(&window[i], &window[twin]))
			continue;
		if (rises[twin] > rises[i] / 2)
			return true;
		alone = false;
	}
	return alone;
}

/* Weighted sums for a straight line through the edges' delays. */
struct line {
	double count, w, x, y, xx, xy, yy;
};

/* The energy around an edge tells where it lies between the levels on either side. */
static void add_edge(struct line *line, const struct view *view, double time, double before,
		     double after)
{
	double reach = fmin(2 * view->trace->step + view->shortest / 10, view->shortest / 2);
	double mean = mean_between(view, time - reach, time + reach);
	double delay = 2 * reach * ((before + after) / 2 - mean) / (after - before);
	double noise = view->unrest / (after - before);
	double x = time - view->alignment.pivot, w;

	if (!(fabs(delay) < 1.5 * reach))
		return;
	w = 1 / (pow(view->trace->step, 2) / 12 + noise * noise * reach * view->shortest);
	line->count++;
	line->w += w;
	line->x += w * x;
	line->y += w * delay;
	line->xx += w * x * x;
	line->xy += w * x * delay;
	line->yy += w * delay * delay;
}

static void fit_line(struct alignment *alignment, const struct line *line, double step)
{
	double x = line->x / line->w, y = line->y / line->w, xx = line->xx - x * line->x;
	double xy = line->xy - x * line->y, yy = line->yy - y * line->y;
	double prior = 1 / (DRIFT_SPREAD * DRIFT_SPREAD), excess = 1, slope;

	if (line->count > 2)
		excess = fmax(excess, (yy - xy * xy / xx) / (line->count - 2));
	slope = (xy / excess - prior * alignment->drift) / (xx / excess + prior);
	alignment->offset += alignment->drift * x + y;
	alignment->pivot += x;
	alignment->drift += slope;
	/* Edges may all fall alike between two samples, and then their errors do not average. */
	alignment->offset_error = sqrt(excess / line->w + step * step / 12);
	alignment->drift_error = 1 / sqrt(xx / excess + prior);
}

static void refine(struct view *view)
{
	double *rises __autofree = NEW(double, view->recording->windows);

	for (int pass = 0; pass < PASSES; pass++) {
		struct line line = {};

		view->unrest = find_unrest(view);
		view->visible = 0;
		for (size_t i = 1; i < view->recording->windows; i += 2)
			rises[i] = rise(view, &view->recording->window[i]);
		for (size_t i = 1; i < view->recording->windows; i += 2) {
			const struct window *load = &view->recording->window[i];

			if (!is_visible(view, rises, i))
				continue;
			view->visible++;
			add_edge(&line, view, load->start, half(view, load - 1, 1),
				 half(view, load, 0));
			add_edge(&line, view, load->end, half(view, load, 1),
				 half(view, load + 1, 0));
		}
		if (line.count < 2) {
			view->visible = 0;
			return;
		}
		fit_line(&view->alignment, &line, view->trace->step);
	}
}

/* Any burst of power may look like one load, so that is enough only if there are no more. */
static bool is_pattern(const struct view *view)
{
	double limit = view->shortest / (view->visible > 1 ? 10 : 30) + view->trace->step / 2;
	int loads = 0;

	for (size_t i = 0; i < view->recording->windows; i++)
		loads += view->recording->window[i].kind > WINDOW_MARKER;
	return view->visible >= (loads > 1 ? 2 : 1) && view->alignment.offset_error < limit;
}

static double distance(const struct view *a, const struct view *b)
{
	return fabs(alignment_apply(&b->alignment, a->alignment.pivot) - a->alignment.pivot -
		    a->alignment.offset);
}

/* Half of a pattern is too easily found where it is not. */
static bool is_whole(const struct view *view)
{
	const struct window *first = view->recording->window;
	const struct window *last = first + view->recording->windows - 1;

	return !isnan(trace_mean(view->trace, alignment_apply(&view->alignment, first->end),
				 alignment_apply(&view->alignment, last->start), 0.8)) &&
	       alignment_apply(&view->alignment, first->end) > view->trace->point[0].time &&
	       alignment_apply(&view->alignment, last->start) <
		       view->trace->point[view->trace->count - 1].time;
}

int align_find(struct alignment *alignment, const struct recording *recording,
	       const struct trace *trace)
{
	struct candidate candidates[SEARCH_CANDIDATES];
	struct view views[SEARCH_CANDIDATES];
	double shortest = shortest_window(recording), start = recording->window[0].start;
	int count, best = -1;

	count = align_check_rate(recording, trace) ?:
			search_candidates(candidates, recording, trace, shortest);
	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		views[i] =
			(struct view){ recording, trace, shortest, candidates[i].alignment, 0, 0 };
		refine(&views[i]);
		if (is_pattern(&views[i]) && (best < 0 || views[i].visible > views[best].visible))
			best = i;
	}
	if (best < 0 || candidates[best].score < candidates[0].score / 2)
		return fail(
			ENOENT,
			"the recording's pattern of load and idle is not in the log; check that the log covers the recording and measures this board");
	if (!is_whole(&views[best]))
		return fail(
			ENOENT,
			"the recording's whole pattern is not in the log; if the meter ran for only part of it, and it began %.1f s after the log's first row, add --offset=%.1f",
			alignment_apply(&views[best].alignment, start),
			alignment_apply(&views[best].alignment, start));
	for (int i = 0; i < count; i++) {
		if (is_pattern(&views[i]) && views[i].visible == views[best].visible &&
		    distance(&views[best], &views[i]) > shortest / 2 &&
		    candidates[i].score > 0.85 * candidates[best].score - 10)
			return fail(
				EINVAL,
				"the recording fits the log both %.1f s and %.1f s after its start; choose with --from and --to, or with --offset",
				alignment_apply(&views[best].alignment, start),
				alignment_apply(&views[i].alignment, start));
	}
	*alignment = views[best].alignment;
	return 0;
}
