// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/trajectory.h"

/* Columns are taken in order, so headings that name the inputs in another order are a mistake. */
static int check_order(const struct runner *runner, const struct table *table, int column)
{
	const char *heading = table_name(table, column), *name = runner->signal[column].name;

	if (!heading || !strcasecmp(heading, name))
		return 0;
	for (int other = 0; other < table_columns(table); other++)
		if (!strcasecmp(table_name(table, other), name))
			return fail(EINVAL,
				    "%s: found input %s in column %d, expected it in column %d: the leading columns are the network's inputs, in order",
				    table_path(table), name, other + 1, column + 1);
	return 0;
}

static int read_points(const struct runner *runner, const struct table *table,
		       struct scenario *points)
{
	int inputs = (int)runner->info.inputs, ret = 0;

	if (table_columns(table) < inputs)
		return fail(EINVAL, "%s: found %d columns, expected the network's %d inputs",
			    table_path(table), table_columns(table), inputs);
	points->rows = table_rows(table);
	points->inputs = NEW(float, points->rows * inputs);
	for (int i = 0; i < inputs && !ret; i++)
		ret = check_order(runner, table, i) ?:
			      scenario_column(table, i, points->inputs + i, inputs);
	return ret;
}

static int print_values(struct runner *runner, const struct table *table,
			const struct scenario *points)
{
	struct trajectory values;
	int ret = 0;

	csv_print_header(stdout, runner);
	putchar('\n');
	trajectory_start(&values, runner, points, points->rows - 1, 1, HRPINN_FIRST_ROW);
	while (!ret && trajectory_next(&values))
		ret = trajectory_print(&values, stdout);
	trajectory_release(&values);
	if (values.error == -ERANGE)
		return fail(ERANGE, "%s: line %zu: the network's output is too large for a float",
			    table_path(table), table_line(table, values.total.rows));
	return ret ?: values.error;
}

static int eval(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	bool normalized = false;
	const struct cli_option options[] = {
		OPT_FLAG("normalized", &normalized,
			 "the network's own inputs and outputs, without the model's scaling"),
		OPT_BACKEND(&how, "user"),
		OPT_COMPILE(&how),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL POINTS.csv", options);
	struct runner *runner __autoclose = NULL;
	struct scenario points = {};
	struct table *table;
	int ret;

	how.target = normalized ? COMPILE_NORMALIZED : COMPILE_NETWORK;
	runner = runner_open(words.value[0], &how);
	table = runner ? table_load(words.value[1]) : NULL;
	if (!table)
		return -EINVAL;
	ret = read_points(runner, table, &points) ?: print_values(runner, table, &points);
	scenario_release(&points);
	table_free(table);
	return ret;
}

COMMAND(eval, "eval", "evaluate a model's network at the rows of a table");
