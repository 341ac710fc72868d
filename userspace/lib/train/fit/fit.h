/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Regression: a bare network with one output, fitted to samples. */
#ifndef HRPINN_FIT_H
#define HRPINN_FIT_H

#include "model/model.h"
#include "train/hrpinn_fit.h"
#include "train/optimise/optimise.h"

#define FIT_MAX_WEIGHTS 200000

struct samples {
	size_t rows;
	int inputs;
	double *x; /* [rows][inputs] */
	double *y;
};

struct samples samples_create(size_t rows, int inputs);
/* A copy of the @count rows listed in @row. */
struct samples samples_pick(const struct samples *samples, const size_t *row, size_t count);
void samples_release(struct samples *samples);
/* 0 to @count - 1 in a random order. The caller frees it. */
size_t *shuffled_rows(size_t count, struct rng *rng);
/* The standard deviation of the targets, and their @mean. */
double samples_deviation(const struct samples *samples, double *mean);
/* The mean squared error of a bare network with one output, in physical units. */
double samples_error(const struct samples *samples, const struct model *model);

/* The ends of the cosine that the paper's Adam follows. */
#define PAPER_RATE 1e-3
#define PAPER_FINAL_RATE 1e-5

/* "default", "paper", NULL */
extern const char *const recipe_names[];

/* One output after @layers hidden ones of one @width. An MLP's activation is tanh. */
struct net_shape stack_shape(enum architecture architecture, int inputs, int width, int layers);
/* The shapes that come nearest to the paper's parameter counts. */
struct net_shape paper_shape(enum architecture architecture, int inputs);

struct fit_options {
	enum hrpinn_recipe recipe;
	struct net_shape shape;
	bool fixed_widths; /* of an ER-KAN's Gaussians */
	double curriculum; /* the input noise at first, or 0 */
	double entropy; /* the penalty's lambda, or 0 */
	int iterations; /* at most: epochs of Adam, or steps of Levenberg-Marquardt */
	bool unscaled; /* the network sees the samples as they are */
	uint64_t seed;
	struct watch *watch; /* or NULL */
};

/* What @recipe does with @architecture for samples of this size. */
struct fit_options fit_defaults(enum hrpinn_recipe recipe, enum architecture architecture,
				int inputs, size_t rows);

/* Errors are in the target's units. What a recipe does not find out is NaN. */
struct fit_report {
	int iterations;
	double rmse; /* on all the samples */
	double held_out_rmse; /* on those that the paper's recipe stops by */
	double noise; /* the standard deviation that the default recipe infers */
	double freedom; /* how many weights the samples determine */
	bool stopped;
};

/* The model's weights are already rounded as its file will hold them. */
struct model *fit(const struct samples *samples, const struct fit_options *options,
		  struct fit_report *report);

#endif /* HRPINN_FIT_H */
