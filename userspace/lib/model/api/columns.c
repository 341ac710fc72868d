// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Inputs from named columns in memory, by the rules that hold for a file. */
#include "support/table/timebase.h"
#include "model/api/runner.h"

static int read_inputs(const struct hrpinn_runner *runner, struct rows *rows, double *inputs)
{
	const struct hrpinn_info *info = &runner->info;
	struct timebase timebase = { .step = info->step, .regular = true, .ignore = !info->step };
	int count = (int)(info->inputs + runner_row_width(runner)), ret;
	struct binding *binding __autofree = NEW(struct binding, count);
	struct binding *input = binding + info->states;

	for (int i = 0; i < count; i++)
		binding[i] = (struct binding){ .name = runner->signal[i].name, .optional = true };
	for (uint32_t i = 0; i < info->inputs; i++)
		input[i].optional = false;
	ret = columns_bind(rows, binding, count) ?: timebase_find(&timebase, rows, binding, count);
	for (uint32_t i = 0; i < info->inputs; i++)
		input[i].optional = runner->signal[info->states + i].flags &
				    HRPINN_VARIABLE_OPTIONAL;
	for (double seconds; !ret && (ret = rows_next(rows)) > 0; inputs += info->inputs)
		ret = timebase_next(&timebase, rows, &seconds) ?:
			      columns_read(rows, input, (int)info->inputs, inputs);
	return ret;
}

int hrpinn_runner_inputs(const struct hrpinn_runner *runner, const char *const *headings,
			 const double *const *columns, size_t count, size_t length, double *inputs)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct rows *rows = rows_from_columns("the inputs", headings, columns, count, length);
	int ret = rows ? read_inputs(runner, rows, inputs) : -EINVAL;

	rows_close(rows);
	return ret ? fail(EINVAL, "%s", hrpinn_error()) : 0;
}
