// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "support/base.h"

/* 10^k is mantissa * 2^exponent, to 115 bits or better, with the mantissa's top bit set. */
#define MAX_POWER 330
static struct power {
	__uint128_t mantissa;
	int exponent;
} powers[2 * MAX_POWER + 1];

static struct power normalised(__uint128_t mantissa, int exponent)
{
	int shift = __builtin_clzll(mantissa >> 64);

	return (struct power){ mantissa << shift, exponent - shift };
}

static void fill_powers(void)
{
	struct power *up = powers + MAX_POWER, *down = up;

	*up = (struct power){ (__uint128_t)1 << 127, -127 };
	for (; down > powers; up++, down--) {
		up[1] = normalised((up->mantissa >> 3) * 5, up->exponent + 4);
		down[-1] = normalised(down->mantissa / 10, down->exponent);
	}
}

struct format {
	int precision, least_exponent; /* a number is an integer of so many bits * 2^exponent */
	int margin; /* digits keep 2^-margin of the gap away from a midpoint */
	int plain_digits; /* larger numbers are spelled with an exponent */
};

/*
 * Finds digits * 10^decimal, with the fewest digits, strictly between the midpoints from @value to
 * its neighbours. In fixed point with 64 bits of fraction, the value is scaled by the power of ten
 * that puts those neighbours 10 to 100 away.
 */
static uint64_t shortest(double value, const struct format *format, int *decimal)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint64_t bits, integer, low, high, digits, scale = 1;
	int exponent, shift;
	__uint128_t centre, reach;
	struct power power;
	bool uneven;

	pthread_once(&once, fill_powers);
	memcpy(&bits, &value, sizeof(bits));
	integer = (bits & ((1ull << 52) - 1)) | (uint64_t)(bits >> 52 != 0) << 52;
	exponent = MAX((int)(bits >> 52), 1) - 1075;
	shift = MAX(DBL_MANT_DIG - format->precision, format->least_exponent - exponent);
	integer >>= shift;
	exponent += shift;
	uneven = integer == 1ull << (format->precision - 1) && exponent > format->least_exponent;

	*decimal = (exponent * 315653 >> 20) - 1; /* 315653 / 2^20 is log10(2) */
	power = powers[MAX_POWER - *decimal];
	shift = 128 + power.exponent + exponent;
	centre = integer * (power.mantissa >> 64) +
		 ((__uint128_t)integer * (uint64_t)power.mantissa >> 64);
	centre <<= shift;
	reach = power.mantissa >> (65 - shift);
	reach -= reach >> format->margin;
	low = (uint64_t)((centre - (reach >> uneven)) >> 64) + 1;
	high = (centre + reach) >> 64;

	for (; (low + 9999) / 10000 <= high / 10000; scale *= 10000) {
		low = (low + 9999) / 10000;
		high /= 10000;
		*decimal += 4;
	}
	for (; (low + 9) / 10 <= high / 10; scale *= 10) {
		low = (low + 9) / 10;
		high /= 10;
		++*decimal;
	}
	digits = ((uint64_t)(centre >> 63) + scale) / (2 * scale);
	return MIN(MAX(digits, low), high);
}

/* Spells @digits backwards from @end. Taking two at a time halves the chain of divisions. */
static char *spell_digits(char *end, uint64_t digits)
{
	for (; digits >= 10; digits /= 100) {
		unsigned int pair = digits % 100;

		*--end = (char)('0' + pair % 10);
		*--end = (char)('0' + pair / 10);
	}
	if (digits)
		*--end = (char)('0' + digits);
	return end;
}

/* printf() has no shortest form, and would take most of a long run's time. */
static char *format_number(char *text, double value, const struct format *format)
{
	char buffer[20] = "", *end = buffer + sizeof(buffer), *digit;
	int exponent, count, point;

	if (isnan(value))
		return mempcpy(text, "nan", 3);
	if (signbit(value))
		*text++ = '-';
	if (isinf(value))
		return mempcpy(text, "inf", 3);
	if (value == 0)
		return mempcpy(text, "0", 1);

	digit = spell_digits(end, shortest(fabs(value), format, &exponent));
	count = (int)(end - digit);
	point = count + exponent;

	if (point > format->plain_digits || point < -4) {
		exponent = abs(point - 1);
		*text++ = *digit++;
		if (digit < end)
			*text++ = '.';
		text = mempcpy(text, digit, end - digit);
		*text++ = 'e';
		*text++ = point > 0 ? '+' : '-';
		if (exponent >= 100)
			*text++ = (char)('0' + exponent / 100);
		*text++ = (char)('0' + exponent / 10 % 10);
		*text++ = (char)('0' + exponent % 10);
		return text;
	}
	if (point <= 0)
		return mempcpy(mempcpy(text, "0.0000", 2 - point), digit, count);
	if (point >= count)
		return mempcpy(mempcpy(text, digit, count), "0000000000000000", point - count);
	text = mempcpy(text, digit, point);
	*text++ = '.';
	return mempcpy(text, digit + point, count - point);
}

/* The wide margin lets the text be read as a double first. */
char *format_float(char *text, float value)
{
	static const struct format format = { FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG, 20, 9 };

	return format_number(text, value, &format);
}

char *format_double(char *text, double value)
{
	static const struct format format = { DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG, 40, 16 };

	return format_number(text, value, &format);
}

struct number_text number_text(double value)
{
	struct number_text spelled;

	*format_double(spelled.text, value) = '\0';
	return spelled;
}

static locale_t the_c_locale;

static void __attribute__((constructor)) make_c_locale(void)
{
	the_c_locale = newlocale(LC_ALL_MASK, "C", NULL);
}

locale_t c_locale(void)
{
	return the_c_locale;
}

double number_scan(const char *text, char **end)
{
	return strtod_l(text, end, the_c_locale);
}

bool parse_number(const char *text, double *value)
{
	char *end;

	*value = number_scan(text, &end);
	return end != text && !end[strspn(end, " \t")] && isfinite(*value);
}

bool to_seconds(double *time, const char *unit)
{
	/* 1e3 is exact and 1e-3 is not, so "5 ms" divides to the same double as "0.005". */
	static const struct {
		const char *name;
		double times, over;
	} units[] = { { "ns", 1, 1e9 }, { "us", 1, 1e6 }, { "ms", 1, 1e3 },
		      { "s", 1, 1 },	{ "min", 60, 1 }, { "h", 3600, 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcmp(units[i].name, unit)) {
			*time = *time * units[i].times / units[i].over;
			return true;
		}
	}
	return false;
}
