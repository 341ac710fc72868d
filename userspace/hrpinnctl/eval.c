// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "hrpinnctl/trajectory.h"

/* The column headed as input @i, or -1. Of several, the one in its own place wins. */
static int column_named(const struct runner *runner, const struct table *table, int i)
{
	const char *name = runner->signal[i].name;

	if (!table_name(table, i))
		return -1;
	return strcmp(table_name(table, i), name) != 0 ? MAX(table_find(table, name), -1) : i;
}

/* The leading columns are the inputs: in order, unless their headings name them all. */
static int find_columns(const struct runner *runner, const struct table *table, int *column)
{
	int inputs = (int)runner->info.inputs, named = 0;
	bool taken[HRPINN_MAX_INPUTS] = {};

	for (int i = 0; i < inputs; i++) {
		column[i] = column_named(runner, table, i);
		if (column[i] >= 0 && column[i] < inputs && !taken[column[i]]) {
			taken[column[i]] = true;
			named++;
		}
	}
	for (int i = 0; i < inputs && named < inputs; i++) {
		if (column[i] >= 0 && column[i] != i)
			return fail(
				EINVAL,
				"%s: found input %s in column %d, expected it in column %d: the leading columns are the network's inputs",
				table_path(table), runner->signal[i].name, column[i] + 1, i + 1);
		column[i] = i;
	}
	return 0;
}

static int read_points(const struct runner *runner, const struct table *table,
		       struct scenario *points)
{
	int inputs = (int)runner->info.inputs, column[HRPINN_MAX_INPUTS], ret;

	if (table_columns(table) < inputs)
		return fail(EINVAL, "%s: found %d columns, expected the network's %d inputs",
			    table_path(table), table_columns(table), inputs);
	points->rows = table_rows(table);
	points->inputs = NEW(float, points->rows *inputs);
	ret = find_columns(runner, table, column);
	for (int i = 0; i < inputs && !ret; i++)
		ret = scenario_column(table, column[i], points->inputs + i, inputs);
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
