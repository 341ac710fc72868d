// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/table/timebase.h"
#include "hrpinnctl/common/rows.h"
#include "hrpinnctl/common/scenario.h"

struct signal_list {
	const char *option;
	const struct hrpinn_variable *signal;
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
	const char **names __autofree = NEW(const char *, list->count);

	for (int i = 0; i < list->count; i++) {
		names[i] = list->signal[i].name;
		if (!strcmp(names[i], name))
			return i;
	}
	cli_usage_error("%s: unknown name \"%s\"; the nearest is \"%s\"", list->option, name,
			nearest_name(name, names, list->count));
}

void scenario_parse_list(const char *option, const struct hrpinn_variable *signals, int count,
			 const char *text, double *values)
{
	char *copy __autofree = xstrdup(text ?: ""), *rest = text ? copy : NULL;
	const struct signal_list list = { option, signals, count };
	bool named = strchr(copy, '=');
	int items = 0;

	for (int i = 0; i < count; i++)
		values[i] = NAN;
	for (char *item; (item = strsep(&rest, ",")); items++) {
		char *name = named ? strsep(&item, "=") : NULL;
		int i = items;

		if (!item || items == count)
			refuse_list(&list, text);
		if (named)
			i = find_signal(&list, cli_signal_name(name));
		if (!isnan(values[i]) || !parse_number(item, &values[i]))
			refuse_list(&list, text);
		if (!isfinite((float)values[i]))
			cli_usage_error("%s: %g is too large for a float", option, values[i]);
	}
	if (text && !named && items != count)
		refuse_list(&list, text);
}

static void read_state(const struct hrpinn_runner *runner, const char *text, double *state)
{
	scenario_parse_list("--state", hrpinn_runner_signals(runner),
			    (int)hrpinn_runner_info(runner)->states, text, state);
	if (hrpinn_runner_start(runner, state))
		cli_usage_error("--state: %s", hrpinn_error());
}

void scenario_typical_state(const struct hrpinn_runner *runner, const char *text, double *state)
{
	if (text)
		read_state(runner, text, state);
	else
		hrpinn_runner_typical_state(runner, state);
}

/**
 * struct input_file - the file of --inputs, while it is read
 * @rows: its rows
 * @binding: for each of the runner's signals
 * @timebase: checks the time of each row
 * @held: each input's constant, or NaN if the file gives it
 * @measured: which other signals are wanted
 * @measurements: their number
 */
struct input_file {
	struct rows *rows;
	struct binding *binding;
	struct timebase timebase;
	const double *held;
	const unsigned int *measured;
	unsigned int measurements;
};

static int bind_signals(struct input_file *file, const struct hrpinn_runner *runner)
{
	const struct hrpinn_variable *signal = hrpinn_runner_signals(runner);
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	int count = (int)(info->states + info->inputs + info->outputs), ret;

	file->binding = NEW(struct binding, count);
	for (int i = 0; i < count; i++)
		file->binding[i] = (struct binding){ .name = signal[i].name, .optional = true };
	for (unsigned int i = 0; i < info->inputs; i++)
		file->binding[info->states + i].optional = !isnan(file->held[i]);
	for (unsigned int j = 0; j < file->measurements; j++)
		file->binding[file->measured[j]].optional = false;
	ret = columns_bind(file->rows, file->binding, count);
	for (int i = 0; i < count; i++)
		file->binding[i].optional = signal[i].flags & HRPINN_VARIABLE_OPTIONAL;
	return ret ?: timebase_find(&file->timebase, file->rows, file->binding, count);
}

static int read_row(struct scenario *scenario, const struct hrpinn_info *info,
		    struct input_file *file)
{
	double *input, *measured, seconds;
	int ret = rows_make_room(file->rows, &scenario->inputs, scenario->rows, info->inputs) ?:
			  rows_make_room(file->rows, &scenario->measured, scenario->rows,
					 file->measurements);

