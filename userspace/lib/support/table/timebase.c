// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/heading.h"
#include "support/table/timebase.h"

#define EPOCH_LOW 1e9
#define EPOCH_HIGH 4e9
#define GRID_TOLERANCE 0.1 /* how far a regular row may be from its place, in steps */
#define SAME_PACE 0.02
#define LEAST_EVIDENCE 5 /* rows, to see a clock by its values alone */

/* How a column moves from row to row. */
struct trend {
	size_t rises, falls, restarts; /* a restart falls back to the first value, or near it */
	double pace[2]; /* the mean rise in each half of the rows, without the falls */
	double usual_rise;
};

static struct trend trend_of(const struct column_sample *sample)
{
	double *rises __autofree = NEW(double, sample->count), steps[2] = {};
	const double *value = sample->value;
	struct trend trend = {};

	for (size_t i = 1; i < sample->count; i++) {
		double rise = value[i] - value[i - 1];
		bool half = 2 * i > sample->count;

		if (rise > 0)
			rises[trend.rises++] = rise;
		trend.falls += rise < 0;
		trend.restarts += rise < 0 && value[i] - value[0] < -rise / 4;
		trend.pace[half] += fmax(rise, 0);
		steps[half] += rise >= 0;
	}
	trend.pace[0] /= steps[0];
	trend.pace[1] /= steps[1];
	trend.usual_rise = median(rises, trend.rises);
	return trend;
}

double unix_time_unit(double time)
{
	static const double units[] = { 1, 1e-3, 1e-6, 1e-9 };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (time * units[i] >= EPOCH_LOW && time * units[i] < EPOCH_HIGH)
			return units[i];
	}
	return 0;
}

/* 0 for a column that is no clock. Of several, the finest; then the one with the plainest claim. */
static long merit(const struct timebase *timebase, const struct rows *rows, int column)
{
	const struct column_sample *sample = rows_sample(rows, column);
	double unit;
	enum time_claim claim =
		heading_time(rows_name(rows, column), rows_unit(rows, column), &unit);
	struct trend trend;
	bool dated;

	if (!claim && !sample->stamped)
		return 0;
	trend = trend_of(sample);
	if (claim != TIME_CERTAIN && (!trend.rises || trend.falls > trend.rises / 10))
		return 0;
	if (!sample->count)
		return 1;
	dated = sample->value[0] >= EPOCH_LOW;
	return 2 + 32 * lround(4. * (double)trend.rises / (double)sample->count) +
	       (dated && timebase->wall_clock ? 16 : 0) + (claim == TIME_CERTAIN ? 8 : 0) +
	       (trend.falls ? 0 : 4) + (unit && !sample->stamped ? 2 : 0);
}

static bool rises_like_a_clock(const struct column_sample *sample, const struct trend *trend)
{
	return sample->count >= LEAST_EVIDENCE && 2 * trend->rises >= sample->count &&
	       trend->falls == trend->restarts && trend->falls <= sample->count / 10 &&
	       fabs(log(trend->pace[0] / trend->pace[1])) < M_LN2;
}

static bool is_step(const struct timebase *timebase, double interval)
{
	return fabs(interval / timebase->step - 1) < SAME_PACE;
}

static const char *interval_cure(const struct timebase *timebase)
{
	return timebase->has_options ? "--interval gives the time between rows" :
				       "--ignore-time takes the rows to be one step apart";
}

/* No heading claims a time, so the rows would be taken as one step apart. Looks for a denial. */
static int find_unnamed(struct timebase *timebase, const struct rows *rows,
			const struct binding *binding, int count)
{
	double interval = rows_interval(rows), pace = 0;
	int rival = -1;

	for (int i = 0; i < rows_columns(rows); i++) {
		const struct column_sample *sample = rows_sample(rows, i);
		struct trend trend = trend_of(sample);
		const char *name = rows_name(rows, i);

		if (column_is_bound(binding, count, i) || !rises_like_a_clock(sample, &trend) ||
		    (trend.usual_rise == 1 && (interval || (name && heading_counts_rows(name)))))
			continue;
		if (fabs(trend.usual_rise - interval) < SAME_PACE * interval) {
			timebase->column = i;
			timebase->unit = timebase->unit ?: 1;
			return 0;
		}
		if (is_step(timebase, trend.usual_rise) ||
		    is_step(timebase, (trend.pace[0] + trend.pace[1]) / 2)) {
			timebase->column = i;
			return 0;
		}
		if (rival < 0) {
			rival = i;
			pace = trend.usual_rise;
		}
	}
	if (interval && !is_step(timebase, interval))
		return fail(
			EINVAL,
			"%s: found no time column, and a setting by which the rows are %g s apart; the step is %g s. %s",
			rows_path(rows), interval, timebase->step, interval_cure(timebase));
	if (rival < 0 || interval)
		return 0;
	return fail(
		EINVAL,
		"%s: column %s rises like a clock, by %g a row, but the step is %g s. If it is the time, %s; if not, %s",
		rows_path(rows), rows_label(rows, rival).text, pace, timebase->step,
		timebase->has_options ? "name it with --column t=COLUMN" :
					"head it \"time\", with its unit",
		interval_cure(timebase));
}

