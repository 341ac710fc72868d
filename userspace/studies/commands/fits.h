/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the ER-KAN paper's studies share. */
#ifndef HRPINN_TRAINING_STUDY_FITS_H
#define HRPINN_TRAINING_STUDY_FITS_H

#include "hrpinnctl/training/regression.h"
#include "studies/commands/frame.h"
#include "studies/suite.h"
#include "train/fit/fit.h"

#define STUDY_ARCHITECTURES "erkan,chebykan,kan,mlp"

struct fit_study {
	struct study_options frame;
	int recipe;
	long iterations;
	const char *architectures;
	int architecture[ARCH_FASTKAN + 1]; /* of each level */
	struct numbers samples, noise;
	uint64_t fingerprint; /* of a user's samples */
};

#define FIT_STUDY_OPTIONS(s, seeds, usual)                                 \
	OPT_RECIPE(&(s)->recipe, usual), OPT_ITERATIONS(&(s)->iterations), \
		STUDY_OPTIONS(&(s)->frame, seeds)
#define OPT_ARCHITECTURES(s)                                \
	OPT_STRING("arch", &(s)->architectures, "NAME,...", \
		   "the architectures (default " STUDY_ARCHITECTURES ")")

/* A list option's default. */
#define NUMBERS(...) \
	{ (double[]){ __VA_ARGS__ }, sizeof((double[]){ __VA_ARGS__ }) / sizeof(double) }

/* These exit on bad usage. A factor's name is that of its option. */
struct study_factor architecture_factor(struct fit_study *study);
struct study_factor count_factor(const char *name, const struct numbers *counts, double least,
				 double most);
struct study_factor noise_factor(const struct numbers *noise);

/* study_command(), with the recipe and the samples' fingerprint for settings. */
int fit_study_command(const struct study *study, const struct fit_study *fits,
		      study_table_fn *tabulate, const struct study_figure *figure);
struct fit_options fit_study_options(const struct fit_study *study, enum architecture architecture,
				     const struct samples *training, long seed);

enum {
	MEASURE_MSE,
	MEASURE_SECONDS,
	MEASURE_WEIGHTS
};

extern const char *const fit_measures[];

/* Fits @training and scores on @test. The seconds are the fit's CPU time. */
int fit_measure(const struct samples *training, const struct samples *test,
		const struct fit_options *options, double *measure);

/* One of the suite's functions, sampled for a job. */
struct task {
	struct samples training, test;
	long seed;
};

struct task task_create(int function, double rows, double noise, long seed);
void task_release(struct task *task);
/* As the paper mentions no scaling, its recipe gets the suite's samples as they are. */
struct fit_options task_options(const struct fit_study *study, enum architecture architecture,
				const struct task *task);
/* All of these for a job that changes no option. */
int task_measure(const struct fit_study *study, enum architecture architecture, struct task task,
		 double *measure);

/* Adds a number to a table's row, to four digits. */
void row_add(json_t *row, const char *name, double value);
/* Adds "rmse" and "seconds": geometric means over the jobs at @level. */
void row_add_fits(json_t *row, const struct study_results *results, const int *level);
/* Adds "mse_ratio", of the jobs at @level to those at @base, and its interval. */
struct study_ratio row_add_ratio(json_t *row, const struct study_results *results, const int *level,
				 const int *base);
/* A row for each combination of levels, with every measure's median over the seeds. */
json_t *tabulate_medians(const struct study_results *results);

#endif /* HRPINN_TRAINING_STUDY_FITS_H */
