/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What "fit", "pinn" and their studies share: samples from a table, and a recipe. */
#ifndef HRPINN_TRAINING_REGRESSION_H
#define HRPINN_TRAINING_REGRESSION_H

#include "hrpinnctl/common/lines.h"
#include "train/hrpinn_fit.h"

struct column_options {
	const char *target;
	struct strings inputs;
};

#define COLUMN_OPTIONS(o)                                                                          \
	OPT_STRING("target", &(o)->target, "COLUMN", "the column to predict (default: the last)"), \
		OPT_STRINGS("input", &(o)->inputs, "COLUMN",                                       \
			    "a column to predict it from; may be repeated (default: all others)"), \
		OPT_LINES

struct table_samples {
	size_t rows;
	int inputs;
	double *x, *y; /* as in struct hrpinn_samples */
	char *names[HRPINN_FIT_MAX_INPUTS + 1]; /* empty if the table has no header */
};

/* Release @data after a failure too. */
int table_samples_read(const char *path, const struct column_options *options,
		       struct table_samples *data);
void table_samples_release(struct table_samples *data);

/* By enum hrpinn_recipe. */
#define OPT_RECIPE(var, usual)                                                    \
	OPT_CHOICE("recipe", var, ((const char *[]){ "default", "paper", NULL }), \
		   "how to train (default: " usual ")")
#define OPT_ITERATIONS(var)                              \
	OPT_INTEGER("iterations", var, "N", 1, 10000000, \
		    "at most this many steps, or epochs of the paper's recipe")

#endif /* HRPINN_TRAINING_REGRESSION_H */
