/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One run of an optimiser: windows of one length, anchors or both, as a least-squares problem. */
#ifndef HRPINN_TRAIN_STAGE_H
#define HRPINN_TRAIN_STAGE_H

#include "train/identify/pseudo_observations.h"
#include "train/identify/shooting.h"
#include "train/identify/train.h"

struct stage_plan {
	struct model *model;
	struct guide *guide; /* is fitted instead of the network, unless NULL */
	const struct dataset *data; /* NULL to fit the anchors alone */
	const struct dataset *validation; /* or NULL */
	struct shooting_plan windows;
	const double *unit; /* of each trainable parameter: a change that is large for it */
	/* An error beyond @near_limit, unless 0, over the shorter windows @near counts heavily. */
	struct shooting_plan near;
	double near_limit;
	const struct anchors *anchors; /* or NULL */
	const struct train_options *options; /* the prior and the penalties */
	struct optimise_options optimise;
};

/* Errors are as in struct train_report. Without validation data they are those of training. */
struct stage_result {
	double before, after, training;
	int iterations;
	bool stopped;
};

struct stage;

struct stage *stage_create(const struct stage_plan *plan);
void stage_free(struct stage *stage);
/* Leaves the best weights and parameters that it found in the model or the guide. */
int stage_run(struct stage *stage, struct stage_result *result);

/* The unknowns are the weights and then the trainable parameters, in units of their size. */
const struct problem *stage_problem(const struct stage *stage);
/* For each unknown, the change that would alone cause all of the error; 1 if none would. */
double *stage_reach(struct stage *stage);
/* The features at up to @limit samples, as [@count][features]. The caller frees them. */
double *stage_features(const struct stage *stage, size_t limit, size_t *count);
/* The error by which models are chosen: on validation data, if there is enough of it. */
double stage_error(struct stage *stage);
/* The errors on each set; the second is NaN without validation data. */
void stage_errors(struct stage *stage, double *training, double *validation);

#endif /* HRPINN_TRAIN_STAGE_H */
