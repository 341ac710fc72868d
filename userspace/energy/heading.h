/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the heading of a column in a meter's log says: its quantity and its unit. */
#ifndef HRPINN_ENERGY_HEADING_H
#define HRPINN_ENERGY_HEADING_H

#include <stdbool.h>

enum quantity {
	QUANTITY_TIME,
	QUANTITY_POWER,
	QUANTITY_VOLTAGE,
	QUANTITY_CURRENT,
	QUANTITY_ENERGY,
	QUANTITY_CHARGE,
	QUANTITIES, /* also stands for none of them */
};

/* "time", "power" and so on, as the options spell them, and their SI units. */
extern const char *const quantity_names[QUANTITIES], *const quantity_units[QUANTITIES];

/* Reads "mAh", or a multiple such as "0.1V", in any letter case. @scale leads to SI units. */
enum quantity unit_parse(const char *text, double *scale);

struct heading {
	enum quantity quantity;
	double scale; /* 0 if it gives no unit, NaN if it gives one that is unknown */
	int rank; /* the higher, the likelier that this column is the board's own */
};

/* @unit is the column's entry in a row of units, or NULL. */
struct heading heading_parse(const char *name, const char *unit);

#endif /* HRPINN_ENERGY_HEADING_H */
