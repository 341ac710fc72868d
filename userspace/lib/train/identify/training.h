/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A training in progress, private to the files behind train.h. */
#ifndef HRPINN_TRAIN_TRAINING_H
#define HRPINN_TRAIN_TRAINING_H

#include "train/identify/train.h"

#define LENGTHEN 4
#define UNPREDICTABLE 0.6 /* an error at which longer windows would teach nothing */
#define BUDGET 16384 /* samples, for all but the last stage */
#define LAST_BUDGET 262144 /* for a network's last stage */
#define SKETCH 400
#define NET_STREAM 0x4e7

struct training {
	struct model *model;
	struct model *described; /* before its parameters were fitted */
	struct dataset *data, *validation;
	const struct train_options *options;
	struct train_report report;
	int parameters; /* trainable ones */
	struct shooting_plan windows; /* .steps is the longest that any model was fitted to */
	size_t first_window, last_window; /* of a network's continuation */
	size_t longest_window, physics_window; /* that the physics may have, and had */
	bool physics_suffices; /* it leaves only noise */
	double near_limit;
	double unit[PLANT_MAX_PARAMETERS];
	struct surrogate *nothing; /* without terms, which leaves the physics alone */
};

/* continuation.c: a NULL @surrogate means the network. */
int training_prepare(struct training *t);
/* The longest window whose Jacobian by the network's weights can be held. */
size_t training_affordable_window(const struct training *t);
/* Whether the caller has asked to stop. From then on errors may be NaN. */
bool training_stopped(struct training *t);
struct stage_plan training_plan(const struct training *t, struct surrogate *surrogate);
int training_run(struct training *t, struct stage *stage, const char *what, size_t window,
		 struct stage_result *result);
int training_fit(struct training *t, const struct stage_plan *plan, const char *what,
		 struct stage_result *result);
void training_limit_near_error(struct training *t);
/* Fits the shortest windows; goes on from that @result to longer ones; and does both. */
int training_begin(struct training *t, struct surrogate *surrogate, const char *what,
		   struct stage_result *result);
int training_lengthen(struct training *t, struct surrogate *surrogate, const char *what,
		      struct stage_result result);
int training_continue(struct training *t, struct surrogate *surrogate, const char *what);
void training_probe(struct training *t, double *parameter, double *residual);
void training_replace(struct training *t, struct model *model);
/* The network and the parameters, on the data alone. @begun is NULL, or from training_begin(). */
int training_fit_free(struct training *t, const struct stage_result *begun);

/* A model's errors over the present windows. */
struct assessment {
	double training, validation; /* the second is NaN without held-out data */
	double choice; /* by which models are chosen, as stage_error() gives it */
	bool white; /* the training errors are noise */
};

struct assessment training_assess(struct training *t, struct model *model,
				  struct surrogate *surrogate);

/* physics.c: also finds the glitches. Sets *@stage to that of the fit, for the caller to free. */
int training_fit_physics(struct training *t, struct stage **stage);

/* residual.c */
struct net *networks_create(const struct plant *plant, const struct net_shape *shape,
			    struct rng *rng);
/* Scales a new network for the data, and gives a copy of the model in which it is silent. */
struct model *training_scale_network(struct training *t);
int training_fit_residual(struct training *t, const struct net_shape *shape, struct model *physics);

/* hold.c: the features at some samples of @data, for the caller to free, and their ranges. */
double *training_features(const struct training *t, struct surrogate *surrogate,
			  const struct dataset *data, size_t *count, double *low, double *high);
/* Sets the trained range and the hold. With @keep_range the range only grows. */
void training_hold(struct training *t, bool keep_range);

#endif /* HRPINN_TRAIN_TRAINING_H */
