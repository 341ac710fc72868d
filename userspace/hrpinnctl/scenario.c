// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "energy/heading.h"
#include "hrpinnctl/scenario.h"

/* How far a row's time may be from where the step puts it, in steps. */
#define TIME_TOLERANCE 0.1

struct signal_list {
	const char *option;
	const struct plant_signal *signal;
	int count;
};

static void __attribute__((noreturn)) refuse_list(const struct signal_list *list, const char *found)
{
	char *names = xstrdup(list->count ? "a number for each of" : "nothing: the model has none");

	for (int i = 0; i < list->count; i++) {
		char *shorter __autofree = names;

		names = xasprintf("%s%s %s", shorter, i ? "," : "", list->signal[i].name);
	}
	cli_usage_error("%s: found \"%s\", expected %s", list->option, found, names);
}

static int find_signal(const struct signal_list *list, const char *name)
{
	const char *names[HRPINN_MAX_INPUTS];

	for (int i = 0; i < list->count; i++) {
		names[i] = list->signal[i].name;
		if (!strcmp(names[i], name))
			return i;
	}
	cli_usage_error("%s: unknown name \"%s\"; the nearest is \"%s\"", list->option, name,
			nearest_name(name, names, list->count));
}

static void parse_list(const struct signal_list *list, const char *text, double *values)
{
	char *copy __autofree = xstrdup(text ?: ""), *rest = text ? copy : NULL;
	bool named = strchr(copy, '=');
	int items = 0;

	for (int i = 0; i < list->count; i++)
		values[i] = NAN;
	for (char *item; (item = strsep(&rest, ",")); items++) {
		const char *name = named ? strsep(&item, "=") : NULL;
		int i = items;

		if (!item || items == list->count)
			refuse_list(list, text);
		if (named)
			i = find_signal(list, name + strspn(name, " "));
		if (!isnan(values[i]) || !parse_number(item, &values[i]))
			refuse_list(list, text);
		if (!isfinite((float)values[i]))
			cli_usage_error("%s: %g is too large for a float", list->option, values[i]);
	}
	if (text && !named && items != list->count)
		refuse_list(list, text);
}

void scenario_parse_list(const char *option, const struct plant_signal *signals, int count,
			 const char *text, double *values)
{
	parse_list(&(struct signal_list){ option, signals, count }, text, values);
}

static void read_state(const struct runner *runner, const char *text, double *state)
{
	const struct signal_list list = { "--state", runner->signal, (int)runner->info.states };

	parse_list(&list, text, state);
	for (int i = 0; i < list.count; i++) {
		const struct plant_signal *signal = &list.signal[i];
		bool bounded = signal->limit == LIMIT_BOUNDS;

		if (isnan(state[i]))
			state[i] = bounded ? fmin(fmax(0, signal->low), signal->high) : 0;
		/* A printed state is a float, which may have rounded past its bound. */
		if (bounded &&
		    ((float)state[i] < (float)signal->low || (float)state[i] > (float)signal->high))
			cli_usage_error("--state: found %s = %g, expected %g to %g", signal->name,
					state[i], signal->low, signal->high);
	}
}

void scenario_typical_state(const struct runner *runner, const char *text, double *state)
{
	read_state(runner, text, state);
	for (unsigned int i = 0; !text && i < runner->info.states; i++) {
		double low, high;

		runner_typical_range(runner, i, &low, &high);
		state[i] = low + 0.7 * (high - low);
	}
}

int scenario_column(const struct table *table, int column, float *values, size_t stride)
{
	const double *read = table_values(table, column, 0, table_rows(table));

	if (!read)
		return -EINVAL;
	for (size_t row = 0; row < table_rows(table); row++) {
		values[row * stride] = (float)read[row];
		if (!isfinite(values[row * stride]))
			return fail(ERANGE,
				    "%s: line %zu: %g, in column %d, is too large for a float",
				    table_path(table), table_line(table, row), read[row],
				    column + 1);
	}
	return 0;
}

/* The letters of @text in lower case, cut short to fit. */
static void letters_of(const char *text, char *letters, size_t size)
{
	size_t count = 0;

	for (; *text && count + 1 < size; text++)
		if (isalnum((unsigned char)*text) || *text & 0x80)
			letters[count++] = (char)tolower((unsigned char)*text);
	letters[count] = 0;
}

double scenario_time_unit(const char *heading, const char *unit_below)
{
	static const char *const words[] = { "t", "time", "timestamp" };
	double seconds = 1;
	char unit[16];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		size_t length = strlen(words[i]);

		if (strncasecmp(heading, words[i], length) != 0 ||
		    isalnum((unsigned char)heading[length]))
			continue;
		letters_of(heading[length] || !unit_below ? heading + length : unit_below, unit,
			   sizeof(unit));
		if (!*unit ||
		    (!isdigit((unsigned char)*unit) && unit_parse(unit, &seconds) == QUANTITY_TIME))
			return seconds;
	}
	return 0;
}

