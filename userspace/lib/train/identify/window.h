/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A stretch of one trajectory, simulated from a starting state and compared with what was measured. */
#ifndef HRPINN_TRAIN_WINDOW_H
#define HRPINN_TRAIN_WINDOW_H

#include "train/identify/simulator.h"
#include "train/data.h"

/* The residual of every sample from where a simulation has run away. */
#define WINDOW_LOST 1e3

struct window {
	const double *input, *measured;
	size_t samples;
	size_t skip; /* first samples that give no residual */
	bool first; /* of its trajectory */
};

/*
 * A residual is a channel's error times its gain. The unknowns are the network's weights and then
 * the trainable parameters. Each call takes a @scratch of window_space() doubles.
 */
struct simulator {
	struct cell cell;
	int channels, signal[DATA_MAX_CHANNELS];
	int state[DATA_MAX_CHANNELS]; /* that the channel measures, or -1 */
	double gain[DATA_MAX_CHANNELS];
	bool needs_outputs, all_measured;
	size_t unknowns;
};

/* The gains are the reciprocals of the deviations in @data. */
void simulator_init(struct simulator *simulator, const struct model *model,
		    const struct guide *guide, const struct dataset *data);
/* For windows of up to @samples; more if window_gradient() is to be called. */
size_t window_space(const struct simulator *simulator, size_t samples, bool gradient);

/* What window_run() is to give. Any may be NULL, but @by_unknown needs @by_start. */
struct window_result {
	double *r; /* [samples - skip][channels] */
	double *by_start; /* [those][states] */
	double *by_unknown; /* [those][unknowns], added to */
	double *states; /* [samples][states]; left as they were from where it is lost */
};

/* Gives the sum of the squared residuals. @seed fixes the cell's noise. */
double window_run(const struct simulator *simulator, const struct window *window,
		  const double *start, uint64_t seed, const struct window_result *result,
		  double *scratch);
/* The same sum. Adds half its gradient by the unknowns, by backpropagation through time. */
double window_gradient(const struct simulator *simulator, const struct window *window,
		       const double *start, uint64_t seed, double *gradient, double *scratch);

#endif /* HRPINN_TRAIN_WINDOW_H */
