// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/common/lines.h"

const char *lines_header, *lines_range;

static bool parse_line(const char *text, long *line)
{
	double number;

	if (!parse_number(text, &number) || number < 1 || number > 1e15 || number != floor(number))
		return false;
	*line = (long)number;
	return true;
}

struct table_lines lines_given(void)
{
	char *copy __autofree = xstrdup(lines_range ?: ":"), *last = copy;
	const char *first = strsep(&last, ":");
	struct table_lines lines = {};

	if (lines_header && !strcmp(lines_header, "none"))
		lines.header = TABLE_NO_HEADER;
	else if (lines_header && !parse_line(lines_header, &lines.header))
		cli_usage_error("--header: found \"%s\", expected a line's number or \"none\"",
				lines_header);
	if (!last || (*first && !parse_line(first, &lines.first)) ||
	    (*last && (!parse_line(last, &lines.last) || lines.last < lines.first)))
		cli_usage_error("--lines: found \"%s\", expected FIRST:LAST such as 20:1019 or 20:",
				lines_range);
	if ((lines.first ?: lines.last) && (lines.first ?: lines.last) <= lines.header)
		cli_usage_error("--lines: found \"%s\", expected lines below the header",
				lines_range);
	return lines;
}

struct rows *lines_open(const char *path)
{
	struct table_lines lines = lines_given();

	return rows_open_lines(path, &lines);
}
