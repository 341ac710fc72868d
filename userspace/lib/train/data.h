/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recordings of a plant, sampled at its step. */
#ifndef HRPINN_TRAIN_DATA_H
#define HRPINN_TRAIN_DATA_H

#include "model/model.h"

#define DATA_MAX_CHANNELS (HRPINN_MAX_STATES + PLANT_MAX_OUTPUTS)
#define DATA_MAX_SAMPLES 10000000

/* One trajectory, as it was recorded. */
struct take {
	size_t samples;
	double *input; /* [samples][inputs] */
	double *measured; /* [samples][channels] */
};

/* A channel measures a signal: state i is signal i, and output j is signal plant->states + j. */
struct dataset {
	int inputs, channels;
	int signal[DATA_MAX_CHANNELS];
	size_t trajectories;
	struct take *trajectory;
};

/* Adds a trajectory of zeros. The result is valid until the next one is added. */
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
