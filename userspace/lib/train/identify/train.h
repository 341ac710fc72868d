/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Fits a plant's trainable parameters and its residual to recordings, through its integrator. */
#ifndef HRPINN_TRAIN_H
#define HRPINN_TRAIN_H

#include "train/data.h"
#include "train/optimise/optimise.h"

#define TRAIN_MAX_WINDOW 32768
#define TRAIN_VALIDATION_SHARE 0.2

/* Where a window's simulation starts. */
enum window_start {
	START_AUTO,
	START_MEASURED,
	START_ESTIMATED
};

/* All zeros are the defaults. */
struct train_options {
	struct optimise_options optimise; /* iterations and patience count for each stage */
	size_t window; /* steps; 1 is teacher forcing; 0 lengthens it while validation gains */
	enum window_start start;
	const double *state; /* a guess at the first state of each trajectory */
	bool no_guide; /* train the network from its random weights */
	double stiffness; /* multiplies the prior on the weights; negative for none */
	double l1, edge_entropy; /* the KAN paper's two sparsity penalties */
	int grid_updates; /* iterations between moves of a B-spline KAN's knots */
	double curriculum, entropy; /* ER-KAN's input noise and penalty: see fit/robust.h */
	/* Told of each stage as it begins, with optimise.monitor.context. */
	void (*stage)(void *context, const char *what, size_t window);
};

/* Errors are root mean squares over windows, in standard deviations of the measurements. */
struct train_report {
	size_t window;
	int iterations;
	double training, validation; /* the second is NaN without validation data */
	double physics; /* as the last of those that there is, before the residual; or NaN */
	bool idle; /* no network validated better than the physics alone, so it gives zero */
	bool stopped; /* by the monitor: the model is the best so far */
};

/*
 * A new model of @plant with a network of @shape, whose first and last widths are the plant's
 * features and residuals; with a NULL @shape, of the physics alone. @validation and @report
 * may be NULL. Gives NULL and a message if the fit fails. Safe to call from several threads.
 */
struct model *train_model(const struct plant *plant, const struct net_shape *shape,
			  const struct dataset *data, const struct dataset *validation,
			  const struct train_options *options, struct train_report *report);
/* The same, going on from the weights, scaling and parameters of @start. */
struct model *train_further(const struct model *start, const struct dataset *data,
			    const struct dataset *validation, const struct train_options *options,
			    struct train_report *report);

#endif /* HRPINN_TRAIN_H */
