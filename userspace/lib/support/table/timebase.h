/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one rule that finds the time of each row, for recordings, inputs and meters' logs. */
#ifndef HRPINN_TABLE_TIMEBASE_H
#define HRPINN_TABLE_TIMEBASE_H

#include "support/table/binding.h"
#include "support/table/table.h"

struct timebase {
	/* Set by the caller; the rest starts as zeros. */
	double step; /* between rows that have no times; 0 if the caller knows none */
	bool ignore; /* use no column */
	bool regular; /* refuse a row that is not one step after the one before */
	bool wall_clock; /* of two equally fine clocks, prefer the one that tells the date */
	bool has_options; /* messages may advise --column and --interval */
	const char *choice; /* the user's column, as in struct binding */
	double unit; /* seconds in one of the column's units; found if it is 0 */

	int column; /* -1 if there is none */
	bool stated; /* the unit is more than the assumption of seconds */
	bool stamped; /* dates or times of day, not numbers */
	double origin; /* the first row's time, in the column's unit */
	double start; /* the same in seconds, but 0 for stamps */
	size_t rows; /* read so far */
};

/*
 * Looks among the columns that @binding leaves free, at their headings and their first rows. With
 * no time column, one that rises steadily at another pace than the step is refused as ambiguous.
 */
int timebase_find(struct timebase *timebase, const struct rows *rows, const struct binding *binding,
		  int count);

/* The current row's time, in seconds since the first row. Call it once for each row. */
int timebase_next(struct timebase *timebase, struct rows *rows, double *seconds);
/* The same for every row of @table. @seconds may be NULL. */
int timebase_read(struct timebase *timebase, const struct table *table, double *seconds);

/* Seconds in the unit, from s to ns, in which @time is a Unix time of 2001 to 2096; or 0. */
double unix_time_unit(double time);

#endif /* HRPINN_TABLE_TIMEBASE_H */
