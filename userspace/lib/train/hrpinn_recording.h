/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libhrpinn-train: reads recordings of a plant, from files or from columns in memory. */
#ifndef HRPINN_RECORDING_H
#define HRPINN_RECORDING_H

#include "hrpinn_model.h"
#include "hrpinn_train.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The column whose value changes from one trajectory to the next. */
#define HRPINN_TRAJECTORY_COLUMN "trajectory"

struct hrpinn_known_value {
	const char *name;
	double value;
};

/**
 * struct hrpinn_recording - one table of signals
 * @path: a CSV or MATLAB file, or "-"; with @columns it only names them in messages, or is NULL
 * @names: [@column_count] headings, read as a file's are
 * @columns: NULL to read the file, or [@column_count] arrays of @rows values; NaN is a missing one
 * @column_count: see above
 * @rows: see above
 * @known: for an input, its constant value, which replaces a column; for a state, where it starts
 * @known_count: of those
 *
 * A table that lacks an input, or measures nothing, is joined by its times to its neighbours in
 * the list that hold other signals.
 */
struct hrpinn_recording {
	const char *path;
	const char *const *names;
	const double *const *columns;
	size_t column_count, rows;
	const struct hrpinn_known_value *known;
	size_t known_count;
};

/**
 * struct hrpinn_signal_column - how one signal is read
 * @signal: a state, output or input, "t" or "trajectory"
 * @column: a heading or a column's number from 1; NULL for the column named after the signal
 * @scale: multiplies the values, unless it is 0; for "t" it gives seconds
 * @offset: is then added
 * @shift: seconds by which an input's values are moved later
 */
struct hrpinn_signal_column {
	const char *signal, *column;
	double scale, offset, shift;
};

/* Rows count from 0, and @end is not one of them. An @end of 0 stands for the last. */
struct hrpinn_row_range {
	size_t first, end;
};

/**
 * struct hrpinn_recording_options - the same for every table; zeros select the defaults
 * @signals: several may name one signal, each giving some of its members
 * @signal_count: of those
 * @measure: the states and outputs that count as measured; by default all that have a column
 * @measure_count: of those
 * @ranges: each is a trajectory of its own; by default all rows
 * @range_count: of those
 * @interval: seconds between rows, in place of a time column
 * @header_line: of a file, counted from 1; -1 if it has no header
 * @first_line: of the rows of numbers
 * @last_line: of the same
 * @resample: times without a unit are seconds, and rows near the steps are not moved onto them
 * @ignore_time: the rows are one step apart
 */
struct hrpinn_recording_options {
	const struct hrpinn_signal_column *signals;
	size_t signal_count;
	const char *const *measure;
	size_t measure_count;
	const struct hrpinn_row_range *ranges;
	size_t range_count;
	double interval;
	int64_t header_line, first_line, last_line;
	bool resample, ignore_time;
};

/*
 * Brings @count tables to the signals and the step of @model's plant, and keeps nothing of its
 * arguments. Free the result with hrpinn_dataset_free(). errno is ESRCH if an option names a signal
 * that the plant lacks. @options may be NULL. What is left out or joined is noted to @progress.
 */
struct hrpinn_dataset *hrpinn_dataset_read(const struct hrpinn_model *model,
					   const struct hrpinn_recording *recordings, size_t count,
					   const struct hrpinn_recording_options *options,
					   const struct hrpinn_progress *progress);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_RECORDING_H */
