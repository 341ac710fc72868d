/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the "study" commands share: options, progress, and the table, CSV files and figure. */
#ifndef HRPINN_STUDY_FRAME_H
#define HRPINN_STUDY_FRAME_H

#include "hrpinnctl/common/cli.h"
#include "studies/study.h"

#define STUDY_MAX_SEED 1000000000

struct study_options {
	const char *directory;
	const char *input; /* a file that the study reads, or NULL */
	long seeds, first_seed, only_seed, threads;
	bool json;
};

#define STUDY_DEFAULTS(count) { .directory = "studies", .seeds = (count), .only_seed = -1 }

/* @count spells the default number of seeds. */
#define STUDY_OPTIONS(o, count)                                                     \
	OPT_STRING("output,o", &(o)->directory, "DIR",                              \
		   "where results are kept and resumed from (default studies)"),    \
		OPT_INTEGER("seeds", &(o)->seeds, "N", 1, 1000,                     \
			    "how many seeds (default " count ")"),                  \
		OPT_INTEGER("first-seed", &(o)->first_seed, "N", 0, STUDY_MAX_SEED, \
			    "the first of them"),                                   \
		OPT_INTEGER("seed", &(o)->only_seed, "N", 0, STUDY_MAX_SEED,        \
			    "run this seed alone, as one part of a split study"),   \
		OPT_INTEGER("threads", &(o)->threads, "N", 1, 1024,                 \
			    "jobs at a time (default: one for each core)"),         \
		OPT_JSON(&(o)->json)

/*
 * A figure of the table. All but @title name its columns: @y against @x, with one
 * curve for each value of @series and one panel for each of @panel; those two may
 * be NULL. Where @x holds text, the figure has a group of marks for each text.
 */
struct study_figure {
	const char *title, *x, *y, *series, *panel;
	bool log_x, log_y;
	bool scatter; /* leave the marks unjoined */
};

/* Gives the table: an array of flat objects that have the same keys. */
typedef json_t *(study_table_fn)(const struct study_results *results);

/*
 * Runs or resumes @study, prints its table, and writes NAME.csv, NAME-runs.csv and
 * NAME.svg. With --seed it leaves those files to a later run over all the seeds.
 */
int study_command(const struct study *study, const struct study_options *options,
		  study_table_fn *tabulate, const struct study_figure *figure);

/*
 * A factor whose levels are those of @all, which ends in NULL, that @list names
 * with commas between; all of them if @list is NULL. Sets @index[level] to the place
 * in @all. An unknown or repeated name is bad usage of the option --@option.
 */
struct study_factor study_choose(const char *name, const char *option, const char *list,
				 const char *const *all, int *index);

#endif /* HRPINN_STUDY_FRAME_H */
