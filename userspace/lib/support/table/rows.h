/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A table read one row at a time: text in a fixed amount of memory, a MATLAB file, or arrays. */
#ifndef HRPINN_TABLE_ROWS_H
#define HRPINN_TABLE_ROWS_H

#include <stdio.h>

#include "support/table/layout.h"

struct rows;

/* "-" names standard input. @lines may be NULL. */
struct rows *rows_open_lines(const char *path, const struct table_lines *lines);
struct rows *rows_open(const char *path);
/* Takes over @stream, even on failure. @path is for messages. */
struct rows *rows_open_stream(FILE *stream, const char *path);
/* @count columns of @length values each, which must outlive the result. NaN is a missing value. */
struct rows *rows_from_columns(const char *origin, const char *const *names,
			       const double *const *values, size_t count, size_t length);
void rows_close(struct rows *rows);

const char *rows_path(const struct rows *rows);
int rows_columns(const struct rows *rows);
/* The column's heading; and the unit in its cells or in a row of units. NULL if there is none. */
const char *rows_name(const struct rows *rows, int column);
const char *rows_unit(const struct rows *rows, int column);
/* As table_find(). */
int rows_find(const struct rows *rows, const char *name);
/* The same for a user's choice, which may also be a column's number from 1. */
int rows_choose(const struct rows *rows, const char *choice);
/* The seconds between rows, if the file has a setting that gives them; else 0. */
double rows_interval(const struct rows *rows);

struct column_label {
	char text[48];
};

/* For messages: the quoted heading, or the column's number. */
struct column_label rows_label(const struct rows *rows, int column);

/* The numbers or times in a column's first few thousand rows. */
struct column_sample {
	double *value;
	size_t count;
	bool stamped; /* dates or times of day */
};

const struct column_sample *rows_sample(const struct rows *rows, int column);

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

/* These describe the current row, and leave no message. */
size_t rows_line(const struct rows *rows);
struct field rows_field(struct rows *rows, int column);
/* Whether the field is one finite number beyond doubt. It is given in the column's unit. */
bool rows_number(struct rows *rows, int column, double *value);
/* The same, but in seconds if the column holds dates or times of day. */
bool rows_time(struct rows *rows, int column, double *value);
/* Whether the field is empty, or says that there is no value. */
bool rows_missing(struct rows *rows, int column);

/* Fails with the reason why @field, found in @column on @line, was not taken as @expected. */
int rows_refuse(const struct rows *rows, size_t line, int column, struct field field,
		const char *expected);

#define EXPECTED_TIME "a time like the others, such as 12.5 or 2025-03-28 01:56:06.5"

#endif /* HRPINN_TABLE_ROWS_H */
