// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"
#include "support/table/layout.h"
#include "support/table/rows.h"

#define SHOWN_LENGTH 40

struct rows {
	char *path;
	FILE *stream;
	char *buffer;
	const char *cursor, *end;
	bool last, previewing;
	size_t line, next_line;
	struct splitter *splitter;
	struct layout layout;
	unsigned int spellings; /* of all columns */
};

/* Keeps what is not yet taken, and reads more behind it. */
static int refill(struct rows *rows)
{
	size_t size = rows->end - rows->cursor;

	if (size >= TABLE_MAX_ROW_SIZE)
		return fail(
			EINVAL,
			"%s: line %zu: found a row or an open quote of more than %d bytes, the limit",
			rows->path, rows->next_line, TABLE_MAX_ROW_SIZE);
	memmove(rows->buffer, rows->cursor, size);
	size += fread(rows->buffer + size, 1, TABLE_MAX_ROW_SIZE - size, rows->stream);
	if (ferror(rows->stream))
		return fail(errno, "%s: %m", rows->path);
	rows->last = feof(rows->stream);
	rows->buffer[size] = '\n';
	rows->cursor = rows->buffer;
	rows->end = rows->buffer + size;
	return 0;
}

static int read_start(struct rows *rows)
{
	int ret = refill(rows);

	if (ret)
		return ret;
	if (!strncmp(rows->cursor, "\ufeff", 3))
		rows->cursor += 3;
	if (memchr(rows->cursor, '\0', MIN(rows->end - rows->cursor, 16)))
		return fail(
			EINVAL,
			"%s: found binary data or UTF-16; expected text, so save or export it as CSV in UTF-8",
			rows->path);
	ret = layout_find(&rows->layout, rows->splitter, rows->cursor, rows->end, rows->last);
	if (ret)
		return fail_in(ret, "%s", rows->path);
	for (int i = 0; i < rows->layout.columns; i++)
		rows->spellings |= rows->layout.spellings[i];
	rows_restart(rows);
	return 0;
}

struct rows *rows_open_stream(FILE *stream, const char *path)
{
	struct rows *rows = NEW(struct rows, 1);
	int ret;

	rows->path = xstrdup(path);
	rows->stream = stream;
	rows->buffer = NEW(char, TABLE_MAX_ROW_SIZE + 2);
	rows->cursor = rows->buffer;
	rows->end = rows->buffer;
	rows->splitter = splitter_create();
	ret = read_start(rows);
	if (!ret)
		return rows;
	rows_close(rows);
	errno = -ret;
	return NULL;
}

struct rows *rows_open(const char *path)
{
	FILE *stream;

	if (!strcmp(path, "-"))
		return rows_open_stream(stdin, "standard input");
	stream = fopen(path, "re");
	if (stream)
		return rows_open_stream(stream, path);
	hrpinn_error_set(errno, "%s: %m", path);
	return NULL;
}

void rows_close(struct rows *rows)
{
	if (!rows)
		return;
	if (rows->stream != stdin)
		fclose(rows->stream);
	layout_release(&rows->layout);
	splitter_free(rows->splitter);
	free(rows->buffer);
	free(rows->path);
	free(rows);
}

const char *rows_path(const struct rows *rows)
{
	return rows->path;
}

int rows_columns(const struct rows *rows)
{
	return rows->layout.columns;
}

const char *rows_name(const struct rows *rows, int column)
{
	return rows->layout.name ? rows->layout.name[column] : NULL;
}

const char *rows_unit(const struct rows *rows, int column)
{
	return rows->layout.unit ? rows->layout.unit[column] : NULL;
}

static int fail_to_find(const struct rows *rows, const char *name, int matches)
{
	char list[512];
	size_t size = 0;

	for (int i = 0; i < rows->layout.columns && size < sizeof(list); i++)
		size += snprintf(list + size, sizeof(list) - size, "%s\"%s\"", i ? ", " : "",
				 rows->layout.name[i]);
	return fail(matches ? EINVAL : ENOENT,
		    "%s: line %zu: found %s called \"%s\"; the headings are %s%s", rows->path,
		    rows->layout.width_line, matches ? "several columns" : "no column", name, list,
		    size < sizeof(list) ? "" : "...");
}

int rows_find(const struct rows *rows, const char *name)
{
	int matches = 0, found = 0;

	if (!rows->layout.name)
		return fail(ENOENT, "%s: found no header; expected a column called \"%s\"",
			    rows->path, name);
	for (int exact = 1; exact >= 0 && !matches; exact--) {
		for (int i = 0; i < rows->layout.columns; i++) {
			if (!(exact ? strcmp : strcasecmp)(rows->layout.name[i], name)) {
				found = i;
				matches++;
			}
		}
	}
	return matches == 1 ? found : fail_to_find(rows, name, matches);
}

