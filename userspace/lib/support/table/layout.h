/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds, from the start of a file, its separator, its header and its decimal mark. */
#ifndef HRPINN_TABLE_LAYOUT_H
#define HRPINN_TABLE_LAYOUT_H

#include "support/table/split.h"

#define LAYOUT_SAMPLE_ROWS 2000

struct layout {
	const char *body; /* where the rows of data begin */
	size_t body_line;
	size_t width_line; /* the line that sets the number of columns */
	int columns;
	char **name, **unit; /* each NULL if the file has no such row */
	unsigned int *spellings; /* for each column, those that the sample holds */
};

/* Leaves @splitter set to the separator. The text is as for split_row(). */
int layout_find(struct layout *layout, struct splitter *splitter, const char *text, const char *end,
		bool last);
void layout_release(struct layout *layout);

#endif /* HRPINN_TABLE_LAYOUT_H */
