/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that say how to read files as recordings of a plant. */
#ifndef HRPINN_TRAINING_RECORDINGS_H
#define HRPINN_TRAINING_RECORDINGS_H

#include "hrpinnctl/common/lines.h"
#include "train/hrpinn_recording.h"

struct recording_options {
	struct strings columns, scales, offsets, delays, rows, known;
	const char *measure;
	double interval;
	bool resample, ignore_time;
	struct strings other_files; /* that --known may name, though this call does not read them */
};

#define RECORDING_OPTIONS(o)                                                                      \
	OPT_STRINGS("column,c", &(o)->columns, "NAME=COLUMN",                                     \
		    "read a signal, t or trajectory from a heading or a column's number"),        \
		OPT_STRINGS("scale", &(o)->scales, "NAME=FACTOR", "multiply a signal or t"),      \
		OPT_STRINGS("offset", &(o)->offsets, "NAME=VALUE", "then add this to a signal"),  \
		OPT_STRING("measure", &(o)->measure, "NAME,...",                                  \
			   "the measured signals (default: all that have a column)"),             \
		OPT_STRINGS("known", &(o)->known, "[FILE:]NAME=VALUE,...",                        \
			    "a constant input or a starting state, of one file or of all"),       \
		OPT_STRINGS("rows", &(o)->rows, "FIRST:END",                                      \
			    "use these rows, counted from 0 and without END, as a trajectory"),   \
		OPT_STRINGS("delay", &(o)->delays, "INPUT=SECONDS",                               \
			    "an input acts this long after it is recorded"),                      \
		OPT_FLAG("resample", &(o)->resample,                                              \
			 "take the times as they stand, in seconds if they have no unit"),        \
		OPT_SECONDS("interval", &(o)->interval, 1e-12, 1e9,                               \
			    "between rows, in place of a time column"),                           \
		OPT_FLAG("ignore-time", &(o)->ignore_time, "take the rows to be one step apart"), \
		OPT_LINES

/*
 * Gives a dataset to free, or NULL. Exits on bad usage. A negative delay moves the recorded input;
 * the others belong in the model, and are left to the caller.
 */
struct hrpinn_dataset *recordings_open(const struct hrpinn_model *model, struct strings paths,
				       const struct recording_options *options);
/* Splits one word of --delay or the like. The caller frees the name. Exits on bad usage. */
char *recordings_assignment(const char *option, const char *word, double *value);

#endif /* HRPINN_TRAINING_RECORDINGS_H */
