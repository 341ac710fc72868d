/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A table read one row at a time, in a fixed amount of memory. */
#ifndef HRPINN_TABLE_ROWS_H
#define HRPINN_TABLE_ROWS_H

#include <stdio.h>

#include "support/table/split.h"

struct rows;

/* "-" names standard input. */
struct rows *rows_open(const char *path);
/* Takes over @stream, even on failure. @path is for messages. */
struct rows *rows_open_stream(FILE *stream, const char *path);
void rows_close(struct rows *rows);

const char *rows_path(const struct rows *rows);
int rows_columns(const struct rows *rows);
/* The column's heading, and its entry in a row of units; NULL if the file has no such row. */
const char *rows_name(const struct rows *rows, int column);
const char *rows_unit(const struct rows *rows, int column);
/* As table_find(). */
int rows_find(const struct rows *rows, const char *name);

/*
 * Moves to the next row of data: 1, 0 at the end, or a negative errno. That is -ENODATA for
 * a last row that is cut short and has no line end, as a logger leaves it when it is killed.
 */
int rows_next(struct rows *rows);
/*
 * Lets rows_next() see only the part of the file that is in memory since rows_open(), about
 * a megabyte. rows_restart() ends that and goes back to the first row, on a pipe too.
 */
void rows_preview(struct rows *rows);
void rows_restart(struct rows *rows);

/* These describe the current row. */
size_t rows_line(const struct rows *rows);
struct field rows_field(const struct rows *rows, int column);
/* Whether the field is one finite number beyond doubt. Leaves no message. */
bool rows_number(struct rows *rows, int column, double *value);

/* Fails with the reason why @field, found in @column on @line, was not taken as @expected. */
int rows_refuse(const struct rows *rows, size_t line, int column, struct field field,
		const char *expected);

#endif /* HRPINN_TABLE_ROWS_H */
