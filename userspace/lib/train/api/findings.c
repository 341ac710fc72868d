// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "train/api/findings.h"

#define LISTED 8 /* names in a note */

enum flaw {
	UNDETERMINED,
	AT_BOUND,
	ABSORBED,
	TIED, /* and up: to the group of that number */
};

static bool has_flaw(const struct uncertainty *u, int flaw)
{
	if (flaw >= TIED)
		return u->tie && u->group == flaw - TIED;
	return flaw == UNDETERMINED ? u->undetermined && !u->absorbed :
	       flaw == AT_BOUND	    ? u->at_bound :
				      u->absorbed;
}

/* The names of the trainable parameters with @flaw. */
static json_t *names_with(const struct plant *plant, const struct uncertainty *u, int flaw,
			  bool untied)
{
	json_t *names = json_array();

	for (int i = 0; u && i < plant->parameters; i++) {
		if (!plant->parameter[i].trainable)
			continue;
		if (has_flaw(u, flaw) && !(untied && u->tie))
			json_array_append_new(names, json_string(plant->parameter[i].name));
		u++;
	}
	return names;
}

static void add_unless_empty(json_t *report, const char *key, json_t *list)
{
	if (json_array_size(list))
		json_object_set(report, key, list);
	json_decref(list);
}

static void add_parameters(json_t *report, const struct plant *plant, const struct uncertainty *u)
{
	json_t *values = json_object(), *errors = json_object(), *ties = json_array();

	for (int i = 0, k = 0; i < plant->parameters; i++) {
		const struct plant_parameter *p = &plant->parameter[i];

		if (!p->trainable)
			continue;
		json_object_set_new(values, p->name, json_finite(p->value));
		json_object_set_new(errors, p->name, json_finite(u ? u[k].standard_error : NAN));
		if (u && has_flaw(&u[k], TIED + k))
			json_array_append_new(ties, names_with(plant, u, TIED + k, false));
		k++;
	}
	json_object_set_new(report, "parameters", values);
	json_object_set_new(report, "standard_errors", errors);
	add_unless_empty(report, "undetermined", names_with(plant, u, UNDETERMINED, false));
	add_unless_empty(report, "tied", ties);
	add_unless_empty(report, "at_bound", names_with(plant, u, AT_BOUND, false));
	add_unless_empty(report, "absorbed_by_network", names_with(plant, u, ABSORBED, false));
}

static json_t *list_glitches(const struct plant *plant, const struct dataset *data,
			     const struct train_report *result)
{
	json_t *list = json_array();

	for (int set = 0; set < 2; set++) {
		for (size_t k = 0; k < result->glitches[set].count; k++) {
			const struct glitch *g = &result->glitches[set].glitch[k];
			const struct take *take = g->take;
			size_t line = take->line ? take->line[g->sample] : 0;

			json_array_append_new(
				list,
				json_pack("{sososo ss soso}", "file", json_name(take->source),
					  "line",
					  line ? json_integer((json_int_t)line) : json_null(), "t",
					  json_finite(take->time + (double)g->sample * plant->step),
					  "signal",
					  plant_signal(plant, data->signal[g->channel])->name,
					  "measured", json_finite(g->measured), "expected",
					  json_finite(g->expected)));
		}
	}
	return list;
}

json_t *findings_report(const struct model *model, const struct dataset *data,
			const struct train_report *result)
{
	const struct plant *plant = model->plant;
	json_t *measured = json_array(), *report;
	char network[128] = "none";

	if (model->net)
		net_describe(model->net, network, sizeof(network));
	for (int c = 0; c < data->channels; c++)
		json_array_append_new(measured,
				      json_string(plant_signal(plant, data->signal[c])->name));
	report = json_pack("{ss so sI sI si sb ss}", "network", network, "measured", measured,
			   "samples", (json_int_t)dataset_samples(data), "window",
			   (json_int_t)result->window, "iterations", result->iterations,
			   "interrupted", result->stopped, "start",
			   origin_describe(data->trajectory, plant->states, result->estimated));
	add_parameters(report, plant, result->uncertainty);
	add_unless_empty(report, "glitches", list_glitches(plant, data, result));
	json_object_set_new(report, "relative_window_error",
			    json_pack("{sososo}", "training", json_finite(result->training),
				      "validation", json_finite(result->validation),
				      "physics_alone", json_finite(result->physics)));
	return report;
}

