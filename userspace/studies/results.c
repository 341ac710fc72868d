// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Selections from a study's results, and their statistics. */
#include <math.h>

#include "studies/study.h"

#define BOOTSTRAP_DRAWS 10000

struct study_job study_job(const struct study_results *results, size_t index)
{
	struct study_job job = { .seed = results->first_seed + (long)(index % results->seeds) };

	index /= results->seeds;
	for (int f = results->factors - 1; f >= 0; f--) {
		job.level[f] = (int)(index % results->study->factor[f].count);
		index /= results->study->factor[f].count;
	}
	return job;
}

double *study_select(const struct study_results *results, const int *level, int measure,
		     size_t *count)
{
	double *values = NEW(double, results->jobs);

	*count = 0;
	for (size_t index = 0; index < results->jobs; index++) {
		struct study_job job = study_job(results, index);
		bool chosen = true;

		for (int f = 0; f < results->factors; f++)
			chosen &= level[f] == STUDY_ANY || level[f] == job.level[f];
		if (chosen)
			values[(*count)++] = results->value[index * results->measures + measure];
	}
	return values;
}

double study_median(const struct study_results *results, const int *level, int measure)
{
	size_t count;
	double *values __autofree = study_select(results, level, measure, &count);

	for (size_t k = 0; k < count; k++)
		if (isnan(values[k]))
			return NAN;
	return median(values, count);
}

double study_geomean(const struct study_results *results, const int *level, int measure)
{
	size_t count;
	double *values __autofree = study_select(results, level, measure, &count);
	double sum = 0;

	for (size_t k = 0; k < count; k++)
		sum += log(values[k]);
	return exp(sum / (double)count);
}

bool study_next(const struct study_results *results, int *level)
{
	for (int f = results->factors - 1; f >= 0; f--) {
		if (level[f] == STUDY_ANY)
			continue;
		if (++level[f] < results->study->factor[f].count)
			return true;
		level[f] = 0;
	}
	return false;
}

static json_t *level_json(const struct study_factor *factor, int level)
{
	double value;

	if (factor->names)
		return json_string(factor->names[level]);
	value = factor->values[level];
	for (int k = 0; k < factor->count; k++)
		if (factor->values[k] != rint(factor->values[k]) || fabs(factor->values[k]) > 1e15)
			return json_real(value);
	return json_integer((json_int_t)value);
}

json_t *study_row(const struct study_results *results, const int *level)
{
	json_t *row = json_object();

	for (int f = 0; f < results->factors; f++) {
		const struct study_factor *factor = &results->study->factor[f];

		if (level[f] != STUDY_ANY)
			json_object_set_new(row, factor->name, level_json(factor, level[f]));
	}
	return row;
}

struct study_ratio study_ratio(const struct study_results *results, const int *level,
			       const int *base, int measure)
{
	size_t count, seeds = results->seeds;
	double *above __autofree = study_select(results, level, measure, &count);
	double *below __autofree = study_select(results, base, measure, &count);
	double *share __autofree = NEW(double, seeds);
	double *draw __autofree = NEW(double, BOOTSTRAP_DRAWS);
	struct rng rng = rng_seed(0, 0);
	double mean = 0;

	for (size_t k = 0; k < count; k++)
		share[k % seeds] += log(above[k] / below[k]) / (double)count;
	for (size_t s = 0; s < seeds; s++)
		mean += share[s];
	/* One seed shows no spread, which is not the same as having none. */
	if (seeds < 2 || !isfinite(mean))
		return (struct study_ratio){ exp(mean), NAN, NAN };

	for (size_t d = 0; d < BOOTSTRAP_DRAWS; d++)
		for (size_t s = 0; s < seeds; s++)
			draw[d] += share[rng_next(&rng) % seeds];
	sort_doubles(draw, BOOTSTRAP_DRAWS);
	return (struct study_ratio){ exp(mean), exp(sorted_quantile(draw, BOOTSTRAP_DRAWS, 0.025)),
				     exp(sorted_quantile(draw, BOOTSTRAP_DRAWS, 0.975)) };
}
