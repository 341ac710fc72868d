// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each field is empty, a word or a value. The block of numbers is the longest run of rows that
 * agree on which columns hold values; it reaches back to the first row like those. Its header is
 * the nearest row above that has no value in those columns, and a row of units may lie between.
 */
#include <string.h>

#include "support/base.h"
#include "support/table/heading.h"
#include "support/table/layout.h"

/* A row that is not blank. The masks have a bit for each of the first 64 columns. */
struct shape {
	const char *start, *next;
	size_t line, next_line;
	int fields, filled;
	int numbers, quantities; /* without a unit, and with one */
	uint64_t values, words, with_unit, units;
	bool comment, fractional;
};

struct sample {
	struct splitter *splitter;
	const char *text, *end;
	size_t line;
	bool last;
	struct table_lines given;
	struct shape row[LAYOUT_SAMPLE_ROWS];
	int rows;
	uint64_t numeric; /* the block's columns of values */
	uint64_t wordless; /* those, and the empty ones before them */
};

static int count(uint64_t mask)
{
	return __builtin_popcountll(mask);
}

bool field_is_word(struct field field)
{
	const char *unit;
	double value;

	return field.length && !cell_quantity(field, &value, &unit) && !cell_is_stamp(field) &&
	       !cell_is_missing(field);
}

static bool is_unit(struct field field)
{
	return (strchr("([", *field.text) && strchr(")]", field.text[field.length - 1])) ||
	       unit_is_known(field.text);
}

static void describe(struct shape *shape, const struct splitter *splitter)
{
	shape->fields = splitter->fields;
	shape->filled = splitter->filled;
	for (int i = 0; i < splitter->filled; i++) {
		struct field field = splitter->field[i];
		uint64_t bit = 1ull << MIN(i, 63);
		const char *unit;
		double value;
		enum spelling spelling = cell_quantity(field, &value, &unit);

		if (spelling && *unit) {
			shape->quantities++;
			shape->with_unit |= bit;
			shape->words |= bit;
		} else if (spelling || cell_is_stamp(field) || cell_is_missing(field)) {
			shape->numbers += !!spelling;
			shape->fractional |= spelling > SPELLING_PLAIN;
			shape->values |= bit;
		} else if (field.length) {
			shape->words |= bit;
			shape->units |= is_unit(field) ? bit : 0;
		}
	}
	shape->words &= ~shape->values;
}

/* "5V" is a heading where it stands alone, and a value where most rows have the like. */
static void admit_quantities(struct sample *sample)
{
	int with = 0, without = 0;

	for (int i = 0; i < sample->rows; i++) {
		with += !!sample->row[i].quantities;
		without += !sample->row[i].quantities && sample->row[i].values;
	}
	for (int i = 0; with > without && i < sample->rows; i++) {
		struct shape *row = &sample->row[i];

		row->numbers += row->quantities;
		row->values |= row->with_unit;
		row->words &= ~row->with_unit;
	}
}

static bool is_excluded(const struct table_lines *given, const struct shape *row)
{
	long line = (long)row->line;

	return line != given->header && ((given->last && line > given->last) ||
					 (line < given->first && (given->header || row->values)));
}

static void survey(struct sample *sample, char separator)
{
	const char *cursor = sample->text;
	size_t line = sample->line;

	splitter_use(sample->splitter, separator);
	sample->rows = 0;
	while (cursor < sample->end && sample->rows < LAYOUT_SAMPLE_ROWS) {
		struct shape shape = { .start = cursor, .line = line };
		enum split_status status;

		status = split_row(sample->splitter, &cursor, sample->end, sample->last);
		if (status == SPLIT_UNFINISHED)
			break;
		line += sample->splitter->lines;
		if (!sample->splitter->filled)
			continue;
		shape.next = cursor;
		shape.next_line = line;
		shape.comment = status == SPLIT_COMMENT;
		describe(&shape, sample->splitter);
		if (!is_excluded(&sample->given, &shape))
			sample->row[sample->rows++] = shape;
	}
	admit_quantities(sample);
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
	if (sample->splitter->separator != best)
		survey(sample, best);
}

/* A run scores its values. Settings and summaries start with a label, so such rows score little. */
static uint64_t find_numeric_columns(struct sample *sample)
{
	uint64_t values = 0, words = 0, best = 0;
	long score = 0, best_score = 0;

	for (const struct shape *row = sample->row; row < sample->row + sample->rows; row++) {
		if (row->comment)
			continue;
		if (!row->values || row->words & values || row->values & words) {
			values = 0;
			words = 0;
			score = 0;
		}
		if (!row->values)
			continue;
		values |= row->values;
		words |= row->words;
		score += (long)count(row->values) * (row->words & 1 ? 1 : 16);
		if (score >= best_score) {
			best = values;
			sample->wordless = values | ((values - 1) & ~values & ~words);
			best_score = score;
		}
	}
	return best;
}