	if (ret)
		return ret;
	input = scenario->inputs + scenario->rows * info->inputs;
	measured = scenario->measured + scenario->rows++ * file->measurements;
	ret = timebase_next(&file->timebase, file->rows, &seconds);
	for (unsigned int i = 0; i < info->inputs && !ret; i++) {
		input[i] = file->held[i];
		if (isnan(input[i]))
			ret = rows_read_signal(file->rows, &file->binding[info->states + i],
					       &input[i]);
	}
	for (unsigned int j = 0; j < file->measurements && !ret; j++)
		ret = rows_read_signal(file->rows, &file->binding[file->measured[j]], &measured[j]);
	return ret;
}

static int read_file(struct scenario *scenario, const struct hrpinn_runner *runner,
		     const struct scenario_options *options, struct input_file *file)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	int ret;

	if (!info->inputs && !file->measurements)
		return fail(EINVAL, "%s has no inputs for %s to drive",
			    hrpinn_runner_origin(runner), options->inputs);
	file->timebase = (struct timebase){ .step = info->step,
					    .regular = true,
					    .ignore = options->ignore_time || !info->step };
	file->rows = lines_open(options->inputs);
	if (!file->rows)
		return -EINVAL;
	ret = bind_signals(file, runner);
	while (!ret && (ret = rows_next(file->rows)) > 0)
		ret = read_row(scenario, info, file);
	if (!ret && !scenario->rows)
		ret = fail(EINVAL, "%s: found no rows of numbers", rows_path(file->rows));
	scenario->start = file->timebase.start;
	rows_close(file->rows);
	free(file->binding);
	return ret;
}

int scenario_read_measured(struct scenario *scenario, const struct hrpinn_runner *runner,
			   const struct scenario_options *options, const unsigned int *signals,
			   unsigned int count)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	const struct hrpinn_variable *input = hrpinn_runner_signals(runner) + info->states;
	double *held __autofree = NEW(double, info->inputs + 1);
	struct input_file file = { .held = held, .measured = signals, .measurements = count };
	int ret;

	*scenario = (struct scenario){ .state = NEW(double, info->states + 1) };
	read_state(runner, options->state, scenario->state);
	scenario_parse_list("--hold", input, (int)info->inputs, options->hold, held);
	for (unsigned int i = 0; options->supplied && i < info->inputs; i++) {
		if (options->supplied[i] && !isnan(held[i]))
			cli_usage_error("--hold: %s comes from a port", input[i].name);
		if (options->supplied[i])
			held[i] = 0;
	}
	if (options->inputs) {
		ret = read_file(scenario, runner, options, &file);
		if (ret)
			scenario_release(scenario);
		return ret;
	}
	for (unsigned int i = 0; i < info->inputs; i++) {
		if (!isnan(held[i]) || input[i].flags & HRPINN_VARIABLE_OPTIONAL)
			continue;
		held[i] = 0;
		cli_note("input %s is taken as zero; --hold %s=VALUE sets it", input[i].name,
			 input[i].name);
	}
	scenario->inputs = xmemdup(held, (info->inputs + 1) * sizeof(*held));
	scenario->rows = 1;
	return 0;
}

int scenario_read(struct scenario *scenario, const struct hrpinn_runner *runner,
		  const struct scenario_options *options)
{
	return scenario_read_measured(scenario, runner, options, NULL, 0);
}

void scenario_release(struct scenario *scenario)
{
	free(scenario->state);
	free(scenario->inputs);
	free(scenario->measured);
	*scenario = (struct scenario){};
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

struct hrpinn_trajectory scenario_trajectory(const struct scenario *scenario, uint64_t steps)
{
	return (struct hrpinn_trajectory){ .state = scenario->state,
					   .steps = steps,
					   .inputs = scenario->inputs,
					   .input_rows = scenario->rows,
					   .start = scenario->start };
}
