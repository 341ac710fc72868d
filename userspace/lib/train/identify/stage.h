/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One run of an optimiser: windows of one length, pseudo-observations or both, as a least-squares problem. */
#ifndef HRPINN_TRAIN_STAGE_H
#define HRPINN_TRAIN_STAGE_H

#include "train/identify/pseudo_observations.h"
#include "train/identify/shooting.h"
#include "train/optimise/optimise.h"

#define WEIGHT_VARIANCE 10.0 /* of the prior on a network's weights */

/* What is asked of a network beside a small error. All zeros are the defaults. */
struct regularisation {
	double stiffness; /* multiplies the prior on the weights; negative for none */
	double l1, edge_entropy; /* the KAN paper's two sparsity penalties */
	int grid_updates; /* iterations between moves of a B-spline KAN's knots */
	double curriculum, entropy; /* ER-KAN's input noise and penalty: see erkan_aids.h */
};

struct stage_plan {
	struct model *model;
	struct surrogate *surrogate; /* is fitted instead of the network, unless NULL */
	const struct dataset *data; /* NULL to fit the pseudo-observations alone */
	const struct dataset *validation; /* or NULL */
	struct shooting_plan windows;
	const double *unit; /* of each trainable parameter: a change that is large for it */
	/* An error beyond @near_limit, unless 0, over the shorter windows @near counts heavily. */
	struct shooting_plan near;
	double near_limit;
	const struct pseudo_observations *pseudo; /* or NULL */
	const struct regularisation *options;
	struct watch *watch;
	struct optimise_options optimise;
};

/* Errors are as in struct train_report. Without validation data they are those of training. */
struct stage_result {
	double after, training;
	int iterations;
	bool white; /* the training errors are noise */
	double redundancy; /* of those, as in struct shooting */
};

struct stage;

struct stage *stage_create(const struct stage_plan *plan);
void stage_free(struct stage *stage);
/* Leaves the best weights and parameters that it found in the model or the surrogate. */
int stage_run(struct stage *stage, struct stage_result *result);

/* The unknowns are the weights and then the trainable parameters, in units of their size. */
const struct problem *stage_problem(const struct stage *stage);
/* The training windows. */
struct shooting *stage_windows(struct stage *stage);
/* The unknowns and the starts as they are now, for stage_restore(). The caller frees it. */
double *stage_save(struct stage *stage);
void stage_restore(struct stage *stage, const double *saved);
/* Weights the channels by their errors, and readies the problem for its Jacobian. */
void stage_prepare(struct stage *stage);
/* For each unknown, the change that would alone cause all of the error; 1 if none would. */
double *stage_reach(struct stage *stage);
/* The error by which models are chosen: on validation data, if there is enough of it. */
double stage_error(struct stage *stage);
/* The errors on each set; the second is NaN without validation data. */
void stage_errors(struct stage *stage, double *training, double *validation);

#endif /* HRPINN_TRAIN_STAGE_H */
