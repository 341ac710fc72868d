// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Decides which columns of a log hold the time and the board's power. */
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "energy/survey.h"
#include "support/table/timebase.h"

#define MAX_CANDIDATES 64 /* for one quantity; each costs a pass over the first rows */
#define SMARTPOWER_COLUMNS 17

struct chooser {
	struct meter_log *log;
	struct rows *rows;
	const struct meter_options *options;
	struct heading *heading;
	int columns;
	double time_unit; /* of the first column, in a known format without a header */
};

/* The serial stream of an ODROID SmartPower 3: its input, then its two outputs. */
static bool is_smartpower(struct chooser *chooser)
{
	struct survey time;

	if (chooser->columns != SMARTPOWER_COLUMNS)
		return false;
	time = survey_column(chooser->rows, 0, false);
	if (time.fractional || survey_column(chooser->rows, 1, false).typical < 5000 ||
	    survey_column(chooser->rows, 4, false).largest > 1)
		return false;
	chooser->time_unit = 1e-3;
	chooser->heading[7] = heading_parse("power mW", NULL);
	chooser->heading[12] = chooser->heading[7];
	return true;
}

/* Seconds, a USB supply's volts to 0.1 mV, and amperes to 10 uA. */
static bool is_tc66(struct chooser *chooser)
{
	struct survey time, volts, amperes;

	if (chooser->columns != 3)
		return false;
	time = survey_column(chooser->rows, 0, false);
	volts = survey_column(chooser->rows, 1, false);
	amperes = survey_column(chooser->rows, 2, false);
	if (!time.fractional || time.falls > time.rises / 10 || volts.typical < 4.5 ||
	    volts.largest > 21 || volts.place > 2e-4 || amperes.typical > 5 || amperes.place > 2e-5)
		return false;
	chooser->time_unit = 1;
	chooser->heading[1] = heading_parse("V", NULL);
	chooser->heading[2] = heading_parse("A", NULL);
	return true;
}

static bool names_a_source(const struct meter_options *options)
{
	return options->column[QUANTITY_POWER] || options->column[QUANTITY_CURRENT] ||
	       options->column[QUANTITY_ENERGY] || options->column[QUANTITY_CHARGE];
}

static void read_headings(struct chooser *chooser)
{
	for (int i = 0; i < chooser->columns; i++) {
		const char *name = rows_name(chooser->rows, i) ?: "";
		/* Otii writes a file for each channel, and only its name says which. */
		bool by_file = !strcasecmp(name, "value");

		chooser->heading[i] =
			heading_parse(by_file ? basename(rows_path(chooser->rows)) : name,
				      rows_unit(chooser->rows, i));
		chooser->heading[i].rank |= by_file;
		/* What a SmartPower 3 takes in includes its own needs. */
		if (!strncasecmp(name, "ps_ippwr", strlen("ps_ippwr")))
			chooser->heading[i].rank = 0;
	}
	if (rows_name(chooser->rows, 0))
		return;
	if (is_smartpower(chooser))
		chooser->log->assumed = "a SmartPower 3's stream: ms, then mW in columns 8 and 13";
	else if (!names_a_source(chooser->options) && is_tc66(chooser))
		chooser->log->assumed = "a TC66's log: seconds, volts and amperes";
}

/* Of several channels, one that is in use. */
static long merit(const struct chooser *chooser, int column)
{
	struct survey survey = survey_column(chooser->rows, column, false);

	return (survey.largest > 0 ? 16 : 0) + (survey.count ? 8 : 0) +
	       chooser->heading[column].rank;
}

/* The best column for @quantity; -ENOENT, without a message, if there is none. */
static int best_column(const struct chooser *chooser, enum quantity quantity)
{
	int best = -ENOENT, rival = -1, seen = 0;
	long most = 0;

	for (int i = 0; i < chooser->columns && seen < MAX_CANDIDATES; i++) {
		long score;

		if (chooser->heading[i].quantity != quantity || !chooser->heading[i].rank)
			continue;
		seen++;
		score = merit(chooser, i);
		if (score >= most)
			rival = score == most ? i : -1;
		if (score > most) {
			best = i;
			most = score;
		}
	}
	if (rival < 0)
		return best;
	return fail(EINVAL, "%s: columns %s and %s may both be the board's %s; choose with --%s",
		    rows_path(chooser->rows), rows_label(chooser->rows, best).text,
		    rows_label(chooser->rows, rival).text, quantity_names[quantity],
		    quantity_names[quantity]);
}

static void use_column(struct chooser *chooser, enum quantity quantity, int index)
{
	struct meter_column *column = &chooser->log->column[quantity];

	column->index = index;
	snprintf(column->label, sizeof(column->label), "%s", rows_label(chooser->rows, index).text);
}

static int choose(struct chooser *chooser, enum quantity quantity)
{
	struct meter_column *column = &chooser->log->column[quantity];
	const char *name = quantity_names[quantity];
	const char *choice = chooser->options->column[quantity];
	int index = choice ? rows_choose(chooser->rows, choice) : best_column(chooser, quantity);

	if (index < 0)
		return choice ? fail_in(-EINVAL, "--%s", name) : index;
	use_column(chooser, quantity, index);
	column->scale = chooser->options->scale[quantity];
	if (!column->scale && chooser->heading[index].quantity == quantity)
		column->scale = chooser->heading[index].scale;
	column->stated = column->scale;
	/* A counter is as often in Wh or mAh as in SI units. */
	if (isnan(column->scale) || (!column->stated && quantity >= QUANTITY_ENERGY))
		return fail(EINVAL, "%s: column %s has no unit of %s; give it with --%s-unit",
			    rows_path(chooser->rows), column->label, name, name);
	column->scale = column->scale ?: 1;
	return 0;
}

