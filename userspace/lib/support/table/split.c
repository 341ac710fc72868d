// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"
#include "support/table/split.h"

struct splitter *splitter_create(void)
{
	struct splitter *splitter = NEW(struct splitter, 1);

	splitter->unquoted = NEW(char, 2 * TABLE_MAX_ROW_SIZE + 1);
	return splitter;
}

void splitter_free(struct splitter *splitter)
{
	if (!splitter)
		return;
	csv_free(&splitter->parser);
	free(splitter->unquoted);
	free(splitter);
}

static void reset_parser(struct splitter *splitter)
{
	csv_free(&splitter->parser);
	csv_init(&splitter->parser, CSV_STRICT | CSV_EMPTY_IS_NULL);
	csv_set_delim(&splitter->parser, splitter->separator);
	csv_set_blk_size(&splitter->parser, 1 << 16);
}

void splitter_use(struct splitter *splitter, char separator)
{
	splitter->separator = separator;
	memset(splitter->stops, 0, sizeof(splitter->stops));
	splitter->stops['\n'] = true;
	splitter->stops['\r'] = true;
	splitter->stops['\t'] = separator == ' ';
	splitter->stops[(unsigned char)separator] = true;
	reset_parser(splitter);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static inline void add_field(struct splitter *splitter, const char *text, const char *end)
{
	while (text < end && is_blank(*text))
		text++;
	while (text < end && is_blank(end[-1]))
		end--;
	if (splitter->fields < TABLE_MAX_COLUMNS)
		splitter->field[splitter->fields] = (struct field){ text, end - text };
	splitter->fields++;
	if (text < end)
		splitter->filled = splitter->fields;
}

/* The start of the next line, or NULL if more text is needed to tell. */
static const char *next_line(const char *p, const char *end, bool last)
{
	while (!is_line_end(*p))
		p++;
	if (p + (*p == '\r') >= end)
		return last ? end : NULL;
	return p + 1 + (p[0] == '\r' && p[1] == '\n');
}

static void on_field(void *text, size_t length, void *context)
{
	struct splitter *splitter = context;
	char *copy = splitter->unquoted + splitter->unquoted_size;

	if (!text && splitter->separator == ' ')
		return;
	if (text)
		memcpy(copy, text, length);
	splitter->unquoted_size += length;
	add_field(splitter, copy, copy + length);
}

static void on_row(int terminator __attribute__((unused)), void *context)
{
	struct splitter *splitter = context;

	splitter->row_ended = true;
}

/* A quoted field may hold line ends, so libcsv is given lines until it has a row. */
static enum split_status split_quoted(struct splitter *splitter, const char **cursor,
				      const char *end, bool last)
{
	const char *p = *cursor;

	splitter->fields = 0;
	splitter->filled = 0;
	splitter->unquoted_size = 0;
	splitter->row_ended = false;
	for (splitter->lines = 1;; splitter->lines++) {
		const char *next = next_line(p, end, last);
		size_t size;

		if (!next) {
			reset_parser(splitter);
			return SPLIT_UNFINISHED;
		}
		size = next - p + (next == end);
		if (csv_parse(&splitter->parser, p, size, on_field, on_row, splitter) != size)
			break;
		if (splitter->row_ended) {
			*cursor = next;
			return SPLIT_ROW;
		}
		if (next == end && last)
			break;
		p = next;
	}
	reset_parser(splitter);
	splitter->lines = 1;
	*cursor = next_line(*cursor, end, true);
	return SPLIT_BAD_QUOTES;
}

/* Joulescope's logger puts its headings and units in comments with these labels. */
static const char *skip_comment_mark(const char *p)
{
	static const char *const marks[] = { "#= header=", "#= units=" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		if (!strncmp(p, marks[i], strlen(marks[i])))
			return p + strlen(marks[i]);
	}
	return p + 1;
}

static bool starts_comment(const struct splitter *splitter, const char *p)
{
	struct field first = { p, 0 };

	if (*p != '#')
		return false;
	while (!splitter->stops[(unsigned char)p[first.length]])
		first.length++;
	/* A spreadsheet fills a cell with these marks when its number does not fit. */
	if (first.length > 2 && strspn(p, "#") == (size_t)first.length &&
	    p[first.length] == splitter->separator && splitter->separator != ' ')
		return false;
	return !cell_is_missing(first);
}

/*
 * A row without quoted fields is cut where it lies. libcsv would copy it byte by byte, which
 * takes longer than everything else that is done to a long log.
 */
enum split_status split_row(struct splitter *splitter, const char **cursor, const char *end,
			    bool last)
{
	bool comment = starts_comment(splitter, *cursor);
	const char *p = comment ? skip_comment_mark(*cursor) : *cursor;
	enum split_status status = comment ? SPLIT_COMMENT : SPLIT_ROW;
	char separator = splitter->separator;

	splitter->fields = 0;
	splitter->filled = 0;
	splitter->lines = 1;
	for (;; p++) {
		const char *start;

		while (*p == ' ' || (*p == '\t' && separator != '\t'))
			p++;
		if (*p == '"')
			break;
		start = p;
		while (!splitter->stops[(unsigned char)*p])
			p++;
		if (p > start || separator != ' ')
			add_field(splitter, start, p);
		if (is_line_end(*p))
			break;
	}
	if (*p == '"' && !comment) {
		status = split_quoted(splitter, cursor, end, last);
	} else {
		p = next_line(p, end, last);
		if (!p)
			return SPLIT_UNFINISHED;
		*cursor = p;
	}
	if (splitter->fields <= TABLE_MAX_COLUMNS)
		return status;
	splitter->fields = TABLE_MAX_COLUMNS;
	if (splitter->filled <= TABLE_MAX_COLUMNS)
		return status;
	splitter->filled = TABLE_MAX_COLUMNS;
	return status == SPLIT_ROW ? SPLIT_TOO_WIDE : status;
}
