// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Applies the options to a plant's signals, and gathers tables into experiments. */
#include <math.h>
#include <string.h>

#include "support/entry.h"
#include "train/recording/sheet.h"

/* The source called @name, from @first up to @end. @what is the option, for the message. */
static int find_source(const struct reading *reading, const char *what, const char *name, int first,
		       int end)
{
	const char **names __autofree = NEW(const char *, end - first);

	if (!name)
		return fail(EINVAL, "--%s: found no name", what);
	for (int i = first; i < end; i++) {
		names[i - first] = reading->source[i].name;
		if (!strcmp(names[i - first], name))
			return i;
	}
	if (first == end)
		return fail(ESRCH, "--%s: found \"%s\", but the plant has no inputs", what, name);
	return fail(ESRCH, "--%s: unknown name \"%s\"; the nearest is \"%s\"", what, name,
		    nearest_name(name, names, end - first));
}

static int apply_signal(struct reading *reading, const struct hrpinn_signal_column *given)
{
	const char *what = given->column ? "column" : "scale";
	int i = find_source(reading, what, given->signal, 0, reading->time + 1);
	struct source *source;

	if (given->offset)
		i = find_source(reading, "offset", given->signal, 0, reading->trajectory);
	if (given->shift)
		i = find_source(reading, "delay", given->signal, reading->inputs,
				reading->trajectory);
	if (i < 0)
		return i;
	if (!isfinite(given->scale + given->offset + given->shift) ||
	    (i == reading->time && given->scale < 0))
		return fail(EINVAL,
			    "%s: expected a finite scale, offset and shift, and time that rises",
			    given->signal);
	source = &reading->source[i];
	source->choice = given->column ?: source->choice;
	source->scale = given->scale ?: source->scale;
	source->offset = given->offset ?: source->offset;
	source->shift = given->shift ?: source->shift;
	source->wanted = true;
	return 0;
}

static int apply_options(struct reading *reading)
{
	const struct hrpinn_recording_options *options = &reading->options;
	int ret = 0;

	if ((options->signal_count && !options->signals) ||
	    (options->measure_count && !options->measure) ||
	    (options->range_count && !options->ranges))
		return fail(EINVAL, "an option has a count and no array");
	if (!(options->interval >= 0 && isfinite(options->interval)) || options->header_line < -1 ||
	    options->first_line < 0 || options->last_line < 0)
		return fail(EINVAL,
			    "found a negative interval or line; expected 0 for the default");
	for (size_t k = 0; k < options->signal_count && !ret; k++)
		ret = apply_signal(reading, &options->signals[k]);
	for (int i = 0; i < reading->inputs; i++)
		reading->source[i].skipped = options->measure_count;
	for (size_t k = 0; k < options->measure_count && !ret; k++) {
		int i = find_source(reading, "measure", options->measure[k], 0, reading->inputs);

		if (i < 0)
			return i;
		reading->source[i].skipped = false;
		reading->source[i].wanted = true;
	}
	return ret;
}

static void name_sources(struct reading *reading)
{
	const struct plant *plant = reading->plant;

	reading->inputs = plant->states + plant->outputs;
	reading->trajectory = reading->inputs + plant->inputs;
	reading->time = reading->trajectory + 1;
	reading->source = NEW(struct source, reading->time + 1);
	reading->source[reading->trajectory].name = HRPINN_TRAJECTORY_COLUMN;
	reading->source[reading->time].name = "t";
	for (int i = 0; i < reading->trajectory; i++) {
		struct source *source = &reading->source[i];

		source->name = i < reading->inputs ? plant_signal(plant, i)->name :
						     plant->input[i - reading->inputs].name;
		source->scale = 1;
		if (!strcmp(source->name, "t"))
			reading->source[reading->time].name = "time";
	}
}

static int set_known(struct sheet *sheet, const struct reading *reading,
		     const struct hrpinn_recording *table)
{
	sheet->known = NEW(double, reading->trajectory);
	for (int i = 0; i < reading->trajectory; i++)
		sheet->known[i] = NAN;
	for (size_t k = 0; table->known && k < table->known_count; k++) {
		const struct hrpinn_known_value *known = &table->known[k];
		int i = find_source(reading, "known", known->name, 0, reading->trajectory);

		if (i < 0)
			return i;
		if (i >= reading->plant->states && i < reading->inputs)
			return fail(ESRCH, "--known: %s is an output; expected an input or a state",
				    known->name);
		if (!isfinite(known->value))
			return fail(EINVAL, "--known: %s is not finite", known->name);
		sheet->known[i] = known->value;
	}
	return 0;
}

