// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <assert.h>
#include <math.h>

#include "support/base.h"
#include "support/table/rows.h"
#include "support/table/timebase.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct table *table = table_read(rows_open_stream(fmemopen((void *)data, size, "r"), "in"));

	for (int i = 0; table && i < table_columns(table); i++) {
		const double *values = table_values(table, i, 0, table_rows(table));
		int found = table_find(table, table_name(table, i) ?: "x");

		assert(found < 0 || found == i);
		for (size_t row = 0; values && row < table_rows(table); row++)
			assert(isfinite(values[row]));
	}
	if (table) {
		struct binding binding[] = { { .name = "x" }, { .name = "u", .optional = true } };
		struct timebase timebase = { .step = 0.5 };

		columns_bind_leading(table_source(table), binding, 2);
		if (!timebase_find(&timebase, table_source(table), binding, 2))
			timebase_read(&timebase, table, NULL);
	}
	table_free(table);
	return 0;
}
