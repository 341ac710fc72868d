// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Headers lie about units, nearly always by a factor of a thousand. */
#include <math.h>

#include "support/base.h"
#include "energy/survey.h"
#include "support/table/timebase.h"

/* The years 2001 to 2096, as a spreadsheet counts days. */
#define SERIAL_LOW 36892
#define SERIAL_HIGH 71589

#define MAX_STATED_WATTS 200
/* Above these, a bare number is as likely to be in thousandths. */
#define MAX_UNSTATED_WATTS 30
#define MAX_UNSTATED_AMPERES 3
#define MAX_UNSTATED_STEP 1.5
#define MAX_UNSTATED_TICKS 999 /* whole numbers that rise by one may be a second of milliseconds */
#define MAX_VOLTS 49.5 /* USB supplies at most 48 */
/* A thousand times these is what a board draws. */
#define SUSPECT_LOW_WATTS 0.0005
#define SUSPECT_HIGH_WATTS 0.03

static const char *time_unit_name(double scale)
{
	return scale == 1 ? "s" : scale == 1e-3 ? "ms" : scale == 1e-6 ? "us" : "ns";
}

static int check_stated_time(const struct meter_column *column, const struct survey *time)
{
	double epoch = unix_time_unit(time->first);
	double step = time->span / (double)(time->count - 1) * column->scale;

	if (epoch && epoch != column->scale &&
	    (epoch < column->scale || (time->fractional && epoch == 1)))
		return fail(
			EINVAL,
			"column %s starts at %.0f, which is a Unix time in %s and not in the heading's unit; if it is, add --time-unit %s",
			column->label, time->first, time_unit_name(epoch), time_unit_name(epoch));
	if (column->scale == 1e-3 && step > 0 && step < 5e-6)
		return fail(
			EINVAL,
			"column %s gives an unlikely %.3g rows a second; if it holds seconds, add --time-unit s, or else --time-unit ms",
			column->label, 1 / step);
	return 0;
}

static int check_unstated_time(const struct meter_column *column, const struct survey *time)
{
	double epoch = unix_time_unit(time->first);

	if (time->usual_rise * column->scale >= (epoch ? 1000 : MAX_UNSTATED_STEP) ||
	    (!epoch && !time->fractional && time->rises >= MAX_UNSTATED_TICKS))
		return fail(
			EINVAL,
			"column %s has no unit and rises by %g a row; give one, such as --time-unit ms or --time-unit s",
			column->label, time->usual_rise);
	if (time->first > SERIAL_LOW && time->first < SERIAL_HIGH && time->usual_rise < 9e-4)
		return fail(
			EINVAL,
			"column %s has no unit and may count days, as a spreadsheet does; add --time-unit days or --time-unit s",
			column->label);
	return 0;
}

int plausible_time(struct meter_log *log, const struct survey *time,
		   const struct meter_options *options)
{
	struct meter_column *column = &log->column[QUANTITY_TIME];

	if (time->falls > time->rises)
		return fail(EINVAL, "the times in column %s fall; expected the oldest row first",
			    column->label);
	if (time->stamped || options->scale[QUANTITY_TIME] || time->count < 2)
		return 0;
	return column->stated ? check_stated_time(column, time) : check_unstated_time(column, time);
}

static int refuse(const struct meter_log *log, enum quantity quantity, double found,
		  const char *prefix)
{
	const char *name = quantity_names[quantity], *unit = quantity_units[quantity];
	const struct meter_column *column = &log->column[quantity];
	char *kept __autofree = column->scale == 1    ? xstrdup(unit) :
				column->scale == 1e-3 ? xasprintf("m%s", unit) :
							xasprintf("%g%s", column->scale, unit);

	return fail(
		EINVAL,
		"column %s gives %.4g %s, which is unlikely for a board; give its real unit, such as --%s-unit %s%s, or confirm it with --%s-unit %s",
		column->label, found, quantity == QUANTITY_VOLTAGE ? "V" : "W", name, prefix, unit,
		name, kept);
}

int plausible_power(const struct meter_log *log, double watts, double volts,
		    const struct meter_options *options)
{
	const struct meter_column *source = &log->column[log->source];

	watts = fabs(watts);
	if (log->column[QUANTITY_VOLTAGE].index >= 0 && !options->scale[QUANTITY_VOLTAGE]) {
		if (volts > MAX_VOLTS)
			return refuse(log, QUANTITY_VOLTAGE, volts, volts > 500 ? "m" : "0.1");
		if (log->column[QUANTITY_VOLTAGE].scale == 1e-3 && volts > 0 && volts < 0.05)
			return refuse(log, QUANTITY_VOLTAGE, volts, "");
	}
	if (options->scale[log->source])
		return 0;
	if (!source->stated && log->source == QUANTITY_CURRENT &&
	    watts > MAX_UNSTATED_AMPERES * volts)
		return fail(
			EINVAL,
			"column %s has no unit and averages %.4g; give one, such as --current-unit mA or --current-unit A",
			source->label, watts / volts);
	if (watts > (source->stated || log->source == QUANTITY_CURRENT ? MAX_STATED_WATTS :
									 MAX_UNSTATED_WATTS))
		return refuse(log, log->source, watts,
			      source->scale < 1 || watts > 2e5 ? "u" : "m");
	if (source->scale == 1e-3 && watts > SUSPECT_LOW_WATTS && watts < SUSPECT_HIGH_WATTS)
		return refuse(log, log->source, watts, "");
	return 0;
}