/* A source that keeps @sheet from being an experiment by itself, or -1. */
static int lacking(const struct sheet *sheet, const struct reading *reading)
{
	const struct plant *plant = reading->plant;
	int expected = plant->outputs ? plant->states : 0;
	bool measured = false;

	for (int i = reading->inputs; i--;) {
		measured |= !!sheet->value[i];
		expected = reading->source[i].wanted && !reading->source[i].skipped ? i : expected;
	}
	if (!measured)
		return expected;
	for (int i = reading->inputs; i < reading->trajectory; i++) {
		if (!sheet->value[i] && isnan(sheet->known[i]))
			return i;
	}
	return -1;
}

static bool belong_together(const struct sheet *a, const struct sheet *b,
			    const struct reading *reading)
{
	bool adds = false;

	for (int i = 0; i < reading->trajectory; i++) {
		if (a->value[i] && b->value[i])
			return false;
		adds |= !!b->value[i];
	}
	return adds && (lacking(a, reading) >= 0 || lacking(b, reading) >= 0);
}

static int check_whole(const struct sheet *sheet, const struct reading *reading)
{
	int i = lacking(sheet, reading);

	if (i < 0)
		return 0;
	if (i < reading->inputs)
		return fail(ENOENT, "no state or output is measured: %s",
			    sheet->absence[i] ?: sheet->name);
	return fail(ENOENT, "%s, and --known %s=VALUE holds it%s", sheet->absence[i],
		    reading->source[i].name,
		    reading->tables > 1 ? ". The files of one experiment must follow each other" :
					  "");
}

/* Leaves *@count experiments in @sheets. */
static int read_sheets(struct sheet *sheets, size_t *count, struct reading *reading,
		       const struct hrpinn_recording *tables)
{
	int ret = 0;

	for (size_t k = 0; k < reading->tables && !ret; k++) {
		struct sheet *sheet = &sheets[(*count)++];

		ret = set_known(sheet, reading, &tables[k]) ?:
							      sheet_read(sheet, reading, &tables[k]);
		ret = ret ?: sheet_order(sheet, reading);
		if (ret || *count == 1 || !belong_together(sheet - 1, sheet, reading))
			continue;
		ret = sheet_join(sheet - 1, sheet, reading);
		if (!ret)
			progress_note(reading->progress, "%s are taken as one experiment",
				      sheet[-1].name);
		sheet_release(sheet, reading);
		--*count;
	}
	for (size_t k = 0; k < *count && !ret; k++)
		ret = check_whole(&sheets[k], reading);
	return ret;
}

static int choose_channels(struct dataset *data, const struct sheet *sheets, size_t count,
			   const struct reading *reading)
{
	for (int i = 0; i < reading->inputs; i++) {
		const struct source *source = &reading->source[i];
		const struct sheet *without = NULL;
		bool measured = false;

		for (size_t k = count; k--;) {
			measured |= !!sheets[k].value[i];
			without = sheets[k].value[i] ? without : &sheets[k];
		}
		if (!measured && without && source->wanted && !source->skipped)
			return fail(ENOENT, "%s", without->absence[i]);
		if (measured && without)
			progress_note(reading->progress, "%s does not measure %s, as others do",
				      without->name, source->name);
		if (measured)
			data->signal[data->channels++] = i;
	}
	return 0;
}

static int read_dataset(struct dataset *data, struct reading *reading,
			const struct hrpinn_recording *tables)
{
	struct sheet *sheets __autofree = NEW(struct sheet, reading->tables);
	size_t count = 0;
	int ret;

	data->states = reading->plant->states;
	data->inputs = reading->plant->inputs;
	name_sources(reading);
	ret = apply_options(reading) ?: read_sheets(sheets, &count, reading, tables);
	ret = ret ?: choose_channels(data, sheets, count, reading);
	for (size_t k = 0; k < count; k++) {
		ret = ret ?: sheet_sample(&sheets[k], reading, data);
		sheet_release(&sheets[k], reading);
	}
	free(reading->source);
	return ret;
}

struct hrpinn_dataset *hrpinn_dataset_read(const struct hrpinn_model *model,
					   const struct hrpinn_recording *recordings, size_t count,
					   const struct hrpinn_recording_options *options,
					   const struct hrpinn_progress *progress)
{
	struct reading reading = { .progress = progress, .tables = count };
	struct hrpinn_dataset *dataset;
	int ret;

	LIBRARY_ENTRY(NULL);
	reading.plant = model ? model->model->plant : NULL;
	if (!reading.plant || !reading.plant->states || !recordings || !count) {
		hrpinn_error_set(EINVAL,
				 "expected a plant with states, and at least one recording");
		return NULL;
	}
	if (options)
		reading.options = *options;
	dataset = NEW(struct hrpinn_dataset, 1);
	ret = read_dataset(&dataset->data, &reading, recordings);
	if (!ret)
		return dataset;
	hrpinn_dataset_free(dataset);
	errno = -ret;
	return NULL;
}
