// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/heading.h"

static bool is_letter(char c)
{
	return isalnum((unsigned char)c) || c & 0x80;
}

/* A capital starts a word after two small letters and before two more: not in "mAh" or "TimeUS". */
static int word_length(const char *text)
{
	const unsigned char *letter = (const unsigned char *)text;
	int length = 0;

	for (; is_letter(text[length]); length++) {
		if (length > 1 && islower(letter[length - 1]) && isupper(letter[length]) &&
		    islower(letter[length + 1]) && islower(letter[length + 2]))
			break;
	}
	return length;
}

/* "milli Amp hours" is one unit, but "channel A s" names a channel. */
static bool joins(struct word *last, const struct word *next)
{
	char joined[sizeof(last->text)];
	double scale = 0;

	if (last->bracketed != next->bracketed ||
	    snprintf(joined, sizeof(joined), "%s%s", last->text, next->text) >=
		    (int)sizeof(joined) ||
	    unit_of_word(joined, &scale) == QUANTITIES)
		return false;
	if (!word_is_among(last->text, " kilo milli micro nano ") &&
	    !(last->bracketed && word_is_among(last->text, " m u k ") &&
	      unit_of_word(next->text, &scale) != QUANTITY_TIME) &&
	    (unit_of_word(last->text, &scale) == QUANTITIES ||
	     unit_of_word(next->text, &scale) != QUANTITY_TIME ||
	     (!next->bracketed && strlen(joined) == 2 && scale == 1)))
		return false;
	memcpy(last->text, joined, sizeof(joined));
	return true;
}

/* Gives the new count. */
static int add_words(struct word *words, int count, const char *text, bool bracketed)
{
	while (*text && count < HEADING_MAX_WORDS) {
		struct word *word = &words[count];
		int length = word_length(text) ?: bracketed && strchr("%/", *text);

		if (!strncmp(text, "\u00b7", 2)) {
			text += 2;
			continue;
		}
		if (!length) {
			bracketed = strchr("([", *text) || (bracketed && !strchr(")]", *text));
			text++;
			continue;
		}
		if (memmem(text, length, "\u00b7", 2))
			length = (int)(strstr(text, "\u00b7") - text);
		snprintf(word->text, sizeof(word->text), "%.*s", length, text);
		word->bracketed = bracketed;
		if (!count || !joins(word - 1, word))
			count++;
		text += length;
	}
	return count;
}

void heading_words(struct words *words, const char *name, const char *unit)
{
	int named = add_words(words->word, 0, name ?: "", false);

	words->count = add_words(words->word, named, unit ?: "", true);
}

static bool is_time_unit(const char *word, double *seconds)
{
	double scale;

	if (unit_of_word(word, &scale) != QUANTITY_TIME)
		return false;
	*seconds = scale;
	return true;
}

/* Words that go with a time's name and change nothing. */
static bool is_qualifier(const char *word)
{
	return !*word ||
	       word_is_among(word, " test total rel relative abs absolute run up wall sys "
				   "system local sample log sim simulation real date unix "
				   "epoch utc in since start boot stamp ");
}

/* A stem may have a unit or a qualifier joined to either end, as in "mstime" and "TimeUS". */
static enum time_claim word_time(const char *word, double *seconds)
{
	static const char *const stems[] = { "timestamp", "time", "elapsed", "zeit" };

	if (word_is_among(word,
			  " stamp ts date datum unix epoch utc clock zeitstempel uhrzeit tiempo "
			  "tijd tid czas 时间 時間 время "))
		return word_is_among(word, " ts tid ") ? TIME_POSSIBLE : TIME_CERTAIN;
	if (word_is_among(word, " temps tempo tick ticks "))
		return TIME_POSSIBLE;
	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		const char *at = strcasestr(word, stems[i]), *after;
		char before[sizeof(struct word)];
		bool plain;

		if (!at)
			continue;
		snprintf(before, sizeof(before), "%.*s", (int)(at - word), word);
		after = at + strlen(stems[i]);
		/* "times" is a plural, whatever the unit. */
		plain = !strcmp(after, "s") || is_qualifier(after) || is_time_unit(after, seconds);
		plain &= is_qualifier(before) || is_time_unit(before, seconds);
		return plain ? TIME_CERTAIN : TIME_POSSIBLE;
	}
	return TIME_NONE;
}

enum time_claim heading_time(const char *name, const char *unit, double *seconds)
{
	bool other = false, foreign = false, spelled_out = false;
	enum time_claim claim = TIME_NONE;
	struct words words;

	*seconds = 0;
	heading_words(&words, name, unit);
	for (int i = 0; i < words.count; i++) {
		const struct word *word = &words.word[i];
		enum time_claim said = word->bracketed ? TIME_NONE : word_time(word->text, seconds);

		claim = MAX(claim, said);
		if (said || is_qualifier(word->text) || (!i && !strcasecmp(word->text, "t")))
			continue;
		if ((i || word->bracketed || word->text[1]) && is_time_unit(word->text, seconds))
			spelled_out |= word->bracketed || strlen(word->text) > 1;
		else if (word->bracketed)
			foreign |= *word->text == '/' || unit_is_known(word->text);
		else
			other = true;
	}
	if (!words.count || (foreign && claim != TIME_CERTAIN))
		return TIME_NONE;
	if (claim)
		return other ? TIME_POSSIBLE : claim;
	if (!strcasecmp(words.word[0].text, "t") && !other)
		return *seconds || *words.word[0].text == 't' ? TIME_CERTAIN : TIME_POSSIBLE;
	/* "speed m/s" is no time, and "min" is more often a minimum. */
	if (spelled_out && !strchr(name ?: "", '/'))
		return other || *seconds > 1 ? TIME_POSSIBLE : TIME_CERTAIN;
	return words.count == 1 && !strcmp(words.word[0].text, "s") ? TIME_POSSIBLE : TIME_NONE;
}

bool heading_counts_rows(const char *name)
{
	struct words words;

	heading_words(&words, name, NULL);
	for (int i = 0; i < words.count; i++) {
		if (word_is_among(
			    words.word[i].text,
			    " i k n no nr num number id idx index row line record sample samples "
			    "seq sequence count counter frame point scan step iteration unnamed "))
			return true;
	}
	return !words.count;
}

double heading_interval(const char *name, double value)
{
	char joined[64] = "";
	struct words words;
	double unit = 1;

	heading_words(&words, name, NULL);
	for (int i = 0; i < words.count; i++) {
		const char *word = words.word[i].text;

		if (!i || !(is_time_unit(word, &unit) || !strcasecmp(word, "hz")))
			strncat(joined, word, sizeof(joined) - strlen(joined) - 1);
	}
	if (!(value > 0))
		return 0;
	if (word_is_among(joined, " fs samplerate samplingrate samplingfrequency "))
		return 1 / value;
	if (word_is_among(joined, " ts dt deltat deltax increment xincrement sampleinterval "
				  "samplinginterval sampleperiod samplingperiod samplingtime "))
		return value * unit;
	return 0;
}
