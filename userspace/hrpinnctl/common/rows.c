// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <unistd.h>

#include "support/table/table.h"
#include "hrpinnctl/common/cli.h"
#include "hrpinnctl/common/rows.h"

int rows_read_signal(struct rows *rows, const struct binding *binding, double *value)
{
	int ret = columns_read(rows, binding, 1, value);

	if (!ret && isinf((float)*value))
		return fail(ERANGE, "%s: line %zu: %g, in column %d, is too large for a float",
			    rows_path(rows), rows_line(rows), *value, binding->column + 1);
	return ret;
}

int rows_make_room(const struct rows *rows, double **values, size_t count, size_t width)
{
	if ((count + 1) * width > TABLE_MAX_CELLS)
		return fail(EFBIG, "%s: line %zu: expected at most %d values", rows_path(rows),
			    rows_line(rows), TABLE_MAX_CELLS);
	*values = array_grow(*values, count, MAX(width, 1) * sizeof(**values));
	return 0;
}

void rows_put_names(struct table_writer *writer, const struct hrpinn_runner *runner)
{
	const struct hrpinn_variable *signal = hrpinn_runner_signals(runner);
	const struct hrpinn_info *info = hrpinn_runner_info(runner);

	if (info->step)
		table_put_text(writer, "t");
	for (size_t i = 0; i < info->states + info->outputs; i++)
		table_put_text(writer, signal[i < info->states ? i : i + info->inputs].name);
}

struct printer {
	struct table_writer writer;
	struct time_axis axis;
	uint64_t step, every;
	size_t width;
	bool single; /* the values are floats, so further digits would be noise */
};

static int print_rows(void *context, const double *rows, size_t count)
{
	struct printer *printer = context;

	for (; count--; printer->step += printer->every) {
		if (printer->axis.step)
			table_put_time(&printer->writer, &printer->axis, printer->step);
		for (const double *end = rows + printer->width; rows < end; rows++) {
			float narrow = (float)*rows;

			if (printer->single && narrow == *rows)
				table_put_floats(&printer->writer, &narrow, 1);
			else
				table_put_double(&printer->writer, *rows);
		}
		table_end_row(&printer->writer);
	}
	return table_writer_finish(&printer->writer);
}

int rows_print_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *trajectory,
		       struct hrpinn_result *result)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	struct hrpinn_trajectory printed = *trajectory;
	struct printer printer = {
		.writer.stream = stdout,
		.axis = time_axis_of(trajectory->start, info->step),
		.every = trajectory->every,
		.width = info->states + info->outputs,
		.single = !info->step && hrpinn_runner_program(runner),
	};

	printed.flags |= HRPINN_FIRST_ROW;
	printed.sink = print_rows;
	printed.context = &printer;
	rows_put_names(&printer.writer, runner);
	table_end_row(&printer.writer);
	/* On a terminal, a bar would be drawn among the rows. */
	return hrpinn_runner_rollout(runner, &printed,
				     isatty(STDOUT_FILENO) ? &cli_silent : &cli_reporter, result);
}
