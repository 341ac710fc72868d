/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one rule that says which column of a table holds which signal. */
#ifndef HRPINN_TABLE_BINDING_H
#define HRPINN_TABLE_BINDING_H

#include "support/table/rows.h"

struct binding {
	const char *name;
	const char *choice; /* the user's: a heading, or a column's number from 1; or NULL */
	bool optional;
	int column; /* the result; -1 for an optional signal that has none */
};

/*
 * A signal takes the user's choice; or else the free column that is headed by its name: exactly,
 * then in any letter case, then without units and punctuation, as "Motor speed (rad/s)" is
 * motor_speed. Two columns that fit equally are an error. So is a missing one, with -ENOENT.
 *
 * One column without a header is the signal's, if only one is not optional.
 * List as optional the model's other signals too, so that none takes the column of another.
 */
int columns_bind(const struct rows *rows, struct binding *binding, int count);

/*
 * For a network's inputs, which are the leading columns: by name if the headings name them all,
 * else in order, unless a heading names a time or a signal that belongs elsewhere.
 * The inputs come first in @binding; optional signals may follow.
 */
int columns_bind_leading(const struct rows *rows, struct binding *binding, int count);

/* Gives -ENOENT, with a message that says why no column was found for the signal @name. */
int column_refuse_missing(const struct rows *rows, const char *name);
/* Whether one of the signals has @column. */
bool column_is_bound(const struct binding *binding, int count, int column);

/* Reads the current row: NaN for a signal without a column or, if it is optional, a value. */
int columns_read(struct rows *rows, const struct binding *binding, int count, double *values);

#endif /* HRPINN_TABLE_BINDING_H */
