// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <string.h>

#include "support/base.h"
#include "support/table/block.h"
#include "support/table/heading.h"

#define MAX_SUMMARY_ROWS 200
#define SUMMARY_WORDS                                                                            \
	" mean average avg median total totals sum min minimum max maximum std stdev rms count " \
	"summary statistics end "

/* Keeps what is not yet taken, and reads more behind it. */
static int refill(struct block *block)
{
	size_t size = block->end - block->cursor;

	memmove(block->buffer, block->cursor, size);
	size += fread(block->buffer + size, 1, TABLE_MAX_ROW_SIZE - size, block->stream);
	block->last = feof(block->stream);
	block->buffer[size] = '\n';
	block->buffer[size + 1] = '\0';
	block->cursor = block->buffer;
	block->end = block->buffer + size;
	return ferror(block->stream) ? fail(errno, "%s: %m", block->path) : 0;
}

static int read_more(struct block *block)
{
	if (block->end - block->cursor < TABLE_MAX_ROW_SIZE)
		return refill(block);
	return fail(EINVAL,
		    "%s: line %zu: found a row or an open quote of more than %d bytes, the limit",
		    block->path, block->next_line, TABLE_MAX_ROW_SIZE);
}

/* Leaves the buffer full, from @line on. */
static int skip_to(struct block *block, long line)
{
	int ret = 0;

	if ((long)block->next_line >= line)
		return 0;
	while (!ret && (long)block->next_line < line &&
	       (block->cursor < block->end || !block->last)) {
		const char *next = next_line(block->cursor, block->end, block->last);

		block->cursor = next ?: block->cursor;
		block->next_line += !!next;
		ret = next ? 0 : read_more(block);
	}
	return ret ?: refill(block);
}

static bool is_binary(const char *text, size_t size)
{
	return memchr(text, '\0', MIN(size, 16)) ||
	       (size > 128 && !strncmp(text, "MATLAB ", 7) && memchr(text + 124, '\0', 2));
}

int block_open(struct block *block)
{
	const struct table_lines *given = &block->given;
	struct layout *layout = &block->layout;
	int ret;

	block->buffer = NEW(char, TABLE_MAX_ROW_SIZE + 2);
	block->cursor = block->buffer;
	block->end = block->buffer;
	block->next_line = 1;
	block->splitter = splitter_create();
	ret = refill(block);
	if (ret)
		return ret;
	if (!strncmp(block->cursor, "\ufeff", 3))
		block->cursor += 3;
	if (is_binary(block->cursor, block->end - block->cursor))
		return fail(
			EILSEQ,
			"%s: found binary data or UTF-16; expected text, so save or export it as CSV in UTF-8",
			block->path);
	ret = skip_to(block, given->header == TABLE_NO_HEADER ? given->first : given->header);
	if (ret)
		return ret;
	ret = layout_find(layout, block->splitter, block->cursor, block->end, block->last,
			  block->next_line, given);
	if (ret)
		return fail_in(ret, "%s", block->path);
	block_restart(block, false);
	ret = skip_to(block, given->first);
	layout->body = block->cursor;
	layout->body_line = block->next_line;
	return ret;
}

void block_release(struct block *block)
{
	layout_release(&block->layout);
	splitter_free(block->splitter);
	free(block->buffer);
}

void block_restart(struct block *block, bool preview)
{
	block->previewing = preview;
	block->cursor = block->layout.body;
	block->next_line = block->layout.body_line;
}

/* A logger that appends to its file writes the header again for each run. */
static bool repeats(const struct block *block, char *const *texts)
{
	const struct splitter *splitter = block->splitter;

	if (!texts || splitter->filled > block->layout.columns)
		return false;
	for (int i = 0; i < splitter->filled; i++) {
		if (strcmp(texts[i], splitter->field[i].text) != 0)
			return false;
	}
	return splitter->fields >= block->layout.columns;
}

/* Whether the row has a label, and no value in the first column of numbers. */
static bool is_labelled(const struct block *block)
{
	const struct splitter *splitter = block->splitter;
	struct field key = { "", 0 };

	if (block->layout.key < splitter->filled)
		key = splitter->field[block->layout.key];
	if (isdigit((unsigned char)*key.text) || *key.text == '#')
		return false;
	if (key.length)
		return field_is_word(key);
	for (int i = 0; i < splitter->filled; i++) {
		if (field_is_word(splitter->field[i]))
			return true;
	}
	return false;
}

