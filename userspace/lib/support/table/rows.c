// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/arrays.h"
#include "support/table/block.h"
#include "support/table/heading.h"
#include "support/table/rows.h"
#include "support/table/stamp.h"

#define SHOWN_LENGTH 40

/* What the first rows show of a column. */
struct column {
	unsigned int spellings;
	char unit[UNIT_MAX_LENGTH + 1]; /* in the cells */
	bool typed, unit_settled;
	struct stamp_reader stamps;
	bool date_only;
	struct column_sample sample;
};

struct rows {
	char *path;
	struct block block; /* text, unless there are arrays */
	struct arrays arrays;
	size_t first, next, end; /* among the arrays' elements */
	char spelled[NUMBER_TEXT_SIZE];

	int columns;
	struct column *column;
	unsigned int spellings; /* of all columns */
	int dates; /* the column that gives the date to times of day, or -1 */
	size_t sampled;
};

static void note_cell(struct column *column, struct field field)
{
	struct stamp_reader reader = {};
	const char *unit;
	double value;
	enum spelling spelling = cell_quantity(field, &value, &unit);

	column->spellings |= spelling;
	if (spelling && !column->unit_settled && (*unit || value)) {
		strcpy(column->unit, unit);
		column->unit_settled = true;
	} else if (spelling && *unit && *column->unit && strlen(unit) < strlen(column->unit) &&
		   unit_ratio(unit, column->unit)) {
		strcpy(column->unit, unit); /* of "mV" and "V", the one without a prefix */
	}
	if (!column->typed && !spelling && stamp_read(&reader, field, &value)) {
		column->sample.stamped = true;
		column->date_only = true;
	}
	column->typed |= spelling || column->sample.stamped;
	column->date_only &= !memchr(field.text, ':', field.length) && field.length < 15;
}

static void take_sample(struct rows *rows)
{
	rows->columns = rows->arrays.count ? (int)rows->arrays.count : rows->block.layout.columns;
	rows->column = NEW(struct column, rows->columns);
	rows->dates = -1;
	rows_preview(rows);
	for (; rows->sampled < LAYOUT_SAMPLE_ROWS && rows_next(rows) > 0; rows->sampled++) {
		for (int i = 0; i < rows->columns && !rows->arrays.count; i++)
			note_cell(&rows->column[i], rows_field(rows, i));
	}
	for (int i = rows->columns; i--;) {
		rows->spellings |= rows->column[i].spellings;
		rows->dates = rows->column[i].date_only ? i : rows->dates;
	}
	rows_preview(rows);
	for (size_t row = 0; row < rows->sampled && rows_next(rows) > 0; row++) {
		for (int i = 0; i < rows->columns; i++) {
			struct column_sample *sample = &rows->column[i].sample;
			double value;

			if (rows_time(rows, i, &value))
				*APPEND(sample->value, sample->count) = value;
		}
	}
	rows_restart(rows);
}

/* Lines count the elements of arrays. */
static void use_arrays(struct rows *rows)
{
	const struct table_lines *lines = &rows->block.given;

	for (size_t i = 0; i < rows->arrays.count; i++)
		rows->end = MAX(rows->end, rows->arrays.array[i].length);
	rows->first = MAX(lines->first, 1) - 1;
	if (lines->last)
		rows->end = MIN(rows->end, (size_t)lines->last);
}

static struct rows *finish_opening(struct rows *rows, int ret)
{
	if (!ret) {
		use_arrays(rows);
		take_sample(rows);
		return rows;
	}
	rows_close(rows);
	errno = -ret;
	return NULL;
}

static struct rows *open_stream(FILE *stream, const char *path, const struct table_lines *lines)
{
	struct rows *rows = NEW(struct rows, 1);
	int ret;

	rows->path = xstrdup(path);
	rows->block = (struct block){ .path = rows->path, .stream = stream };
	if (lines)
		rows->block.given = *lines;
	ret = block_open(&rows->block);
	/* Version 4 of the format has no mark of its own. */
	if (ret == -EILSEQ && fileno(stream) > 0 &&
	    (!strncmp(rows->block.buffer, "MATLAB ", 7) ||
	     !strcasecmp(strrchr(path, '.') ?: "", ".mat")))
		ret = arrays_read_matlab(&rows->arrays, path);
	return finish_opening(rows, ret);
}

struct rows *rows_open_stream(FILE *stream, const char *path)
{
	return open_stream(stream, path, NULL);
}

struct rows *rows_open_lines(const char *path, const struct table_lines *lines)
{
	FILE *stream;

	if (!strcmp(path, "-"))
		return open_stream(stdin, "standard input", lines);
	stream = fopen(path, "re");
	if (stream)
		return open_stream(stream, path, lines);
	hrpinn_error_set(errno, "%s: %m", path);
	return NULL;
}

struct rows *rows_open(const char *path)
{
	return rows_open_lines(path, NULL);
}

