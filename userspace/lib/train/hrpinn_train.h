/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-train: fits a plant's parameters and residual to recordings, and scores the result.
 *
 *	hrpinn_dataset_read() --> hrpinn_train() --> hrpinn_score(), hrpinn_plot()
 *
 * Errors, options and progress are as in hrpinn_model.h. Options that do not go together fail with
 * -EDOM. A report is a JSON object, the same that hrpinnctl prints with --json.
 */
#ifndef HRPINN_TRAIN_PUBLIC_H
#define HRPINN_TRAIN_PUBLIC_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Recordings, bound to the signals and the step of one plant: see hrpinn_recording.h. */
struct hrpinn_dataset;

void hrpinn_dataset_free(struct hrpinn_dataset *dataset);

/* Networks */

/* The names that struct hrpinn_network_options takes. Each list ends in NULL. */
const char *const *hrpinn_architectures(void);
const char *const *hrpinn_activations(void);

/**
 * struct hrpinn_network_options - the network to train; each residual line gets one
 * @architecture: by default "kan" for a residual, and "erkan" for a bare network
 * @activation: of an MLP's hidden layers
 * @widths: of the hidden layers. Three or more that begin with the number of inputs and end with
 *	that of the outputs are all the layers.
 * @width_count: of those
 * @grid: spline intervals, Gaussian centres or Chebyshev degree
 * @order: of a KAN's B-splines
 */
struct hrpinn_network_options {
	const char *architecture, *activation;
	const uint32_t *widths;
	uint32_t width_count, grid, order;
};

/*
 * What a training gives: a model to free with hrpinn_model_free(), and a report to free with
 * free(). After -EINTR they are the best so far, or NULL; after another failure the model is NULL.
 */
struct hrpinn_trained {
	struct hrpinn_model *model;
	char *report;
};

/* Training */

#define HRPINN_MAX_WINDOW 32768

enum hrpinn_window_start {
	HRPINN_START_AUTO,
	HRPINN_START_MEASURED, /* at the measurements of all states */
	HRPINN_START_ESTIMATED, /* with nothing assumed of the first states */
};

/**
 * struct hrpinn_train_options - how to train
 * @network: its shape
 * @init: a model whose network, scaling and parameters training goes on from, in place of that
 * @validation: held-out recordings, in place of a share
 * @validation_share: of the samples, at the end, that is held out: 0.2; negative for none
 * @state: a guess at each trajectory's first state, with NaN for a state that has none
 * @window: steps that are simulated from each start; 1 is teacher forcing
 * @start: enum hrpinn_window_start
 * @iterations: at most, in each stage: 60, or 100 epochs of Adam
 * @batch: Adam's windows a step: 32
 * @grid_updates: iterations between moves of a KAN's knots
 * @threads: by default one for each core. Their number does not change the result.
 * @seed: of the first weights
 * @rate: Adam's first
 * @stiffness: multiplies the prior that keeps weights small; negative for none
 * @l1: penalises the sizes of the edges
 * @edge_entropy: penalises the entropy of those sizes
 * @curriculum: ER-KAN's input noise
 * @entropy: ER-KAN's penalty
 * @physics_only: fit the parameters, and leave every residual zero
 * @adam: fit the network by Adam, not by Levenberg-Marquardt
 * @no_surrogate: fit no polynomial before the network
 */
struct hrpinn_train_options {
	struct hrpinn_network_options network;
	const struct hrpinn_model *init;
	const struct hrpinn_dataset *validation;
	double validation_share;
	const double *state;
	uint32_t window, start, iterations, batch, grid_updates, threads, seed;
	double rate, stiffness, l1, edge_entropy, curriculum, entropy;
	bool physics_only, adam, no_surrogate;
};

/*
 * Trains the plant of @model, which stays as it is. What the user should know of the result, such
 * as a parameter that the data do not determine, goes to @progress as notes. @options may be NULL.
 */
int hrpinn_train(const struct hrpinn_model *model, const struct hrpinn_dataset *dataset,
		 const struct hrpinn_train_options *options, const struct hrpinn_progress *progress,
		 struct hrpinn_trained *trained);

/* Makes @input act @seconds after it is given, in place of any such delay so far. */
int hrpinn_model_delay_input(struct hrpinn_model *model, const char *input, double seconds);

/* Scoring */

/**
 * struct hrpinn_score_options - how a model is run against recordings
 * @state: each trajectory's first state, with NaN for a state that is to be found
 * @warm_up: first samples, which set those states and are not scored: 50, or 1 if every state is
 *	measured without noise; negative for none
 * @ahead: steps of the short prediction: 10
 */
struct hrpinn_score_options {
	const double *state;
	int32_t warm_up;
	uint32_t ahead;
};

/*
 * Runs the model of @runner free over each trajectory. Gives a report to free with free(). Without a
 * @dataset it has only the discovery R^2 of the HRPINN paper's plants. @options may be NULL.
 */
char *hrpinn_score(struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		   const struct hrpinn_score_options *options,
		   const struct hrpinn_progress *progress);

enum hrpinn_view {
	HRPINN_VIEW_RESIDUAL, /* over its first two inputs, with the data's if there are any */
	HRPINN_VIEW_EDGES, /* of a KAN */
	HRPINN_VIEW_TRAJECTORIES, /* the free run, its errors, the inputs and the hidden states */
};

/* Writes a .svg, .png or .pdf, with gnuplot. @dataset and @options may be NULL. */
int hrpinn_plot(struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		enum hrpinn_view view, const struct hrpinn_score_options *options,
		const struct hrpinn_progress *progress, const char *path);

/* Synthetic recordings */

/**
 * struct hrpinn_simulation - recordings to make; here zero means zero
 * @trajectories: how many
 * @samples: of each
 * @state: the centre of the starting states, or NULL; NaN for a state's usual start
 * @spread: they are uniform within this distance of it
 * @inputs: a row for each sample, of which the last is held; NULL for random steps
 * @input_rows: of those
 * @amplitude: of the random steps,
 * @level: around this value,
 * @dwell: each kept for up to this many samples
 * @noise: the standard deviation that is added to every state and output
 * @seed: of all that is random
 */
struct hrpinn_simulation {
	size_t trajectories, samples;
	const double *state;
	double spread;
	const double *inputs;
	size_t input_rows;
	double amplitude, level;
	size_t dwell;
	double noise;
	uint32_t seed;
};

/* Gives [trajectories][samples] rows of the inputs, states and outputs, to free with free(). */
double *hrpinn_simulate(const struct hrpinn_model *model,
			const struct hrpinn_simulation *simulation,
			const struct hrpinn_progress *progress);

/* The whole of the HRPINN paper's "duffing" or "vdp"; NULL for another name. */
struct hrpinn_model *hrpinn_paper_plant(const char *name);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_TRAIN_PUBLIC_H */