/* A last row with one damaged cell, such as "(0.5),10", must not pass for a summary. */
static bool stands_apart(const struct block *block, bool after_blank)
{
	const struct splitter *splitter = block->splitter;
	bool has_value = false;
	struct words label;

	if (after_blank || splitter->fields < block->layout.width ||
	    splitter->filled > block->layout.columns)
		return true;
	for (int i = 0; i < splitter->filled; i++) {
		if (!field_is_word(splitter->field[i])) {
			has_value |= splitter->field[i].length > 0;
			continue;
		}
		heading_words(&label, splitter->field[i].text, NULL);
		if (label.count && word_is_among(label.word[0].text, SUMMARY_WORDS))
			return true;
	}
	return !has_value && (splitter->filled > 1 || block->layout.columns > 1);
}

static bool is_all_words(const struct splitter *splitter)
{
	for (int i = 0; i < splitter->filled; i++) {
		if (!field_is_word(splitter->field[i]))
			return false;
	}
	return splitter->filled > 1;
}

/*
 * Whether the rest of the file, from the current row, is a summary: a few rows, each of which has
 * a label or lies just below a row of labels. Leaves another row in the splitter.
 */
static bool is_summary(struct block *block)
{
	const struct splitter *splitter = block->splitter;
	const char *cursor = block->cursor;
	bool headed = false;

	for (int rows = 0; block->last && rows < MAX_SUMMARY_ROWS; rows++) {
		enum split_status status;

		if (cursor >= block->end)
			return true;
		status = split_row(block->splitter, &cursor, block->end, true);
		if (status != SPLIT_ROW || !splitter->filled)
			continue;
		if (!headed && !is_labelled(block))
			return false;
		headed = is_all_words(splitter) && !repeats(block, block->layout.name);
	}
	return false;
}

/* Takes the current row, which starts at @start, again unless a summary begins there. */
static int ends_block(struct block *block, const char *start)
{
	int ret;

	block->cursor = start;
	ret = block->last || block->previewing ? 0 : refill(block);
	if (ret)
		return ret;
	if (is_summary(block)) {
		block->cursor = block->end;
		return 1;
	}
	split_row(block->splitter, &block->cursor, block->end, block->last);
	return 0;
}

static int check_width(const struct block *block)
{
	const struct splitter *splitter = block->splitter;
	const struct layout *layout = &block->layout;
	bool wide = splitter->filled > layout->columns;
	bool cut = !wide && block->cursor == block->end && block->last && block->end[-1] != '\n' &&
		   block->end[-1] != '\r';

	if (!wide && splitter->fields >= layout->width)
		return 1;
	return fail(cut ? ENODATA : EINVAL,
		    "%s: line %zu: found %d fields; expected %d, as on line %zu%s", block->path,
		    block->line, wide ? splitter->filled : splitter->fields, layout->columns,
		    layout->width_line,
		    wide && splitter->separator == ',' ?
			    " (with decimal commas, separate the fields by semicolons)" :
			    "");
}

static int check_row(struct block *block, const char *start, bool after_blank)
{
	int ret = 0;

	/* A summary is short, so only the last of the buffer need be searched for one. */
	if (!block->given.last && (block->last || block->end - start < TABLE_MAX_ROW_SIZE / 16) &&
	    is_labelled(block) && stands_apart(block, after_blank))
		ret = ends_block(block, start);
	return ret ? MIN(ret, 0) : check_width(block);
}

int block_next(struct block *block)
{
	struct splitter *splitter = block->splitter;
	size_t expected_line = block->next_line;

	while ((block->cursor < block->end || !block->last) &&
	       (!block->given.last || (long)block->next_line <= block->given.last)) {
		const char *start = block->cursor;
		enum split_status status;

		status = split_row(splitter, &block->cursor, block->end, block->last);
		if (status == SPLIT_UNFINISHED) {
			int ret = block->previewing ? 0 : read_more(block);

			if (ret || block->previewing)
				return ret;
			continue;
		}
		block->line = block->next_line;
		block->next_line += splitter->lines;
		if (status == SPLIT_BAD_QUOTES)
			return fail(
				EINVAL,
				"%s: line %zu: found a quote without its partner; expected quotes around a whole field, and doubled inside it",
				block->path, block->line);
		if (status == SPLIT_TOO_WIDE)
			return fail(EINVAL, "%s: line %zu: found more than %d columns, the limit",
				    block->path, block->line, TABLE_MAX_COLUMNS);
		if (status == SPLIT_ROW && splitter->filled &&
		    !repeats(block, block->layout.name) && !repeats(block, block->layout.unit))
			return check_row(block, start, block->line > expected_line);
	}
	return 0;
}
