// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/base.h"
#include "energy/survey.h"

/* A sample is impossible if it is beyond both the fixed limit and the multiple of the usual. */
#define IMPOSSIBLE_WATTS 500
#define IMPOSSIBLE_WATTS_TIMES 20
#define IMPOSSIBLE_VOLTS 60
#define IMPOSSIBLE_VOLTS_TIMES 3
#define MAX_SECONDS 1e12

struct reader {
	struct meter_log *log;
	struct rows *rows;
	const struct meter_options *options;
	size_t count; /* of rows */
	double origin; /* the first time, in the column's unit */
	double max_watts, max_volts;
	double volts_sum;
};

static int prepare(struct reader *reader)
{
	struct meter_log *log = reader->log;
	const struct meter_column *time = &log->column[QUANTITY_TIME];
	const struct meter_column *voltage = &log->column[QUANTITY_VOLTAGE];
	const struct meter_column *source = &log->column[log->source];
	double volts = reader->options->volts ?: 1, watts;

	log->integral.counter = log->source >= QUANTITY_ENERGY;
	log->integral.max_gap = reader->options->max_gap;
	log->integral.step = reader->options->period;
	if (log->source == QUANTITY_POWER || log->source == QUANTITY_ENERGY)
		volts = 1;
	if (voltage->index >= 0)
		volts = survey_column(reader->rows, voltage->index, false).typical *
			fabs(voltage->scale);
	if (time->index >= 0) {
		struct survey survey = survey_column(reader->rows, time->index, false);
		int ret = plausible_time(log, &survey, reader->options);

		if (ret)
			return fail_in(ret, "%s", rows_path(reader->rows));
		log->integral.step = survey.usual_rise * time->scale;
	}
	watts = survey_column(reader->rows, source->index, false).typical * fabs(source->scale) *
		volts;
	log->resolution *= volts;
	reader->max_watts = fmax(IMPOSSIBLE_WATTS, IMPOSSIBLE_WATTS_TIMES * watts);
	reader->max_volts = fmax(IMPOSSIBLE_VOLTS, IMPOSSIBLE_VOLTS_TIMES * volts);
	return 0;
}

/* Gives 1, 0 if the meter left the value out, or an error. */
static inline int read_field(struct reader *reader, enum quantity quantity, double *value)
{
	int column = reader->log->column[quantity].index;
	bool time = quantity == QUANTITY_TIME;

	if (time ? rows_time(reader->rows, column, value) :
		   rows_number(reader->rows, column, value))
		return 1;
	if (rows_missing(reader->rows, column))
		return 0;
	return rows_refuse(reader->rows, rows_line(reader->rows), column,
			   rows_field(reader->rows, column), time ? EXPECTED_TIME : "a number");
}

static int read_time(struct reader *reader, double *time)
{
	struct meter_log *log = reader->log;
	double scale = log->column[QUANTITY_TIME].scale;
	int ret;

	if (reader->options->period) {
		*time = (double)reader->count * reader->options->period;
		return 1;
	}
	ret = read_field(reader, QUANTITY_TIME, time);
	if (ret <= 0)
		return ret;
	if (isnan(reader->origin)) {
		reader->origin = *time;
		log->start = *time * scale > 1e9 ? *time * scale : NAN;
	}
	*time = (*time - reader->origin) * scale;
	return 1;
}

static bool is_possible(const struct reader *reader, const struct sample *sample)
{
	double size = fabs(sample->value * sample->volts);

	return fabs(sample->time) < MAX_SECONDS && fabs(sample->volts) <= reader->max_volts &&
	       size <= (reader->log->integral.counter ? 1e18 : reader->max_watts);
}

static int read_row(struct reader *reader)
{
	const struct meter_options *options = reader->options;
	struct meter_log *log = reader->log;
	size_t line = rows_line(reader->rows);
	struct sample sample = { .volts = 1 };
	int ret = read_time(reader, &sample.time);

	reader->count++;
	if (ret > 0 && ((options->from && sample.time < options->from) ||
			(options->to && sample.time > options->to)))
		return 0;
	if (ret > 0)
		ret = read_field(reader, log->source, &sample.value);
	if (ret > 0 && log->column[QUANTITY_VOLTAGE].index >= 0) {
		ret = read_field(reader, QUANTITY_VOLTAGE, &sample.volts);
		sample.volts *= log->column[QUANTITY_VOLTAGE].scale;
	} else if (log->source == QUANTITY_CURRENT || log->source == QUANTITY_CHARGE) {
		sample.volts = options->volts;
	}
	if (!ret)
		flaw_add(&log->missing, line);
	if (ret <= 0)
		return ret;
	sample.value *= log->column[log->source].scale;
	if (!is_possible(reader, &sample)) {
		flaw_add(&log->impossible, line);
		return 0;
	}
	reader->volts_sum += fabs(sample.volts);
	integral_add(&log->integral, sample, line);
	return 0;
}

static int check_result(const struct reader *reader)
{
	const struct meter_log *log = reader->log;
	const struct integral *integral = &log->integral;

	if (log->impossible.count > 2 + integral->samples / 20)
		return fail(
			EINVAL,
			"line %zu: found the first of %zu samples above %.4g W or %.4g V; check the columns and their units",
			log->impossible.line, log->impossible.count, reader->max_watts,
			reader->max_volts);
	if (integral->resets.count > 2 + integral->samples / 20 ||
	    (integral->resets.count && !integral->energy))
		return fail(
			EINVAL,
			"line %zu: column %s falls, here and %zu times in all; expected a running total",
			integral->resets.line, log->column[log->source].label,
			integral->resets.count);
	if (integral->samples < 2)
		return fail(EINVAL, "found %zu usable rows%s; expected at least 2",
			    integral->samples,
			    reader->options->from || reader->options->to ?
				    " between --from and --to" :
				    "");
	if (!(integral->duration > 0) || !isfinite(integral->energy))
		return fail(
			EINVAL,
			"the time does not advance, or only in gaps; see --time, --period and --max-gap");
	return plausible_power(log, integral->energy / integral->duration,
			       reader->volts_sum / (double)integral->samples, reader->options);
}

static int read_rows(struct reader *reader)
{
	int ret;

	while ((ret = rows_next(reader->rows)) > 0) {
		ret = read_row(reader);
		if (ret)
			return ret;
	}
	if (ret == -ENODATA)
		flaw_add(&reader->log->cut, rows_line(reader->rows));
	else if (ret)
		return ret;
	integral_finish(&reader->log->integral);
	ret = check_result(reader);
	return ret ? fail_in(ret, "%s", rows_path(reader->rows)) : 0;
}

int meter_read(struct meter_log *log, struct rows *rows, const struct meter_options *options,
	       struct trace *trace)
{
	struct reader reader = { .log = log, .rows = rows, .options = options, .origin = NAN };
	int ret;

	*log = (struct meter_log){ .start = NAN, .integral.trace = trace };
	if (!rows)
		return -EINVAL;
	/* A fault in the first row would leave nothing to choose the columns by. */
	rows_preview(rows);
	ret = rows_next(rows);
	rows_restart(rows);
	if (ret >= 0)
		ret = columns_choose(log, rows, options) ?: prepare(&reader) ?: read_rows(&reader);
	rows_close(rows);
	if (!ret && trace) {
		trace->counter = log->integral.counter;
		trace->resolution = log->resolution;
		trace_finish(trace);
	}
	return ret;
}
