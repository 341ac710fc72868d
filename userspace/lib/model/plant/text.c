// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writing a plant back: its text as it was, but for the values that have changed. */
#include <ctype.h>
#include <string.h>

#include "model/plant/parser.h"

char *source_pattern(struct value shape)
{
	char *pattern = NEW(char, 8 * (size_t)value_size(shape) + 8), *end = pattern;
	int brackets = (int)shape.rank - RANK_NUMBER;

	end = mempcpy(end, "[[?" + 2 - brackets, brackets + 1);
	for (int i = 1; i < value_size(shape); i++)
		end = stpcpy(end,
			     shape.rank == RANK_MATRIX && i % shape.columns == 0 ? "], [?" : ", ?");
	memset(end, ']', brackets);
	return pattern;
}

/* @text replaces the span, or makes a last line if @end is 0. */
struct edit {
	size_t start, end;
	char *text;
};

static char *spell_setting(const struct plant *plant, enum plant_setting setting, double value)
{
	const char *const *const names[SETTINGS] = {
		[SETTING_INTEGRATOR] = integrator_names, [SETTING_INPUTS] = input_mode_names
	};
	const struct number_text number = number_text(value);
	const char *text = names[setting] ? names[setting][(int)value] : number.text;

	if (plant->written[setting].end)
		return xstrdup(text);
	return xasprintf("\n%s %s\n", plant_setting_name(setting), text);
}

static double source_number(const struct plant *plant, const struct plant_source *source, int i)
{
	return source->delays ? plant->input[source->first + i].delay :
				plant->parameter[source->first + i].value;
}

static char *spell_source(const struct plant *plant, const struct plant_source *source)
{
	char *text =
		NEW(char, strlen(source->pattern) + (size_t)source->count * NUMBER_TEXT_SIZE + 1);
	char *end = text;
	int i = 0;

	for (const char *at = source->pattern; *at; at++) {
		if (*at == '?')
			end = format_double(end, source_number(plant, source, i++));
		else
			*end++ = *at;
	}
	*end = '\0';
	return text;
}

static bool has_changed(const struct plant *plant, const struct plant_source *source)
{
	for (int i = 0; !source->delays && i < source->count; i++)
		if (source_number(plant, source, i) != plant->parameter[source->first + i].written)
			return true;
	return source->stale;
}

static int list_edits(const struct plant *plant, struct edit *edit)
{
	const double value[SETTINGS] = { plant->step, plant->integrator, plant->substeps,
					 plant->interpolate };
	size_t length = strlen(plant->text);
	int count = 0;

	for (int i = 0; i < SETTINGS; i++) {
		const struct plant_span *span = &plant->written[i];

		if (value[i] != span->value)
			edit[count++] = (struct edit){ span->end ? span->start : length + 1 + i,
						       span->end,
						       spell_setting(plant, i, value[i]) };
	}
	for (int i = 0; i < plant->sources; i++) {
		const struct plant_source *source = &plant->source[i];

		if (has_changed(plant, source))
			edit[count++] = (struct edit){ source->start, source->end,
						       spell_source(plant, source) };
	}
	return count;
}

static int by_place(const void *a, const void *b)
{
	const struct edit *x = a, *y = b;

	return (int)x->start - (int)y->start;
}

char *plant_text(const struct plant *plant)
{
	struct edit *edit __autofree = NEW(struct edit, SETTINGS + plant->sources);
	size_t length = strlen(plant->text), size = length + 1, done = 0;
	int count = list_edits(plant, edit);
	char *text, *end;

	qsort(edit, count, sizeof(*edit), by_place);
	for (int i = 0; i < count; i++)
		size += strlen(edit[i].text) + 1;
	end = text = NEW(char, size);
	for (const struct edit *e = edit; e < edit + count; e++) {
		end = mempcpy(end, plant->text + done, MIN(e->start, length) - done);
		if (e->end && isalpha((unsigned char)end[-1]) && *e->text != ' ')
			*end++ = ' ';
		end = stpcpy(end, e->text);
		done = e->end ?: length;
		free(e->text);
	}
	memcpy(end, plant->text + done, length - done);
	return text;
}

struct plant *plant_delay_input(const struct plant *plant, int input, double seconds)
{
	struct plant *copy, *delayed;
	char *text __autofree = NULL;

	if (!(seconds >= 0 && seconds <= PLANT_MAX_DELAY * plant->step)) {
		hrpinn_error_set(EINVAL,
				 "found a delay of %g s for %s, expected 0 to %d steps of %g s",
				 seconds, plant->input[input].name, PLANT_MAX_DELAY, plant->step);
		return NULL;
	}
	copy = plant_copy(plant);
	copy->input[input].delay = seconds;
	for (int i = 0; i < copy->sources; i++) {
		struct plant_source *source = &copy->source[i];

		source->stale |= source->delays && input >= source->first &&
				 input < source->first + source->count &&
				 seconds != plant->input[input].delay;
	}
	text = plant_text(copy);
	plant_free(copy);
	delayed = plant_parse(text, "the delayed plant");
	if (delayed && plant->untrained)
		plant_drop_residual(delayed);
	return delayed;
}
