// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/training/recordings.h"

/* The library's form of the options, and the memory that it points into. */
struct request {
	struct hrpinn_recording_options options;
	struct hrpinn_signal_column *signals;
	struct hrpinn_row_range *ranges;
	const char **measure;
	void **owned;
	size_t owned_count;
};

static void *own(struct request *request, void *memory)
{
	*APPEND(request->owned, request->owned_count) = memory;
	return memory;
}

static char *split_assignment(const char *option, const char *word, const char **value)
{
	const char *equals = strchr(word, '=');

	if (!equals || !equals[1])
		cli_usage_error("--%s: found \"%s\", expected NAME=VALUE", option, word);
	*value = equals + 1;
	return xasprintf("%.*s", (int)(equals - word), word);
}

char *recordings_assignment(const char *option, const char *word, double *value)
{
	const char *text;
	char *name = split_assignment(option, word, &text);

	if (!parse_number(text, value))
		cli_usage_error("--%s: found \"%s\", expected a number", option, text);
	return name;
}

static struct hrpinn_signal_column *add_signal(struct request *request)
{
	struct hrpinn_signal_column *signal =
		APPEND(request->signals, request->options.signal_count);

	*signal = (struct hrpinn_signal_column){};
	request->options.signals = request->signals;
	return signal;
}

static void add_signals(struct request *request, const struct recording_options *o)
{
	struct hrpinn_signal_column *signal;

	for (int k = 0; k < o->columns.count; k++) {
		signal = add_signal(request);
		signal->signal = own(request, split_assignment("column", o->columns.value[k],
							       &signal->column));
	}
	for (int k = 0; k < o->scales.count; k++) {
		signal = add_signal(request);
		signal->signal = own(request, recordings_assignment("scale", o->scales.value[k],
								    &signal->scale));
		if (!signal->scale)
			cli_usage_error("--scale: found 0; --known %s=0 holds an input at zero",
					signal->signal);
	}
	for (int k = 0; k < o->offsets.count; k++) {
		signal = add_signal(request);
		signal->signal = own(request, recordings_assignment("offset", o->offsets.value[k],
								    &signal->offset));
	}
	for (int k = 0; k < o->delays.count; k++) {
		double delay;
		char *name =
			own(request, recordings_assignment("delay", o->delays.value[k], &delay));

		if (delay < 0)
			*add_signal(request) =
				(struct hrpinn_signal_column){ .signal = name, .shift = delay };
	}
}

static struct hrpinn_row_range parse_range(const char *range)
{
	char *text __autofree = xstrdup(range), *second = text, *first = strsep(&second, ":");
	double from = 0, to = 0;

	if (!second || (*first && !parse_number(first, &from)) ||
	    (*second && (!parse_number(second, &to) || to <= from)) || from < 0 ||
	    from != floor(from) || to != floor(to))
		cli_usage_error("--rows: found \"%s\", expected FIRST:END such as 0:1000", range);
	return (struct hrpinn_row_range){ (size_t)fmin(from, 1e15), (size_t)fmin(to, 1e15) };
}

static void set_options(struct request *request, const struct recording_options *o)
{
	struct hrpinn_recording_options *options = &request->options;
	char *rest = o->measure ? own(request, xstrdup(o->measure)) : NULL;
	struct table_lines lines = lines_given();

	for (const char *name; (name = strsep(&rest, ","));)
		*APPEND(request->measure, options->measure_count) = name;
	for (int k = 0; k < o->rows.count; k++)
		*APPEND(request->ranges, options->range_count) = parse_range(o->rows.value[k]);
	options->measure = request->measure;
	options->ranges = request->ranges;
	options->interval = o->interval;
	options->header_line = lines.header;
	options->first_line = lines.first;
	options->last_line = lines.last;
	options->resample = o->resample;
	options->ignore_time = o->ignore_time;
}

/* Whether the FILE of a word FILE:LIST is @path, or its last part. */
static bool names_file(const char *word, const char *path)
{
	size_t length = strrchr(word, ':') - word;

	return (strlen(path) == length && !strncmp(word, path, length)) ||
	       (strlen(basename(path)) == length && !strncmp(word, basename(path), length));
}

static bool names_one_of(const char *word, struct strings paths)
{
	for (int k = 0; k < paths.count; k++) {
		if (names_file(word, paths.value[k]))
			return true;
	}
	return false;
}

/* What is said of one file comes last, and so overrides what is said of all. */
static void add_known(struct request *request, struct hrpinn_recording *recording,
		      struct strings words)
{
	struct hrpinn_known_value *known = NULL;

	for (int k = 0; k < 2 * words.count; k++) {
		const char *word = words.value[k % words.count], *colon = strrchr(word, ':');
		char *rest;

		if (k < words.count ? !!colon : !colon || !names_file(word, recording->path))
			continue;
		rest = own(request, xstrdup(colon ? colon + 1 : word));
		for (const char *item; (item = strsep(&rest, ","));) {
			struct hrpinn_known_value *next = APPEND(known, recording->known_count);

			next->name =
				own(request, recordings_assignment("known", item, &next->value));
		}
	}
	recording->known = own(request, known);
}

struct hrpinn_dataset *recordings_open(const struct hrpinn_model *model, struct strings paths,
				       const struct recording_options *options)
{
	struct hrpinn_recording *recordings __autofree = NEW(struct hrpinn_recording, paths.count);
	struct hrpinn_dataset *dataset;
	struct request request = {};

	for (int k = 0; k < options->known.count; k++) {
		const char *word = options->known.value[k];

		if (strchr(word, ':') && !names_one_of(word, paths) &&
		    !names_one_of(word, options->other_files))
			cli_usage_error("--known: \"%s\" names none of the files", word);
	}
	add_signals(&request, options);
	set_options(&request, options);
	for (int k = 0; k < paths.count; k++) {
		recordings[k].path = paths.value[k];
		add_known(&request, &recordings[k], options->known);
	}
	dataset = hrpinn_dataset_read(model, recordings, paths.count, &request.options,
				      &cli_reporter);
	if (!dataset && errno == ESRCH)
		cli_usage_error("%s", hrpinn_error());
	while (request.owned_count)
		free(request.owned[--request.owned_count]);
	free(request.owned);
	free(request.signals);
	free(request.ranges);
	free(request.measure);
	return dataset;
}
