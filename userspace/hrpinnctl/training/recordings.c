// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/scenario.h"
#include "hrpinnctl/training/recordings.h"
#include "train/sampling.h"

#define MAX_SOURCES (DATA_MAX_CHANNELS + PLANT_MAX_INPUTS + 2)
#define MAX_VALUE 1e30

/* Where one series of numbers comes from. */
struct source {
	const char *heading; /* by --column */
	double scale, offset, delay;
	bool scaled, wanted;
	int column; /* in the present file, or -1 */
};

/* Sources are the plant's signals as data.h counts them, its inputs, the time and the trajectory. */
struct reader {
	const struct plant *plant;
	const struct recording_options *options;
	struct dataset *data;
	struct table *table;
	int inputs, time, group, count;
	const char *name[MAX_SOURCES];
	struct source source[MAX_SOURCES];
	double time_unit;
};

static int find_source(const struct reader *reader, const char *option, const char *name, int first,
		       int end)
{
	for (int i = first; i < end; i++)
		if (!strcmp(reader->name[i], name))
			return i;
	if (first == end)
		cli_usage_error("--%s: found \"%s\", but the plant has no inputs", option, name);
	cli_usage_error("--%s: unknown name \"%s\"; the nearest is \"%s\"", option, name,
			nearest_name(name, reader->name + first, end - first));
}

/* Splits NAME=VALUE, where the name is that of a source from @first up to @end. */
static struct source *assigned(struct reader *reader, const char *option, const char *word,
			       int first, int end, const char **value)
{
	char *name __autofree = xstrdup(word), *equals = strchr(name, '=');

	if (!equals || !equals[1])
		cli_usage_error("--%s: found \"%s\", expected NAME=VALUE", option, word);
	*equals = 0;
	*value = word + (equals - name) + 1;
	return &reader->source[find_source(reader, option, name, first, end)];
}

static double number_of(const char *option, const char *text)
{
	double value;

	if (!parse_number(text, &value))
		cli_usage_error("--%s: found \"%s\", expected a number", option, text);
	return value;
}

static void apply_options(struct reader *reader)
{
	const struct recording_options *o = reader->options;
	char *list __autofree = xstrdup(o->measure ?: ""), *rest = o->measure ? list : NULL;
	struct source *source;
	const char *value;

	for (int k = 0; k < o->columns.count; k++) {
		source = assigned(reader, "column", o->columns.value[k], 0, reader->count, &value);
		source->heading = value;
	}
	for (int k = 0; k < o->scales.count; k++) {
		source = assigned(reader, "scale", o->scales.value[k], 0, reader->group, &value);
		source->scale = number_of("scale", value);
		source->scaled = true;
	}
	for (int k = 0; k < o->offsets.count; k++) {
		source = assigned(reader, "offset", o->offsets.value[k], 0, reader->time, &value);
		source->offset = number_of("offset", value);
	}
	for (int k = 0; k < o->delays.count; k++) {
		source = assigned(reader, "delay", o->delays.value[k], reader->inputs, reader->time,
				  &value);
		source->delay = number_of("delay", value);
	}
	for (const char *name; (name = strsep(&rest, ","));)
		reader->source[find_source(reader, "measure", name, 0, reader->inputs)].wanted =
			true;
}

static void reader_init(struct reader *reader)
{
	const struct plant *plant = reader->plant;

	reader->inputs = plant->states + plant->outputs;
	reader->time = reader->inputs + plant->inputs;
	reader->group = reader->time + 1;
	reader->count = reader->group + 1;
	reader->name[reader->time] = "t";
	reader->name[reader->group] = TRAJECTORY_COLUMN;
	for (int i = 0; i < reader->time; i++) {
		reader->name[i] = i < reader->inputs ? plant_signal(plant, i)->name :
						       plant->input[i - reader->inputs].name;
		if (!strcmp(reader->name[i], "t"))
			reader->name[reader->time] = "time";
	}
	for (int i = 0; i < reader->count; i++)
		reader->source[i].scale = 1;
	apply_options(reader);
}

static int mapped_column(const struct table *table, const char *heading)
{
	int column = table_find(table, heading);
	double number;

	if (column != -ENOENT || !parse_number(heading, &number) || number != floor(number))
		return column;
	if (number < 1 || number > table_columns(table))
		return fail(EINVAL, "%s: --column asks for column %s; expected 1 to %d",
			    table_path(table), heading, table_columns(table));
	return (int)number - 1;
}

