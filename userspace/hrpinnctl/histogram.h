/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Histograms of times, in constant memory. */
#ifndef HRPINN_HISTOGRAM_H
#define HRPINN_HISTOGRAM_H

#include "trace/bucket.h"
#include "hrpinnctl/common/cli.h"

/* All zeros is an empty one. */
struct histogram {
	uint64_t count[BUCKETS];
	uint64_t total, max_ns;
};

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t count);
/* An upper bound on the @q quantile that is less than a sixteenth too high; 0 if empty. */
uint64_t histogram_quantile(const struct histogram *histogram, double q);
/* The occupied buckets, as an array of { from_ns, below_ns, count }. */
json_t *histogram_report(const struct histogram *histogram);
/* A title and a screenful of bars. Prints nothing for an empty histogram. */
void histogram_print(FILE *stream, const struct histogram *histogram, const char *title);

#endif /* HRPINN_HISTOGRAM_H */
