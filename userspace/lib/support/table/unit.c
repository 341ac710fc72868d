// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/unit.h"

#define SI_UNITS                                                                                  \
	" s sec second seconds hz v volt volts a amp amps w watt watts j ws as c m kg n nm pa k " \
	"rad ohm Ω degc °c celsius "
#define OTHER_UNITS " min h hr wh ah va var g bar psi l deg ° rpm rps f °f degf db dbm lux ppm % "

const char *const quantity_names[QUANTITIES] = { "time",    "power",  "voltage",
						 "current", "energy", "charge" };
const char *const quantity_units[QUANTITIES] = { "s", "W", "V", "A", "J", "C" };

bool word_is_among(const char *word, const char *list)
{
	size_t length = strlen(word);

	if (!length || strchr(word, ' '))
		return false;
	for (const char *at = list; (at = strcasestr(at + 1, word));) {
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	}
	return false;
}

static enum quantity plain_unit(const char *word, double *scale)
{
	static const struct {
		const char *words;
		enum quantity quantity;
		double scale;
	} units[] = {
		{ " s sec secs second seconds ", QUANTITY_TIME, 1 },
		{ " millis ", QUANTITY_TIME, 1e-3 },
		{ " micros ", QUANTITY_TIME, 1e-6 },
		{ " nanos ", QUANTITY_TIME, 1e-9 },
		{ " min mins minute minutes ", QUANTITY_TIME, 60 },
		{ " h hr hrs hour hours ", QUANTITY_TIME, 3600 },
		{ " day days ", QUANTITY_TIME, 86400 },
		{ " w watt watts ", QUANTITY_POWER, 1 },
		{ " v volt volts ", QUANTITY_VOLTAGE, 1 },
		{ " a amp amps ampere amperes ", QUANTITY_CURRENT, 1 },
		{ " j ws wsec wattsec wattsecond wattseconds joule joules ", QUANTITY_ENERGY, 1 },
		{ " wh whr whrs watthr watthrs watthour watthours ", QUANTITY_ENERGY, 3600 },
		{ " c as asec ampsec ampsecond ampseconds coulomb coulombs ", QUANTITY_CHARGE, 1 },
		{ " ah ahr ahrs amphr amphrs amphour amphours amperehour amperehours ",
		  QUANTITY_CHARGE, 3600 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (word_is_among(word, units[i].words)) {
			*scale = units[i].scale;
			return units[i].quantity;
		}
	}
	return QUANTITIES;
}

enum quantity unit_of_word(const char *word, double *scale)
{
	static const struct {
		const char *text;
		double scale;
	} prefixes[] = {
		{ "", 1 },	    { "m", 1e-3 },	{ "milli", 1e-3 }, { "u", 1e-6 },
		{ "\u00b5", 1e-6 }, { "\u03bc", 1e-6 }, { "\xb5", 1e-6 },  { "micro", 1e-6 },
		{ "n", 1e-9 },	    { "nano", 1e-9 },	{ "k", 1e3 },	   { "kilo", 1e3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].text);
		enum quantity quantity;

		if (strncasecmp(word, prefixes[i].text, length))
			continue;
		quantity = plain_unit(word + length, scale);
		if (quantity != QUANTITIES) {
			*scale *= prefixes[i].scale;
			return quantity;
		}
	}
	return QUANTITIES;
}

enum quantity unit_parse(const char *text, double *scale)
{
	char *end = (char *)text;
	double factor = isalpha((unsigned char)*text) ? 1 : number_scan(text, &end);
	enum quantity quantity = unit_of_word(end + strspn(end, " "), scale);

	if (quantity == QUANTITIES)
		return quantity;
	*scale *= end == text ? 1 : factor;
	return isnormal(*scale) ? quantity : QUANTITIES;
}

/* The factor of the SI prefix at *@text, which moves past it; 0 if there is none. */
static double take_prefix(const char **text)
{
	static const struct {
		const char *text;
		double scale;
	} prefixes[] = { { "p", 1e-12 },     { "n", 1e-9 }, { "u", 1e-6 }, { "\u00b5", 1e-6 },
			 { "\u03bc", 1e-6 }, { "m", 1e-3 }, { "c", 1e-2 }, { "h", 1e2 },
			 { "k", 1e3 },	     { "M", 1e6 },  { "G", 1e9 } };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].text);

		if (!strncmp(*text, prefixes[i].text, length) && (*text)[length]) {
			*text += length;
			return prefixes[i].scale;
		}
	}
	return 0;
}

static bool is_known_word(const char *word)
{
	return word_is_among(word, SI_UNITS) || word_is_among(word, OTHER_UNITS);
}

static bool is_prefixed_word(const char *word)
{
	return is_known_word(word) || (take_prefix(&word) && is_known_word(word));
}

/* "nm" is listed for the newton metre. */
static bool is_si_word(const char *word)
{
	return word_is_among(word, SI_UNITS) && strcmp(word, "nm") != 0;
}

static bool is_product_of(const char *text, bool (*is_factor)(const char *word))
{
	char copy[UNIT_MAX_LENGTH + 1], *rest = copy;
	int words = 0;

	if (snprintf(copy, sizeof(copy), "%s", text) > UNIT_MAX_LENGTH)
		return false;
	for (const char *word; (word = strsep(&rest, "/*^-.0123456789 "));) {
		if (*word && !is_factor(word))
			return false;
		words += !!*word;
	}
	return words || !strcmp(text, "-");
}

bool unit_is_known(const char *text)
{
	return is_product_of(text, is_prefixed_word);
}

bool unit_is_si(const char *text)
{
	return is_product_of(text, is_si_word);
}

double unit_ratio(const char *from, const char *to)
{
	const char *from_base = from, *to_base = to;
	double from_scale = take_prefix(&from_base), to_scale = take_prefix(&to_base);

	if (!strcmp(from, to))
		return 1;
	if (strpbrk(from, "23")) /* a prefix would be raised to the power too */
		return 0;
	if (from_scale && !strcmp(from_base, to))
		return from_scale;
	if (to_scale && !strcmp(from, to_base))
		return 1 / to_scale;
	return from_scale && to_scale && !strcmp(from_base, to_base) ? from_scale / to_scale : 0;
}
