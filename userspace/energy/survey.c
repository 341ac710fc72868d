// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "energy/survey.h"

#define SPELLED_VALUES 100

/* The place value of the last digit that was printed. */
static double last_place(struct field field)
{
	char text[64], *mark, *exponent;
	long places;

	snprintf(text, sizeof(text), "%.*s", field.length, field.text);
	mark = strrchr(text, '.') ?: strrchr(text, ',');
	exponent = strpbrk(text, "eE");
	places = mark ? (long)strspn(mark + 1, "0123456789") : 0;
	return pow(10, (exponent ? number_scan(exponent + 1, NULL) : 0) - (double)places);
}

static void describe(struct survey *survey, double *values, bool counter)
{
	double *rises __autofree = NEW(double, survey->count);

	survey->first = values[0];
	survey->span = values[survey->count - 1] - values[0];
	survey->resolution = fmax(survey->place, series_resolution(values, survey->count, counter));
	for (size_t i = 1; i < survey->count; i++) {
		if (values[i] > values[i - 1])
			rises[survey->rises++] = values[i] - values[i - 1];
		survey->falls += values[i] < values[i - 1];
	}
	sort_doubles(rises, survey->rises);
	survey->usual_rise = survey->rises ? rises[(survey->rises - 1) / 2] : 0;
	for (size_t i = 0; i < survey->count; i++) {
		survey->fractional |= values[i] != floor(values[i]);
		values[i] = fabs(values[i]);
	}
	sort_doubles(values, survey->count);
	survey->typical = values[(survey->count - 1) / 2];
	survey->largest = values[survey->count - 1];
}

static double finest_place(struct rows *rows, int column)
{
	double place = NAN, value, last = 0;
	int spelled = 0;

	rows_preview(rows);
	for (int row = 0;
	     row < LAYOUT_SAMPLE_ROWS && spelled < SPELLED_VALUES && rows_next(rows) > 0; row++) {
		if (!rows_number(rows, column, &value) || !value || value == last)
			continue;
		place = fmin(place, last_place(rows_field(rows, column)));
		last = value;
		spelled++;
	}
	rows_restart(rows);
	return isfinite(place) ? place : 0;
}

struct survey survey_column(struct rows *rows, int column, bool counter)
{
	const struct column_sample *sample = rows_sample(rows, column);
	double *values __autofree = xmemdup(sample->value, sample->count * sizeof(*values));
	struct survey survey = { .count = sample->count, .stamped = sample->stamped };

	survey.place = finest_place(rows, column);
	if (survey.count)
		describe(&survey, values, counter);
	return survey;
}
