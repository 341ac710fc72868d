/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts text into rows and fields. */
#ifndef HRPINN_TABLE_SPLIT_H
#define HRPINN_TABLE_SPLIT_H

#include <csv.h>
#include <stdbool.h>

#define TABLE_MAX_COLUMNS 4096
#define TABLE_MAX_ROW_SIZE (1 << 20)

/* Without its quotes and the blanks around it. No NUL follows it. */
struct field {
	const char *text;
	int length;
};

enum split_status {
	SPLIT_ROW,
	SPLIT_COMMENT, /* only a comment that holds no quote is cut into fields */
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

	bool stops[256];
	struct csv_parser parser;
	char *unquoted;
	size_t unquoted_size;
	bool row_ended;
};

struct splitter *splitter_create(void);
void splitter_free(struct splitter *splitter);
void splitter_use(struct splitter *splitter, char separator);

/*
 * Takes a row from *@cursor. The text ends at @end, where a line feed must stand, at most
 * twice TABLE_MAX_ROW_SIZE further on; @last says that no more of it will come.
 */
enum split_status split_row(struct splitter *splitter, const char **cursor, const char *end,
			    bool last);

#endif /* HRPINN_TABLE_SPLIT_H */
