// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"
#include "support/table/layout.h"

/* A row that is not blank. Values are numbers, times and marks for a missing number. */
struct shape {
	const char *start, *next;
	size_t line, next_line;
	int fields, filled;
	int words; /* fields that are not empty */
	int numbers, values;
	bool comment, units;
};

struct sample {
	struct splitter *splitter;
	const char *text, *end;
	bool last;
	struct shape row[LAYOUT_SAMPLE_ROWS];
	int rows;
};

static void describe(struct shape *shape, const struct splitter *splitter)
{
	shape->fields = splitter->fields;
	shape->filled = splitter->filled;
	shape->units = true;
	for (int i = 0; i < splitter->filled; i++) {
		struct field field = splitter->field[i];
		double value;
		bool number = cell_number(field, &value);

		shape->words += field.length > 0;
		shape->numbers += number;
		shape->values += number || cell_is_stamp(field) || cell_is_missing(field);
		shape->units = shape->units && !shape->values && cell_is_unit(field);
	}
}

static void survey(struct sample *sample, char separator)
{
	const char *cursor = sample->text;
	size_t line = 1;

	splitter_use(sample->splitter, separator);
	sample->rows = 0;
	while (cursor < sample->end && sample->rows < LAYOUT_SAMPLE_ROWS) {
		struct shape shape = { .start = cursor, .line = line };
		enum split_status status;

		status = split_row(sample->splitter, &cursor, sample->end, sample->last);
		if (status == SPLIT_UNFINISHED)
			break;
		line += sample->splitter->lines;
		if (status == SPLIT_BAD_QUOTES || !sample->splitter->filled)
			continue;
		shape.next = cursor;
		shape.next_line = line;
		shape.comment = status == SPLIT_COMMENT;
		describe(&shape, sample->splitter);
		sample->row[sample->rows++] = shape;
	}
}

static bool fits(const struct shape *header, const struct shape *row)
{
	return row->filled <= header->filled && header->filled <= row->fields;
}

/*
 * The numbers that the separator sets free, which count far more under a header of their width:
 * spaces set numbers free from "31 Jan 2024" too. The fields of a lone header break a tie.
 */
static long separator_score(const struct sample *sample)
{
	long score = 0;
	int widest = 0, weight = 2;

	for (int i = 0; i < sample->rows; i++) {
		const struct shape *row = &sample->row[i];

		if (!row->comment && row->fields > 1) {
			score += row->numbers;
			widest = MAX(widest, row->fields);
			if (i && !row[-1].values && row->numbers && fits(row - 1, row))
				weight = 10;
		}
	}
	return score ? weight * score : widest > 1 && sample->splitter->separator != ' ';
}

static void choose_separator(struct sample *sample)
{
	char best = ',';
	long best_score = 0;

	for (const char *separator = "\t;,| "; *separator; separator++) {
		long score;

		if (!memchr(sample->text, *separator, sample->end - sample->text))
			continue;
		survey(sample, *separator);
		score = separator_score(sample);
		/* Between tabs, spaces are more likely to belong to the fields. */
		if (*separator == ' ' && best == '\t')
			score /= 2;
		if (score > best_score) {
			best = *separator;
			best_score = score;
		}
	}
	survey(sample, best);
}

/* The first row with more than half as many values as the last rows have; -1 if none. */
static int find_body(const struct sample *sample)
{
	int usual = 0;

	for (int i = sample->rows - 1, seen = 0; i >= 0 && seen < 3; i--) {
		if (!sample->row[i].comment && sample->row[i].values) {
			usual = MAX(usual, sample->row[i].values);
			seen++;
		}
	}
	for (int i = 0; usual && i < sample->rows; i++) {
		if (!sample->row[i].comment && 2 * sample->row[i].values > usual)
			return i;
	}
	return -1;
}

/* The nearest row of words above @below that could head @body, or -1. */
static int find_words(const struct sample *sample, int below, const struct shape *body,
		      bool comment)
{
	for (int i = below - 1; i >= 0; i--) {
		const struct shape *row = &sample->row[i];

		if (row->comment != comment || row->values)
			continue;
		if (fits(row, body) || (row->units && row->fields == body->fields))
			return i;
		/* A header of the wrong width is a fault to report, not a title to skip. */
		if (!comment && row->words > 1 &&
		    (sample->splitter->separator != ' ' || row->next == row[1].start))
			return i;
	}
	return -1;
}