static void find_unit(struct timebase *timebase, const struct rows *rows)
{
	int column = timebase->column;
	const struct column_sample *sample = rows_sample(rows, column);

	timebase->stamped = sample->stamped;
	if (sample->stamped)
		timebase->unit = 1;
	if (!timebase->unit)
		heading_time(rows_name(rows, column), rows_unit(rows, column), &timebase->unit);
	timebase->stated = timebase->unit;
	if (!timebase->unit && sample->count)
		timebase->unit = unix_time_unit(sample->value[0]);
	timebase->unit = timebase->unit ?: 1;
}

int timebase_find(struct timebase *timebase, const struct rows *rows, const struct binding *binding,
		  int count)
{
	long most = 0;
	int ret = 0;

	timebase->column = -1;
	if (timebase->ignore)
		return 0;
	for (int i = 0; i < rows_columns(rows) && !timebase->choice; i++) {
		long score = column_is_bound(binding, count, i) ? 0 : merit(timebase, rows, i);

		if (score > most) {
			timebase->column = i;
			most = score;
		}
	}
	if (timebase->choice) {
		ret = rows_choose(rows, timebase->choice);
		if (ret < 0)
			return ret;
		timebase->column = ret;
	}
	ret = timebase->column < 0 && timebase->step ?
		      find_unnamed(timebase, rows, binding, count) :
		      0;
	if (timebase->column >= 0)
		find_unit(timebase, rows);
	return ret;
}

static int advance(struct timebase *timebase, double time, const char *path, size_t line,
		   double *seconds)
{
	double on_grid = (double)timebase->rows * timebase->step;

	if (!timebase->rows++ && timebase->column >= 0) {
		timebase->origin = time;
		timebase->start = timebase->stamped ? 0 : time * timebase->unit;
	}
	*seconds = timebase->column < 0 ? on_grid : (time - timebase->origin) * timebase->unit;
	if (!isfinite(*seconds))
		return fail(ERANGE, "%s: line %zu: the time is too large", path, line);
	if (!timebase->regular || fabs(*seconds - on_grid) <= GRID_TOLERANCE * timebase->step)
		return 0;
	if (timebase->stamped)
		time -= timebase->origin;
	return fail(
		EINVAL,
		"%s: line %zu: found the time %.12g, expected %.12g from the model's step of %g s; resample the file, or pass --ignore-time",
		path, line, time, time + (on_grid - *seconds) / timebase->unit, timebase->step);
}

int timebase_next(struct timebase *timebase, struct rows *rows, double *seconds)
{
	int column = timebase->column, ret;
	double time = 0;

	if (column < 0 || rows_time(rows, column, &time))
		return advance(timebase, time, rows_path(rows), rows_line(rows), seconds);
	ret = rows_refuse(rows, rows_line(rows), column, rows_field(rows, column), EXPECTED_TIME);
	return fail_in(ret, "the time column (--ignore-time skips it)");
}

int timebase_read(struct timebase *timebase, const struct table *table, double *seconds)
{
	const double *time = timebase->column < 0 ? NULL : table_times(table, timebase->column);
	double unwanted;
	int ret = 0;

	if (timebase->column >= 0 && !time)
		return fail_in(-EINVAL, "the time column (--ignore-time skips it)");
	for (size_t row = 0; row < table_rows(table) && !ret; row++)
		ret = advance(timebase, time ? time[row] : 0, table_path(table),
			      table_line(table, row), seconds ? &seconds[row] : &unwanted);
	return ret;
}