static int choose_voltage(struct chooser *chooser)
{
	const struct meter_log *log = chooser->log;
	int ret = chooser->options->volts ? 0 : choose(chooser, QUANTITY_VOLTAGE);

	if (ret != -ENOENT)
		return ret;
	return fail(
		EINVAL,
		"%s: found a %s in column %s but no voltage; give the supply's with --volts, or name a column with --voltage",
		rows_path(chooser->rows), quantity_names[log->source],
		log->column[log->source].label);
}

static bool is_dead(const struct chooser *chooser, int column)
{
	return column >= 0 && !survey_column(chooser->rows, column, false).largest;
}

/* Whether the options, or a column of zeros beside a live one, rule @source out. */
static bool is_passed_over(const struct chooser *chooser, enum quantity source)
{
	int current;

	if (names_a_source(chooser->options))
		return !chooser->options->column[source];
	if (source != QUANTITY_POWER)
		return false;
	current = best_column(chooser, QUANTITY_CURRENT);
	if (current < 0)
		return false;
	return chooser->options->volts || chooser->options->column[QUANTITY_VOLTAGE] ||
	       (chooser->options->scale[QUANTITY_CURRENT] &&
		!chooser->options->scale[QUANTITY_POWER]) ||
	       (is_dead(chooser, best_column(chooser, source)) && !is_dead(chooser, current));
}

static int choose_source(struct chooser *chooser)
{
	static const enum quantity sources[] = { QUANTITY_POWER, QUANTITY_CURRENT, QUANTITY_ENERGY,
						 QUANTITY_CHARGE };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		int ret = is_passed_over(chooser, sources[i]) ? -ENOENT :
								choose(chooser, sources[i]);

		if (ret == -ENOENT)
			continue;
		chooser->log->source = sources[i];
		if (ret || sources[i] == QUANTITY_POWER || sources[i] == QUANTITY_ENERGY)
			return ret;
		return choose_voltage(chooser);
	}
	return fail(
		EINVAL,
		"%s: found %s; name a column, by heading or number, with --power, --current, --energy or --charge%s",
		rows_path(chooser->rows),
		rows_name(chooser->rows, 0) ? "no heading for power, current, energy or charge" :
					      "no header",
		rows_name(chooser->rows, 0) ? "" : ", and the times with --time or --period");
}

/* A meter that multiplies volts by amperes prints finer steps than it can tell apart. */
static void find_resolution(struct chooser *chooser)
{
	struct meter_log *log = chooser->log;
	const struct meter_column *source = &log->column[log->source];
	struct survey values =
		survey_column(chooser->rows, source->index, log->source >= QUANTITY_ENERGY);
	int current, voltage;
	struct survey amperes;

	log->resolution = values.resolution * fabs(source->scale);
	if (log->source != QUANTITY_POWER)
		return;
	current = best_column(chooser, QUANTITY_CURRENT);
	voltage = best_column(chooser, QUANTITY_VOLTAGE);
	if (current < 0 || voltage < 0)
		return;
	amperes = survey_column(chooser->rows, current, false);
	if (amperes.typical > 0)
		log->resolution = fmax(log->resolution, values.typical * fabs(source->scale) *
								amperes.resolution /
								amperes.typical);
}

static int choose_time(struct chooser *chooser)
{
	const struct meter_options *options = chooser->options;
	struct meter_column *column = chooser->log->column;
	struct timebase timebase = { .wall_clock = true,
				     .choice = options->column[QUANTITY_TIME],
				     .unit = options->scale[QUANTITY_TIME] };
	const struct binding used[] = { { .column = column[chooser->log->source].index },
					{ .column = column[QUANTITY_VOLTAGE].index } };

	if (options->period)
		return 0;
	if (chooser->time_unit && !timebase.choice) {
		timebase.choice = "1";
		timebase.unit = timebase.unit ?: chooser->time_unit;
	}
	if (timebase_find(&timebase, chooser->rows, used, ARRAY_SIZE(used)))
		return fail_in(-EINVAL, "--time");
	if (timebase.column < 0)
		return fail(
			EINVAL,
			"%s: found no column of times; name it with --time, or give the time between rows with --period",
			rows_path(chooser->rows));
	use_column(chooser, QUANTITY_TIME, timebase.column);
	column[QUANTITY_TIME].scale = timebase.unit;
	column[QUANTITY_TIME].stated = timebase.stated;
	return 0;
}

int columns_choose(struct meter_log *log, struct rows *rows, const struct meter_options *options)
{
	struct heading *headings __autofree = NEW(struct heading, rows_columns(rows));
	struct chooser chooser = { log, rows, options, headings, rows_columns(rows), 0 };
	int ret;

	for (int i = 0; i < QUANTITIES; i++)
		log->column[i].index = -1;
	read_headings(&chooser);
	ret = choose_source(&chooser) ?: choose_time(&chooser);
	if (ret)
		return ret;
	for (int i = 0; i < QUANTITIES; i++) {
		if (options->scale[i] && log->column[i].index < 0)
			return fail(
				EINVAL,
				"%s: --%s-unit is for a column that is not in use; name it with --%s",
				rows_path(rows), quantity_names[i], quantity_names[i]);
	}
	find_resolution(&chooser);
	return 0;
}
