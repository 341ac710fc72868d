/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The numbers of a file that holds a lookup table. */
#ifndef HRPINN_PLANT_LOOKUP_FILE_H
#define HRPINN_PLANT_LOOKUP_FILE_H

#include <stdbool.h>

struct cells {
	double *at; /* [rows][columns] */
	int rows, columns;
	bool named; /* the headings are words, so the first row is no grid's */
};

/* The caller frees @cells->at, even after a failure. */
int lookup_read_file(const char *path, struct cells *cells);

#endif /* HRPINN_PLANT_LOOKUP_FILE_H */
