/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a field holds: a number in one of its spellings, a time, a unit or nothing. */
#ifndef HRPINN_TABLE_CELL_H
#define HRPINN_TABLE_CELL_H

#include <stdbool.h>

/* Without its quotes and the blanks around it. It is part of a string, and usually all of it. */
struct field {
	const char *text;
	int length;
};

/* What a number's spelling says about the decimal mark. Used as bits too. */
enum spelling {
	SPELLING_NONE = 0, /* no number */
	SPELLING_PLAIN = 1 << 0, /* 12 */
	SPELLING_POINT = 1 << 1, /* 1.5 or 1,234.5 */
	SPELLING_COMMA = 1 << 2, /* 1,5 or 1.234,5 */
	SPELLING_MAYBE_POINT = 1 << 3, /* 1.234 */
	SPELLING_MAYBE_COMMA = 1 << 4, /* 1,234 */
	SPELLING_DOUBTFUL = SPELLING_MAYBE_POINT | SPELLING_MAYBE_COMMA,
};

/* Gives the nearest double, which is finite. A doubtful mark is taken as the decimal one. */
enum spelling cell_number(struct field field, double *value);
/* The same for a whole string, which may end in a unit as "12.5 W" does. *@unit may be "". */
enum spelling cell_quantity(struct field field, double *value, const char **unit);
/* NaN, n/a, #DIV/0! and the like. */
bool cell_is_missing(struct field field);
/* Has the look of a date or a time of day. */
bool cell_is_stamp(struct field field);

#endif /* HRPINN_TABLE_CELL_H */
