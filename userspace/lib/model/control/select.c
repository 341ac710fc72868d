// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <string.h>

#include "model/control/select.h"
#include "support/entry.h"

#define LARGEST_FIGURE 1e30
#define LEAST_FIGURE 1e-30

int need_described_plant(const struct hrpinn_model *model)
{
	const struct plant *plant = model->model->plant;

	if (!plant || !plant->states)
		return fail(EINVAL, "%s has no states; expected a model with a plant",
			    model->origin);
	if (!plant->text)
		return fail(EINVAL, "%s is derived from a model; expected the model itself",
			    model->origin);
	return 0;
}

int find_signal(const struct plant_signal *signal, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (!strcmp(signal[i].name, name))
			return i;
	return -1;
}

int find_measurable(const struct plant *plant, const char *name)
{
	int output = find_signal(plant->output, plant->outputs, name);

	return output < 0 ? find_signal(plant->state, plant->states, name) : plant->states + output;
}

int selection_place(const struct selection *selection, int index)
{
	for (int k = 0; k < selection->count; k++)
		if (selection->index[k] == index)
			return k;
	return -1;
}

int check_figure(const char *what, const char *name, double value, bool may_be_zero)
{
	if ((value >= LEAST_FIGURE && value <= LARGEST_FIGURE) || (value == 0 && may_be_zero))
		return 0;
	if (isnan(value))
		return fail(EINVAL, "the %s of %s is not given", what, name);
	return fail(EINVAL, "the %s of %s is %g; expected %sfrom %g to %g", what, name, value,
		    may_be_zero ? "0, or " : "", LEAST_FIGURE, LARGEST_FIGURE);
}

static int list_candidates(const struct plant *plant, enum hrpinn_selection among,
			   const char **name)
{
	int count = 0;

	if (among == HRPINN_SELECT_MEASURED)
		for (; count < plant->states + plant->outputs; count++)
			name[count] = measurable(plant, count)->name;
	else if (among == HRPINN_SELECT_INPUTS)
		for (; count < plant->inputs; count++)
			name[count] = plant->input[count].name;
	else
		for (; count < plant->parameters; count++)
			name[count] = plant->parameter[count].name;
	return count;
}

static bool is_element_of(const char *name, const char *vector)
{
	size_t length = strlen(vector);

	return !strncmp(name, vector, length) && name[length] == '_' &&
	       isdigit((unsigned char)name[length + 1]) &&
	       !name[length + strspn(name + length, "_0123456789")];
}

static int add_named(const char *word, const char *const *name, int count, const char *kind,
		     struct selection *selection)
{
	int exact = name_index(word, name), before = selection->count;

	for (int i = 0; i < count; i++) {
		if (exact >= 0 ? i != exact : !is_element_of(name[i], word))
			continue;
		if (selection_place(selection, i) >= 0)
			return fail(EINVAL, "%s is given twice", name[i]);
		selection->index[selection->count++] = i;
	}
	if (selection->count > before)
		return 0;
	if (!count)
		return fail(ENOENT, "no %s \"%s\"; the model has none", kind, word);
	return fail(ENOENT, "no %s \"%s\"; the nearest is \"%s\"", kind, word,
		    nearest_name(word, name, count));
}

/* Drops spaces, and spells p[0] as p_0. */
static void normalise(char *text)
{
	char *to = text;

	for (; *text; text++)
		if (*text != ' ' && *text != ']')
			*to++ = *text == '[' ? '_' : *text;
	*to = '\0';
}

int select_names(const struct plant *plant, enum hrpinn_selection among, const char *names,
		 struct selection *selection)
{
	static const char *const kinds[] = { "state or output", "input", "parameter" };
	const char *name[PLANT_MAX_PARAMETERS + 1] = {};
	char *copy __autofree = names ? xstrdup(names) : NULL, *rest = copy;
	int count = list_candidates(plant, among, name), ret = 0;

	selection->count = 0;
	if (!names) {
		int first = among == HRPINN_SELECT_MEASURED && plant->outputs ? plant->states : 0;

		for (int i = first; i < count && among != HRPINN_SELECT_PARAMETERS; i++)
			selection->index[selection->count++] = i;
		return 0;
	}
	normalise(copy);
	for (const char *word; !ret && *names && (word = strsep(&rest, ","));)
		ret = add_named(word, name, count, kinds[among], selection);
	return ret;
}

struct hrpinn_variable *hrpinn_model_select(const struct hrpinn_model *model,
					    enum hrpinn_selection among, const char *names,
					    uint32_t *count)
{
	static const enum hrpinn_variable_kind kinds[] = { HRPINN_STATES, HRPINN_INPUTS,
							   HRPINN_PARAMETERS };
	struct hrpinn_variable *first __autofree = NULL, *outputs __autofree = NULL, *chosen;
	struct selection selection;
	uint32_t firsts, rest;

	LIBRARY_ENTRY(NULL);
	if (among >= ARRAY_SIZE(kinds)) {
		hrpinn_error_set(EINVAL, "there is no selection number %d", among);
		return NULL;
	}
	if (need_described_plant(model) ||
	    select_names(model->model->plant, among, names, &selection))
		return NULL;
	first = hrpinn_model_variables(model, kinds[among], &firsts);
	outputs = hrpinn_model_variables(model, HRPINN_OUTPUTS, &rest);
	if (!first || !outputs)
		return NULL;
	chosen = NEW(struct hrpinn_variable, selection.count + 1);
	for (int k = 0; k < selection.count; k++) {
		uint32_t i = selection.index[k];

		chosen[k] = i < firsts ? first[i] : outputs[i - firsts];
	}
	*count = selection.count;
	return chosen;
}
