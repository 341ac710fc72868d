/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one reader of tables of numbers, as people and instruments save them. */
#ifndef HRPINN_TABLE_H
#define HRPINN_TABLE_H

#include <stddef.h>
#include <stdio.h>

#define TABLE_MAX_CELLS 100000000

struct rows;

/* A whole table in memory, with at least one row. */
struct table;

/* "-" names standard input. */
struct table *table_load(const char *path);
/* Takes over @source, even on failure; NULL passes a failure to open it on. */
struct table *table_read(struct rows *source);
void table_free(struct table *table);

/* For columns_bind() and timebase_find(). */
const struct rows *table_source(const struct table *table);
/* The file's name, for messages. */
const char *table_path(const struct table *table);
size_t table_rows(const struct table *table);
int table_columns(const struct table *table);
/* The column's heading, or NULL if the file has no header. */
const char *table_name(const struct table *table, int column);
/* The column's entry in a row of units below the header, or NULL if there is no such row. */
const char *table_unit(const struct table *table, int column);
/* The line of the file on which @row stands, counted from 1. */
size_t table_line(const struct table *table, size_t row);

/*
 * The column called @name, whatever its letter case, or a negative errno with a
 * message that lists the headings: -ENOENT if there is none, -EINVAL if several.
 * A heading in exactly that case wins over the others.
 */
int table_find(const struct table *table, const char *name);

/*
 * The values of @column, which the table owns. Gives NULL, and a message with
 * the line, if one of the @count rows from @first is empty or no finite number.
 * The result points at row @first. Columns that nobody asks for may hold anything.
 */
const double *table_values(const struct table *table, int column, size_t first, size_t count);

/* The same for every row of a column of times. Dates and times of day are given in seconds. */
const double *table_times(const struct table *table, int column);
/* The same for a column of measurements, with NaN where one is missing. */
const double *table_measurements(const struct table *table, int column);

#endif /* HRPINN_TABLE_H */
