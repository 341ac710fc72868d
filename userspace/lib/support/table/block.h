/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the block of rows in a text file, as fields, through a buffer of fixed size. */
#ifndef HRPINN_TABLE_BLOCK_H
#define HRPINN_TABLE_BLOCK_H

#include <stdio.h>

#include "support/table/layout.h"

struct block {
	const char *path;
	FILE *stream;
	struct table_lines given;
	struct layout layout;
	struct splitter *splitter; /* holds the current row */
	size_t line; /* of that row */

	char *buffer;
	const char *cursor, *end;
	size_t next_line;
	bool last, previewing;
};

/* The caller sets the first three members. Gives -EILSEQ for a file that is not text. */
int block_open(struct block *block);
void block_release(struct block *block);

/* As rows_next(), rows_preview() and rows_restart(). */
int block_next(struct block *block);
void block_restart(struct block *block, bool preview);

#endif /* HRPINN_TABLE_BLOCK_H */
