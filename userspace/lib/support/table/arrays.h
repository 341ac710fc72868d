/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Named columns of numbers in memory, and the MATLAB files that hold them. */
#ifndef HRPINN_TABLE_ARRAYS_H
#define HRPINN_TABLE_ARRAYS_H

#include <stddef.h>

struct array {
	char *name;
	const double *value;
	size_t length;
	double *owned; /* to free, or NULL */
};

struct arrays {
	struct array *array;
	size_t count;
};

/* Adds the file's real vectors, each column of its matrices, and those inside its structures. */
int arrays_read_matlab(struct arrays *arrays, const char *path);
void arrays_release(struct arrays *arrays);

#endif /* HRPINN_TABLE_ARRAYS_H */