static bool is_signal(const struct runner *runner, const char *name)
{
	const struct hrpinn_info *info = &runner->info;

	for (unsigned int i = 0; i < info->states + info->inputs + info->outputs; i++)
		if (!strcmp(runner->signal[i].name, name))
			return true;
	return false;
}

static int check_time_column(struct scenario *scenario, const struct table *table, int column,
			     double unit, double step)
{
	const double *time = table_values(table, column, 0, table_rows(table));

	if (!time)
		return fail_in(-EINVAL, "the time column (--ignore-time skips it)");
	scenario->start = time[0] * unit;
	for (size_t row = 1; row < table_rows(table); row++) {
		double expected = time[0] + (double)row * step / unit;

		if (fabs(time[row] - expected) > TIME_TOLERANCE * step / unit)
			return fail(
				EINVAL,
				"%s: line %zu: found the time %.12g, expected %.12g from the model's step of %g s; resample the file, or pass --ignore-time",
				table_path(table), table_line(table, row), time[row], expected,
				step);
	}
	return 0;
}

static int check_time(struct scenario *scenario, const struct runner *runner,
		      const struct table *table)
{
	for (int column = 0; column < table_columns(table); column++) {
		const char *heading = table_name(table, column);
		double unit = heading ? scenario_time_unit(heading, table_unit(table, column)) : 0;

		if (heading && unit && !is_signal(runner, heading))
			return check_time_column(scenario, table, column, unit, runner->info.step);
	}
	return 0;
}

static int read_input(const struct table *table, const struct signal_list *list, int i,
		      float *values)
{
	bool only = list->count == 1 && table_columns(table) == 1 && !table_name(table, 0);
	int column = only ? 0 : table_find(table, list->signal[i].name);

	if (column < 0)
		return column;
	for (int other = 0; !only && other < list->count; other++) {
		const char *name = list->signal[other].name;

		if (other != i && !strcmp(table_name(table, column), name))
			return fail(EINVAL, "%s: found a column for input %s, but none for %s",
				    table_path(table), name, list->signal[i].name);
	}
	return scenario_column(table, column, values, list->count);
}

static int read_inputs(struct scenario *scenario, const struct runner *runner,
		       const struct table *table, const char *hold)
{
	const struct signal_list list = { "--hold", runner->signal + runner->info.states,
					  (int)runner->info.inputs };
	double held[HRPINN_MAX_INPUTS];
	int ret = 0;

	parse_list(&list, hold, held);
	scenario->rows = table ? table_rows(table) : 1;
	scenario->inputs = NEW(float, scenario->rows *list.count);
	for (int i = 0; i < list.count && !ret; i++) {
		if (!isnan(held[i]))
			for (uint64_t row = 0; row < scenario->rows; row++)
				scenario->inputs[row * list.count + i] = (float)held[i];
		else if (table)
			ret = read_input(table, &list, i, scenario->inputs + i);
		else
			cli_note("input %s is taken as zero; --hold %s=VALUE sets it",
				 list.signal[i].name, list.signal[i].name);
	}
	return ret;
}

int scenario_from_table(struct scenario *scenario, const struct runner *runner,
			const struct scenario_options *options, const struct table *table)
{
	int ret;

	*scenario = (struct scenario){};
	read_state(runner, options->state, scenario->state);
	ret = read_inputs(scenario, runner, table, options->hold);
	if (!ret && table && runner->info.states && !options->ignore_time)
		ret = check_time(scenario, runner, table);
	if (ret)
		scenario_release(scenario);
	return ret;
}

int scenario_read(struct scenario *scenario, const struct runner *runner,
		  const struct scenario_options *options)
{
	struct table *table = NULL;
	int ret;

	*scenario = (struct scenario){};
	if (options->inputs) {
		if (!runner->info.inputs)
			return fail(EINVAL, "%s has no inputs for %s to drive", runner->source,
				    options->inputs);
		table = table_load(options->inputs);
		if (!table)
			return -EINVAL;
	}
	ret = scenario_from_table(scenario, runner, options, table);
	table_free(table);
	return ret;
}

void scenario_release(struct scenario *scenario)
{
	free(scenario->inputs);
	scenario->inputs = NULL;
}

int scenario_steps(const struct scenario *scenario, const struct scenario_options *options,
		   long *steps)
{
	if (*steps < 0)
		*steps = (long)scenario->rows - 1;
	if ((scenario->rows == 1 && !options->inputs) || (uint64_t)*steps <= scenario->rows)
		return 0;
	return fail(EINVAL, "%s: found %" PRIu64 " rows of inputs, too few for %ld steps",
		    options->inputs, scenario->rows, *steps);
}
