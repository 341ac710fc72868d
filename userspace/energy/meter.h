/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the log of a power meter. */
#ifndef HRPINN_ENERGY_METER_H
#define HRPINN_ENERGY_METER_H

#include "energy/heading.h"
#include "energy/integral.h"
#include "support/table/rows.h"

/* What the user says about a log. All zeros leaves everything to its header and its values. */
struct meter_options {
	const char *column[QUANTITIES]; /* a heading, or a number from 1 */
	double scale[QUANTITIES]; /* of a column, to SI units */
	double volts; /* for a log of current or charge alone */
	double period; /* between the rows of a log without times */
	double max_gap;
	double from, to; /* seconds after the first row */
};

struct meter_column {
	int index; /* -1 if the quantity is not used */
	double scale;
	bool stated; /* the header or the user gave the unit */
	char label[64]; /* its quoted heading or its number, for messages */
};

struct meter_log {
	struct meter_column column[QUANTITIES];
	enum quantity source; /* power, current, energy or charge */
	const char *assumed; /* the format that a log without a header was taken for, or NULL */
	double start; /* of the first row, in seconds since 1970; NaN if the log does not say */
	double resolution; /* in W or, for a counter, in J */
	struct integral integral; /* its times count from the first row */
	struct flaw missing, impossible, cut;
};

/* Takes over @rows, which may be NULL after a failure to open it. @trace may be NULL. */
int meter_read(struct meter_log *log, struct rows *rows, const struct meter_options *options,
	       struct trace *trace);

#endif /* HRPINN_ENERGY_METER_H */
