// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "energy/heading.h"

#define WORD_SIZE 40

const char *const quantity_names[QUANTITIES] = { "time",    "power",  "voltage",
						 "current", "energy", "charge" };
const char *const quantity_units[QUANTITIES] = { "s", "W", "V", "A", "J", "C" };

/* @list has a space before and after each word. */
static bool is_among(const char *word, const char *list)
{
	char spaced[WORD_SIZE + 2];

	snprintf(spaced, sizeof(spaced), " %s ", word);
	return !strchr(word, ' ') && strcasestr(list, spaced);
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
		{ " min minutes ", QUANTITY_TIME, 60 },
		{ " h hours ", QUANTITY_TIME, 3600 },
		{ " days ", QUANTITY_TIME, 86400 },
		{ " w watt watts ", QUANTITY_POWER, 1 },
		{ " v volt volts ", QUANTITY_VOLTAGE, 1 },
		{ " a amp amps ampere amperes ", QUANTITY_CURRENT, 1 },
		{ " j ws joule joules ", QUANTITY_ENERGY, 1 },
		{ " wh ", QUANTITY_ENERGY, 3600 },
		{ " c as coulomb coulombs ", QUANTITY_CHARGE, 1 },
		{ " ah ", QUANTITY_CHARGE, 3600 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (is_among(word, units[i].words)) {
			*scale = units[i].scale;
			return units[i].quantity;
		}
	}
	return QUANTITIES;
}

static enum quantity prefixed_unit(const char *word, double *scale)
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
	double factor = isalpha((unsigned char)*text) ? 1 : strtod(text, &end);
	enum quantity quantity = prefixed_unit(end + strspn(end, " "), scale);

	if (quantity == QUANTITIES)
		return quantity;
	*scale *= end == text ? 1 : factor;
	return isnormal(*scale) ? quantity : QUANTITIES;
}

/* What the words of a heading have said so far. */
struct reading {
	enum quantity named, measured; /* by a word, and by a unit */
	double scale;
	bool unit_bracketed, unit_last, unknown_bracketed;
	bool principal, aside;
};

static void take_unit(struct reading *reading, const char *word, bool bracketed)
{
	double scale;
	enum quantity quantity = prefixed_unit(word, &scale);

	if (quantity == QUANTITIES || (reading->unit_bracketed && !bracketed)) {
		reading->unknown_bracketed |= bracketed;
		return;
	}
	reading->measured = quantity;
	reading->scale = scale;
	reading->unit_bracketed = bracketed;
	reading->unit_last = true;
}

/* A stem may have a unit joined to either end, as in "mstime" and "currentmA". */
static bool take_stem(struct reading *reading, char *word)
{
	static const struct {
		const char *text;
		enum quantity quantity;
	} stems[] = {
		{ "timestamp", QUANTITY_TIME },	 { "time", QUANTITY_TIME },
		{ "elapsed", QUANTITY_TIME },	 { "voltage", QUANTITY_VOLTAGE },
		{ "current", QUANTITY_CURRENT }, { "power", QUANTITY_POWER },
		{ "energy", QUANTITY_ENERGY },	 { "charge", QUANTITY_CHARGE },
		{ "capacity", QUANTITY_CHARGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		char *at = strcasestr(word, stems[i].text);

		if (!at)
			continue;
		if (reading->named != QUANTITY_TIME)
			reading->named = stems[i].quantity;
		take_unit(reading, at + strlen(stems[i].text), false);
		*at = '\0';
		take_unit(reading, word, false);
		return true;
	}
	return false;
}

static void take_word(struct reading *reading, char *word, bool bracketed, bool first)
{
	static const char *const names[QUANTITIES] = {
		[QUANTITY_TIME] = " ts date unix epoch utc clock zeit ",
		[QUANTITY_POWER] = " pwr pbus watt watts wattage leistung ",
		[QUANTITY_VOLTAGE] = " vbus vin vout vbat volt volts spannung ",
		[QUANTITY_CURRENT] = " ibus iin iout curr amp amps ampere amperes amperage strom ",
		[QUANTITY_ENERGY] = " joule joules ",
		[QUANTITY_CHARGE] = " coulomb coulombs ",
	};
	static const char symbols[QUANTITIES + 1] = "tpui  ";
	const char *symbol = first && !word[1] ? strchr(symbols, tolower((unsigned char)*word)) :
						 NULL;

	reading->unit_last = false;
	if (!bracketed &&
	    is_among(
		    word,
		    " max min peak std limit shunt factor period interval delta dp dn dm cc1 cc2 temp temperature apparent reactive ")) {
		reading->aside = true;
		return;
	}
	reading->principal |= is_among(word, " main total bus vbus ibus unix epoch utc utctime ") ||
			      !strncasecmp(word, "busv", 4);
	if (symbol)
		reading->named = symbol - symbols;
	if (take_stem(reading, word))
		return;
	for (int i = 0; i < QUANTITIES; i++) {
		if (reading->named == QUANTITIES && is_among(word, names[i]))
			reading->named = i;
	}
	take_unit(reading, word, bracketed);
}

static bool is_letter(char c)
{
	return isalnum((unsigned char)c) || c == '%' || c & 0x80;
}

static void take_words(struct reading *reading, const char *text, bool bracketed)
{
	for (bool first = !bracketed; *text;) {
		char word[WORD_SIZE];
		int length = 0;

		while (is_letter(text[length]))
			length++;
		if (!length) {
			bracketed = strchr("([", *text) || (bracketed && !strchr(")]", *text));
			text++;
			continue;
		}
		snprintf(word, sizeof(word), "%.*s", length, text);
		take_word(reading, word, bracketed, first);
		first = false;
		text += length;
	}
}

/* "Accumulated power (mWh)" is an energy, but "Channel A power" is no current. */
static bool unit_counts(const struct reading *reading)
{
	if (reading->measured == QUANTITIES || reading->measured == reading->named)
		return reading->measured != QUANTITIES;
	if (reading->scale == 1 && reading->measured == QUANTITY_CHARGE)
		return false; /* C is more often Celsius */
	if (reading->unit_bracketed)
		return true;
	return reading->unit_last && (reading->named == QUANTITIES || reading->scale != 1);
}

struct heading heading_parse(const char *name, const char *unit)
{
	struct reading reading = { .named = QUANTITIES, .measured = QUANTITIES };
	struct heading heading = {};

	take_words(&reading, name, false);
	take_words(&reading, unit ?: "", true);
	heading.quantity = reading.named;
	if (unit_counts(&reading)) {
		heading.quantity = reading.measured;
		heading.scale = reading.scale;
	} else if (reading.unknown_bracketed && reading.named != QUANTITY_TIME) {
		heading.scale = NAN;
	}
	if (!reading.aside)
		heading.rank = 1 + (heading.quantity == reading.named) + 2 * reading.principal;
	return heading;
}
