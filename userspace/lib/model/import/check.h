/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compares an imported network with rows that its source computed. */
#ifndef HRPINN_IMPORT_CHECK_H
#define HRPINN_IMPORT_CHECK_H

#include "model/import/import.h"

/* Start with zeros. */
struct check {
	struct table *table; /* NULL for rows in memory */
	double *row; /* [rows][inputs + outputs] */
	size_t rows, columns;
	double *size; /* root mean square of each output */
};

/* The error is relative to the expected value, or to its output's size if that is more. */
struct miss {
	double error, found, expected;
	size_t row;
	int output;
};

/* Reads the rows of the options, for the signals of @model. */
int check_load(struct check *check, const struct hrpinn_import_options *options,
	       const struct model *model);
void check_release(struct check *check);
/* The worst miss, or one that is above @enough. Without @scaled, the model's ports are left out. */
int check_run(const struct check *check, const struct model *model, bool scaled, double enough,
	      const struct hrpinn_progress *progress, struct miss *worst);
int check_refuse(const struct check *check, const struct miss *miss, double tolerance);

#endif /* HRPINN_IMPORT_CHECK_H */
