// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Puts a sheet's rows in order of time, and cuts them where the clock or the inputs break off. */
#include <math.h>
#include <string.h>

#include "support/gap.h"
#include "train/recording/sampling.h"

#define REORDERED_INTERVALS 4 /* a longer step back is another run */
#define MAX_SLOWER 30 /* rows this many steps apart may be in other units than seconds */
#define MAX_FASTER 3
#define PACE_SAMPLES 50000

/* The times from one row to the next, where they differ. */
struct pace {
	double usual, long_one; /* the median and the 90th percentile of their sizes */
	size_t rises, falls, even; /* even ones are of the usual size */
};

static double change_before(const struct row *row)
{
	return row->opens ? 0 : row->time - row[-1].time;
}

/* Sorting millions would take seconds, so the quantiles come from a reservoir sample. */
static struct pace pace_of(const struct row *row, size_t rows)
{
	double *size __autofree = NEW(double, MIN(rows, PACE_SAMPLES));
	struct rng rng = rng_seed(0, 0);
	struct pace pace = {};
	size_t count = 0;

	for (size_t r = 1; r < rows; r++) {
		double change = change_before(&row[r]);
		size_t slot = count < PACE_SAMPLES ? count : rng_next(&rng) % (count + 1);

		pace.rises += change > 0;
		pace.falls += change < 0;
		if (change && slot < PACE_SAMPLES)
			size[slot] = fabs(change);
		count += !!change;
	}
	if (!count)
		return pace;
	count = MIN(count, PACE_SAMPLES);
	sort_doubles(size, count);
	pace.usual = size[(count - 1) / 2];
	pace.long_one = size[(count - 1) * 9 / 10];
	for (size_t r = 1; r < rows; r++)
		pace.even += fabs(fabs(change_before(&row[r])) / pace.usual - 1) < 0.01;
	return pace;
}

static size_t run_end(const struct sheet *sheet, size_t from)
{
	for (from++; from < sheet->rows && !sheet->row[from].opens; from++)
		continue;
	return from;
}

