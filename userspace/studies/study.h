/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A study: one job for each seed and each combination of some factors' levels. */
#ifndef HRPINN_STUDY_H
#define HRPINN_STUDY_H

#include <jansson.h>

#include "support/base.h"

#define STUDY_MAX_FACTORS 6
#define STUDY_MAX_JOBS 1000000
#define STUDY_ANY (-1)

/* The levels are @names or, if that is NULL, @values. */
struct study_factor {
	const char *name;
	int count;
	const char *const *names;
	const double *values;
};

struct study_job {
	int level[STUDY_MAX_FACTORS];
	long seed;
};

/**
 * struct study - what to run
 * @name: begins the names of its files
 * @settings: spells whatever else changes a result, or is NULL. A stored result
 *	is used again only under the same text.
 * @factor: the unused ones have no name
 * @measures: names the numbers that a job gives, and ends in NULL
 * @run: does one job, on one thread, beside others. Measures start as NaN, which
 *	stands for "has no value". An error stops the study.
 * @context: passed to @run
 */
struct study {
	const char *name, *settings;
	struct study_factor factor[STUDY_MAX_FACTORS];
	const char *const *measures;
	int (*run)(void *context, const struct study_job *job, double *measure);
	void *context;
};

/*
 * Each seed's results are kept in a file of its own in @directory, so processes
 * that take different seeds can share it. @progress is called after each job, by
 * one thread at a time, and stops the study by returning false.
 */
struct study_plan {
	const char *directory;
	long first_seed, seeds;
	int threads; /* 0 for all cores */
	bool (*progress)(const struct study *study, size_t done, size_t total);
};

struct study_results {
	const struct study *study;
	int factors, measures;
	long first_seed, seeds;
	size_t jobs, resumed;
	double *value; /* [job][measure] */
};

/* Runs the jobs that have no stored result. Fails with -EINTR if it was stopped. */
int study_run(const struct study *study, const struct study_plan *plan,
	      struct study_results *results);
void study_release(struct study_results *results);

/* The seed changes fastest, then the last factor. */
struct study_job study_job(const struct study_results *results, size_t index);

/*
 * @measure of the jobs at @level, which has one entry for each factor, or STUDY_ANY.
 * They come in the order of study_job(), so two selections pair up. The caller frees it.
 */
double *study_select(const struct study_results *results, const int *level, int measure,
		     size_t *count);
/* Of such a selection. Each is NaN if a job has no value. */
double study_median(const struct study_results *results, const int *level, int measure);
double study_geomean(const struct study_results *results, const int *level, int measure);

/*
 * Steps @level through the combinations of the factors that are not STUDY_ANY,
 * starting from zeros. Returns false after the last one.
 */
bool study_next(const struct study_results *results, int *level);
/* The start of a table's row: an object with the levels that are not STUDY_ANY. */
json_t *study_row(const struct study_results *results, const int *level);

/* The geometric mean of a ratio, and its 95% interval by a bootstrap over pairs. */
struct study_ratio {
	double mean, low, high;
};

/* @measure at @level over that at @base. A seed's jobs are resampled together. */
struct study_ratio study_ratio(const struct study_results *results, const int *level,
			       const int *base, int measure);

#endif /* HRPINN_STUDY_H */