static bool is_data(const struct sample *sample, int i)
{
	const struct shape *row = &sample->row[i];

	return i < sample->rows && !row->comment && row->values & sample->numeric &&
	       !(row->words & sample->wordless);
}

/* Whether row @i has a word, and no value, above each column of values. */
static bool is_full_header(const struct sample *sample, int i)
{
	return i < sample->rows && !sample->row[i].comment &&
	       (sample->row[i].words & sample->numeric) == sample->numeric;
}

static bool is_same_text(const struct shape *a, const struct shape *b)
{
	return a->next - a->start == b->next - b->start &&
	       !memcmp(a->start, b->start, a->next - a->start);
}

/* A lone row of values that a new header follows is a table of settings. */
static bool is_setting(const struct sample *sample, int i)
{
	const struct shape *row = sample->row;

	for (int next = i + 1; next < sample->rows && !is_data(sample, next); next++) {
		if (is_full_header(sample, next) && row[next].filled > 1)
			return !i || !is_same_text(&row[i - 1], &row[next]);
	}
	return false;
}

static int find_body(struct sample *sample, int from)
{
	int sparse = -1;

	sample->numeric = find_numeric_columns(sample);
	for (int i = from; i < sample->rows; i++) {
		if (!is_data(sample, i) || is_setting(sample, i))
			continue;
		if (2 * count(sample->row[i].values & sample->numeric) > count(sample->numeric))
			return i;
		sparse = sparse < 0 ? i : sparse;
	}
	return sparse;
}

/* The nearest row of words above @body that could head it, or -1. */
static int find_words(const struct sample *sample, int body, bool comment)
{
	for (int i = body - 1; i >= 0; i--) {
		const struct shape *row = &sample->row[i];

		if (row->comment != comment || row->values & sample->numeric)
			continue;
		if (fits(row, &sample->row[body]) || (row->units && row->units == row->words &&
						      row->fields == sample->row[body].fields))
			return i;
		/* A header of the wrong width is a fault to report, not a title to skip. */
		if (!comment && count(row->words) > 1 &&
		    (sample->splitter->separator != ' ' || row->next == row[1].start))
			return i;
	}
	return -1;
}

/* Whether row @i mostly gives units, to headings just above it. */
static bool gives_units(const struct sample *sample, int i, int body)
{
	const struct shape *row = &sample->row[i], *above = row - 1;

	return i > 0 && !(row->values & sample->numeric) && row->units &&
	       2 * count(row->units) >= count(row->words) && above->comment == row->comment &&
	       above->next == row->start && above->words && above->filled >= row->filled &&
	       count(above->words | above->values) >= MAX(count(sample->numeric), 2) &&
	       above->filled >= sample->row[body].filled && above->filled <= row->fields + 1;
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
	for (int i = 0; i < columns; i++)
		text[i] = xstrdup(i < splitter->filled ? splitter->field[i].text : "");
	return text;
}

/* A setting's value stands beside its label, or in the row of units below it. */
static double find_interval(const struct layout *layout, const struct sample *sample, int body)
{
	const struct field *field = sample->splitter->field;
	double interval = 0, value;

	for (int i = 0; layout->unit && i < layout->columns && !interval; i++) {
		if (parse_number(layout->unit[i], &value))
			interval = heading_interval(layout->name[i], value);
	}
	for (int i = 0; i < body && !interval; i++) {
		split_again(sample, i);
		if (sample->splitter->filled > 1 && cell_number(field[1], &value))
			interval = heading_interval(field[0].text, value);
	}
	return interval;
}

static int lay_out_headerless(struct layout *layout, const struct sample *sample, int body)
{
	const struct shape *row = sample->row;
	bool fractional = false;
	int first = body;

	/* Damaged rows just above the first good one are data too, unlike a list of settings. */
	while (first && row[first - 1].values && row[first - 1].next == row[first].start &&
	       !(first > 1 && row[first - 1].words & row[first - 2].words & sample->wordless & 1))
		first--;
	layout->body = row[first].start;
	layout->body_line = row[first].line;
	layout->width_line = row[body].line;
	layout->columns = row[body].filled;
	for (int i = body; i < sample->rows; i++) {
		if (is_data(sample, i) && row[i].filled <= row[body].fields)
			layout->columns = MAX(layout->columns, row[i].filled);
		fractional |= row[i].fractional || row[i].numbers < count(row[i].values);
	}
	layout->width = layout->columns;
	if (first && !row[first - 1].comment && row[first - 1].next == row[first].start &&
	    row[first - 1].filled == 1 && sample->splitter->separator == ',' &&
	    layout->columns == 2 && !fractional)
		return fail(
			EINVAL,
			"line %zu: found 2 fields under 1 heading, which may be one number with a decimal comma or two numbers; write decimal points, or a heading for each column",
			row[body].line);
	return 0;
}

