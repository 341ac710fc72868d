// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading and copying a plant, and setting its parameters. */
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"
#include "model/plant/structure.h"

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
	return plant_parse_file(text, path);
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
	copy->network = COPY(plant->network, plant->networks);
	copy->line = COPY(plant->line, plant->lines);
	copy->array = COPY(plant->array, plant->arrays);
	for (int i = 0; i < plant->arrays; i++)
		copy->array[i].value = COPY(plant->array[i].value, plant->array[i].count);
	copy->source = COPY(plant->source, plant->sources);
	for (int i = 0; i < plant->sources; i++)
		copy->source[i].pattern = xstrdup(plant->source[i].pattern);
	copy->file = COPY(plant->file, plant->files);
	for (int i = 0; i < plant->files; i++)
		copy->file[i] = xstrdup(plant->file[i]);
	copy->text = plant->text ? xstrdup(plant->text) : NULL;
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
	free(plant->network);
	free(plant->line);
	for (int i = 0; i < plant->arrays; i++)
		free(plant->array[i].value);
	free(plant->array);
	for (int i = 0; i < plant->sources; i++)
		free(plant->source[i].pattern);
	free(plant->source);
	for (int i = 0; i < plant->files; i++)
		free(plant->file[i]);
	free(plant->file);
	free(plant->text);
	free(plant);
}

int plant_find_parameter(const struct plant *plant, const char *name)
{
	const char **names __autofree = NEW(const char *, plant->parameters);
	char *flat __autofree = xstrdup(name), *end = flat;

	for (const char *at = name; *at; at++)
		if (*at != ']' && *at != ' ')
			*end++ = (char)(*at == '[' || *at == ',' ? '_' : *at);
	*end = '\0';
	for (int i = 0; i < plant->parameters; i++) {
		names[i] = plant->parameter[i].name;
		if (!strcmp(names[i], flat))
			return i;
	}
	if (!plant->parameters)
		return fail(ENOENT, "'%s' is no parameter; the plant has none", name);
	return fail(ENOENT, "'%s' is no parameter; the nearest is '%s'", name,
		    nearest_name(flat, names, plant->parameters));
}

int plant_set_parameter(struct plant *plant, int index, double value)
{
	struct plant_parameter *parameter = &plant->parameter[index];
	double old = parameter->value, least, most;

	if (!isfinite(value))
		return fail(EDOM, "found %g for %s, expected a finite number", value,
			    parameter->name);
	if (value < parameter->low || value > parameter->high)
		return fail(ERANGE, "%s = %g is outside its bounds, [%g, %g]", parameter->name,
			    value, parameter->low, parameter->high);
	parameter->value = value;
	/* The delay lines allow for any value of the others. */
	if (!plant->lines || parameter->trainable || parameter->tunable ||
	    plant_find_lines(plant, &least, &most) < 0)
		return 0;
	parameter->value = old;
	plant_find_lines(plant, &least, &most);
	return fail(ERANGE, "%s = %g makes a delay negative, or longer than %d steps",
		    parameter->name, value, PLANT_MAX_DELAY);
}
