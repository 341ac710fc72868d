/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A meter's log on the command line: the options that describe it, and what is said about it. */
#ifndef HRPINN_ENERGY_LOG_H
#define HRPINN_ENERGY_LOG_H

#include "energy/meter.h"
#include "hrpinnctl/common/lines.h"

struct log_options {
	struct meter_options meter;
	const char *unit[QUANTITIES];
};

#define OPT_QUANTITY(options, name, quantity, units)                            \
	OPT_STRING(name, &(options)->meter.column[quantity], "COLUMN",          \
		   "the heading or number of the column that holds the " name), \
		OPT_STRING(name "-unit", &(options)->unit[quantity], "UNIT",    \
			   "the real unit of the " name ", such as " units)

#define OPT_LOG(options)                                                                   \
	OPT_QUANTITY(options, "time", QUANTITY_TIME, "s, ms or us"),                       \
		OPT_QUANTITY(options, "power", QUANTITY_POWER, "W or mW"),                 \
		OPT_QUANTITY(options, "voltage", QUANTITY_VOLTAGE, "V, mV or 0.1V"),       \
		OPT_QUANTITY(options, "current", QUANTITY_CURRENT, "A, mA or uA"),         \
		OPT_QUANTITY(options, "energy", QUANTITY_ENERGY, "J or mWh"),              \
		OPT_QUANTITY(options, "charge", QUANTITY_CHARGE, "C or mAh"),              \
		OPT_NUMBER("volts", &(options)->meter.volts, "V", 1e-3, 60,                \
			   "the supply's voltage, for a log of current or charge"),        \
		OPT_SECONDS("period", &(options)->meter.period, 1e-9, 86400,               \
			    "the time between rows, instead of a column of times"),        \
		OPT_SECONDS("max-gap", &(options)->meter.max_gap, 1e-9, 1e12,              \
			    "leave out every longer step (default: only lone long ones)"), \
		OPT_SECONDS("from", &(options)->meter.from, 0, 1e12,                       \
			    "ignore rows until this long after the first"),                \
		OPT_SECONDS("to", &(options)->meter.to, 1e-9, 1e12,                        \
			    "ignore rows later than this after the first"),                \
		OPT_LINES

/* Exits with a usage error for options that do not fit. Says on stderr what was wrong in it. */
int log_read(struct meter_log *log, const char *path, struct log_options *options,
	     struct trace *trace);

/* Ohms from "0.1", "100m" or "100mohm"; 0 for NULL. Exits with a usage error. */
double parse_shunt(const char *text);

/* Adds the columns that were used and the counts of flaws to @report. */
void log_describe(const struct meter_log *log, json_t *report);

#endif /* HRPINN_ENERGY_LOG_H */
