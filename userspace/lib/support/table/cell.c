// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"
#include "support/table/unit.h"

#define MAX_NUMBER_LENGTH 400

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_among(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_one_of(struct field field, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strlen(words[i]) == (size_t)field.length &&
		    !strncasecmp(words[i], field.text, field.length))
			return true;
	}
	return false;
}

/* One to three digits without a leading zero, then three: the mark may separate thousands. */
static enum spelling mark_spelling(char mark, char first, long before, long after)
{
	bool doubtful = after == 3 && before >= 1 && before <= 3 && first != '0';

	if (mark == '.')
		return doubtful ? SPELLING_MAYBE_POINT : SPELLING_POINT;
	return doubtful ? SPELLING_MAYBE_COMMA : SPELLING_COMMA;
}

static int thousands_mark_length(const char *p, const char *end)
{
	static const char *const marks[] = { ",", ".", "'", "\u00a0", "\u202f", "\u2009" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		int length = strlen(marks[i]);

		if (end - p >= length && !memcmp(p, marks[i], length))
			return length;
	}
	return 0;
}

/* Copies "1,234,567.5" without its thousands marks; they must all be alike and three apart. */
static enum spelling ungroup(const char *p, const char *end, char *out)
{
	const char *start = p, *mark;
	int length;

	while (p < end && is_digit(*p))
		*out++ = *p++;
	mark = p;
	length = thousands_mark_length(p, end);
	if (!length || p == start || p - start > 3 || *start == '0')
		return SPELLING_NONE;
	for (; end - p >= length + 3 && !memcmp(p, mark, length); p += length + 3) {
		if (!is_digit(p[length]) || !is_digit(p[length + 1]) || !is_digit(p[length + 2]))
			return SPELLING_NONE;
		out = mempcpy(out, p + length, 3);
	}
	if (p == mark || (p < end && (*p == *mark || !is_among(*p, ".,"))))
		return SPELLING_NONE;
	*(char *)mempcpy(out, p, end - p) = '\0';
	if (p < end)
		*out = '.';
	if (*mark == ',' || (p < end && *p == '.'))
		return SPELLING_POINT;
	return *mark == '.' || p < end ? SPELLING_COMMA : SPELLING_PLAIN;
}

/* Spells the number as strtod() wants it. @mark is where the leading digits end. */
static enum spelling respelled_number(const char *p, const char *mark, const char *end,
				      enum spelling spelling, double *value)
{
	char text[MAX_NUMBER_LENGTH + 1];
	enum spelling grouped = SPELLING_NONE;

	if (end - p > MAX_NUMBER_LENGTH || memchr(p, '\0', end - p))
		return SPELLING_NONE;
	if (!(spelling & SPELLING_DOUBTFUL) || end - mark > 4)
		grouped = ungroup(p, end, text);
	if (!grouped) {
		*(char *)mempcpy(text, p, end - p) = '\0';
		if (spelling != SPELLING_PLAIN)
			text[mark - p] = '.';
	}
	if (text[strspn(text, "0123456789.eE+-")] || !parse_number(text, value))
		return SPELLING_NONE;
	return grouped ?: spelling;
}

static const char *skip_digits(const char *p, const char *end)
{
	while (p < end && is_digit(*p))
		p++;
	return p;
}

enum spelling cell_number(struct field field, double *value)
{
	const char *p = field.text, *end = p + field.length, *mark, *stop;
	enum spelling spelling = SPELLING_PLAIN;
	bool negative = false;
	char *scanned = NULL;

	/* Python loggers that print what they read from a serial port write b'0564'. */
	if (field.length > 3 && p[0] == 'b' && p[1] == '\'' && end[-1] == '\'') {
		p += 2;
		end--;
	}
	if (p < end && (*p == '-' || *p == '+')) {
		negative = *p++ == '-';
	} else if (end - p > 3 && !memcmp(p, "\u2212", 3)) {
		negative = true;
		p += 3;
	}
	mark = skip_digits(p, end);
	stop = mark;
	if (mark < end && (*mark == '.' || *mark == ',')) {
		stop = skip_digits(mark + 1, end);
		spelling = mark_spelling(*mark, *p, mark - p, stop < end ? 0 : stop - mark - 1);
	}
	if (mark == p && stop - mark < 2)
		return SPELLING_NONE;
	if (*mark != ',' && (stop == end || *stop == 'e' || *stop == 'E'))
		*value = number_scan(p, &scanned);
	if (scanned != end)
		spelling = respelled_number(p, mark, end, spelling, value);
	if (!spelling || isinf(*value))
		return SPELLING_NONE;
	if (negative)
		*value = -*value;
	return spelling;
}

enum spelling cell_quantity(struct field field, double *value, const char **unit)
{
	const char *end = field.text + field.length, *p = field.text;
	enum spelling spelling = cell_number(field, value);

	*unit = end;
	if (spelling)
		return spelling;
	p += strncmp(p, "\u2212", 3) ? 0 : 3;
	while (is_digit(*p) || is_among(*p, "+-.,'") ||
	       (is_among(*p, "eE") && (is_digit(p[1]) || is_among(p[1], "+-"))))
		p++;
	field.length = (int)(p - field.text);
	p += strncmp(p, "\u00a0", 2) ? strspn(p, " ") : 2;
	if (p >= end || is_digit(*p) || end - p > UNIT_MAX_LENGTH || !unit_is_known(p))
		return SPELLING_NONE;
	*unit = p;
	return cell_number(field, value);
}

bool cell_is_missing(struct field field)
{
	static const char *const words[] = {
		"nan",	  "-nan", "inf",     "-inf",	"+inf",	  "infinity", "-infinity",
		"n/a",	  "null", "none",    "#n/a",	"#num!",  "#ref!",    "#name?",
		"#null!", "#nv",  "#div/0!", "#value!", "#wert!",
	};

	return is_one_of(field, words, ARRAY_SIZE(words)) ||
	       (field.length == 2 && !memcmp(field.text, "NA", 2));
}

bool cell_is_stamp(struct field field)
{
	int digits = 0;

	if (!field.length || !is_digit(field.text[0]))
		return false;
	for (int i = 0; i < field.length; i++) {
		if (is_digit(field.text[i]))
			digits++;
		else if (!is_among(field.text[i], ":-/.,+_ TZUCAPM"))
			return false;
	}
	return digits >= 3;
}
