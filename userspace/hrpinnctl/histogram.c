// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>

#include "hrpinnctl/histogram.h"

#define MAX_BARS 16
#define FULL_BAR "########################################"

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t count)
{
	if (!count)
		return;
	histogram->count[bucket_of(ns)] += count;
	histogram->total += count;
	histogram->max_ns = MAX(histogram->max_ns, ns);
}

uint64_t histogram_quantile(const struct histogram *histogram, double q)
{
	uint64_t rank = MAX((uint64_t)ceil(q * (double)histogram->total), 1), seen = 0;

	for (int i = 0; i < BUCKETS - 1; i++) {
		seen += histogram->count[i];
		if (seen >= rank)
			return MIN(bucket_start(i + 1) - 1, histogram->max_ns);
	}
	return histogram->max_ns;
}

json_t *histogram_report(const struct histogram *histogram)
{
	json_t *report = json_array();

	for (int i = 0; i < BUCKETS; i++)
		if (histogram->count[i])
			json_array_append_new(report,
					      json_pack("{sI sI sI}", "from_ns", bucket_start(i),
							"below_ns", bucket_start(i + 1), "count",
							histogram->count[i]));
	return report;
}

static void print_time(FILE *stream, uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s " };
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	fprintf(stream, "%6.4g %s", value, units[unit]);
}

void histogram_print(FILE *stream, const struct histogram *histogram, const char *title)
{
	uint64_t bar[MAX_BARS] = {}, tallest = 0;
	int first = 0, last = BUCKETS - 1, merged;

	if (!histogram->total)
		return;
	while (!histogram->count[first])
		first++;
	while (!histogram->count[last])
		last--;
	merged = (last - first) / MAX_BARS + 1;
	for (int i = first; i <= last; i++) {
		bar[(i - first) / merged] += histogram->count[i];
		tallest = MAX(tallest, bar[(i - first) / merged]);
	}

	print_plain(stream, title);
	fputs(":\n", stream);
	for (int i = 0; first + i * merged <= last; i++) {
		int length = (int)ceil((double)bar[i] / (double)tallest * (sizeof(FULL_BAR) - 1));

		print_time(stream, bucket_start(first + i * merged));
		fputs(" ..", stream);
		print_time(stream, bucket_start(first + (i + 1) * merged));
		fprintf(stream, " %10" PRIu64 " |%.*s\n", bar[i], length, FULL_BAR);
	}
}