struct rows *rows_from_columns(const char *origin, const char *const *names,
			       const double *const *values, size_t count, size_t length)
{
	struct rows *rows = NEW(struct rows, 1);
	int ret = 0;

	rows->path = xstrdup(origin);
	if (!count || count > TABLE_MAX_COLUMNS)
		ret = fail(EINVAL, "%s: found %zu columns; expected 1 to %d", origin, count,
			   TABLE_MAX_COLUMNS);
	for (size_t i = 0; i < count && !ret; i++) {
		if (!names || !values || !names[i] || !values[i])
			ret = fail(EINVAL, "%s: column %zu has no name or no values", origin,
				   i + 1);
		else
			*APPEND(rows->arrays.array, rows->arrays.count) =
				(struct array){ xstrdup(names[i]), values[i], length, NULL };
	}
	return finish_opening(rows, ret);
}

void rows_close(struct rows *rows)
{
	if (!rows)
		return;
	if (rows->block.stream && rows->block.stream != stdin)
		fclose(rows->block.stream);
	block_release(&rows->block);
	arrays_release(&rows->arrays);
	for (int i = 0; i < rows->columns; i++)
		free(rows->column[i].sample.value);
	free(rows->column);
	free(rows->path);
	free(rows);
}

const char *rows_path(const struct rows *rows)
{
	return rows->path;
}

int rows_columns(const struct rows *rows)
{
	return rows->columns;
}

const char *rows_name(const struct rows *rows, int column)
{
	if (rows->arrays.count)
		return rows->arrays.array[column].name;
	return rows->block.layout.name ? rows->block.layout.name[column] : NULL;
}

const char *rows_unit(const struct rows *rows, int column)
{
	if (*rows->column[column].unit)
		return rows->column[column].unit;
	return rows->block.layout.unit ? rows->block.layout.unit[column] : NULL;
}

struct column_label rows_label(const struct rows *rows, int column)
{
	const char *name = rows_name(rows, column);
	struct column_label label;

	if (name && *name)
		snprintf(label.text, sizeof(label.text), "\"%.*s\"", SHOWN_LENGTH, name);
	else
		snprintf(label.text, sizeof(label.text), "%d", column + 1);
	return label;
}

const struct column_sample *rows_sample(const struct rows *rows, int column)
{
	return &rows->column[column].sample;
}

/* A column with one value is a setting too. */
double rows_interval(const struct rows *rows)
{
	double interval = rows->block.layout.interval;

	for (int i = 0; i < rows->columns && !interval && rows->sampled > 1; i++) {
		const struct column_sample *sample = rows_sample(rows, i);

		if (rows->arrays.count && rows->arrays.array[i].length == 1)
			interval =
				heading_interval(rows_name(rows, i), *rows->arrays.array[i].value);
		else if (sample->count == 1)
			interval = heading_interval(rows_name(rows, i), *sample->value);
	}
	return interval;
}

static int fail_to_find(const struct rows *rows, const char *name, int matches)
{
	char list[512], line[32] = "";
	size_t size = 0;

	for (int i = 0; i < rows->columns && size < sizeof(list); i++)
		size += snprintf(list + size, sizeof(list) - size, "%s\"%s\"", i ? ", " : "",
				 rows_name(rows, i));
	if (!rows->arrays.count)
		snprintf(line, sizeof(line), " line %zu:", rows->block.layout.width_line);
	return fail(matches ? EINVAL : ENOENT,
		    "%s:%s found %s called \"%s\"; the headings are %s%s", rows->path, line,
		    matches ? "several columns" : "no column", name, list,
		    size < sizeof(list) ? "" : "...");
}

int rows_find(const struct rows *rows, const char *name)
{
	int matches = 0, found = 0;

	if (!rows_name(rows, 0))
		return fail(ENOENT, "%s: found no header; expected a column called \"%s\"",
			    rows->path, name);
	for (int exact = 1; exact >= 0 && !matches; exact--) {
		for (int i = 0; i < rows->columns; i++) {
			if (!(exact ? strcmp : strcasecmp)(rows_name(rows, i), name)) {
				found = i;
				matches++;
			}
		}
	}
	return matches == 1 ? found : fail_to_find(rows, name, matches);
}

int rows_choose(const struct rows *rows, const char *choice)
{
	int column = rows_find(rows, choice);
	double number;

	if (column != -ENOENT || !parse_number(choice, &number))
		return column;
	if (number >= 1 && number <= rows->columns && number == floor(number))
		return (int)number - 1;
	return fail(EINVAL, "%s: found no column %s; expected a heading, or 1 to %d", rows->path,
		    choice, rows->columns);
}

int rows_next(struct rows *rows)
{
	if (!rows->arrays.count)
		return block_next(&rows->block);
	if (rows->next >= rows->end)
		return 0;
	rows->next++;
	return 1;
}

static void restart(struct rows *rows, bool preview)
{
	rows->next = rows->first;
	block_restart(&rows->block, preview);
	for (int i = 0; i < rows->columns; i++)
		rows->column[i].stamps = (struct stamp_reader){};
}

void rows_preview(struct rows *rows)
{
	restart(rows, true);
}

void rows_restart(struct rows *rows)
{
	restart(rows, false);
}

size_t rows_line(const struct rows *rows)
{
	return rows->arrays.count ? rows->next : rows->block.line;
}

