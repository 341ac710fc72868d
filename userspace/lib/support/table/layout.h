/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds, from the start of a file, its separator, its block of numbers and that block's header. */
#ifndef HRPINN_TABLE_LAYOUT_H
#define HRPINN_TABLE_LAYOUT_H

#include "support/table/split.h"

#define LAYOUT_SAMPLE_ROWS 2000
#define TABLE_NO_HEADER (-1)

/* What the user says of a file's lines, counted from 1. A zero leaves that one to be found. */
struct table_lines {
	long header; /* or TABLE_NO_HEADER */
	long first, last; /* of the rows */
};

struct layout {
	const char *body; /* where the rows of data begin */
	size_t body_line;
	size_t width_line; /* the line that sets the number of columns */
	int columns;
	int width; /* the fields that a row must have; a header may be longer */
	int key; /* the first column of numbers */
	char **name, **unit; /* each NULL if the file has no such row */
	double interval; /* seconds between rows, if a setting above them says; else 0 */
};

/* Leaves @splitter set to the separator. The text is as for split_row(), and starts on @line. */
int layout_find(struct layout *layout, struct splitter *splitter, const char *text, const char *end,
		bool last, size_t line, const struct table_lines *given);
void layout_release(struct layout *layout);

/* Whether @field is text: not empty, a number, a time or a mark for a missing number. */
bool field_is_word(struct field field);

#endif /* HRPINN_TABLE_LAYOUT_H */
