/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the words of a column's heading say. */
#ifndef HRPINN_TABLE_HEADING_H
#define HRPINN_TABLE_HEADING_H

#include "support/table/unit.h"

#define HEADING_MAX_WORDS 16

struct words {
	int count;
	struct word {
		char text[40];
		bool bracketed;
	} word[HEADING_MAX_WORDS];
};

/*
 * Cuts at punctuation and inside "powerFactor", and joins "Watt-hr". @unit, the column's entry in
 * a row of units or NULL, counts as bracketed.
 */
void heading_words(struct words *words, const char *name, const char *unit);

enum time_claim {
	TIME_NONE,
	TIME_POSSIBLE, /* as "Step_Time" or "T": only if its values rise */
	TIME_CERTAIN,
};

/* Sets *@seconds to the heading's unit, or to 0 if it gives none. */
enum time_claim heading_time(const char *name, const char *unit, double *seconds);
/* "index", "sample" and the like. */
bool heading_counts_rows(const char *name);
/* The seconds between rows, if a setting such as "Sample Rate" with this @value gives them; or 0. */
double heading_interval(const char *name, double value);

#endif /* HRPINN_TABLE_HEADING_H */
