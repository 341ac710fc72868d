/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a field holds: a number in one of its spellings, a time, a unit or nothing. */
#ifndef HRPINN_TABLE_CELL_H
#define HRPINN_TABLE_CELL_H

#include "support/table/split.h"

/* What a number's spelling says about the decimal mark. Used as bits too. */
enum spelling {
	SPELLING_NONE = 0, /* no number */
	SPELLING_PLAIN = 1 << 0, /* 12 */
	SPELLING_POINT = 1 << 1, /* 1.5 or 1,234.5 */
	SPELLING_COMMA = 1 << 2, /* 1,5 or 1.234,5 */
	SPELLING_MAYBE_POINT = 1 << 3, /* 1.234 */
	SPELLING_MAYBE_COMMA = 1 << 4, /* 1,234 */
};

/* Gives the nearest double, which is finite. A doubtful mark is taken as the decimal one. */
enum spelling cell_number(struct field field, double *value);
/* NaN, n/a, #DIV/0! and the like. */
bool cell_is_missing(struct field field);
/* Has the look of a date or a time of day. */
bool cell_is_stamp(struct field field);
bool cell_is_unit(struct field field);

#endif /* HRPINN_TABLE_CELL_H */
