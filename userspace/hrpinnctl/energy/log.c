// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/energy/log.h"

static const struct {
	size_t offset;
	const char *key, *note;
} flaws[] = {
	{ offsetof(struct meter_log, integral.repeats), "repeated_stamps", NULL },
	{ offsetof(struct meter_log, integral.jitter), "backward_steps",
	  "the time steps back a little; the step counts as it stands" },
	{ offsetof(struct meter_log, integral.gaps), "gaps",
	  "a gap or a jump of the clock ends here; it is left out (see --max-gap and --from)" },
	{ offsetof(struct meter_log, integral.restarts), "clock_restarts",
	  "the time jumps back; the jump is left out" },
	{ offsetof(struct meter_log, integral.resets), "counter_resets",
	  "the counter starts again; that step is left out" },
	{ offsetof(struct meter_log, missing), "missing_samples",
	  "a value is missing; the row is left out" },
	{ offsetof(struct meter_log, impossible), "impossible_samples",
	  "no board gives such a sample; the row is left out" },
	{ offsetof(struct meter_log, cut), "cut_rows", "the last row is cut short and left out" },
};

static const struct flaw *flaw_of(const struct meter_log *log, size_t i)
{
	return (const void *)log + flaws[i].offset;
}

static void check_options(struct log_options *options)
{
	struct meter_options *meter = &options->meter;
	int sources = 0;

	for (int i = 0; i < QUANTITIES; i++) {
		const char *unit = options->unit[i];

		if (unit && (unit_parse(unit, &meter->scale[i]) != (enum quantity)i ||
			     (i == QUANTITY_TIME && meter->scale[i] < 0)))
			cli_usage_error(
				"--%s-unit: found \"%s\", expected a unit of %s such as %s or m%s",
				quantity_names[i], unit, quantity_names[i], quantity_units[i],
				quantity_units[i]);
		sources += meter->column[i] && i != QUANTITY_TIME && i != QUANTITY_VOLTAGE;
	}
	if (sources > 1)
		cli_usage_error("expected only one of --power, --current, --energy and --charge");
	if (meter->period && meter->column[QUANTITY_TIME])
		cli_usage_error("expected --time or --period, not both");
	if (meter->volts && meter->column[QUANTITY_VOLTAGE])
		cli_usage_error("expected --voltage or --volts, not both");
}

int log_read(struct meter_log *log, const char *path, struct log_options *options,
	     struct trace *trace)
{
	int ret;

	check_options(options);
	ret = meter_read(log, lines_open(path), &options->meter, trace);
	if (ret)
		return ret;
	if (log->assumed)
		cli_note("%s: there is no header; the values fit %s", path, log->assumed);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		const struct flaw *flaw = flaw_of(log, i);

		if (flaw->count == 1 && flaws[i].note)
			cli_note("%s: line %zu: %s", path, flaw->line, flaws[i].note);
		else if (flaw->count && flaws[i].note)
			cli_note("%s: line %zu and %zu more: %s", path, flaw->line, flaw->count - 1,
				 flaws[i].note);
	}
	if (log->integral.energy < 0)
		cli_note(
			"%s: the energy is negative; for a meter that is wired backwards, add --%s-unit=%g%s",
			path, quantity_names[log->source], -log->column[log->source].scale,
			quantity_units[log->source]);
	return 0;
}

double parse_shunt(const char *text)
{
	char *unit;
	double ohms = number_scan(text ?: "", &unit);

	if (!text)
		return 0;
	unit += strspn(unit, " ");
	if (*unit == 'm' || *unit == 'u')
		ohms /= *unit++ == 'm' ? 1e3 : 1e6;
	if (!(ohms >= 1e-5 && ohms <= 2) || (*unit && !word_is_among(unit, " ohm ohms Ω ")))
		cli_usage_error("--shunt: found \"%s\", expected at most 2 ohms, as 0.1 or 100m",
				text);
	return ohms;
}

void log_describe(const struct meter_log *log, json_t *report)
{
	json_t *columns = json_object();

	report_add_count(report, "samples", log->integral.samples);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		if (flaw_of(log, i)->count)
			report_add_count(report, flaws[i].key, flaw_of(log, i)->count);
	}
	if (log->integral.gaps.count)
		report_add_number(report, "left_out_s", log->integral.gap_time);
	for (int i = 0; i < QUANTITIES; i++) {
		const struct meter_column *column = &log->column[i];
		char *text __autofree = NULL;

		if (column->index < 0)
			continue;
		if (column->scale == 1)
			text = xasprintf("%s in %s", column->label, quantity_units[i]);
		else
			text = xasprintf("%s in %g %s", column->label, column->scale,
					 quantity_units[i]);
		json_object_set_new(columns, quantity_names[i], report_text(text));
	}
	json_object_set_new(report, "columns", columns);
}
