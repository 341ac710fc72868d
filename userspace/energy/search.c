// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * At each place the model is one idle level and, above it, a free level for each load. It is
 * scored by the share of the variance that it explains, so that a faint true pattern beats
 * whatever else the board did with more power.
 */
#include <math.h>

#include "support/base.h"
#include "energy/search.h"

#define MAX_DRIFT 500e-6
#define MAX_CELLS 1e6
#define MAX_WORK 2e8 /* windows looked at */

struct sums {
	double count, power, square;
};

/* Running sums of the mean power in cells of one width. */
struct grid {
	struct sums *sums;
	long cells;
	double width;
	double floor; /* a variance that no fit can get below */
};

static void fill_grid(struct grid *grid, const struct trace *trace)
{
	const struct trace_point *last = &trace->point[trace->count - 1];
	double start = trace->point[0].time, usual = last->energy / last->covered;

	grid->sums = NEW(struct sums, grid->cells + 1);
	grid->floor = 1e-10 * usual * usual + 1e-30;
	for (long i = 0; i < grid->cells; i++) {
		double from = start + (double)i * grid->width;
		double power = trace_mean(trace, from, from + grid->width, 0.5) - usual;
		struct sums *sums = &grid->sums[i + 1];

		*sums = sums[-1];
		if (isfinite(power)) {
			sums->count++;
			sums->power += power;
			sums->square += power * power;
		}
	}
}

static inline struct sums between(const struct grid *grid, const long *bounds, long shift)
{
	const struct sums *from = &grid->sums[MIN(MAX(bounds[0] + shift, 0), grid->cells)];
	const struct sums *to = &grid->sums[MIN(MAX(bounds[1] + shift, 0), grid->cells)];

	return (struct sums){ to->count - from->count, to->power - from->power,
			      to->square - from->square };
}

static inline void add(struct sums *total, struct sums part)
{
	total->count += part.count;
	total->power += part.power;
	total->square += part.square;
}

static inline double scatter(struct sums sums)
{
	return sums.count ? fmax(sums.square - sums.power * sums.power / sums.count, 0) : 0;
}

/* Window i has the cells from @bounds[2 * i] up to @bounds[2 * i + 1], after @shift. */
static double score(const struct grid *grid, const long *bounds, size_t windows, long shift)
{
	struct sums idle = {}, all;
	double residual = 0, level, floor;

	for (size_t i = 0; i < windows; i += 2)
		add(&idle, between(grid, &bounds[2 * i], shift));
	if (!idle.count)
		return 0;
	level = idle.power / idle.count;
	all = idle;
	for (size_t i = 1; i < windows; i += 2) {
		struct sums load = between(grid, &bounds[2 * i], shift);

		add(&all, load);
		if (load.power > level * load.count)
			residual += scatter(load);
		else
			add(&idle, load);
	}
	if (all.count < 0.5 * (double)(bounds[2 * windows - 1] - bounds[0]))
		return 0;
	floor = grid->floor * all.count;
	return all.count * log((scatter(all) + floor) / (residual + scatter(idle) + floor));
}

/* Keeps the list in order, with one entry for each neighbourhood. */
static void offer(struct candidate *list, int *count, struct candidate new, double reach)
{
	int place = MIN(*count, SEARCH_CANDIDATES - 1);

	if (!(new.score > 0) || (*count == SEARCH_CANDIDATES && new.score <= list[place].score))
		return;
	for (int i = *count - 1; i >= 0; i--) {
		if (fabs(list[i].alignment.offset - new.alignment.offset) > reach)
			continue;
		if (list[i].score >= new.score)
			return;
		place = i;
	}
	*count = MAX(*count, place + 1);
	for (; place && list[place - 1].score < new.score; place--)
		list[place] = list[place - 1];
	list[place] = new;
}

static void lay_out(long *bounds, const struct recording *recording,
		    const struct alignment *alignment, double width)
{
	for (size_t i = 0; i < recording->windows; i++) {
		const struct window *window = &recording->window[i];

		bounds[2 * i] = lround(alignment_apply(alignment, window->start) / width);
		bounds[2 * i + 1] = lround(alignment_apply(alignment, window->end) / width);
	}
}

/* The finest cells that the meter allows and that keep the search to a second or so. */
static double cell_width(const struct trace *trace, size_t windows, double span, double shortest)
{
	double length = trace->point[trace->count - 1].time - trace->point[0].time + span;
	double width = fmax(fmax(trace->step, shortest / 24), length / MAX_CELLS);

	while (length / width * (double)windows * (1 + MAX_DRIFT * span / width) > MAX_WORK)
		width *= 1.25;
	return width;
}

int search_candidates(struct candidate *candidates, const struct recording *recording,
		      const struct trace *trace, double shortest)
{
	double start = recording->window[0].start, first = trace->point[0].time;
	double span = recording->window[recording->windows - 1].end - start;
	double length = trace->point[trace->count - 1].time - first;
	struct grid grid = { .width = cell_width(trace, recording->windows, span, shortest) };
	long *bounds __autofree = NEW(long, 2 * recording->windows), drifts, reach;
	int count = 0;

	if (!(grid.width <= shortest / 3))
		return fail(
			EFBIG,
			"the log spans %.0f s, too long to search for windows of %.3g s; narrow it with --from and --to",
			length, shortest);
	grid.cells = lround(ceil(length / grid.width));
	fill_grid(&grid, trace);
	reach = lround(span / 2 / grid.width);
	drifts = lround(MAX_DRIFT * span / 2 / grid.width);
	for (long i = -drifts; i <= drifts; i++) {
		struct alignment trial = { .pivot = start + span / 2,
					   .offset = -start,
					   .drift = (double)i * 2 * grid.width / span };

		lay_out(bounds, recording, &trial, grid.width);
		for (long shift = -reach; shift < grid.cells - reach; shift++) {
			struct candidate new = { trial,
						 score(&grid, bounds, recording->windows, shift) };

			new.alignment.offset += first + (double)shift *grid.width;
			new.alignment.offset_error = grid.width;
			offer(candidates, &count, new, shortest / 2);
		}
	}
	free(grid.sums);
	return count;
}