/* Notes @before, @names as in "a, b and c", and @after, if there are any. Frees @names. */
static void note_names(const struct hrpinn_progress *progress, const char *before, json_t *names,
		       const char *after)
{
	size_t count = json_array_size(names), shown = count > LISTED ? LISTED - 1 : count, at = 0;
	char list[LISTED * (HRPINN_SIGNAL_NAME_SIZE + 8) + 32];

	for (size_t k = 0; k < shown; k++)
		at += snprintf(list + at, sizeof(list) - at, "%s%s",
			       !k	      ? "" :
			       k + 1 == count ? " and " :
						", ",
			       json_string_value(json_array_get(names, k)));
	if (shown < count)
		snprintf(list + at, sizeof(list) - at, " and %zu more", count - shown);
	if (count)
		progress_note(progress, "%s%s%s", before, list, after);
	json_decref(names);
}

static void note_parameters(const struct plant *plant, const struct uncertainty *u,
			    const struct hrpinn_progress *progress)
{
	static const char *const words[][2] = {
		[TIE_CORRELATED] = { "the data hardly tell apart ",
				     ": one can make up for a change of another" },
		[TIE_RATIOS] = { "only the ratios of ",
				 " are determined, not their values; fix one of them" },
		[TIE_COMBINATION] = { "only a combination of ",
				      " is determined, not their values; fix some of them" },
	};

	for (int i = 0, k = 0; i < plant->parameters; i++) {
		if (!plant->parameter[i].trainable)
			continue;
		if (has_flaw(&u[k], TIED + k))
			note_names(progress, words[u[k].tie][0],
				   names_with(plant, u, TIED + k, false), words[u[k].tie][1]);
		k++;
	}
	note_names(progress, "the data do not determine ", names_with(plant, u, UNDETERMINED, true),
		   "");
	note_names(progress, "a bound holds ", names_with(plant, u, AT_BOUND, false), "");
	note_names(progress, "the network can absorb any change of ",
		   names_with(plant, u, ABSORBED, false),
		   ", so only the sum of physics and residual is determined there");
}

void findings_note(const struct model *model, const struct dataset *data,
		   const struct hrpinn_train_options *options, const struct train_report *result,
		   const struct hrpinn_progress *progress)
{
	size_t glitches = result->glitches[0].count + result->glitches[1].count;
	const struct plant *plant = model->plant;
	bool stated = false;

	for (int i = 0; i < plant->states; i++)
		stated |= plant->state[i].start_declared ||
			  (options->state && !isnan(options->state[i]));
	if (stated && !result->assumption.stated && options->start == HRPINN_START_AUTO &&
	    !data->trajectory->resumed)
		progress_note(
			progress,
			"the data contradict the stated starting values, so those were estimated");
	if (result->midway)
		progress_note(progress,
			      "inputs are taken to change halfway between rows, which fits better");
	if (glitches)
		progress_note(progress, "left out %zu %s", glitches,
			      glitches > 1 ? "glitches" : "glitch");
	if (result->idle)
		progress_note(
			progress,
			"no network did better than the physics alone, so the residual is zero");
	if (result->window == 1 && !options->window)
		progress_note(
			progress,
			"fitted to one-step errors, which find the residual itself; for accurate long runs use \"integrator rk4\", or a window");
	if (result->uncertainty)
		note_parameters(plant, result->uncertainty, progress);
}
