// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading, copying and writing back a plant. */
#include <ctype.h>
#include <float.h>
#include <string.h>

#include "model/plant/parser.h"

struct plant *plant_read(const char *path)
{
	size_t size;
	char *text __autofree = file_read(path, PLANT_MAX_SIZE, &size);

	if (!text)
		return NULL;
	if (strlen(text) != size) {
		hrpinn_error_set(
			EINVAL,
			"%s: found a zero byte, as in UTF-16 or a binary file; expected a plant description in UTF-8",
			path);
		return NULL;
	}
	return plant_parse(text, path);
}

#define COPY(array, count) ((count) ? xmemdup(array, (count) * sizeof(*(array))) : NULL)

struct plant *plant_copy(const struct plant *plant)
{
	struct plant *copy = xmemdup(plant, sizeof(*plant));

	copy->state = COPY(plant->state, plant->states);
	copy->input = COPY(plant->input, plant->inputs);
	copy->output = COPY(plant->output, plant->outputs);
	copy->feature = COPY(plant->feature, plant->features);
	copy->residual = COPY(plant->residual, plant->residuals);
	copy->parameter = COPY(plant->parameter, plant->parameters);
	copy->node = COPY(plant->node, plant->nodes);
	copy->text = xstrdup(plant->text);
	return copy;
}

void plant_free(struct plant *plant)
{
	if (!plant)
		return;
	free(plant->state);
	free(plant->input);
	free(plant->output);
	free(plant->feature);
	free(plant->residual);
	free(plant->parameter);
	free(plant->node);
	free(plant->text);
	free(plant);
}

/* A value that is no longer as written. */
struct edit {
	struct plant_span span;
	const char *keyword; /* starts a new line if the span is empty */
	char text[NUMBER_TEXT_SIZE];
};

static void spell_exactly(char *text, double value)
{
	int digits = DBL_DIG;

	do {
		snprintf(text, NUMBER_TEXT_SIZE, "%.*g", digits++, value);
	} while (digits <= DBL_DECIMAL_DIG && strtod(text, NULL) != value);
}

static int list_edits(const struct plant *plant, struct edit *edit)
{
	const double value[SETTINGS] = { plant->step, plant->integrator, plant->substeps,
					 plant->interpolate };
	const char *const *const names[SETTINGS] = {
		[SETTING_INTEGRATOR] = integrator_names, [SETTING_INPUTS] = input_mode_names
	};
	int count = 0;

	for (int i = 0; i < SETTINGS; i++) {
		if (value[i] == plant->written[i].value)
			continue;
		edit[count].span = plant->written[i];
		edit[count].keyword = plant_setting_name(i);
		if (names[i])
			snprintf(edit[count++].text, NUMBER_TEXT_SIZE, "%s",
				 names[i][(int)value[i]]);
		else
			spell_exactly(edit[count++].text, value[i]);
	}
	for (int i = 0; i < plant->parameters; i++) {
		const struct plant_parameter *parameter = &plant->parameter[i];

		if (parameter->value == parameter->written.value)
			continue;
		edit[count].span = parameter->written;
		spell_exactly(edit[count++].text, parameter->value);
	}
	return count;
}

static int last_first(const void *a, const void *b)
{
	const struct edit *x = a, *y = b;

	return (int)y->span.start - (int)x->span.start;
}

char *plant_text(const struct plant *plant)
{
	struct edit *edit __autofree = NEW(struct edit, SETTINGS + plant->parameters);
	int count = list_edits(plant, edit);
	char *text = xstrdup(plant->text);

	qsort(edit, count, sizeof(*edit), last_first);
	for (const struct edit *e = edit; e < edit + count; e++) {
		char *old = text;

		if (e->span.end)
			text = xasprintf("%.*s%s%s%s", (int)e->span.start, old,
					 isalpha((unsigned char)old[e->span.start - 1]) ? " " : "",
					 e->text, old + e->span.end);
		else
			text = xasprintf("%s\n%s %s\n", old, e->keyword, e->text);
		free(old);
	}
	return text;
}
