// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/training/regression.h"
#include "support/table/table.h"

/* Programs compute in floats, and scaling must stay well inside their range. */
#define MAX_VALUE 1e30

/* Sets @column to the inputs' and then the target's, and gives the number of inputs. */
static int choose_columns(const struct table *table, const char *path,
			  const struct column_options *options, int *column)
{
	int columns = table_columns(table), count = options->inputs.count ?: columns - 1;
	int target = options->target ? table_find(table, options->target) : columns - 1;

	if (target < 0)
		return target;
	if (count < 1 || count > HRPINN_FIT_MAX_INPUTS)
		return fail(EINVAL,
			    "%s: found %d input columns beside the target; expected 1 to %d", path,
			    count, HRPINN_FIT_MAX_INPUTS);
	for (int i = 0; i < count; i++) {
		column[i] = options->inputs.count ? table_find(table, options->inputs.value[i]) :
						    i + (i >= target);
		if (column[i] < 0)
			return column[i];
		if (column[i] == target)
			return fail(
				EINVAL,
				"%s: column %d is both an input and the target; choose another with --target",
				path, target + 1);
	}
	column[count] = target;
	return count;
}

static int read_column(const struct table *table, const char *path, int column, double *to,
		       size_t stride)
{
	const double *value = table_values(table, column, 0, table_rows(table));

	if (!value) {
		char *cause __autofree = xstrdup(hrpinn_error());

		return fail(errno, "%s (--input and --target choose the columns)", cause);
	}
	for (size_t row = 0; row < table_rows(table); row++) {
		if (fabs(value[row]) > MAX_VALUE)
			return fail(ERANGE,
				    "%s: line %zu, column %d: found %g; expected a size up to %g",
				    path, table_line(table, row), column + 1, value[row],
				    MAX_VALUE);
		to[row * stride] = value[row];
	}
	return 0;
}

static int read_table(const struct table *table, const char *path,
		      const struct column_options *options, struct table_samples *data)
{
	int column[HRPINN_FIT_MAX_INPUTS + 1],
		inputs = choose_columns(table, path, options, column);
	size_t rows = table_rows(table);

	if (inputs < 0)
		return inputs;
	if (rows < HRPINN_FIT_MIN_ROWS || rows > HRPINN_FIT_MAX_ROWS)
		return fail(EINVAL, "%s: found %zu rows; expected %d to %d", path, rows,
			    HRPINN_FIT_MIN_ROWS, HRPINN_FIT_MAX_ROWS);
	*data = (struct table_samples){ rows, inputs, NEW(double, rows *inputs),
					.y = NEW(double, rows) };
	for (int i = 0; i <= inputs; i++) {
		int ret = i < inputs ? read_column(table, path, column[i], data->x + i, inputs) :
				       read_column(table, path, column[i], data->y, 1);

		if (ret)
			return ret;
		data->names[i] = xstrdup(table_name(table, column[i]) ?: "");
	}
	return 0;
}

int table_samples_read(const char *path, const struct column_options *options,
		       struct table_samples *data)
{
	struct table *table = table_read(lines_open(path));
	int ret;

	*data = (struct table_samples){};
	if (!table)
		return -errno;
	ret = read_table(table, path, options, data);
	table_free(table);
	return ret;
}

void table_samples_release(struct table_samples *data)
{
	free(data->x);
	free(data->y);
	for (int i = 0; i <= data->inputs; i++)
		free(data->names[i]);
}
