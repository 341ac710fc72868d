// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "runtime/hrpinn.h"
#include "support/table/timebase.h"
#include "train/recording/sheet.h"

#define MAX_VALUE 1e30
#define ROWS_PER_REPORT 16384

struct reader {
	struct sheet *sheet;
	struct reading *reading;
	struct rows *rows;
	struct binding *binding;
	struct timebase timebase;
	double *factor; /* [source]: from this table's unit to the first table's */
	double *cell; /* [source], of the current row */
	double *trajectory; /* [place] */
	size_t places, columns;
	size_t *index; /* [place]: the row's number in the table */
};

static int bind(struct reader *reader)
{
	const struct reading *reading = reader->reading;
	struct sheet *sheet = reader->sheet;
	int ret;

	for (int i = 0; i < reading->time; i++) {
		const struct source *source = &reading->source[i];
		struct binding *binding = &reader->binding[i];

		*binding = (struct binding){ source->name, source->choice, true, -1 };
		/* Another of the tables may have it. The signal's own name then stands for nothing. */
		if (source->choice && reading->tables > 1 &&
		    rows_choose(reader->rows, source->choice) == -ENOENT)
			*binding = (struct binding){ .name = source->choice, .optional = true };
	}
	ret = columns_bind(reader->rows, reader->binding, reading->time);
	for (int i = 0; i < reading->trajectory && !ret; i++) {
		if (reader->binding[i].column >= 0)
			continue;
		column_refuse_missing(reader->rows, reader->binding[i].name);
		sheet->absence[i] = xasprintf("%s; --column %s=COLUMN names another",
					      hrpinn_error(), reading->source[i].name);
	}
	return ret;
}

static int find_time(struct reader *reader)
{
	const struct reading *reading = reader->reading;
	const struct hrpinn_recording_options *options = &reading->options;
	struct timebase *timebase = &reader->timebase;
	int ret;

	*timebase = (struct timebase){
		.step = options->interval ?: reading->plant->step,
		.ignore = options->ignore_time || options->interval,
		.has_options = true,
		.choice = reading->source[reading->time].choice,
		.unit = reading->source[reading->time].scale,
	};
	ret = timebase_find(timebase, reader->rows, reader->binding, reading->time);
	reader->sheet->timed = timebase->column >= 0;
	if (!ret && options->resample && !options->interval && timebase->column < 0)
		return fail(EINVAL, "%s: --resample needs a time column or --interval",
			    rows_path(reader->rows));
	return ret;
}

/* One table in mV and another in V must not be mixed as they stand. */
static int match_unit(struct reader *reader, int i)
{
	struct source *source = &reader->reading->source[i];
	const char *unit = rows_unit(reader->rows, reader->binding[i].column);

	reader->factor[i] = 1;
	if (!unit || !unit_is_known(unit))
		return 0;
	if (!*source->unit)
		snprintf(source->unit, sizeof(source->unit), "%s", unit);
	reader->factor[i] = unit_ratio(unit, source->unit);
	if (reader->factor[i])
		return 0;
	return fail(EINVAL, "%s: found %s in %s; expected %s, as in the table before",
		    rows_path(reader->rows), source->name, unit, source->unit);
}

/* Leaves bound only the columns that are to be read. */
static int choose_columns(struct reader *reader)
{
	const struct reading *reading = reader->reading;
	int ret = bind(reader) ?: find_time(reader);

	for (int i = 0; i < reading->trajectory && !ret; i++) {
		if (reading->source[i].skipped ||
		    (i >= reading->inputs && !isnan(reader->sheet->known[i])))
			reader->binding[i].column = -1;
		if (reader->binding[i].column >= 0) {
			reader->columns++;
			ret = match_unit(reader, i);
		}
	}
	return ret;
}

