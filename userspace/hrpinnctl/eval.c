// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/common/lines.h"
#include "hrpinnctl/common/rows.h"
#include "hrpinnctl/common/source.h"

struct points {
	double *inputs;
	size_t *line;
	size_t count;
};

static int read_point(struct points *points, struct rows *rows, const struct binding *binding,
		      size_t inputs)
{
	size_t row = points->count;
	int ret = rows_make_room(rows, &points->inputs, row, inputs);

	*APPEND(points->line, points->count) = rows_line(rows);
	for (size_t i = 0; i < inputs && !ret; i++)
		ret = rows_read_signal(rows, &binding[i], &points->inputs[row * inputs + i]);
	return ret;
}

static int read_points(struct points *points, const struct hrpinn_runner *runner, struct rows *rows)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	int inputs = (int)info->inputs, count = inputs + (int)info->outputs, ret;
	struct binding *binding __autofree = NEW(struct binding, count);

	if (rows_columns(rows) < inputs)
		return fail(EINVAL, "%s: found %d columns, expected the network's %d inputs",
			    rows_path(rows), rows_columns(rows), inputs);
	for (int i = 0; i < count; i++)
		binding[i] = (struct binding){ .name = hrpinn_runner_signals(runner)[i].name,
					       .optional = i >= inputs };
	ret = columns_bind_leading(rows, binding, count);
	while (!ret && (ret = rows_next(rows)) > 0)
		ret = read_point(points, rows, binding, inputs);
	if (!ret && !points->count)
		return fail(EINVAL, "%s: found no rows of numbers", rows_path(rows));
	return ret;
}

static int print_values(struct hrpinn_runner *runner, const struct points *points, const char *path)
{
	const struct hrpinn_trajectory all = { .steps = points->count - 1,
					       .inputs = points->inputs,
					       .input_rows = points->count,
					       .every = 1,
					       .flags = HRPINN_CHECK_RANGE };
	struct hrpinn_result result;
	int ret = rows_print_rollout(runner, &all, &result);

	if (result.out_of_range)
		source_note_range(runner);
	if (ret == -ERANGE)
		return fail(ERANGE, "%s: line %zu: the network's output is too large for a float",
			    path, points->line[result.rows]);
	return ret;
}

static int eval(int argc, char **argv)
{
	struct source_options how = { .runner.backend = HRPINN_RUN_USER };
	bool normalized = false;
	const struct cli_option options[] = {
		OPT_FLAG("normalized", &normalized,
			 "the network's own inputs and outputs, without the model's scaling"),
		OPT_LINES,
		OPT_BACKEND(&how, "user"),
		OPT_NATIVE(&how),
		OPT_COMPILE(&how),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL POINTS.csv", options);
	struct hrpinn_runner *runner __autoclose = NULL;
	struct points points = {};
	struct rows *rows;
	int ret;

	how.runner.compile.target = normalized ? HRPINN_TARGET_NORMALIZED : HRPINN_TARGET_NETWORK;
	runner = source_open(words.value[0], &how);
	rows = runner ? lines_open(words.value[1]) : NULL;
	if (!rows)
		return -EINVAL;
	ret = read_points(&points, runner, rows) ?: print_values(runner, &points, rows_path(rows));
	free(points.inputs);
	free(points.line);
	rows_close(rows);
	return ret;
}

COMMAND(eval, "eval", "evaluate a model's network at the rows of a table");
