/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recordings of a plant, sampled at its step. */
#ifndef HRPINN_TRAIN_DATA_H
#define HRPINN_TRAIN_DATA_H

#include "model/model.h"

#define DATA_MAX_CHANNELS (HRPINN_MAX_STATES + PLANT_MAX_OUTPUTS)
#define DATA_MAX_SAMPLES 10000000

/**
 * struct take - one trajectory, on the grid of the plant's step
 * @samples: points of that grid
 * @input: [samples][inputs]
 * @measured: [samples][channels], with NaN where there is no measurement
 * @late: NULL, or [samples][channels]: the share of a step, in [0, 1), by which a measurement
 *	follows its sample
 * @start: NULL, or [states]: the state at the first sample, with NaN where it is not known
 * @line: NULL, or [samples]: the line of @source that holds the sample, or 0
 * @source: the file's name, or NULL
 * @time: of the first sample, in seconds since the file's first row
 * @resumed: the experiment began earlier, so the plant's declared start does not hold here
 */
struct take {
	size_t samples;
	double *input, *measured, *late, *start;
	size_t *line;
	char *source;
	double time;
	bool resumed;
};

/* A channel measures a signal: state i is signal i, and output j is signal plant->states + j. */
struct dataset {
	int states, inputs, channels;
	int signal[DATA_MAX_CHANNELS];
	size_t trajectories;
	struct take *trajectory;
};

struct hrpinn_dataset {
	struct dataset data;
};

/*
 * Adds a trajectory of zeros, without the optional parts; dataset_release() frees any that the
 * caller adds. The result is valid until the next one is added.
 */
struct take *dataset_add(struct dataset *data, size_t samples);
void dataset_release(struct dataset *data);
size_t dataset_samples(const struct dataset *data);
/* Moves the last @share of the samples, counted across trajectories, to @tail. */
void dataset_split(struct dataset *data, double share, struct dataset *tail);
/* The standard deviation of a channel. */
double dataset_deviation(const struct dataset *data, int channel);
/* Whether every channel's noise is slight beside its change from one sample to the next. */
bool dataset_is_clean(const struct dataset *data);
/* The steps of the longest trajectory. */
size_t dataset_steps(const struct dataset *data);

const struct plant_signal *plant_signal(const struct plant *plant, int signal);
/* The state that @signal is or merely renames, or -1. */
int plant_signal_state(const struct plant *plant, int signal);
/* @value - @measured, the short way round if the signal wraps. */
double plant_signal_error(const struct plant *plant, int signal, double value, double measured);
/* Moves @state inside its bounds. */
void plant_confine(const struct plant *plant, double *state);

#endif /* HRPINN_TRAIN_DATA_H */
