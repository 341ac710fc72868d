/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A runner's signals as rows of CSV, in and out. */
#ifndef HRPINN_COMMON_ROWS_H
#define HRPINN_COMMON_ROWS_H

#include "support/table/binding.h"
#include "support/table/writer.h"
#include "model/hrpinn_model.h"

/* Reads the current row's value for @binding, which must be a number that an engine takes. */
int rows_read_signal(struct rows *rows, const struct binding *binding, double *value);
/* Grows *@values, which holds @count rows of @width, by a row, up to the limit of a table. */
int rows_make_room(const struct rows *rows, double **values, size_t count, size_t width);

/* Adds "t", for a plant, then the names of the states and outputs. Does not end the row. */
void rows_put_names(struct table_writer *writer, const struct hrpinn_runner *runner);

/* Prints the rows of @trajectory on stdout as they come, under their names. */
int rows_print_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *trajectory,
		       struct hrpinn_result *result);

#endif /* HRPINN_COMMON_ROWS_H */
