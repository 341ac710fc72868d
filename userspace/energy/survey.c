// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/stamp.h"
#include "energy/survey.h"

#define SURVEY_ROWS 5000

/* The place value of the last digit that was printed. */
static double last_place(struct field field)
{
	char text[64], *mark, *exponent;
	long places;

	snprintf(text, sizeof(text), "%.*s", field.length, field.text);
	mark = strrchr(text, '.') ?: strrchr(text, ',');
	exponent = strpbrk(text, "eE");
	places = mark ? (long)strspn(mark + 1, "0123456789") : 0;
	return pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) - (double)places);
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

struct survey survey_column(struct rows *rows, int column, bool counter)
{
	double *values __autofree = NEW(double, SURVEY_ROWS), place = NAN;
	struct stamp_reader reader = {};
	struct survey survey = {};
	int spelled = 0;

	rows_preview(rows);
	for (int row = 0; row < SURVEY_ROWS && rows_next(rows) > 0; row++) {
		struct field field = rows_field(rows, column);
		double *value = &values[survey.count];

		if (!survey.stamped && rows_number(rows, column, value)) {
			if (*value && (!survey.count || *value != value[-1]) && spelled++ < 100)
				place = fmin(place, last_place(field));
			survey.count++;
		} else if ((survey.stamped || !survey.count) && stamp_read(&reader, field, value)) {
			survey.stamped = true;
			survey.count++;
		}
	}
	rows_restart(rows);
	survey.place = isfinite(place) ? place : 0;
	if (survey.count)
		describe(&survey, values, counter);
	return survey;
}
