/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A look at the first rows of a meter's log, to choose its columns and check their units. */
#ifndef HRPINN_ENERGY_SURVEY_H
#define HRPINN_ENERGY_SURVEY_H

#include "energy/meter.h"

/* The numbers or times in a column, in its own unit. */
struct survey {
	size_t count;
	bool stamped, fractional;
	size_t rises, falls; /* from one row to the next */
	double first, span;
	double usual_rise; /* the median; 0 without one */
	double typical, largest; /* the median and the maximum of the magnitudes */
	double place; /* of the last digit printed */
	double resolution;
};

struct survey survey_column(struct rows *rows, int column, bool counter);

/* columns.c: sets the log's columns and source, and the scales that are stated. */
int columns_choose(struct meter_log *log, struct rows *rows, const struct meter_options *options);

/* plausible.c: fails, with the option that would settle it, if the unit of time is in doubt. */
int plausible_time(struct meter_log *log, const struct survey *time,
		   const struct meter_options *options);
/* Fails unless a board could draw @watts at @volts, or the user vouches for the units. */
int plausible_power(const struct meter_log *log, double watts, double volts,
		    const struct meter_options *options);

#endif /* HRPINN_ENERGY_SURVEY_H */
