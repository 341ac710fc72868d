/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that name a table's header and rows, for a file that hides them too well. */
#ifndef HRPINN_LINES_H
#define HRPINN_LINES_H

#include "hrpinnctl/common/cli.h"
#include "support/table/rows.h"

/* They hold for every table that the command reads. */
extern const char *lines_header, *lines_range;

#define OPT_LINES                                                                           \
	OPT_STRING("header", &lines_header, "LINE",                                         \
		   "a table's header is on this line, or \"none\" (default: it is found)"), \
		OPT_STRING(                                                                 \
			"lines", &lines_range, "FIRST:LAST",                                \
			"its rows are on these lines, counted from 1 (default: they are found)")

/* Exits on bad usage. */
struct table_lines lines_given(void);
/* As rows_open(), with those options. */
struct rows *lines_open(const char *path);

#endif /* HRPINN_LINES_H */