/* A logger that appends to its file writes the header again for each run. */
static bool repeats(const struct rows *rows, char *const *texts)
{
	const struct splitter *splitter = rows->splitter;

	if (!texts || splitter->filled > rows->layout.columns)
		return false;
	for (int i = 0; i < splitter->filled; i++) {
		struct field field = splitter->field[i];

		if ((field.length && field.text[0] != texts[i][0]) ||
		    strlen(texts[i]) != (size_t)field.length ||
		    memcmp(texts[i], field.text, field.length))
			return false;
	}
	return splitter->fields >= rows->layout.columns;
}

static int check_width(const struct rows *rows)
{
	const struct splitter *splitter = rows->splitter;
	int columns = rows->layout.columns;
	bool wide = splitter->filled > columns;
	bool cut = !wide && rows->cursor == rows->end && rows->last && rows->end[-1] != '\n' &&
		   rows->end[-1] != '\r';

	if (!wide && splitter->fields >= columns)
		return 1;
	return fail(cut ? ENODATA : EINVAL,
		    "%s: line %zu: found %d fields; expected %d, as on line %zu%s", rows->path,
		    rows->line, wide ? splitter->filled : splitter->fields, columns,
		    rows->layout.width_line,
		    wide && splitter->separator == ',' ?
			    " (with decimal commas, separate the fields by semicolons)" :
			    "");
}

int rows_next(struct rows *rows)
{
	struct splitter *splitter = rows->splitter;

	while (rows->cursor < rows->end || !rows->last) {
		enum split_status status;

		status = split_row(splitter, &rows->cursor, rows->end, rows->last);
		if (status == SPLIT_UNFINISHED) {
			int ret;

			if (rows->previewing)
				return 0;
			ret = refill(rows);
			if (ret)
				return ret;
			continue;
		}
		rows->line = rows->next_line;
		rows->next_line += splitter->lines;
		if (status == SPLIT_BAD_QUOTES)
			return fail(
				EINVAL,
				"%s: line %zu: found a quote without its partner; expected quotes around a whole field, and doubled inside it",
				rows->path, rows->line);
		if (status == SPLIT_TOO_WIDE)
			return fail(EINVAL, "%s: line %zu: found more than %d columns, the limit",
				    rows->path, rows->line, TABLE_MAX_COLUMNS);
		if (status == SPLIT_ROW && splitter->filled && !repeats(rows, rows->layout.name) &&
		    !repeats(rows, rows->layout.unit))
			return check_width(rows);
	}
	return 0;
}

void rows_preview(struct rows *rows)
{
	rows_restart(rows);
	rows->previewing = true;
}

void rows_restart(struct rows *rows)
{
	rows->previewing = false;
	rows->cursor = rows->layout.body;
	rows->next_line = rows->layout.body_line;
}

size_t rows_line(const struct rows *rows)
{
	return rows->line;
}

struct field rows_field(const struct rows *rows, int column)
{
	return rows->splitter->field[column];
}

/* The decimal marks of the column or, if it shows none, of the file. */
static unsigned int known_marks(const struct rows *rows, int column)
{
	unsigned int marks = SPELLING_POINT | SPELLING_COMMA;

	return (rows->layout.spellings[column] & marks) ?: rows->spellings & marks;
}

bool rows_number(struct rows *rows, int column, double *value)
{
	enum spelling spelling = cell_number(rows->splitter->field[column], value);

	if (spelling == SPELLING_MAYBE_POINT)
		return !(known_marks(rows, column) & SPELLING_COMMA);
	if (spelling == SPELLING_MAYBE_COMMA)
		return known_marks(rows, column) == SPELLING_COMMA;
	rows->layout.spellings[column] |= spelling;
	return spelling;
}

int rows_refuse(const struct rows *rows, size_t line, int column, struct field field,
		const char *expected)
{
	const char *name = rows_name(rows, column);
	char *place __autofree = name && *name ? xasprintf("\"%.*s\"", SHOWN_LENGTH, name) :
						 xasprintf("%d", column + 1);
	double value;
	int ret;

	if (!field.text)
		ret = fail(EINVAL, "expected %s", expected);
	else if (!field.length)
		ret = fail(EINVAL, "found an empty field; expected %s", expected);
	else if (cell_number(field, &value) & (SPELLING_MAYBE_POINT | SPELLING_MAYBE_COMMA))
		ret = fail(
			EINVAL,
			"\"%.*s\" is ambiguous: its mark may be a decimal one or separate thousands; save the file with decimal points and no thousands marks",
			field.length, field.text);
	else
		ret = fail(EINVAL, "found \"%.*s%s\"; expected %s", MIN(field.length, SHOWN_LENGTH),
			   field.text, field.length > SHOWN_LENGTH ? "..." : "", expected);
	return fail_in(ret, "%s: line %zu, column %s", rows->path, line, place);
}
