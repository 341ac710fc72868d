/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Takes rows from text one at a time, with their line counts. libcsv cuts them into fields. */
#ifndef HRPINN_TABLE_SPLIT_H
#define HRPINN_TABLE_SPLIT_H

#include <csv.h>

#include "support/table/cell.h"

#define TABLE_MAX_COLUMNS 4096
#define TABLE_MAX_ROW_SIZE (1 << 20)

enum split_status {
	SPLIT_ROW,
	SPLIT_COMMENT,
	SPLIT_BAD_QUOTES,
	SPLIT_TOO_WIDE,
	SPLIT_UNFINISHED, /* the text ends inside the row; nothing was taken */
};

struct splitter {
	char separator; /* a space stands for any run of spaces and tabs */
	struct field field[TABLE_MAX_COLUMNS];
	int fields;
	int filled; /* leaves out the empty fields at the end */
	int lines; /* that the row took */

	struct csv_parser parser;
	char *texts; /* of the fields */
	size_t texts_size;
	bool row_ended;
};

struct splitter *splitter_create(void);
void splitter_free(struct splitter *splitter);
void splitter_use(struct splitter *splitter, char separator);

/*
 * Takes a row from *@cursor. The text ends at @end, where a line feed must stand, at most
 * TABLE_MAX_ROW_SIZE further on; @last says that no more of it will come.
 */
enum split_status split_row(struct splitter *splitter, const char **cursor, const char *end,
			    bool last);
/* The start of the line after the one at @cursor, or NULL if more text is needed to tell. */
const char *next_line(const char *cursor, const char *end, bool last);

#endif /* HRPINN_TABLE_SPLIT_H */
