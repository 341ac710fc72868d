/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A table's rows as times and values of a plant's signals, before they meet the plant's step. */
#ifndef HRPINN_RECORDING_SHEET_H
#define HRPINN_RECORDING_SHEET_H

#include "model/public.h"
#include "support/table/unit.h"
#include "train/data.h"
#include "train/hrpinn_recording.h"

/* How one series of numbers is to be read. */
struct source {
	const char *name, *choice;
	double scale, offset, shift;
	bool wanted, skipped;
	char unit[UNIT_MAX_LENGTH + 1]; /* of the first table that gave one */
};

/* Sources are the plant's signals as data.h counts them, its inputs, the trajectory and the time. */
struct reading {
	const struct plant *plant;
	struct hrpinn_recording_options options;
	const struct hrpinn_progress *progress;
	struct source *source;
	int inputs, trajectory, time; /* where those begin */
	size_t tables;
};

struct row {
	double time; /* seconds since sheet.origin */
	size_t line;
	size_t place; /* in the columns of values */
	bool opens; /* the first of a trajectory, or of a range of rows */
	bool resumed; /* as in struct take */
};

/* One table or several, joined. The arrays over sources stop before the trajectory. */
struct sheet {
	char *name;
	struct row *row;
	size_t rows;
	double **value; /* [source][place], NaN where missing; NULL for a source without a column */
	double *known; /* [source]: a state's start, or an input's constant; else NaN */
	char **absence; /* [source]: the message that says why it has no column */
	bool *dense; /* [source]: most rows of its table have it, so a long silence is a loss */
	double origin; /* seconds on the table's own clock */
	bool timed, certain; /* it has a time column; the times are surely seconds */
};

int sheet_read(struct sheet *sheet, struct reading *reading, const struct hrpinn_recording *table);
/* Moves the rows of @other, which has other signals, in among those of @sheet. */
int sheet_join(struct sheet *sheet, struct sheet *other, const struct reading *reading);
void sheet_release(struct sheet *sheet, const struct reading *reading);

/* segments.c: orders the rows, and adds a take for each stretch without a long gap. */
int sheet_order(struct sheet *sheet, const struct reading *reading);
int sheet_sample(struct sheet *sheet, const struct reading *reading, struct dataset *data);

/* The values that one source has in some rows, in order of time. */
struct series {
	double *time, *value;
	size_t *line;
	size_t count;
};

struct series series_of(const double *value, const struct row *row, size_t rows);
void series_release(struct series *series);

#endif /* HRPINN_RECORDING_SHEET_H */
