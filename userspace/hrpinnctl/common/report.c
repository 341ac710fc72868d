// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A command builds its report once, as JSON; the text form is derived from that. */
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "support/encode.h"
#include "hrpinnctl/common/cli.h"

json_t *report_number(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

void report_add_number(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, report_number(value));
}

void report_add_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

json_t *report_text(const char *text)
{
	return text ? json_text(text) : json_null();
}

void report_emulation(json_t *report)
{
	const char *emulator = host_emulator();

	if (emulator)
		json_object_set_new(report, "emulated",
				    json_sprintf("by %s: these times are not a board's", emulator));
}

static bool is_table(const json_t *value)
{
	return json_is_object(json_array_get(value, 0));
}

static void print_value(FILE *stream, json_t *value)
{
	const char *key, *separator = "";
	json_t *item;
	size_t i;

	if (json_is_string(value)) {
		print_plain(stream, json_string_value(value));
	} else if (json_is_integer(value)) {
		fprintf(stream, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	} else if (json_is_real(value)) {
		fprintf(stream, "%.7g", json_real_value(value));
	} else if (json_is_boolean(value)) {
		fputs(json_is_true(value) ? "yes" : "no", stream);
	} else if (json_array_size(value)) {
		json_array_foreach(value, i, item) {
			fputs(separator, stream);
			print_value(stream, item);
			separator = json_is_array(item) ? "; " : ", ";
		}
	} else if (json_object_size(value)) {
		json_object_foreach(value, key, item) {
			fputs(separator, stream);
			print_plain(stream, key);
			putc('=', stream);
			print_value(stream, item);
			separator = " ";
		}
	} else {
		putc('-', stream);
	}
}

/* Prints @value unless @stream is NULL, and returns the columns that it takes. */
static int print_cell(FILE *stream, json_t *value)
{
	char *text __autofree = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);
	int width = 0;

	if (!memory)
		return 0;
	print_value(memory, value);
	fclose(memory);
	for (size_t i = 0; i < size; i++)
		width += (text[i] & 0xc0) != 0x80;
	if (stream)
		fputs(text, stream);
	return width;
}

static void print_row(FILE *stream, json_t *row, json_t *widths, int indent)
{
	const char *key;
	json_t *width;

	json_object_foreach(widths, key, width) {
		fprintf(stream, "%*s", indent, "");
		indent = (int)json_integer_value(width) + 2 -
			 print_cell(stream, json_object_get(row, key));
	}
	putc('\n', stream);
}

static void print_table(FILE *stream, json_t *rows, int indent)
{
	json_t *widths = json_object(), *header = json_object(), *row, *cell;
	const char *key;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_object_foreach(row, key, cell) {
			json_int_t width = json_integer_value(json_object_get(widths, key));
			json_int_t needed = MAX(print_cell(NULL, cell), (int)strlen(key));

			json_object_set_new(widths, key, json_integer(MAX(width, needed)));
			json_object_set_new(header, key, json_string(key));
		}
	}
	print_row(stream, header, widths, indent);
	json_array_foreach(rows, i, row)
		print_row(stream, row, widths, indent);
	json_decref(header);
	json_decref(widths);
}

static void print_object(FILE *stream, json_t *object, int indent)
{
	size_t longest = 0;
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
		longest = MAX(longest, strlen(key));
	json_object_foreach(object, key, value) {
		fprintf(stream, "%*s", indent, "");
		print_plain(stream, key);
		if (json_object_size(value)) {
			fputs(":\n", stream);
			print_object(stream, value, indent + 2);
		} else if (is_table(value)) {
			fputs(":\n", stream);
			print_table(stream, value, indent + 2);
		} else {
			fprintf(stream, ":%*s", (int)(longest - strlen(key)) + 1, "");
			print_value(stream, value);
			putc('\n', stream);
		}
	}
}

void report_print(FILE *stream, json_t *report, bool as_json)
{
	cli_progress_end();
	if (as_json) {
		json_dumpf(report, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
		putc('\n', stream);
	} else if (is_table(report)) {
		print_table(stream, report, 0);
	} else {
		print_object(stream, report, 0);
	}
	json_decref(report);
}
