// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/rows.h"
#include "support/table/table.h"

#define MAX_KEPT_TEXTS 32
#define KEPT_TEXT_SIZE 64

/* A field that is no number, kept for the message. */
struct text {
	size_t row;
	int length;
	char text[KEPT_TEXT_SIZE];
};

struct column {
	double *value; /* NaN where there is no number */
	struct text *texts; /* for the first of each run of NaNs */
	size_t text_count;
	struct text fault; /* the first field that is neither a number nor missing, if @faulty */
	bool faulty;
};

struct table {
	struct rows *source;
	struct column *column;
	size_t *line;
	size_t rows, room;
};

static void keep_text(struct text *text, size_t row, struct field field)
{
	text->row = row;
	text->length = MIN(field.length, KEPT_TEXT_SIZE);
	memcpy(text->text, field.text, text->length);
}

static void read_cell(struct table *table, int i, size_t row)
{
	struct column *column = &table->column[i];
	struct rows *source = table->source;

	if (rows_time(source, i, &column->value[row]))
		return;
	column->value[row] = NAN;
	if (!column->faulty && !rows_missing(source, i)) {
		column->faulty = true;
		keep_text(&column->fault, row, rows_field(source, i));
	}
	if (column->text_count < MAX_KEPT_TEXTS && !(row && isnan(column->value[row - 1])))
		keep_text(APPEND(column->texts, column->text_count), row, rows_field(source, i));
}

static int grow(struct table *table)
{
	int columns = table_columns(table);
	size_t limit = TABLE_MAX_CELLS / MAX(columns, 2);

	if (table->room == limit)
		return fail(EFBIG,
			    "%s: line %zu: found more than %zu rows, the limit for %d columns",
			    table_path(table), rows_line(table->source), limit, columns);
	table->room = MIN(MAX(2 * table->room, 64), limit);
	table->line = xreallocarray(table->line, table->room, sizeof(*table->line));
	for (int i = 0; i < columns; i++)
		table->column[i].value =
			xreallocarray(table->column[i].value, table->room, sizeof(double));
	return 0;
}

static int read_rows(struct table *table)
{
	struct rows *source = table->source;
	int columns = table_columns(table);
	int ret;

	while ((ret = rows_next(source)) > 0) {
		size_t row = table->rows;

		ret = row < table->room ? 0 : grow(table);
		if (ret)
			return ret;
		table->line[table->rows++] = rows_line(source);
		for (int i = 0; i < columns; i++)
			read_cell(table, i, row);
	}
	if (!ret && !table->rows)
		return fail(EINVAL, "%s: found a header and no rows; expected numbers below it",
			    table_path(table));
	return ret;
}

struct table *table_read(struct rows *source)
{
	struct table *table;
	int ret;

	if (!source)
		return NULL;
	table = NEW(struct table, 1);
	table->source = source;
	table->column = NEW(struct column, rows_columns(source));
	ret = read_rows(table);
	if (!ret)
		return table;
	table_free(table);
	errno = -ret;
	return NULL;
}

struct table *table_load(const char *path)
{
	return table_read(rows_open(path));
}

void table_free(struct table *table)
{
	if (!table)
		return;
	for (int i = 0; i < table_columns(table); i++) {
		free(table->column[i].value);
		free(table->column[i].texts);
	}
	rows_close(table->source);
	free(table->column);
	free(table->line);
	free(table);
}

const struct rows *table_source(const struct table *table)
{
	return table->source;
}

const char *table_path(const struct table *table)
{
	return rows_path(table->source);
}

size_t table_rows(const struct table *table)
{
	return table->rows;
}

int table_columns(const struct table *table)
{
	return rows_columns(table->source);
}

const char *table_name(const struct table *table, int column)
{
	return rows_name(table->source, column);
}

const char *table_unit(const struct table *table, int column)
{
	return rows_unit(table->source, column);
}

size_t table_line(const struct table *table, size_t row)
{
	return table->line[row];
}

int table_find(const struct table *table, const char *name)
{
	return rows_find(table->source, name);
}

static const double *values_of(const struct table *table, int column, size_t first, size_t count,
			       const char *expected)
{
	const struct column *values = &table->column[column];
	struct field found = {};
	size_t row = first;

	if (first > table->rows || count > table->rows - first) {
		hrpinn_error_set(ERANGE, "%s: found %zu rows; expected at least %zu",
				 table_path(table), table->rows, first + count);
		return NULL;
	}
	while (row < first + count && !isnan(values->value[row]))
		row++;
	if (row == first + count)
		return values->value + first;
	for (size_t i = 0; i < values->text_count; i++) {
		if (values->texts[i].row == row)
			found = (struct field){ values->texts[i].text, values->texts[i].length };
	}
	rows_refuse(table->source, table->line[row], column, found, expected);
	return NULL;
}

static bool refuse_stamps(const struct table *table, int column)
{
	if (!rows_sample(table->source, column)->stamped)
		return false;
	return rows_refuse(table->source, table->line[0], column, (struct field){},
			   "a finite number, not a date or a time of day");
}

const double *table_values(const struct table *table, int column, size_t first, size_t count)
{
	return refuse_stamps(table, column) ?
		       NULL :
		       values_of(table, column, first, count, "a finite number");
}

const double *table_times(const struct table *table, int column)
{
	return values_of(table, column, 0, table->rows, EXPECTED_TIME);
}

const double *table_measurements(const struct table *table, int column)
{
	const struct text *fault = &table->column[column].fault;

	if (!table->column[column].faulty)
		return refuse_stamps(table, column) ? NULL : table->column[column].value;
	rows_refuse(table->source, table->line[fault->row], column,
		    (struct field){ fault->text, fault->length }, "a finite number, or nothing");
	return NULL;
}