static bool is_in_a_range(const struct hrpinn_recording_options *options, size_t index)
{
	for (size_t k = 0; k < options->range_count; k++) {
		const struct hrpinn_row_range *range = &options->ranges[k];

		if (index >= range->first && (!range->end || index < range->end))
			return true;
	}
	return !options->range_count;
}

static int keep_values(struct reader *reader)
{
	const struct reading *reading = reader->reading;

	for (int i = 0; i < reading->trajectory; i++) {
		const struct source *source = &reading->source[i];
		double value = reader->cell[i] * reader->factor[i] * source->scale + source->offset;
		size_t count = reader->places;

		if (reader->binding[i].column < 0)
			continue;
		if (fabs(value) >= MAX_VALUE)
			return fail(ERANGE, "%s:%zu: found %g for %s; expected a size below %g",
				    rows_path(reader->rows), rows_line(reader->rows), value,
				    source->name, MAX_VALUE);
		*APPEND(reader->sheet->value[i], count) = value;
	}
	return 0;
}

/* A row with no time counts only if it has a value. */
static bool is_blank(struct reader *reader)
{
	for (int i = 0; i < reader->reading->trajectory; i++) {
		if (!isnan(reader->cell[i]))
			return false;
	}
	return reader->sheet->timed && rows_missing(reader->rows, reader->timebase.column);
}

static int read_row(struct reader *reader, size_t index)
{
	const struct reading *reading = reader->reading;
	struct row row = { .line = rows_line(reader->rows), .place = reader->places };
	size_t count = reader->places;
	int ret = columns_read(reader->rows, reader->binding, reading->time, reader->cell);

	if (ret || is_blank(reader))
		return ret;
	if (reader->places * (reader->columns + 4) > 2ul * TABLE_MAX_CELLS)
		return fail(EFBIG, "%s: found more than %zu rows, the limit; --rows picks a part",
			    rows_path(reader->rows), reader->places);
	ret = timebase_next(&reader->timebase, reader->rows, &row.time) ?: keep_values(reader);
	if (ret)
		return ret;
	if (!reader->sheet->timed)
		row.time = (double)index * reader->timebase.step;
	*APPEND(reader->index, count) = index;
	count = reader->places++;
	*APPEND(reader->trajectory, count) = reader->cell[reading->trajectory];
	*APPEND(reader->sheet->row, reader->sheet->rows) = row;
	return 0;
}

static int read_rows(struct reader *reader, size_t *count)
{
	const struct reading *reading = reader->reading;
	const char *path = rows_path(reader->rows);
	int ret;

	for (*count = 0; (ret = rows_next(reader->rows)) > 0; ++*count) {
		ret = is_in_a_range(&reading->options, *count) ? read_row(reader, *count) : 0;
		if (!ret && *count % ROWS_PER_REPORT == ROWS_PER_REPORT - 1)
			ret = progress_report(reading->progress, -1, "reading %s, row %zu", path,
					      *count);
		if (ret)
			return ret;
	}
	if (ret == -ENODATA)
		progress_note(reading->progress, "%s: line %zu is cut short, and is left out", path,
			      rows_line(reader->rows));
	else if (ret)
		return ret;
	if (!*count)
		return fail(EINVAL, "%s: found a header and no rows; expected numbers below it",
			    path);
	return 0;
}

/* Ranges may overlap, so each gets rows of its own. An empty label continues the trajectory. */
static void add_range(struct reader *reader, const struct row *all, struct hrpinn_row_range range)
{
	struct sheet *sheet = reader->sheet;
	size_t before = sheet->rows;
	double label = NAN;

	for (size_t place = 0; place < reader->places; place++) {
		double next = reader->trajectory[place];
		bool first = sheet->rows == before;
		struct row *row;

		if (reader->index[place] < range.first ||
		    (range.end && reader->index[place] >= range.end))
			continue;
		row = APPEND(sheet->row, sheet->rows);
		*row = all[place];
		row->opens = first || islessgreater(next, label);
		row->resumed = first && range.first;
		label = isnan(next) ? label : next;
	}
}

