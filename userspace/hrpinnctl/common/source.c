// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/common/source.h"

const char *const source_backends[] = { "kernel", "user", "reference", NULL };
const char *const source_engines[] = { "kernel", "user", NULL };

/* What --set gave. The names point into @text. */
struct settings {
	char *text;
	const char **name;
	double *value;
	unsigned int count;
};

static void settings_release(struct settings *settings)
{
	free(settings->text);
	free(settings->name);
	free(settings->value);
}

#define __release_settings __attribute__((cleanup(settings_release)))

static void parse_settings(struct settings *settings, const char *option,
			   const struct strings *lists)
{
	char *rest;

	for (int i = 0; i < lists->count; i++) {
		char *shorter __autofree = settings->text;

		settings->text = xasprintf("%s%s%s", shorter ?: "", i ? "," : "", lists->value[i]);
	}
	rest = settings->text;
	settings->name = NEW(const char *, strlen(rest ?: "") + 1);
	settings->value = NEW(double, strlen(rest ?: "") + 1);
	for (char *item; (item = strsep(&rest, ",")); settings->count++) {
		char *equals = strchr(item, '=');

		if (!equals || !parse_number(equals + 1, &settings->value[settings->count]))
			cli_usage_error("%s: found \"%s\", expected NAME=NUMBER", option, item);
		*equals = 0;
		if (name_index(cli_signal_name(item), settings->name) >= 0)
			cli_usage_error("%s: found %s twice", option, item);
		settings->name[settings->count] = item;
	}
}

static struct hrpinn_runner *explained(struct hrpinn_runner *runner,
				       const struct source_options *options)
{
	struct hrpinn_model_info info;

	if (!runner && errno == ENODEV && !options->kernel_only)
		hrpinn_error_set(ENODEV, "%s, or step in-process with \"--backend user\"",
				 hrpinn_error());
	if (!runner || !hrpinn_runner_model(runner))
		return runner;
	hrpinn_model_info(hrpinn_runner_model(runner), &info);
	if (info.untrained)
		cli_note("%s has no trained network, so its residual is taken as zero",
			 info.origin);
	return runner;
}

struct hrpinn_runner *source_open(const char *source, const struct source_options *options)
{
	struct settings settings __release_settings = {};
	struct hrpinn_runner *runner;

	parse_settings(&settings, "--set", &options->settings);
	runner = explained(hrpinn_runner_open(source, &options->runner), options);
	if (!runner || !settings.count ||
	    !hrpinn_runner_set(runner, settings.name, settings.value, settings.count))
		return runner;
	hrpinn_runner_close(runner);
	hrpinn_error_prefix("--set");
	return NULL;
}

static bool has_parameter(const struct hrpinn_model *model, const char *name)
{
	uint32_t count;
	struct hrpinn_variable *parameter __autofree =
		hrpinn_model_variables(model, HRPINN_PARAMETERS, &count);

	while (count--)
		if (!strcmp(parameter[count].name, name))
			return true;
	return false;
}

int source_set(struct hrpinn_model *const *models, int count, const char *option,
	       const struct strings *lists)
{
	struct settings settings __release_settings = {};

	parse_settings(&settings, option, lists);
	for (unsigned int i = 0; i < settings.count; i++) {
		struct hrpinn_model *owner = NULL;

		for (int k = 0; k < count; k++) {
			if (!has_parameter(models[k], settings.name[i]))
				continue;
			if (owner)
				return fail(EINVAL,
					    "%s: two of the files have a parameter %s; rename one",
					    option, settings.name[i]);
			owner = models[k];
		}
		if (hrpinn_model_set(owner ?: models[0], settings.name[i], settings.value[i]))
			return fail_in(-EINVAL, "%s", option);
	}
	return 0;
}

struct hrpinn_model *source_read(const char *path, const struct source_options *options)
{
	struct hrpinn_model *model = hrpinn_model_read(path);

	if (!model || !source_set(&model, 1, "--set", &options->settings))
		return model;
	hrpinn_model_free(model);
	return NULL;
}

struct hrpinn_runner *source_create(const struct hrpinn_model *model,
				    const struct source_options *options)
{
	return model ? explained(hrpinn_runner_create(model, &options->runner), options) : NULL;
}

int source_need_states(const struct hrpinn_runner *runner)
{
	if (hrpinn_runner_info(runner)->step > 0)
		return 0;
	return fail(EINVAL,
		    "%s is a bare network, with no plant to step; \"hrpinnctl eval\" evaluates it",
		    hrpinn_runner_origin(runner));
}

void source_note_range(const struct hrpinn_runner *runner)
{
	cli_note(
		"%s: the network left the range that it was trained on, which \"hrpinnctl info\" shows",
		hrpinn_runner_origin(runner));
}