/* The median number of fields in the block, if that is short of the header. */
static int usual_width(const struct sample *sample, int body, int columns)
{
	double fields[LAYOUT_SAMPLE_ROWS];
	size_t rows = 0;

	for (int i = MAX(body, 0); i < sample->rows; i++) {
		if (is_data(sample, i))
			fields[rows++] = sample->row[i].fields;
	}
	sort_doubles(fields, rows);
	return rows ? MIN((int)fields[rows / 2], columns) : columns;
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

/* Sets *@end to the last row that belongs to the header. */
static int find_header(const struct sample *sample, int body, int *units, int *end)
{
	const struct shape *row = sample->row;
	int header;

	if (sample->given.header > 0) {
		*units = body > 1 && gives_units(sample, 1, body) ? 1 : -1;
		*end = MAX(*units, 0);
		return 0;
	}
	if (body >= 0 && sample->given.header == TABLE_NO_HEADER)
		return -1;
	header = body < 0 ? widest_row(sample) : find_words(sample, body, false);
	if (header < 0)
		header = find_words(sample, body, true);
	*end = header;
	if (body < 0 || header < 1)
		return header;
	/* Below the units, a third row may say something of only some columns. */
	if (header > 1 && !is_full_header(sample, header) && is_full_header(sample, header - 2) &&
	    row[header - 2].fields == row[body].fields &&
	    row[header - 1].fields == row[body].fields && row[header - 1].units) {
		*units = header - 1;
		return header - 2;
	}
	if (!gives_units(sample, header, body))
		return header;
	*units = header;
	return header - 1;
}

/* Several labelled rows between the header and the block are settings for each column. */
static int skip_settings(const struct sample *sample, int end, int body)
{
	int last = end;

	while (last + 1 < body && sample->row[last + 1].words & 1 && !is_data(sample, last + 1))
		last++;
	return last > end + 1 ? last : end;
}

static int lay_out(struct layout *layout, struct sample *sample)
{
	int body = find_body(sample, sample->given.header > 0), units = -1, end = 0;
	int header = find_header(sample, body, &units, &end), ret = 0;

	if (header < 0) {
		ret = lay_out_headerless(layout, sample, body);
	} else {
		end = skip_settings(sample, end, body);
		layout->body = sample->row[end].next;
		layout->body_line = sample->row[end].next_line;
		layout->width_line = sample->row[header].line;
		layout->columns = sample->row[header].filled;
		layout->width = usual_width(sample, body, layout->columns);
		layout->name = copy_fields(sample, header, layout->columns);
		if (units >= 0)
			layout->unit = copy_fields(sample, units, layout->columns);
	}
	layout->key = sample->numeric ? __builtin_ctzll(sample->numeric) : 0;
	layout->interval = find_interval(layout, sample, body);
	return ret;
}

int layout_find(struct layout *layout, struct splitter *splitter, const char *text, const char *end,
		bool last, size_t line, const struct table_lines *given)
{
	struct sample *sample __autofree = NEW(struct sample, 1);

	sample->splitter = splitter;
	sample->text = text;
	sample->end = end;
	sample->last = last;
	sample->line = line;
	sample->given = *given;
	choose_separator(sample);
	/* Rows that start beyond this text are taken to be like those in it. */
	if (given->first && !last && !find_numeric_columns(sample)) {
		sample->given.first = 0;
		splitter->separator = 0;
		choose_separator(sample);
	}
	if (given->header > 0 && (!sample->rows || sample->row[0].line != line))
		return fail(EINVAL, "found no header on line %ld", given->header);
	if (!sample->rows && !last)
		return fail(EINVAL, "found no row in the first %d bytes, the limit for one",
			    TABLE_MAX_ROW_SIZE);
	if (!sample->rows)
		return fail(EINVAL, "%s; expected a table of numbers",
			    given->first		  ? "found nothing on those lines" :
			    memchr(text, '"', end - text) ? "found only quotes that do not pair" :
							    "the file is empty");
	return lay_out(layout, sample);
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
}