static int arrange(struct reader *reader, size_t count)
{
	const struct hrpinn_recording_options *options = &reader->reading->options;
	struct sheet *sheet = reader->sheet;
	struct row *all __autofree = sheet->row;

	sheet->row = NULL;
	sheet->rows = 0;
	for (size_t k = 0; k < options->range_count; k++) {
		struct hrpinn_row_range range = options->ranges[k];

		if (range.first >= count || range.end > count)
			return fail(ERANGE, "%s: found %zu rows; --rows %zu:%.0zu asks for more",
				    sheet->name, count, range.first, range.end);
		add_range(reader, all, range);
	}
	if (!options->range_count)
		add_range(reader, all, (struct hrpinn_row_range){});
	return sheet->rows ? 0 : fail(EINVAL, "%s: found no row with a time", sheet->name);
}

/* A column with no value at all is as good as none. */
static void count_values(struct reader *reader)
{
	struct sheet *sheet = reader->sheet;

	for (int i = 0; i < reader->reading->trajectory; i++) {
		size_t present = 0;

		if (!sheet->value[i])
			continue;
		for (size_t place = 0; place < reader->places; place++)
			present += !isnan(sheet->value[i][place]);
		sheet->dense[i] = 2 * present > reader->places;
		if (present)
			continue;
		free(sheet->value[i]);
		sheet->value[i] = NULL;
		sheet->absence[i] =
			xasprintf("%s: column %s has no value", sheet->name,
				  rows_label(reader->rows, reader->binding[i].column).text);
	}
}

static int read_table(struct reader *reader)
{
	const struct timebase *timebase = &reader->timebase;
	struct sheet *sheet = reader->sheet;
	size_t count;
	int ret = choose_columns(reader) ?: read_rows(reader, &count) ?: arrange(reader, count);

	if (ret)
		return ret;
	count_values(reader);
	sheet->origin = timebase->origin * timebase->unit;
	sheet->certain = !sheet->timed || timebase->stated || unix_time_unit(timebase->origin) ||
			 reader->reading->options.resample;
	return 0;
}

static struct rows *open_table(const struct hrpinn_recording *table,
			       const struct hrpinn_recording_options *options)
{
	const struct table_lines lines = { options->header_line, options->first_line,
					   options->last_line };

	if (table->columns || !table->path)
		return rows_from_columns(table->path ?: "the columns", table->names, table->columns,
					 table->column_count, table->rows);
	return rows_open_lines(table->path, &lines);
}

int sheet_read(struct sheet *sheet, struct reading *reading, const struct hrpinn_recording *table)
{
	struct binding *binding __autofree = NEW(struct binding, reading->time);
	double *factor __autofree = NEW(double, reading->time);
	double *cell __autofree = NEW(double, reading->time);
	struct reader reader = { .sheet = sheet,
				 .reading = reading,
				 .rows = open_table(table, &reading->options),
				 .binding = binding,
				 .factor = factor,
				 .cell = cell };
	int ret;

	if (!reader.rows)
		return -errno;
	sheet->name = xstrdup(rows_path(reader.rows));
	sheet->value = NEW(double *, reading->trajectory);
	sheet->absence = NEW(char *, reading->trajectory);
	sheet->dense = NEW(bool, reading->trajectory);
	ret = read_table(&reader);
	rows_close(reader.rows);
	free(reader.trajectory);
	free(reader.index);
	return ret;
}

static double span_of(const struct sheet *sheet)
{
	return sheet->row[sheet->rows - 1].time - sheet->row[0].time;
}

