/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* CSV files as recordings of a plant, and the options that say how to read them. */
#ifndef HRPINN_TRAINING_RECORDINGS_H
#define HRPINN_TRAINING_RECORDINGS_H

#include "hrpinnctl/cli.h"
#include "train/data.h"

/* The column whose value changes from one trajectory to the next. */
#define TRAJECTORY_COLUMN "trajectory"

struct recording_options {
	struct strings columns, scales, offsets, delays, rows;
	const char *measure;
	double interval;
	bool resample, ignore_time;
};

#define RECORDING_OPTIONS(o)                                                                     \
	OPT_STRINGS("column,c", &(o)->columns, "NAME=COLUMN",                                    \
		    "read a signal, t or trajectory from a heading or a column's number"),       \
		OPT_STRINGS("scale", &(o)->scales, "NAME=FACTOR", "multiply a signal or t"),     \
		OPT_STRINGS("offset", &(o)->offsets, "NAME=VALUE", "then add this to a signal"), \
		OPT_STRING("measure", &(o)->measure, "NAME,...",                                 \
			   "the measured signals (default: all that have a column)"),            \
		OPT_STRINGS("rows", &(o)->rows, "FIRST:END",                                     \
			    "use these rows, counted from 0 and without END, as a trajectory"),  \
		OPT_STRINGS("delay", &(o)->delays, "INPUT=SECONDS",                              \
			    "an input acts this long after it is recorded"),                     \
		OPT_FLAG("resample", &(o)->resample, "bring the rows to the plant's step"),      \
		OPT_SECONDS("interval", &(o)->interval, PLANT_MIN_STEP, PLANT_MAX_STEP,          \
			    "between rows, in place of a time column"),                          \
		OPT_FLAG("ignore-time", &(o)->ignore_time, "take the rows to be one step apart")

/* Reads @count files into @data, which is left empty on failure. Exits on bad usage. */
int recordings_read(struct dataset *data, const struct plant *plant, const char *const *paths,
		    int count, const struct recording_options *options);

#endif /* HRPINN_TRAINING_RECORDINGS_H */