static bool is_taken(const struct reader *reader, int column)
{
	for (int i = 0; i < reader->count; i++)
		if (reader->source[i].column == column)
			return true;
	return false;
}

static bool is_skipped(const struct reader *reader, int i)
{
	const struct recording_options *options = reader->options;

	if (i == reader->time)
		return options->ignore_time || options->interval;
	return i < reader->inputs && options->measure && !reader->source[i].wanted;
}

/* Gives each source without a column the free one of its name, in that very case if @exact. */
static int match_names(struct reader *reader, bool exact)
{
	for (int i = 0; i < reader->count; i++) {
		int column;

		if (reader->source[i].column >= 0 || i == reader->time)
			continue;
		column = table_find(reader->table, reader->name[i]);
		if (column == -EINVAL && !exact && !is_skipped(reader, i))
			return column;
		if (column >= 0 && !is_taken(reader, column) &&
		    (!exact || !strcmp(table_name(reader->table, column), reader->name[i])))
			reader->source[i].column = column;
	}
	return 0;
}

static void match_time(struct reader *reader)
{
	struct source *time = &reader->source[reader->time];
	const struct table *table = reader->table;

	reader->time_unit = 1;
	for (int column = 0; column < table_columns(table); column++) {
		const char *heading = table_name(table, column);
		double unit = heading ? scenario_time_unit(heading, table_unit(table, column)) : 0;

		if (unit && time->column < 0 && !is_taken(reader, column))
			time->column = column;
		if (unit && time->column == column && !time->scaled)
			reader->time_unit = unit;
	}
}

static int refuse_missing(const struct reader *reader, int i)
{
	const char *name = reader->name[i];
	char *reason __autofree = NULL;

	if (table_find(reader->table, name) >= 0)
		return fail(
			ENOENT,
			"%s: the column \"%s\" is another signal's; --column %s=COLUMN names one",
			table_path(reader->table), name, name);
	reason = xstrdup(hrpinn_error());
	return fail(ENOENT, "%s; --column %s=COLUMN names another", reason, name);
}

/* The first file settles what is measured. */
static int choose_channels(struct reader *reader)
{
	struct dataset *data = reader->data;

	for (int i = 0; i < reader->inputs && !data->trajectories; i++) {
		const struct source *source = &reader->source[i];

		if (!is_skipped(reader, i) &&
		    (source->column >= 0 || source->wanted || source->scaled || source->offset))
			data->signal[data->channels++] = i;
	}
	if (!data->channels) {
		int ret =
			refuse_missing(reader, reader->plant->outputs ? reader->plant->states : 0);

		return fail_in(ret, "no state or output is measured");
	}
	for (int c = 0; c < data->channels; c++)
		if (reader->source[data->signal[c]].column < 0)
			return refuse_missing(reader, data->signal[c]);
	for (int i = reader->inputs; i < reader->time; i++)
		if (reader->source[i].column < 0)
			return refuse_missing(reader, i);
	return 0;
}

static int find_columns(struct reader *reader)
{
	int ret;

	for (int i = 0; i < reader->count; i++) {
		struct source *source = &reader->source[i];

		source->column = source->heading ? mapped_column(reader->table, source->heading) :
						   -1;
		if (source->heading && source->column < 0)
			return source->column;
	}
	match_names(reader, true);
	match_time(reader);
	ret = match_names(reader, false);
	if (is_skipped(reader, reader->time))
		reader->source[reader->time].column = -1;
	return ret ?: choose_channels(reader);
}

/* Source @i's scaled values, for the caller to free. */
static double *read_values(const struct reader *reader, int i, size_t first, size_t count)
{
	const struct source *source = &reader->source[i];
	const double *read = table_values(reader->table, source->column, first, count);
	double *value = read ? NEW(double, count) : NULL;

	for (size_t k = 0; read && k < count; k++) {
		value[k] = read[k] * source->scale + source->offset;
		if (!(fabs(value[k]) < MAX_VALUE)) {
			hrpinn_error_set(ERANGE,
					 "%s:%zu: found %g for %s; expected a size below %g",
					 table_path(reader->table),
					 table_line(reader->table, first + k), value[k],
					 reader->name[i], MAX_VALUE);
			free(value);
			return NULL;
		}
	}
	return value;
}

