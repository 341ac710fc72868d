// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/table/split.h"

struct splitter *splitter_create(void)
{
	struct splitter *splitter = NEW(struct splitter, 1);

	splitter->texts = NEW(char, TABLE_MAX_ROW_SIZE + 2);
	return splitter;
}

void splitter_free(struct splitter *splitter)
{
	if (!splitter)
		return;
	csv_free(&splitter->parser);
	free(splitter->texts);
	free(splitter);
}

static void reset_parser(struct splitter *splitter)
{
	csv_free(&splitter->parser);
	csv_init(&splitter->parser, 0);
	csv_set_delim(&splitter->parser, splitter->separator);
	csv_set_blk_size(&splitter->parser, 1 << 16);
}

void splitter_use(struct splitter *splitter, char separator)
{
	splitter->separator = separator;
	reset_parser(splitter);
}

const char *next_line(const char *p, const char *end, bool last)
{
	for (p += strcspn(p, "\r\n"); !*p; p += strcspn(p, "\r\n"))
		p++;
	if (p + (*p == '\r') >= end)
		return last ? end : NULL;
	return p + 1 + (p[0] == '\r' && p[1] == '\n');
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static void on_field(void *data, size_t length, void *context)
{
	struct splitter *splitter = context;
	char *copy = splitter->texts + splitter->texts_size;
	const char *text = data ?: "";

	if (!data && splitter->separator == ' ')
		return;
	for (; length && is_blank(*text); length--)
		text++;
	while (length && is_blank(text[length - 1]))
		length--;
	memcpy(copy, text, length);
	copy[length] = '\0';
	splitter->texts_size += length + 1;
	if (splitter->fields < TABLE_MAX_COLUMNS)
		splitter->field[splitter->fields] = (struct field){ copy, (int)length };
	splitter->fields++;
	if (length)
		splitter->filled = splitter->fields;
}

static void on_row(int terminator __attribute__((unused)), void *context)
{
	struct splitter *splitter = context;

	splitter->row_ended = true;
}

static bool feed(struct splitter *splitter, const char *text, size_t size)
{
	struct csv_parser *parser = &splitter->parser;
	const char *tab;

	/* libcsv knows one separator at a time. */
	while (splitter->separator == ' ' && (tab = memchr(text, '\t', size))) {
		size_t before = tab - text;

		if (csv_parse(parser, text, before, on_field, on_row, splitter) != before)
			return false;
		csv_parse(parser, " ", 1, on_field, on_row, splitter);
		text = tab + 1;
		size -= before + 1;
	}
	return csv_parse(parser, text, size, on_field, on_row, splitter) == size;
}

/* Strictly, a quoted field may hold line ends. Leniently, any field may hold a stray quote. */
static enum split_status parse(struct splitter *splitter, const char **cursor, const char *end,
			       bool last, bool strict)
{
	const char *p = *cursor;
	enum split_status status = SPLIT_BAD_QUOTES;

	csv_set_opts(&splitter->parser,
		     CSV_EMPTY_IS_NULL | CSV_REPALL_NL | (strict ? CSV_STRICT : 0));
	splitter->fields = 0;
	splitter->filled = 0;
	splitter->texts_size = 0;
	splitter->row_ended = false;
	for (splitter->lines = 1;; splitter->lines++) {
		const char *next = next_line(p, end, last);

		if (!next) {
			status = SPLIT_UNFINISHED;
			break;
		}
		if (!feed(splitter, p, next - p + (next == end)))
			break;
		if (splitter->row_ended) {
			*cursor = next;
			return SPLIT_ROW;
		}
		if (!strict || (next == end && last))
			break;
		p = next;
	}
	reset_parser(splitter);
	splitter->fields = 0;
	splitter->filled = 0;
	splitter->lines = 1;
	return status;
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
	first.length = (int)strcspn(p, (char[]){ splitter->separator, '\t', '\r', '\n', '\0' });
	/* A spreadsheet fills a cell with these marks when its number does not fit. */
	if (first.length > 2 && strspn(p, "#") == (size_t)first.length &&
	    p[first.length] == splitter->separator && splitter->separator != ' ')
		return false;
	/* Alone in its field, the mark heads a column of row numbers. */
	if (first.length == 1 && p[1] == splitter->separator && !is_blank(p[1]))
		return false;
	return !cell_is_missing(first);
}

enum split_status split_row(struct splitter *splitter, const char **cursor, const char *end,
			    bool last)
{
	bool comment = starts_comment(splitter, *cursor);
	const char *p = comment ? skip_comment_mark(*cursor) : *cursor;
	enum split_status status = parse(splitter, &p, end, last, !comment);

	if (status == SPLIT_BAD_QUOTES && !comment)
		status = parse(splitter, &p, end, last, false);
	if (status == SPLIT_UNFINISHED)
		return status;
	*cursor = status == SPLIT_ROW ? p : next_line(p, end, true);
	if (splitter->filled > TABLE_MAX_COLUMNS)
		status = SPLIT_TOO_WIDE;
	splitter->fields = MIN(splitter->fields, TABLE_MAX_COLUMNS);
	splitter->filled = MIN(splitter->filled, TABLE_MAX_COLUMNS);
	return comment ? SPLIT_COMMENT : status;
}
