/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A training in progress, private to the files behind train.h. */
#ifndef HRPINN_TRAIN_TRAINING_H
#define HRPINN_TRAIN_TRAINING_H

#include "train/identify/stage.h"

#define LENGTHEN 4
#define UNPREDICTABLE 0.6 /* an error at which longer windows would teach nothing */
#define BUDGET 16384 /* samples, for all but the last stage */
#define LAST_BUDGET 262144
#define SKETCH 400
#define NET_STREAM 0x4e7

struct training {
	struct model *model;
	struct model *described; /* before its parameters were fitted, if it has any */
	const struct dataset *data, *validation;
	const struct train_options *options;
	struct train_report report;
	struct shooting_plan windows;
	size_t first_window, last_window;
	double near_limit;
	double unit[PLANT_MAX_PARAMETERS];
	struct guide *nothing; /* a guide without terms, which leaves the physics alone */
};

/* climb.c */
struct stage_plan training_plan(const struct training *t, struct guide *guide);
int training_fit(struct training *t, const struct stage_plan *plan, const char *what,
		 struct stage_result *result);
double training_held_out_error(const struct training *t, struct model *model, struct guide *guide);
double training_error(const struct training *t, struct model *model);
struct stage *training_stage(const struct training *t, struct model *model, struct guide *guide);
void training_limit_near_error(struct training *t);
int training_climb(struct training *t, struct guide *guide, const char *what);
void training_probe(struct training *t, double *parameter, double *residual);
void training_replace(struct training *t, struct model *model);
int training_fit_free(struct training *t);

/* residual.c */
void training_fit_residual(struct training *t, const struct net_shape *shape,
			   struct model **physics);

#endif /* HRPINN_TRAIN_TRAINING_H */
