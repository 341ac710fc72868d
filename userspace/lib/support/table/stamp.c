// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "support/base.h"
#include "support/table/stamp.h"

#define DAY 86400

struct cursor {
	const char *at, *end;
};

static bool at_digit(const struct cursor *cursor)
{
	return cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
}

static bool take(struct cursor *cursor, const char *text)
{
	size_t length = strlen(text);

	if ((size_t)(cursor->end - cursor->at) < length || strncasecmp(cursor->at, text, length))
		return false;
	cursor->at += length;
	return true;
}

static bool take_mark(struct cursor *cursor, char mark)
{
	bool found = cursor->at < cursor->end && *cursor->at == mark;

	cursor->at += found;
	return found;
}

/* Up to @most digits; -1 if there is none. */
static long take_digits(struct cursor *cursor, int most)
{
	long value = at_digit(cursor) ? 0 : -1;

	while (most-- && at_digit(cursor))
		value = value * 10 + (*cursor->at++ - '0');
	return value;
}

static double take_fraction(struct cursor *cursor)
{
	double digits = 0, unit = 1;

	if (!take_mark(cursor, '.') && !take_mark(cursor, ',') && !take_mark(cursor, ':'))
		return 0;
	for (; at_digit(cursor); cursor->at++) {
		digits = digits * 10 + (*cursor->at - '0');
		unit *= 10;
	}
	return digits / unit;
}

/* What AM, PM and a zone add to the time; NaN if anything else follows. */
static double take_suffix(struct cursor *cursor, long hours)
{
	double seconds = 0;
	int sign;

	take_mark(cursor, ' ');
	if (take(cursor, "AM"))
		seconds = hours == 12 ? -DAY / 2. : 0;
	else if (take(cursor, "PM"))
		seconds = hours < 12 ? DAY / 2. : 0;
	take_mark(cursor, ' ');
	if (!take(cursor, "Z") && !take(cursor, "UTC"))
		take(cursor, "GMT");
	sign = take_mark(cursor, '-') ? 1 : -take_mark(cursor, '+');
	if (sign && at_digit(cursor)) {
		long zone = take_digits(cursor, 2) * 60, minutes;

		take_mark(cursor, ':');
		minutes = take_digits(cursor, 2);
		seconds += (double)(sign * (zone + MAX(minutes, 0)) * 60);
	}
	return cursor->at == cursor->end ? seconds : NAN;
}

/* h:mm:ss, hhmmss, mm:ss.f or, after a date, h:mm. NaN if it is none of them. */
static double time_of_day(struct cursor cursor, bool compact, bool dated)
{
	long hours = take_digits(&cursor, compact ? 2 : 6), minutes, seconds = 0;
	double time = 0;

	take_mark(&cursor, ':');
	minutes = take_digits(&cursor, 2);
	if (compact || take_mark(&cursor, ':')) {
		seconds = take_digits(&cursor, 2);
		time = take_fraction(&cursor);
	} else if (!dated) {
		const char *mark = cursor.at;

		time = take_fraction(&cursor);
		seconds = cursor.at == mark ? -1 : minutes;
		minutes = hours;
		hours = 0;
	}
	if (hours < 0 || minutes < 0 || seconds < 0 || seconds > 60 || (hours && minutes > 59))
		return NAN;
	time += (double)((hours * 60 + minutes) * 60 + seconds);
	return cursor.at == cursor.end ? time : time + take_suffix(&cursor, hours);
}

/* A duration's "3 days " counts as a date too. */
static double parse_date(const char *text, const char *const *formats)
{
	char *unit;
	long days = strtol(text, &unit, 10);

	if (unit > text && (!strcmp(unit, "d ") || !strcmp(unit, " days ") ||
			    !strcmp(unit, " day, ") || !strcmp(unit, " days, ")))
		return (double)days * DAY;
	for (; *formats; formats++) {
		struct tm date = {};
		const char *end = strptime(text, *formats, &date);

		if (end && !end[strspn(end, "T _,-")] && date.tm_year >= 0)
			return (double)timegm(&date);
	}
	return NAN;
}

/* 01/02/2024 has two meanings, but a log needs only the shorter step from one date to the next. */
static bool change_date(struct stamp_reader *reader, struct field date)
{
	static const char *const formats[2][16] = {
		{ "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y",
		  "%d/%m/%y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y",
		  "%b %d, %Y", "%a, %d %b %Y", "%Y%m%d" },
		{ "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y" },
	};
	char text[sizeof(reader->date)];
	double either[2], step = NAN;

	snprintf(text, sizeof(text), "%.*s", date.length, date.text);
	for (int i = 0; i < 2; i++) {
		double change;

		either[i] = parse_date(text, formats[i]);
		change = either[i] - reader->either[i];
		if (isnan(step) || fabs(change) < fabs(step))
			step = change;
	}
	if (date.length >= (int)sizeof(text) || isnan(fmin(either[0], either[1])))
		return false;
	if (reader->dated && !isnan(step))
		reader->midnight += step;
	else
		reader->midnight = fmin(either[0], either[1]);
	memcpy(reader->either, either, sizeof(either));
	memcpy(reader->date, text, sizeof(text));
	reader->date_length = date.length;
	reader->dated = true;
	return true;
}

bool stamp_read(struct stamp_reader *reader, struct field field, double *seconds)
{
	bool compact = field.length >= 15 && field.text[8] == 'T';
	const char *start = compact ? field.text + 9 : memchr(field.text, ':', field.length);
	struct field date = field;
	double time = 0;

	if (start) {
		while (start > field.text && isdigit((unsigned char)start[-1]))
			start--;
		date.length = (int)(start - field.text);
		time = time_of_day((struct cursor){ start, field.text + field.length }, compact,
				   date.length);
	}
	if (!field.length || !isfinite(time) || (reader->started && reader->dated != !!date.length))
		return false;
	if (date.length != reader->date_length || memcmp(date.text, reader->date, date.length)) {
		if (!change_date(reader, date))
			return false;
	} else if (!date.length && reader->started && fabs(reader->last - time - DAY) < 3600) {
		reader->midnight += DAY;
	}
	reader->started = true;
	reader->last = time;
	*seconds = reader->midnight + time;
	return true;
}