/* A short array, or a heading with nothing below it: which rows it belongs to is not known. */
static bool is_absent(const struct rows *rows, int column)
{
	if (rows->arrays.count)
		return rows->arrays.array[column].length < rows->end;
	return column >= rows->block.layout.width && !rows->column[column].typed;
}

struct field rows_field(struct rows *rows, int column)
{
	const struct splitter *splitter = rows->block.splitter;
	char *end = rows->spelled;

	if (!rows->arrays.count)
		return column < splitter->fields ? splitter->field[column] :
						   (struct field){ "", 0 };
	if (!is_absent(rows, column))
		end = format_double(end, rows->arrays.array[column].value[rows->next - 1]);
	*end = '\0';
	return (struct field){ rows->spelled, (int)(end - rows->spelled) };
}

/* The decimal marks of the column or, if it shows none, of the file. */
static unsigned int known_marks(const struct rows *rows, int column)
{
	unsigned int marks = SPELLING_POINT | SPELLING_COMMA;

	return (rows->column[column].spellings & marks) ?: rows->spellings & marks;
}

/* A bare number among "900m" and the like may be a thousand times those, so it is refused. */
static enum spelling in_unit(struct field field, const char *wanted, double *value)
{
	const char *unit;
	enum spelling spelling = cell_quantity(field, value, &unit);
	double ratio = spelling && *value ? unit_ratio(unit, wanted) : 1;

	if (spelling && ratio)
		*value *= ratio;
	return spelling && ratio && isfinite(*value) ? spelling : SPELLING_NONE;
}

bool rows_number(struct rows *rows, int column, double *value)
{
	struct column *type = &rows->column[column];
	enum spelling spelling;
	struct field field;

	if (rows->arrays.count) {
		*value = is_absent(rows, column) ? NAN :
						   rows->arrays.array[column].value[rows->next - 1];
		return isfinite(*value);
	}
	field = rows_field(rows, column);
	spelling = *type->unit ? in_unit(field, type->unit, value) : cell_number(field, value);
	if (spelling == SPELLING_MAYBE_POINT)
		return !(known_marks(rows, column) & SPELLING_COMMA);
	if (spelling == SPELLING_MAYBE_COMMA)
		return known_marks(rows, column) == SPELLING_COMMA;
	type->spellings |= spelling;
	return spelling;
}

bool rows_time(struct rows *rows, int column, double *value)
{
	struct column *type = &rows->column[column];
	struct field field;
	char joined[96];

	if (!type->sample.stamped)
		return rows_number(rows, column, value);
	field = rows_field(rows, column);
	if (rows->dates >= 0 && abs(rows->dates - column) == 1 && strcspn(field.text, ":") <= 2 &&
	    field.length && rows_field(rows, rows->dates).length) {
		snprintf(joined, sizeof(joined), "%.40s %.40s", rows_field(rows, rows->dates).text,
			 field.text);
		field = (struct field){ joined, (int)strlen(joined) };
	}
	return stamp_read(&type->stamps, field, value);
}

bool rows_missing(struct rows *rows, int column)
{
	struct field field = rows_field(rows, column);

	return !is_absent(rows, column) &&
	       (strspn(field.text, "-?") == (size_t)field.length || cell_is_missing(field));
}

static int refuse_absent(const struct rows *rows, size_t line, int column)
{
	const struct layout *layout = &rows->block.layout;
	size_t length;

	if (!rows->arrays.count)
		return fail(
			EINVAL,
			"%s: line %zu: found %d fields; expected %d, as on line %zu, to have column %s",
			rows->path, line, layout->width, layout->columns, layout->width_line,
			rows_label(rows, column).text);
	length = rows->arrays.array[column].length;
	return fail(EINVAL,
		    "%s: %s has %zu values, but others have %zu; --lines 1:%zu reads so many",
		    rows->path, rows_label(rows, column).text, length, rows->end, length);
}

int rows_refuse(const struct rows *rows, size_t line, int column, struct field field,
		const char *expected)
{
	const char *unit = rows->column[column].unit;
	char text[SHOWN_LENGTH + 1] = "";
	double value;
	int ret;

	if (is_absent(rows, column) && !field.length)
		return refuse_absent(rows, line, column);
	if (field.text)
		snprintf(text, sizeof(text), "%.*s", field.length, field.text);
	if (!field.text)
		ret = fail(EINVAL, "expected %s", expected);
	else if (!field.length)
		ret = fail(EINVAL, "found an empty field; expected %s", expected);
	else if (!*unit &&
		 cell_number((struct field){ text, (int)strlen(text) }, &value) & SPELLING_DOUBTFUL)
		ret = fail(
			EINVAL,
			"\"%s\" is ambiguous: its mark may be a decimal one or separate thousands; save the file with decimal points and no thousands marks",
			text);
	else
		ret = fail(EINVAL, "found \"%s%s\"; expected %s%s%s", text,
			   field.length > SHOWN_LENGTH ? "..." : "", expected, *unit ? " in " : "",
			   unit);
	return fail_in(ret, "%s: line %zu, column %s", rows->path, line,
		       rows_label(rows, column).text);
}