/* Seconds since the first of these rows. */
static double *read_times(const struct reader *reader, size_t first, size_t count)
{
	bool stamped = reader->source[reader->time].column >= 0;
	double *time = stamped ? read_values(reader, reader->time, first, count) :
				 NEW(double, count);
	double interval = reader->options->interval ?: reader->plant->step;

	if (!time) {
		hrpinn_error_prefix("the time column (--ignore-time skips it)");
		return NULL;
	}
	for (size_t k = count; k--;)
		time[k] = stamped ? (time[k] - time[0]) * reader->time_unit : (double)k * interval;
	return time;
}

static int fill(const struct reader *reader, const struct sampling *sampling, size_t first)
{
	const struct plant *plant = reader->plant;
	struct dataset *data = reader->data;
	struct take *take = dataset_add(data, sampling->samples);

	for (int c = 0; c < data->channels + data->inputs; c++) {
		int input = c - data->channels,
		    i = input < 0 ? data->signal[c] : reader->inputs + input;
		double *value __autofree = read_values(reader, i, first, sampling->rows);

		if (!value)
			return -EINVAL;
		if (input < 0)
			sampling_measure(sampling, plant, i, value, take->measured + c,
					 data->channels);
		else
			sampling_input(sampling, plant, reader->source[i].delay, value,
				       take->input + input, data->inputs);
	}
	return 0;
}

static int read_trajectory(const struct reader *reader, size_t first, size_t count)
{
	double *time __autofree = read_times(reader, first, count);
	struct sampling sampling = { time, count, reader->plant->step, reader->options->resample,
				     0 };
	size_t row = 0;
	int ret;

	if (!time)
		return -EINVAL;
	ret = sampling_check(&sampling, &row);
	if (!ret && dataset_samples(reader->data) + sampling.samples > DATA_MAX_SAMPLES)
		ret = fail(EFBIG, "the recordings exceed %d samples; --rows picks a part",
			   DATA_MAX_SAMPLES);
	if (ret)
		return fail_in(ret, "%s:%zu", table_path(reader->table),
			       table_line(reader->table, first + row));
	return fill(reader, &sampling, first);
}

static int read_range(const struct reader *reader, size_t first, size_t end)
{
	int column = reader->source[reader->group].column, ret = 0;
	const double *group = column < 0 ? NULL :
					   table_values(reader->table, column, first, end - first);
	size_t from = first;

	if (column >= 0 && !group)
		return -EINVAL;
	for (size_t row = first + 1; row <= end && !ret; row++) {
		if (row < end && (!group || group[row - first] == group[from - first]))
			continue;
		ret = read_trajectory(reader, from, row - from);
		from = row;
	}
	return ret;
}

static int read_rows(const struct reader *reader, const char *range)
{
	char *text __autofree = xstrdup(range), *second = text, *first = strsep(&second, ":");
	double rows = (double)table_rows(reader->table), from = 0, to = rows;

	if (!second || (*first && !parse_number(first, &from)) ||
	    (*second && (!parse_number(second, &to) || to <= from)) || from < 0 ||
	    from != floor(from) || to != floor(to))
		cli_usage_error("--rows: found \"%s\", expected FIRST:END such as 0:1000", range);
	if (from >= rows || to > rows)
		return fail(ERANGE, "%s: found %.0f rows; --rows %s asks for more",
			    table_path(reader->table), rows, range);
	return read_range(reader, (size_t)from, (size_t)to);
}

static int read_file(struct reader *reader, const char *path)
{
	const struct strings *rows = &reader->options->rows;
	int ret;

	reader->table = table_load(path);
	if (!reader->table)
		return -EINVAL;
	ret = find_columns(reader);
	if (!ret && reader->options->resample && !reader->options->interval &&
	    reader->source[reader->time].column < 0)
		ret = fail(EINVAL, "%s: --resample needs a time column or --interval", path);
	for (int k = 0; k < MAX(rows->count, 1) && !ret; k++)
		ret = read_rows(reader, rows->count ? rows->value[k] : ":");
	table_free(reader->table);
	return ret;
}

int recordings_read(struct dataset *data, const struct plant *plant, const char *const *paths,
		    int count, const struct recording_options *options)
{
	struct reader reader = { .plant = plant, .options = options, .data = data };
	int ret = 0;

	*data = (struct dataset){ .inputs = plant->inputs };
	reader_init(&reader);
	for (int k = 0; k < count && !ret; k++)
		ret = read_file(&reader, paths[k]);
	if (ret)
		dataset_release(data);
	return ret;
}
