/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the heading of a column in a meter's log says: its quantity and its unit. */
#ifndef HRPINN_ENERGY_HEADING_H
#define HRPINN_ENERGY_HEADING_H

#include "support/table/unit.h"

struct heading {
	enum quantity quantity;
	double scale; /* 0 if it gives no unit, NaN if it gives one that is unknown */
	int rank; /* the higher, the likelier that this column is the board's own */
};

/* @unit is the column's entry in a row of units, or NULL. */
struct heading heading_parse(const char *name, const char *unit);

#endif /* HRPINN_ENERGY_HEADING_H */
