// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>

#include "model/import/check.h"
#include "model/public.h"
#include "support/table/binding.h"
#include "support/table/table.h"

#define WEIGHTS_PER_REPORT (1 << 24)

static int refuse_columns(const char *origin, size_t columns, const struct net *net)
{
	return fail(EINVAL,
		    "%s: found %zu columns; expected the network's %d inputs, then its %d outputs",
		    origin, columns, net->in, net->out);
}

/* By name if the header has every signal's, and otherwise by place. */
static int bind_columns(const struct table *table, const struct model *model,
			struct binding *binding)
{
	const int in = model->net->in, all = in + model->net->out;

	for (int c = 0; c < all; c++)
		binding[c].name = c < in ? model->in[c].name : model->out[c - in].name;
	if (!columns_bind(table_source(table), binding, all))
		return 0;
	if (table_columns(table) != all)
		return refuse_columns(table_path(table), table_columns(table), model->net);
	return columns_bind_leading(table_source(table), binding, all);
}

static int read_table(struct check *check, const struct hrpinn_import_options *options,
		      const struct model *model)
{
	const struct table_lines lines = { options->header_line, options->first_line,
					   options->last_line };
	struct binding *binding __autofree = NEW(struct binding, check->columns);

	check->table = table_read(rows_open_lines(options->check, &lines));
	if (!check->table || bind_columns(check->table, model, binding))
		return -EINVAL;
	check->rows = table_rows(check->table);
	check->row = NEW(double, check->rows * check->columns);
	for (size_t c = 0; c < check->columns; c++) {
		const double *value = table_values(check->table, binding[c].column, 0, check->rows);

		if (!value)
			return -EINVAL;
		for (size_t row = 0; row < check->rows; row++)
			check->row[row * check->columns + c] = value[row];
	}
	return 0;
}

static int copy_rows(struct check *check, const struct hrpinn_import_options *options,
		     const struct model *model)
{
	if (options->check_columns != check->columns)
		return refuse_columns("the check", options->check_columns, model->net);
	if (!options->check_count || options->check_count > TABLE_MAX_CELLS / check->columns)
		return fail(EINVAL, "the check has %zu rows", options->check_count);
	check->rows = options->check_count;
	check->row = xmemdup(options->check_rows, check->rows * check->columns * sizeof(double));
	for (size_t k = 0; k < check->rows * check->columns; k++)
		if (!isfinite(check->row[k]))
			return fail(EINVAL, "row %zu of the check has %g", k / check->columns,
				    check->row[k]);
	return 0;
}

int check_load(struct check *check, const struct hrpinn_import_options *options,
	       const struct model *model)
{
	const struct net *net = model->net;

	check->columns = (size_t)net->in + net->out;
	if (options->check ? read_table(check, options, model) : copy_rows(check, options, model))
		return -EINVAL;
	check->size = NEW(double, net->out);
	for (int j = 0; j < net->out; j++) {
		for (size_t row = 0; row < check->rows; row++)
			check->size[j] = hypot(check->size[j],
					       check->row[row * check->columns + net->in + j]);
		check->size[j] = fmax(check->size[j] / sqrt((double)check->rows), FLT_MIN);
	}
	return 0;
}

void check_release(struct check *check)
{
	table_free(check->table);
	free(check->row);
	free(check->size);
}

int check_run(const struct check *check, const struct model *model, bool scaled, double enough,
	      const struct hrpinn_progress *progress, struct miss *worst)
{
	const struct net *net = model->net;
	double *tape __autofree = NEW(double, net_tape_size(net));
	size_t every = 1 + WEIGHTS_PER_REPORT / (net->weights + 64);
	double y[NET_MAX_WIDTH];

	*worst = (struct miss){};
	for (size_t row = 0; row < check->rows && worst->error <= enough; row++) {
		const double *x = check->row + row * check->columns;

		if (row % every == 0 &&
		    progress_report(progress, (double)row / (double)check->rows, "checking"))
			return -EINTR;
		if (scaled)
			model_network(model, x, y, tape);
		else
			net_forward(net, x, y, tape);
		for (int j = 0; j < net->out; j++) {
			double expected = x[net->in + j];
			double error = isfinite(y[j]) ?
					       fabs(y[j] - expected) /
						       fmax(check->size[j], fabs(expected)) :
					       INFINITY;

			if (error > worst->error)
				*worst = (struct miss){ error, y[j], expected, row, j };
		}
	}
	return 0;
}

int check_refuse(const struct check *check, const struct miss *miss, double tolerance)
{
	char *place __autofree = check->table ? xasprintf("%s:%zu", table_path(check->table),
							  table_line(check->table, miss->row)) :
						xasprintf("row %zu of the check", miss->row);

	return fail(
		EINVAL,
		"%s: output %d is %.9g, expected %.9g: an error of %.3g of its size, above the tolerance of %g; no model was written",
		place, miss->output, miss->found, miss->expected, miss->error, tolerance);
}
