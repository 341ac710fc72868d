/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Dates and times of day, as loggers and spreadsheets spell them. */
#ifndef HRPINN_TABLE_STAMP_H
#define HRPINN_TABLE_STAMP_H

#include "support/table/cell.h"

/* Reads one column, row after row. All zeros to begin with. */
struct stamp_reader {
	bool dated; /* its times count from 1970; those without a zone are taken as UTC */

	char date[40];
	int date_length;
	double midnight; /* of that date */
	double either[2]; /* the same with the day first and with the month first; NaN if invalid */
	double last;
	bool started;
};

/* Gives seconds. A date alone is its midnight, and a time of day alone runs on past one. */
bool stamp_read(struct stamp_reader *reader, struct field field, double *seconds);

#endif /* HRPINN_TABLE_STAMP_H */
