/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Fits a plant's trainable parameters and its residual to recordings, through its integrator. */
#ifndef HRPINN_TRAIN_H
#define HRPINN_TRAIN_H

#include "train/hrpinn_train.h"
#include "train/identify/glitch.h"
#include "train/identify/origin.h"
#include "train/identify/uncertainty.h"

#define TRAIN_VALIDATION_SHARE 0.2

/* All zeros are the defaults. */
struct train_options {
	struct optimise_options optimise; /* iterations and patience count for each stage */
	size_t window; /* steps; 1 is teacher forcing; 0 lengthens it while validation gains */
	enum hrpinn_window_start start;
	const double *state; /* a guess at the first state of each trajectory; NaN for none */
	bool no_surrogate; /* train the network from its random weights */
	struct regularisation regularisation;
	bool standard_errors;
	struct watch *watch; /* or NULL */
};

/* Errors are root mean squares over windows, as shooting_error() gives them. */
struct train_report {
	size_t window;
	int iterations;
	double training, validation; /* the second is NaN without validation data */
	double physics; /* as the last of those that there is, before the residual; or NaN */
	bool idle; /* no network validated better than the physics alone, so it gives zero */
	bool stopped; /* by the watch: the model is the best so far, and errors may be NaN */
	bool estimated; /* the windows' starts */
	bool midway; /* the inputs of take.midway fitted better */
	struct assumption assumption;
	struct glitches glitches[2]; /* in the data, and in the validation data */
	struct uncertainty *uncertainty; /* of each trainable parameter, or NULL */
};

void train_report_release(struct train_report *report);

/*
 * A new model of @plant with a network of @shape[k] for each residual line k; with a NULL @shape,
 * of the physics alone. Gives NULL and a message if the fit fails. The data come from
 * dataset_split(), and lose their glitches; @validation may be NULL. Threads may call it at once.
 */
struct model *train_model(const struct plant *plant, const struct net_shape *shape,
			  struct dataset *data, struct dataset *validation,
			  const struct train_options *options, struct train_report *report);
/* The same, going on from the weights, scaling and parameters of @start, which it takes over. */
struct model *train_further(struct model *start, struct dataset *data, struct dataset *validation,
			    const struct train_options *options, struct train_report *report);

#endif /* HRPINN_TRAIN_H */