static int earlier(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static void sort_run(struct row *row, size_t rows)
{
	bool resumed = row[0].resumed;

	row[0].opens = false;
	row[0].resumed = false;
	qsort(row, rows, sizeof(*row), earlier);
	row[0].opens = true;
	row[0].resumed = resumed;
}

static bool share_a_signal(const struct sheet *sheet, const struct reading *reading, size_t r)
{
	for (int i = 0; i < reading->trajectory; i++) {
		const double *value = sheet->value[i];

		if (value && !isnan(value[sheet->row[r].place] + value[sheet->row[r - 1].place]))
			return true;
	}
	return false;
}

/* Stamps in whole seconds, say, on faster rows: those of one stamp divide its time evenly. */
static void spread_stamps(struct row *row, size_t rows, double tick, double rows_per_tick)
{
	for (size_t from = 0, end; from < rows; from = end) {
		double stamp = row[from].time, count, share;
		bool first = !from || stamp - row[from - 1].time > 1.5 * tick, last;

		for (end = from; end < rows && row[end].time == stamp; end++)
			continue;
		count = (double)(end - from);
		last = end == rows || row[end].time - stamp > 1.5 * tick;
		share = first || last ? fmax(count, rows_per_tick) : count;
		for (size_t r = from; r < end; r++)
			row[r].time += tick * ((double)(r - from) + (first ? share - count : 0)) /
				       share;
	}
}

static bool has_coarse_stamps(const struct sheet *sheet, const struct reading *reading,
			      const struct pace *pace, double *rows_per_tick)
{
	double *length __autofree = NEW(double, sheet->rows);
	size_t stamps = 0, repeats = 0;

	for (size_t r = 0; r < sheet->rows; r++) {
		bool same = r && !sheet->row[r].opens &&
			    sheet->row[r].time == sheet->row[r - 1].time;

		repeats += same && share_a_signal(sheet, reading, r);
		stamps += !same;
		length[stamps - 1]++;
	}
	if (4 * repeats < sheet->rows || 5 * pace->even < 4 * (pace->rises + pace->falls))
		return false;
	*rows_per_tick = median(length, stamps);
	return true;
}

/* Without a unit, times that disagree with the step may as well be milliseconds or a row's number. */
static bool suits_step(const struct pace *pace, double step)
{
	double ratio = pace->usual / step;
	bool even = 2 * pace->even > pace->rises + pace->falls;

	return fabs(ratio - 1) < 0.1 ||
	       (ratio < MAX_SLOWER && ratio > (even ? 1 : 1. / MAX_FASTER) &&
		!(even && pace->usual == 1));
}

static int split_at_falls(struct sheet *sheet, const struct reading *reading,
			  const struct pace *pace)
{
	struct row *row = sheet->row;
	size_t splits = 0, line = 0;

	for (size_t r = 1, from = 0; r < sheet->rows; r++) {
		double fall = row[r - 1].time - row[r].time;

		if (!row[r].opens &&
		    (fall > REORDERED_INTERVALS * pace->usual ||
		     (fall > 0 && row[r].time <= row[from].time && r > from + 1))) {
			row[r].opens = true;
			row[r].resumed = row[r].time > row[from].time + pace->usual;
			line = splits++ ? line : row[r].line;
		}
		from = row[r].opens ? r : from;
	}
	if (pace->falls > 1 + sheet->rows / 5)
		return fail(
			EINVAL,
			"%s: the time falls in %zu of %zu rows; expected it to rise. Name the time with --column t=COLUMN, or separate runs with a column \"trajectory\"",
			sheet->name, pace->falls, sheet->rows);
	if (splits)
		progress_note(
			reading->progress,
			"%s:%zu: the time goes back, %zu time%s in all; each starts another trajectory",
			sheet->name, line, splits, splits > 1 ? "s" : "");
	return 0;
}

int sheet_order(struct sheet *sheet, const struct reading *reading)
{
	struct pace pace = pace_of(sheet->row, sheet->rows);
	double rows_per_tick = 1;
	bool coarse;
	int ret;

	if (!sheet->timed || sheet->rows < 2)
		return 0;
	if (!pace.usual)
		return fail(
			EINVAL,
			"%s:%zu: the time never moves; name it with --column t=COLUMN, or give --interval",
			sheet->name, sheet->row[1].line);
	/* A file whose time only falls has its newest row first. */
	ret = pace.rises ? split_at_falls(sheet, reading, &pace) : 0;
	if (ret)
		return ret;
	coarse = has_coarse_stamps(sheet, reading, &pace, &rows_per_tick);
	for (size_t from = 0, end; from < sheet->rows; from = end) {
		end = run_end(sheet, from);
		if (pace.falls)
			sort_run(sheet->row + from, end - from);
		if (coarse)
			spread_stamps(sheet->row + from, end - from, pace.usual, rows_per_tick);
	}
	if (coarse || pace.falls)
		pace = pace_of(sheet->row, sheet->rows);
	sheet->certain |= suits_step(&pace, reading->plant->step);
	return 0;
}

/* One run of a sheet, as it is cut into takes. */
struct cutter {
	const struct sheet *sheet;
	const struct reading *reading;
	struct dataset *data;
	struct row *row;
	size_t rows;
	bool *after_gap, *unknown; /* for each row; in an unknown one some input has no value */
	bool started;
	size_t gaps, gap_line, unused;
};

/* Whether the time before @row[r] is a gap, and not one of several at a logger's slower rate. */
static bool is_gap(const struct row *row, size_t rows, size_t r, double limit)
{
	double size = row[r].time - row[r - 1].time;
	size_t from = r, end = r + 1;

	if (size <= limit)
		return false;
	while (from > 1 && end - from < SLOWER_RATE_STEPS &&
	       steps_are_alike(size, row[from - 1].time - row[from - 2].time))
		from--;
	while (end < rows && end - from < SLOWER_RATE_STEPS &&
	       steps_are_alike(size, row[end].time - row[end - 1].time))
		end++;
	return end - from < SLOWER_RATE_STEPS;
}

static double gap_limit(const struct cutter *cutter, const struct row *row, size_t rows)
{
	struct pace pace = pace_of(row, rows);

	return fmax(fmax(8 * pace.usual, rows > 20 ? 4 * pace.long_one : 0),
		    2 * cutter->reading->plant->step);
}

/*
 * An input is unknown before its first value. One that most rows give is unknown in its own gaps
 * too, and long after its last value; a rarer one is taken to be logged when it changes.
 */
static void mark_unknown(struct cutter *cutter, int source)
{
	const double *value = cutter->sheet->value[source];
	struct row *given __autofree = NEW(struct row, cutter->rows);
	bool dense = cutter->sheet->dense[source], lost = false;
	size_t count = 0, next = 0;
	double limit;

	for (size_t r = 0; r < cutter->rows; r++) {
		if (!isnan(value[cutter->row[r].place]))
			given[count++] = cutter->row[r];
	}
	if (count == cutter->rows)
		return;
	limit = gap_limit(cutter, given, count);
	for (size_t r = 0; r < cutter->rows; r++) {
		double time = cutter->row[r].time;

		for (; next < count && given[next].time <= time; next++) {
			cutter->after_gap[r] |= lost;
			lost = dense && next + 1 < count && is_gap(given, count, next + 1, limit);
		}
		if (!next)
			cutter->unknown[r] |=
				!count ||
				given[0].time - time >
					(dense ? limit / 4 : cutter->reading->plant->step);
		else if (next < count)
			cutter->unknown[r] |= lost && time > given[next - 1].time;
		else
			cutter->unknown[r] |= dense && time - given[next - 1].time > limit / 4;
	}
}

/* Values from before the take may still hold, so the whole run's are looked up. */
static void fill_input(const struct cutter *cutter, struct step_grid grid, int input, size_t from,
		       size_t end, struct take *take)
{
	const struct reading *reading = cutter->reading;
	int source = reading->inputs + input, inputs = cutter->data->inputs;
	const double *value = cutter->sheet->value[source];
	struct series series;

	for (size_t k = 0; !value && k < take->samples; k++) {
		take->input[k * inputs + input] = cutter->sheet->known[source];
		if (take->midway)
			take->midway[k * inputs + input] = cutter->sheet->known[source];
	}
	if (!value)
		return;
	while (from && isnan(value[cutter->row[from].place]))
		from--;
	while (end < cutter->rows && isnan(value[cutter->row[end - 1].place]))
		end++;
	series = series_of(value, cutter->row + from, end - from);
	grid.start -= reading->source[source].shift;
	sampling_input(&grid, &series, reading->plant->interpolate, take->input + input, inputs);
	if (take->midway) {
		for (size_t i = series.count - 1; i && cutter->sheet->dense[source]; i--)
			series.time[i] = (series.time[i - 1] + series.time[i]) / 2;
		sampling_input(&grid, &series, false, take->midway + input, inputs);
	}
	series_release(&series);
}

/* Whether a held input may have changed a good part of a step before the row that shows it. */
static bool hides_changes(const struct plant *plant, const struct row *row, size_t rows)
{
	struct pace pace = pace_of(row, rows);

	return plant->inputs && !plant->interpolate && pace.usual > plant->step / 2 &&
	       (2 * pace.even < pace.rises || fabs(pace.usual / plant->step - 1) > 0.01);
}

static void set_start(struct cutter *cutter, struct take *take)
{
	const double *known = cutter->sheet->known;
	int states = cutter->data->states;

	for (int i = 0; i < states && !cutter->started && !take->start; i++) {
		if (!isnan(known[i]))
			take->start = xmemdup(known, states * sizeof(*known));
	}
	cutter->started = true;
}

static bool measures_something(const struct cutter *cutter, size_t from, size_t end)
{
	for (int c = 0; c < cutter->data->channels; c++) {
		const double *value = cutter->sheet->value[cutter->data->signal[c]];

		for (size_t r = from; value && r < end; r++) {
			if (!isnan(value[cutter->row[r].place]))
				return true;
		}
	}
	return false;
}

static int add_take(struct cutter *cutter, size_t from, size_t end, size_t *total)
{
	const struct plant *plant = cutter->reading->plant;
	struct step_grid grid = { cutter->row[from].time, plant->step, 0 };
	struct dataset *data = cutter->data;
	struct row *row = cutter->row + from;
	struct take *take;
	double steps;

	if (cutter->sheet->timed && !cutter->reading->options.resample)
		sampling_snap(row, end - from, plant->step);
	steps = (cutter->row[end - 1].time - grid.start) / grid.step;
	if (steps < 1 - ON_THE_GRID || !measures_something(cutter, from, end)) {
		cutter->unused += end - from;
		return 0;
	}
	if (!(steps + (double)*total < DATA_MAX_SAMPLES))
		return fail(EFBIG, "%s:%zu: the recordings exceed %d steps; --rows picks a part",
			    cutter->sheet->name, row->line, DATA_MAX_SAMPLES);
	grid.samples = (size_t)ceil(steps - ON_THE_GRID / 2) + 1;
	*total += grid.samples;
	take = dataset_add(data, grid.samples);
	take->line = NEW(size_t, grid.samples);
	take->source = xstrdup(cutter->sheet->name);
	take->time = grid.start;
	take->resumed = from || row->resumed;
	set_start(cutter, take);
	if (hides_changes(plant, row, end - from))
		take->midway = NEW(double, grid.samples * data->inputs);
	for (size_t k = 0; k < grid.samples * data->channels; k++)
		take->measured[k] = NAN;
	for (int c = 0; c < data->channels; c++) {
		struct series series =
			series_of(cutter->sheet->value[data->signal[c]], row, end - from);

		sampling_measure(&grid, &series, plant, data, c, take);
		series_release(&series);
	}
	for (int i = 0; i < data->inputs; i++)
		fill_input(cutter, grid, i, from, end, take);
	return progress_report(cutter->reading->progress, -1, "sampling %s", take->source);
}

static int cut_run(struct cutter *cutter, size_t *total)
{
	const struct reading *reading = cutter->reading;
	bool *after_gap __autofree = NEW(bool, cutter->rows);
	bool *unknown __autofree = NEW(bool, cutter->rows);
	double limit = gap_limit(cutter, cutter->row, cutter->rows);
	int ret = 0;

	cutter->after_gap = after_gap;
	cutter->unknown = unknown;
	for (size_t r = 1; r < cutter->rows; r++)
		after_gap[r] = is_gap(cutter->row, cutter->rows, r, limit);
	for (int i = reading->inputs; i < reading->trajectory; i++) {
		if (cutter->sheet->value[i])
			mark_unknown(cutter, i);
	}
	for (size_t from = 0, end; from < cutter->rows && !ret; from = end) {
		for (end = from + 1;
		     end < cutter->rows && !after_gap[end] && unknown[end] == unknown[from]; end++)
			continue;
		if (after_gap[from] && !cutter->gaps++)
			cutter->gap_line = cutter->row[from].line;
		if (unknown[from])
			cutter->unused += end - from;
		else
			ret = add_take(cutter, from, end, total);
	}
	cutter->after_gap = NULL;
	cutter->unknown = NULL;
	return ret;
}

int sheet_sample(struct sheet *sheet, const struct reading *reading, struct dataset *data)
{
	struct cutter cutter = { .sheet = sheet, .reading = reading, .data = data };
	size_t before = data->trajectories, total = dataset_samples(data);
	int ret = 0;

	if (!sheet->certain && sheet->rows > 1)
		return fail(
			EINVAL,
			"%s:%zu: the rows are %g s apart, if the time is in seconds; the plant's step is %g s. Confirm that with --resample, or convert to seconds with --scale t=FACTOR, such as 0.001 for ms or 86400 for a spreadsheet's days",
			sheet->name, sheet->row[1].line, pace_of(sheet->row, sheet->rows).usual,
			reading->plant->step);
	for (size_t from = 0; from < sheet->rows && !ret; from += cutter.rows) {
		cutter.row = sheet->row + from;
		cutter.rows = run_end(sheet, from) - from;
		/* After the clock was set back, the experiment only goes on. */
		cutter.started = from && cutter.row->resumed && !reading->options.range_count;
		ret = cut_run(&cutter, &total);
	}
	if (ret)
		return ret;
	if (data->trajectories == before)
		return fail(
			EINVAL,
			"%s:%zu: found no trajectory as long as the plant's step of %g s, with its inputs and a measurement",
			sheet->name, sheet->row[0].line, reading->plant->step);
	if (cutter.gaps)
		progress_note(
			reading->progress,
			"%s:%zu: a long gap ends here, %zu in all; each starts another trajectory",
			sheet->name, cutter.gap_line, cutter.gaps);
	if (cutter.unused)
		progress_note(
			reading->progress,
			"%s: left out %zu row%s, where an input is unknown or a trajectory would hold nothing",
			sheet->name, cutter.unused, cutter.unused > 1 ? "s" : "");
	return 0;
}
