/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one writer of CSV. Every number reads back as the same bits, in any locale. */
#ifndef HRPINN_TABLE_WRITER_H
#define HRPINN_TABLE_WRITER_H

#include "support/encode.h"

/* "struct table_writer out = { .stream = stdout };" is ready for use. */
struct table_writer {
	FILE *stream;
	bool in_row;
	const char *path;
	struct buffer file;
};

/* Spells start + k * step without the noise of binary fractions. */
struct time_axis {
	double start, step;
	int decimals;
};

struct time_axis time_axis_of(double start, double step);

/* The rows will replace the file at @path, whole, when the writer is finished. */
void table_writer_to_file(struct table_writer *writer, const char *path);
/* Writes the file and frees its rows, or flushes the stream, which stays in use. */
int table_writer_finish(struct table_writer *writer);

/* Each adds fields to the present row. Text stays text for a reader and for a spreadsheet. */
void table_put_text(struct table_writer *writer, const char *text);
void table_put_double(struct table_writer *writer, double value);
void table_put_doubles(struct table_writer *writer, const double *values, size_t count);
void table_put_floats(struct table_writer *writer, const float *values, size_t count);
void table_put_count(struct table_writer *writer, uint64_t count);
void table_put_time(struct table_writer *writer, const struct time_axis *axis, uint64_t k);
void table_end_row(struct table_writer *writer);

#endif /* HRPINN_TABLE_WRITER_H */
