// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"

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

/* @digits / 10^@places, rounded once, for up to 19 places. */
static inline double scale_down(uint64_t digits, int places)
{
	static const double tens[] = { 1e0,  1e1,  1e2,	 1e3,  1e4,  1e5,  1e6,	 1e7,  1e8,  1e9,
				       1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19 };
	unsigned __int128 dividend;
	uint64_t divisor, quotient;
	int shift;

	if (digits <= 1ull << 53)
		return (double)(int64_t)digits / tens[places];
	if (!places)
		return digits;
	/* A quotient of at least 62 bits, whose lowest says whether anything remained. */
	divisor = tens[places];
	shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
	dividend = (unsigned __int128)digits << shift;
	quotient = dividend / divisor;
	quotient |= (unsigned __int128)quotient * divisor != dividend;
	return ldexp((int64_t)quotient, -shift);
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

/* Exponents, long fractions and thousands marks. @mark is where the leading digits end. */
static enum spelling rare_number(const char *p, const char *mark, const char *end, double *value)
{
	enum spelling spelling;
	char text[MAX_NUMBER_LENGTH + 1];

	if (end - p > MAX_NUMBER_LENGTH || memchr(p, '\0', end - p))
		return SPELLING_NONE;
	spelling = ungroup(p, end, text);
	if (!spelling) {
		*(char *)mempcpy(text, p, end - p) = '\0';
		spelling = SPELLING_PLAIN;
		if (mark < end && is_among(*mark, ".,")) {
			spelling = *mark == '.' ? SPELLING_POINT : SPELLING_COMMA;
			text[mark - p] = '.';
		}
	}
	if (text[strspn(text, "0123456789.eE+-")] || !parse_number(text, value))
		return SPELLING_NONE;
	return spelling;
}

static inline const char *take_digits(const char *p, const char *end, uint64_t *digits)
{
	uint64_t sum = *digits;

	for (; p < end && is_digit(*p); p++)
		sum = sum * 10 + (*p - '0');
	*digits = sum;
	return p;
}

enum spelling cell_number(struct field field, double *value)
{
	const char *p = field.text, *end = p + field.length, *mark, *stop;
	enum spelling spelling = SPELLING_PLAIN;
	bool negative = false;
	uint64_t digits = 0;
	long places = 0;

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
	mark = take_digits(p, end, &digits);
	stop = mark;
	if (mark < end && (*mark == '.' || *mark == ',')) {
		stop = take_digits(mark + 1, end, &digits);
		places = stop - mark - 1;
		spelling = mark_spelling(*mark, *p, mark - p, places);
	}
	if (mark == p && !places)
		return SPELLING_NONE;
	if (stop == end && mark - p + places <= 19)
		*value = scale_down(digits, places);
	else
		spelling = rare_number(p, mark, end, value);
	if (spelling && negative)
		*value = -*value;
	return spelling;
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

static bool is_unit_word(struct field word)
{
	static const char *const units[] = {
		"s",  "sec", "min", "h",    "hz",  "v",	   "a",	    "w",      "j",	 "wh",
		"ah", "ws",  "as",  "c",    "m",   "g",	   "n",	    "nm",     "pa",	 "bar",
		"k",  "l",   "rad", "deg",  "rpm", "ohm",  "volt",  "volts",  "amp",	 "amps",
		"%",  "°",   "°c",  "degc", "Ω",   "watt", "watts", "second", "seconds",
	};
	int prefix = word.length > 2 && !memcmp(word.text, "µ", 2) ? 2 : 1;

	if (is_one_of(word, units, ARRAY_SIZE(units)))
		return true;
	if (prefix == 1 && !is_among(word.text[0], "numckM"))
		return false;
	word.text += prefix;
	word.length -= prefix;
	return is_one_of(word, units, ARRAY_SIZE(units));
}

bool cell_is_unit(struct field field)
{
	const char *p = field.text, *end = p + field.length;

	if (p < end && is_among(*p, "([") && is_among(end[-1], ")]"))
		return true;
	while (p < end) {
		const char *start = p;

		while (p < end && !is_among(*p, "/*^-0123456789 "))
			p++;
		if (p == start)
			p++;
		else if (!is_unit_word((struct field){ start, p - start }))
			return false;
	}
	return true;
}
