// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"

#define DECADE(tens)                                                                               \
	1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6, \
		1e##tens##7, 1e##tens##8, 1e##tens##9

static const double power_of_ten[] = { DECADE(0), DECADE(1), DECADE(2),
				       DECADE(3), DECADE(4), DECADE(5) };

/*
 * Finds digits * 10^exponent, with few digits, strictly between the midpoints
 * from @value to its neighbours. Doubles have 29 bits to spare for this.
 */
static uint64_t shortest(float value, int *exponent)
{
	union {
		float real;
		uint32_t bits;
	} below = { value }, above = { value };
	double scale, centre, down, up;
	uint64_t low, high, digits;
	int shift, binary;

	binary = below.bits >> 23 ? (int)(below.bits >> 23) - 127 : ilogbf(value);
	shift = 8 - (binary * 1233 >> 12); /* 1233 / 4096 is just under log10(2) */
	scale = shift < 0 ? 1 / power_of_ten[-shift] : power_of_ten[shift];
	below.bits--;
	above.bits++;
	down = (double)value - below.real;
	up = isinf(above.real) ? down : (double)above.real - value;
	centre = value * scale;
	low = (int64_t)(centre - down * scale * 0.499999) + 1;
	high = (int64_t)(centre + up * scale * 0.499999);

	*exponent = -shift;
	while ((low + 9) / 10 <= high / 10) {
		low = (low + 9) / 10;
		high /= 10;
		centre *= 0.1;
		++*exponent;
	}
	digits = (int64_t)(centre + 0.5);
	return MIN(MAX(digits, low), high);
}

/* printf("%.9g") takes six times as long, which would be most of a long run's time. */
char *format_float(char *text, float value)
{
	char buffer[20], *end = buffer + sizeof(buffer), *digit = end;
	int exponent, count, point;

	if (isnan(value))
		return mempcpy(text, "nan", 3);
	if (signbit(value))
		*text++ = '-';
	if (isinf(value))
		return mempcpy(text, "inf", 3);
	if (value == 0)
		return mempcpy(text, "0", 1);

	for (uint64_t digits = shortest(fabsf(value), &exponent); digits; digits /= 10)
		*--digit = (char)('0' + digits % 10);
	count = (int)(end - digit);
	point = count + exponent;

	if (point > 9 || point < -4) {
		*text++ = *digit++;
		if (digit < end)
			*text++ = '.';
		text = mempcpy(text, digit, end - digit);
		*text++ = 'e';
		*text++ = point > 0 ? '+' : '-';
		*text++ = (char)('0' + abs(point - 1) / 10);
		*text++ = (char)('0' + abs(point - 1) % 10);
		return text;
	}
	if (point <= 0)
		text = mempcpy(text, "0.0000", 2 - point);
	for (int i = 0; i < count || i < point; i++) {
		if (i && i == point)
			*text++ = '.';
		*text++ = (char)(i < count ? digit[i] : '0');
	}
	return text;
}

bool parse_number(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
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