static int check_joinable(const struct sheet *a, const struct sheet *b, double lead)
{
	const struct sheet *both[] = { a, b };

	for (int k = 0; k < 2; k++) {
		for (size_t r = 1; r < both[k]->rows; r++) {
			if (both[k]->row[r].opens)
				return fail(EINVAL, "%s:%zu starts another run; expected only one",
					    both[k]->name, both[k]->row[r].line);
		}
	}
	if (a->timed != b->timed || (!a->timed && a->rows != b->rows))
		return fail(EINVAL, "expected a time column in each, or as many rows in each");
	if (b->row[0].time + lead > a->row[a->rows - 1].time ||
	    b->row[b->rows - 1].time + lead < a->row[0].time)
		return fail(EINVAL, "their times do not overlap; expected them from one clock");
	/* One that is surely in seconds vouches for another that lasts about as long. */
	if (a->certain != b->certain && !(fabs(log10(span_of(a) / span_of(b))) < 1))
		return fail(EINVAL,
			    "they last %g s and %g s; expected a unit in the heading of each time",
			    span_of(a), span_of(b));
	return 0;
}

/* The values of @sheet's rows from @first on, in columns of @places. */
static double *spread_column(const struct sheet *sheet, int source, size_t first, size_t places)
{
	double *value = NEW(double, places);

	for (size_t place = 0; place < places; place++)
		value[place] = NAN;
	for (size_t r = 0; r < sheet->rows; r++)
		value[first + r] = sheet->value[source][sheet->row[r].place];
	return value;
}

int sheet_join(struct sheet *sheet, struct sheet *other, const struct reading *reading)
{
	size_t rows = sheet->rows + other->rows;
	double lead = other->origin - sheet->origin;
	char *name __autofree = sheet->name;
	int ret = check_joinable(sheet, other, lead);
	struct row *row;

	sheet->name = xasprintf("%s + %s", name, other->name);
	if (ret)
		return fail_in(ret, "cannot join %s, which hold different signals", sheet->name);
	for (int i = 0; i < reading->trajectory; i++) {
		double *old __autofree = sheet->value[i];

		if (old || other->value[i])
			sheet->value[i] = old ? spread_column(sheet, i, 0, rows) :
						spread_column(other, i, sheet->rows, rows);
		sheet->dense[i] |= other->dense[i];
		sheet->known[i] = isnan(sheet->known[i]) ? other->known[i] : sheet->known[i];
	}
	row = NEW(struct row, rows);
	for (size_t a = 0, b = 0; a + b < rows;) {
		struct row *next = &row[a + b];

		if (b == other->rows ||
		    (a < sheet->rows && sheet->row[a].time <= other->row[b].time + lead)) {
			*next = (struct row){ sheet->row[a].time, sheet->row[a].line, a, 0, 0 };
			a++;
		} else {
			*next = (struct row){ other->row[b].time + lead, other->row[b].line,
					      sheet->rows + b, 0, 0 };
			b++;
		}
	}
	row[0].opens = true;
	row[0].resumed = sheet->row[0].resumed;
	free(sheet->row);
	sheet->row = row;
	sheet->rows = rows;
	sheet->certain |= other->certain;
	return 0;
}

void sheet_release(struct sheet *sheet, const struct reading *reading)
{
	for (int i = 0; sheet->value && i < reading->trajectory; i++) {
		free(sheet->value[i]);
		free(sheet->absence[i]);
	}
	free(sheet->value);
	free(sheet->absence);
	free(sheet->dense);
	free(sheet->known);
	free(sheet->row);
	free(sheet->name);
	*sheet = (struct sheet){};
}

struct series series_of(const double *value, const struct row *row, size_t rows)
{
	struct series series = { NEW(double, rows), NEW(double, rows), NEW(size_t, rows), 0 };

	for (size_t r = 0; value && r < rows; r++) {
		if (isnan(value[row[r].place]))
			continue;
		series.time[series.count] = row[r].time;
		series.line[series.count] = row[r].line;
		series.value[series.count++] = value[row[r].place];
	}
	return series;
}

void series_release(struct series *series)
{
	free(series->time);
	free(series->value);
	free(series->line);
}
