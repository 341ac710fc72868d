// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <csv.h>
#include <math.h>
#include <string.h>

#include "support/table/writer.h"

#define TIME_DIGITS 15

static const double power_of_ten[] = { 1e0,  1e1,  1e2,	 1e3,  1e4,  1e5,  1e6,	 1e7,
				       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
				       1e16, 1e17, 1e18, 1e19, 1e20, 1e21 };

void table_writer_to_file(struct table_writer *writer, const char *path)
{
	*writer = (struct table_writer){ .path = path };
	writer->stream = buffer_open(&writer->file);
}

int table_writer_finish(struct table_writer *writer)
{
	int ret;

	if (!writer->path) {
		if (fflush(writer->stream) || ferror(writer->stream))
			return fail(errno, "cannot write the rows: %m");
		return 0;
	}
	buffer_close(&writer->file);
	ret = file_write(writer->path, writer->file.data, writer->file.size);
	free(writer->file.data);
	return ret;
}

static void put(struct table_writer *writer, const char *text, const char *end)
{
	if (writer->in_row)
		putc_unlocked(',', writer->stream);
	writer->in_row = true;
	fwrite_unlocked(text, 1, end - text, writer->stream);
}

void table_end_row(struct table_writer *writer)
{
	putc_unlocked('\n', writer->stream);
	writer->in_row = false;
}

void table_put_text(struct table_writer *writer, const char *text)
{
	/* A spreadsheet runs a field that starts like a formula, even in quotes. */
	bool formula = *text && strchr("=+-@\t\r", *text);
	char *field __autofree = xasprintf("%s%s", formula ? "'" : "", text);
	size_t length = strlen(field);

	for (char *p = field; *p; p++) {
		if ((unsigned char)*p < ' ' || *p == '\x7f')
			*p = ' ';
	}
	put(writer, field, field);
	if (strpbrk(field, ",;|\" #"))
		csv_fwrite(writer->stream, field, length);
	else
		fputs(field, writer->stream);
}

void table_put_double(struct table_writer *writer, double value)
{
	char text[NUMBER_TEXT_SIZE];

	put(writer, text, format_double(text, value));
}

void table_put_doubles(struct table_writer *writer, const double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		table_put_double(writer, values[i]);
}

void table_put_floats(struct table_writer *writer, const float *values, size_t count)
{
	char text[NUMBER_TEXT_SIZE];

	for (size_t i = 0; i < count; i++)
		put(writer, text, format_float(text, values[i]));
}

void table_put_count(struct table_writer *writer, uint64_t count)
{
	char text[NUMBER_TEXT_SIZE], *end = text + sizeof(text), *at = end;

	do {
		*--at = (char)('0' + count % 10);
		count /= 10;
	} while (count);
	put(writer, at, end);
}

static int decimals_of(double value)
{
	int decimals = 0;

	for (; decimals < (int)ARRAY_SIZE(power_of_ten) - 1; decimals++) {
		double scaled = fabs(value) * power_of_ten[decimals];

		if (fabs(scaled - rint(scaled)) <= scaled / power_of_ten[TIME_DIGITS - 1])
			break;
	}
	return decimals;
}

struct time_axis time_axis_of(double start, double step)
{
	return (struct time_axis){ start, step, MAX(decimals_of(start), decimals_of(step)) };
}

void table_put_time(struct table_writer *writer, const struct time_axis *axis, uint64_t k)
{
	double time = axis->start + (double)k * axis->step, scale;
	int decimals = axis->decimals;

	while (decimals && fabs(time) * power_of_ten[decimals] >= power_of_ten[TIME_DIGITS])
		decimals--;
	scale = power_of_ten[decimals];
	table_put_double(writer, rint(time * scale) / scale + 0.0); /* never -0 */
}
