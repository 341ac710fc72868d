// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/table/cell.h"
#include "support/table/rows.h"
#include "support/table/table.h"
#include "model/plant/lookup_file.h"

/* How many lines above its other rows a grid's first row may stand. */
#define MAX_GAP 8

#define CELL(cells, i, j) ((cells)->at[(size_t)(i) * (cells)->columns + (j)])

/* Remarks beside the numbers do not count. */
static int count_columns(const struct table *table)
{
	int columns = table_columns(table);

	while (columns > 2 && !rows_sample(table_source(table), columns - 1)->count)
		columns--;
	return columns;
}

/* Whether all the headings but the first are numbers, which then make the first row. */
static bool take_headings(const struct rows *rows, struct cells *cells)
{
	if (rows_columns(rows) < cells->columns || !rows_name(rows, 0))
		return false;
	for (int j = 1; j < cells->columns; j++) {
		const char *text = rows_name(rows, j), *unit;

		if (!cell_quantity((struct field){ text, (int)strlen(text) }, &CELL(cells, 0, j),
				   &unit) ||
		    *unit)
			return false;
	}
	return true;
}

/* With a word in its corner, the table reader takes a grid's first row for a header or a title. */
static bool find_first_row(const struct table *table, struct cells *cells)
{
	long below = (long)table_line(table, 0);
	bool found = false;

	for (long line = below - 1; line >= MAX(below - MAX_GAP, 1) && !found; line--) {
		struct rows *rows =
			rows_open_lines(table_path(table), &(struct table_lines){ .header = line });

		found = rows && take_headings(rows, cells);
		if (rows)
			rows_close(rows);
	}
	return found;
}

static int read_cells(const struct table *table, struct cells *cells)
{
	int rows = (int)table_rows(table), first;

	cells->columns = count_columns(table);
	cells->at = NEW(double, (rows + 1) * (size_t)cells->columns);
	first = cells->columns > 2 && find_first_row(table, cells);
	cells->rows = first + rows;
	cells->named = !first && table_name(table, 0);
	for (int j = 0; j < cells->columns; j++) {
		const double *column = table_values(table, j, 0, rows);
		int corner = !column && !j && !first && cells->columns > 2 && rows > 1 &&
			     !cells->named;

		if (corner)
			column = table_values(table, j, 1, rows - 1);
		if (!column)
			return -EINVAL;
		for (int i = corner; i < rows; i++)
			CELL(cells, first + i, j) = column[i - corner];
	}
	return 0;
}

int lookup_read_file(const char *path, struct cells *cells)
{
	struct table *table = table_load(path);
	int ret = table ? read_cells(table, cells) : -errno;

	table_free(table);
	return ret;
}
