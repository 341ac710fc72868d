// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "energy/heading.h"
#include "support/table/heading.h"

/* What the words of a heading have said so far. */
struct reading {
	enum quantity named, measured; /* by a word, and by a unit */
	double scale;
	bool unit_bracketed, unit_last, unknown_bracketed;
	bool principal, aside;
	bool qualified; /* a strange word follows the quantity's, as in "power_mode" */
};

/* Words after a quantity's that leave it what it is. Most of the short ones name a channel. */
static bool is_harmless(const char *word)
{
	return strlen(word) < 2 || strpbrk(word, "0123456789") ||
	       word_is_among(word,
			     " avg average mean rms now inst total sum main bus in out input "
			     "output load draw usage used consumption consumed measured reading "
			     "value active real dc usb supply board cpu gpu soc ch channel ");
}

static void take_unit(struct reading *reading, const char *word, bool bracketed)
{
	double scale;
	enum quantity quantity = unit_of_word(word, &scale);

	reading->aside |= *word == '/'; /* as in W/m2 */
	if (quantity == QUANTITIES || (reading->unit_bracketed && !bracketed)) {
		reading->unknown_bracketed |= bracketed;
		return;
	}
	reading->measured = quantity;
	reading->scale = scale;
	reading->unit_bracketed = bracketed;
	reading->unit_last = true;
}

/* A stem may have a unit joined to either end, as in "mwpower" and "currentmA". */
static bool take_stem(struct reading *reading, char *word)
{
	static const struct {
		const char *text;
		enum quantity quantity;
	} stems[] = {
		{ "voltage", QUANTITY_VOLTAGE }, { "current", QUANTITY_CURRENT },
		{ "power", QUANTITY_POWER },	 { "energy", QUANTITY_ENERGY },
		{ "charge", QUANTITY_CHARGE },	 { "capacity", QUANTITY_CHARGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		char *at = strcasestr(word, stems[i].text);

		if (!at)
			continue;
		reading->named = stems[i].quantity;
		reading->qualified = !is_harmless(at + strlen(stems[i].text));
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
		[QUANTITY_POWER] = " pwr pbus watt watts wattage leistung ",
		[QUANTITY_VOLTAGE] = " vbus vin vout vbat volt volts spannung ",
		[QUANTITY_CURRENT] = " ibus iin iout curr amp amps ampere amperes amperage strom ",
		[QUANTITY_ENERGY] = " joule joules ",
		[QUANTITY_CHARGE] = " coulomb coulombs ",
	};
	static const char symbols[QUANTITIES + 1] = " pui  ";
	const char *symbol = first && !word[1] ? strchr(symbols, tolower((unsigned char)*word)) :
						 NULL;

	reading->unit_last = false;
	if (!bracketed &&
	    word_is_among(
		    word,
		    " max min peak std limit shunt factor period interval delta dp dn dm cc1 cc2 temp temperature apparent reactive mode state status setpoint set ")) {
		reading->aside = true;
		return;
	}
	reading->principal |= word_is_among(word, " main total bus vbus ibus ") ||
			      !strncasecmp(word, "busv", 4);
	if (symbol)
		reading->named = symbol - symbols;
	if (take_stem(reading, word))
		return;
	reading->qualified |= reading->named != QUANTITIES && !bracketed && !is_harmless(word);
	for (int i = QUANTITY_POWER; i < QUANTITIES; i++) {
		if (reading->named == QUANTITIES && word_is_among(word, names[i]))
			reading->named = i;
	}
	take_unit(reading, word, bracketed);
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
	struct words words;

	if (heading_time(name, unit, &heading.scale))
		return (struct heading){ .quantity = QUANTITY_TIME };
	heading_words(&words, name, unit);
	for (int i = 0; i < words.count; i++)
		take_word(&reading, words.word[i].text, words.word[i].bracketed,
			  !i && !words.word[i].bracketed);
	heading.quantity = reading.named;
	if (unit_counts(&reading)) {
		heading.quantity = reading.measured;
		heading.scale = reading.scale;
	} else if (reading.unknown_bracketed) {
		heading.scale = NAN;
	}
	if (!reading.aside && (!reading.qualified || heading.scale))
		heading.rank = 1 + (heading.quantity == reading.named) + 2 * reading.principal;
	return heading;
}
