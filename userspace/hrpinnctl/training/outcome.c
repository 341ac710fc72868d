// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "hrpinnctl/training/outcome.h"
#include "support/host/host.h"

#define LINE_NS 5000000000ULL /* between lines of progress in a log */
#define SHOWN_ROWS 10

static bool show_progress(void *context, double fraction, const char *text)
{
	uint64_t now_ns = host_clock_ns(CLOCK_MONOTONIC);
	static uint64_t due_ns;

	if (now_ns >= due_ns) {
		if (due_ns && !isatty(STDERR_FILENO))
			cli_note("%s", text);
		due_ns = now_ns + LINE_NS;
	}
	return cli_reporter.report(context, fraction, text);
}

static void show_note(void *context, const char *text)
{
	cli_reporter.note(context, text);
}

const struct hrpinn_progress outcome_reporter = { show_progress, show_note, NULL };

int outcome_check_usage(int ret)
{
	cli_progress_end();
	if (ret == -EDOM)
		cli_usage_error("%s", hrpinn_error());
	return ret;
}

void outcome_shorten(json_t *report, const char *key)
{
	json_t *list = json_object_get(report, key);

	if (json_array_size(list) > SHOWN_ROWS)
		cli_note("%s: showing the first %d of %zu; --json has all", key, SHOWN_ROWS,
			 json_array_size(list));
	while (json_array_size(list) > SHOWN_ROWS)
		json_array_remove(list, json_array_size(list) - 1);
}

/* A value is shown to the second digit of its standard error. */
static json_t *spell_estimate(double value, const json_t *standard_error)
{
	double error = json_number_value(standard_error);
	double digits = floor(log10(fabs(value))) - floor(log10(error)) + 2;

	if (!json_is_number(standard_error))
		return json_sprintf("%.3g (not determined)", value);
	return json_sprintf("%.*g +- %.2g", (int)fmin(fmax(digits, 2), 7), value, error);
}

static void make_readable(json_t *report)
{
	json_t *errors = json_object_get(report, "standard_errors"), *value;
	json_t *parameters = json_object_get(report, "parameters");
	const char *name;

	json_object_foreach(parameters, name, value)
		if (!json_is_true(json_object_get(report, "interrupted")))
			json_object_set_new(parameters, name,
					    spell_estimate(json_number_value(value),
							   json_object_get(errors, name)));
	json_object_del(report, "standard_errors");
	/* The notes have said this in words. */
	json_object_del(report, "tied");
	outcome_shorten(report, "glitches");
}

/* "m.safetensors" gives "m.interrupted.safetensors". */
static int save_interrupted(const struct hrpinn_model *model, const char *output)
{
	const char *ending = strrchr(basename(output), '.') ?: output + strlen(output);
	char *path __autofree =
		xasprintf("%.*s.interrupted%s", (int)(ending - output), output, ending);
	int ret = hrpinn_model_save(model, path);

	if (ret)
		return fail_in(ret, "interrupted, and the best model so far could not be saved");
	return fail(EINTR, "interrupted; %s was not written, and %s is the best model so far",
		    output, path);
}

int outcome_deliver(int ret, struct hrpinn_trained *trained, const char *output, bool json)
{
	json_t *report = trained->report ? json_loads(trained->report, 0, NULL) : NULL;

	outcome_check_usage(ret);
	if (!ret && cli_interrupted())
		ret = fail(EINTR, "interrupted");
	if (output && trained->model && ret) {
		ret = save_interrupted(trained->model, output);
	} else if (output && trained->model) {
		ret = hrpinn_model_save(trained->model, output);
		if (ret) {
			json_decref(report);
			report = NULL;
		}
	}
	if (report && !json)
		make_readable(report);
	if (report)
		report_print(json ? stdout : stderr, report, json);
	hrpinn_model_free(trained->model);
	free(trained->report);
	return ret;
}
