/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What "fit", "pinn" and their studies share: samples from a table, a recipe and its network. */
#ifndef HRPINN_TRAINING_REGRESSION_H
#define HRPINN_TRAINING_REGRESSION_H

#include "hrpinnctl/training/shape.h"
#include "train/fit/fit.h"

struct column_options {
	const char *target;
	struct strings inputs;
};

#define COLUMN_OPTIONS(o)                                                                          \
	OPT_STRING("target", &(o)->target, "COLUMN", "the column to predict (default: the last)"), \
		OPT_STRINGS("input", &(o)->inputs, "COLUMN",                                       \
			    "a column to predict it from; may be repeated (default: all others)")

struct named_samples {
	struct samples samples;
	char name[FIT_MAX_INPUTS + 1][HRPINN_SIGNAL_NAME_SIZE]; /* the inputs', then the target's */
};

/* A name is empty if the table has no header. */
int samples_read(const char *path, const struct column_options *options,
		 struct named_samples *data);

#define OPT_RECIPE(var, usual) \
	OPT_CHOICE("recipe", var, recipe_names, "how to train (default: " usual ")")
#define OPT_ITERATIONS(var)                              \
	OPT_INTEGER("iterations", var, "N", 1, 10000000, \
		    "at most this many steps, or epochs of the paper's recipe")

/* Changes what the options name of a recipe's @shape. Exits on bad usage. */
void reshape(struct net_shape *shape, const struct shape_options *options);

/* The start of a report on a trained @model. */
json_t *report_network(const struct model *model, enum recipe recipe, int iterations);

#endif /* HRPINN_TRAINING_REGRESSION_H */