static void find_header(const struct sample *sample, int body, int *header, int *units)
{
	const struct shape *row = sample->row;
	int above;

	*header = find_words(sample, body, &row[body], false);
	if (*header < 0)
		*header = find_words(sample, body, &row[body], true);
	above = *header - 1;
	if (above >= 0 && row[*header].units && !row[above].values &&
	    row[above].comment == row[*header].comment && row[above].next == row[*header].start &&
	    row[above].words >= MAX(row[body].filled, 2) && fits(&row[above], &row[body])) {
		*units = *header;
		*header = above;
	}
}

static void split_again(const struct sample *sample, int row)
{
	const char *cursor = sample->row[row].start;

	split_row(sample->splitter, &cursor, sample->end, sample->last);
}

static char **copy_fields(const struct sample *sample, int row, int columns)
{
	const struct splitter *splitter = sample->splitter;
	char **text = NEW(char *, columns);

	split_again(sample, row);
	for (int i = 0; i < columns; i++) {
		struct field field = i < splitter->filled ? splitter->field[i] :
							    (struct field){ "", 0 };

		text[i] = xasprintf("%.*s", field.length, field.text);
	}
	return text;
}

static void note_spellings(struct layout *layout, const struct sample *sample)
{
	const struct splitter *splitter = sample->splitter;
	double value;

	layout->spellings = NEW(unsigned int, layout->columns);
	for (int row = 0; row < sample->rows; row++) {
		if (sample->row[row].start < layout->body || sample->row[row].comment)
			continue;
		split_again(sample, row);
		for (int i = 0; i < MIN(layout->columns, splitter->filled); i++)
			layout->spellings[i] |= cell_number(splitter->field[i], &value);
	}
}

static int lay_out_headerless(struct layout *layout, const struct sample *sample, int body)
{
	const struct shape *row = sample->row;
	unsigned int spellings = 0;
	int first = body;

	/* Damaged rows just above the first good one are data too. */
	while (first && row[first - 1].values && row[first - 1].next == row[first].start)
		first--;
	layout->body = row[first].start;
	layout->body_line = row[first].line;
	layout->width_line = row[body].line;
	layout->columns = row[body].filled;
	for (int i = body; i < sample->rows; i++) {
		if (!row[i].comment && row[i].filled <= row[body].fields)
			layout->columns = MAX(layout->columns, row[i].filled);
	}
	note_spellings(layout, sample);
	for (int i = 0; i < layout->columns; i++)
		spellings |= layout->spellings[i];
	if (first && !row[first - 1].comment && row[first - 1].next == row[first].start &&
	    sample->splitter->separator == ',' && layout->columns == 2 &&
	    spellings == SPELLING_PLAIN)
		return fail(
			EINVAL,
			"line %zu: found 2 fields under 1 heading, which may be one number with a decimal comma or two numbers; write decimal points, or a heading for each column",
			row[body].line);
	return 0;
}

/* Without any value in sight, the first of the widest rows is taken for the header. */
static int widest_row(const struct sample *sample)
{
	int widest = 0;

	for (int i = 1; i < sample->rows; i++) {
		if (sample->row[i].filled > sample->row[widest].filled)
			widest = i;
	}
	return widest;
}

int layout_find(struct layout *layout, struct splitter *splitter, const char *text, const char *end,
		bool last)
{
	struct sample *sample __autofree = NEW(struct sample, 1);
	int body, header = -1, units = -1;

	sample->splitter = splitter;
	sample->text = text;
	sample->end = end;
	sample->last = last;
	choose_separator(sample);
	if (!sample->rows && !last)
		return fail(EINVAL, "found no row in the first %d bytes, the limit for one",
			    TABLE_MAX_ROW_SIZE);
	if (!sample->rows)
		return fail(EINVAL, "%s; expected a table of numbers",
			    memchr(text, '"', end - text) ? "found only quotes that do not pair" :
							    "the file is empty");
	body = find_body(sample);
	if (body < 0)
		header = widest_row(sample);
	else
		find_header(sample, body, &header, &units);
	if (header < 0)
		return lay_out_headerless(layout, sample, body);

	layout->body = sample->row[MAX(header, units)].next;
	layout->body_line = sample->row[MAX(header, units)].next_line;
	layout->width_line = sample->row[header].line;
	layout->columns = sample->row[header].filled;
	layout->name = copy_fields(sample, header, layout->columns);
	if (units >= 0)
		layout->unit = copy_fields(sample, units, layout->columns);
	note_spellings(layout, sample);
	return 0;
}

void layout_release(struct layout *layout)
{
	for (int i = 0; i < layout->columns; i++) {
		if (layout->name)
			free(layout->name[i]);
		if (layout->unit)
			free(layout->unit[i]);
	}
	free(layout->name);
	free(layout->unit);
	free(layout->spellings);
}
