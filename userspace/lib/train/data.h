/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recordings of a plant, sampled at its step. */
#ifndef HRPINN_TRAIN_DATA_H
#define HRPINN_TRAIN_DATA_H

#include "model/model.h"

#define DATA_MAX_CHANNELS (PLANT_MAX_STATES + PLANT_MAX_OUTPUTS)
#define DATA_MAX_SAMPLES 10000000

/**
 * struct origin - what is taken to hold at a trajectory's first sample, beside take.start
 * @given: [states]: the values of the states in @fixed
 * @fixed: a bit for each state that has its given value
 * @declared: a bit for each that has the value that the plant declares
 * @rest: the others are at an equilibrium, under the inputs of the row before
 */
struct origin {
	const double *given;
	uint64_t fixed, declared;
	bool rest;
};

/**
 * struct take - one trajectory, on the grid of the plant's step
 * @samples: points of that grid
 * @input: [samples][inputs]
 * @midway: NULL, or the same if each change of an input came halfway between its row and the one
 *	before, as it does on average in a log that keeps its own uneven time
 * @measured: [samples][channels], with NaN where there is no measurement
 * @late: NULL, or [samples][channels]: the share of a step, in [0, 1), by which a measurement
 *	follows its sample
 * @start: NULL, or [states]: the state at the first sample, with NaN where it is not known
 * @line: NULL, or [samples]: the line of @source that holds the sample, or 0
 * @source: the file's name, or NULL
 * @time: of the first sample, in seconds since the file's first row
 * @resumed: the experiment began earlier, so the plant's declared start does not hold here
 * @earlier: rows of inputs that stand before @input; only dataset_split() makes any
 * @follows: it was split from the samples before it
 * @carried: NULL, or [states]: where the simulation of the samples before it ended
 * @origin: chosen while training or scoring
 */
struct take {
	size_t samples;
	double *input, *midway, *measured, *late, *start;
	size_t *line;
	char *source;
	double time;
	bool resumed;
	size_t earlier;
	bool follows;
	double *carried;
	struct origin origin;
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
/*
 * Copies @data to @head, but for the last @share of its samples, counted across trajectories, which
 * go to @tail. Each copy gets as many earlier inputs as @plant's delays read, and its quaternions
 * keep their sign. @tail may be NULL if @share is 0.
 */
void dataset_split(const struct dataset *data, const struct plant *plant, double share,
		   struct dataset *head, struct dataset *tail);
/* Exchanges the inputs with the midway ones. False if there are none. */
bool dataset_swap_inputs(struct dataset *data);
/* The share of the samples that have a measurement of some channel, or if @all of each on time. */
double dataset_coverage(const struct dataset *data, bool all);
/* Fails unless @data was read for a plant with the signals of @plant. */
int dataset_check(const struct dataset *data, const struct plant *plant);
/* The standard deviation of a channel. */
double dataset_deviation(const struct dataset *data, int channel);
/* Whether nearly every sample is measured, with noise that is slight beside a step's change. */
bool dataset_is_clean(const struct dataset *data);
/* The steps of the longest trajectory. */
size_t dataset_steps(const struct dataset *data);

const struct plant_signal *plant_signal(const struct plant *plant, int signal);
/* The state that @signal is or merely renames, or -1. */
int plant_signal_state(const struct plant *plant, int signal);
/* @value - @measured, the short way round if the signal wraps. */
double plant_signal_error(const struct plant *plant, int signal, double value, double measured);
/*
 * q and -q are one rotation. Gives each quaternion among the channels in @row the sign of that in
 * @like. False if @row has none.
 */
bool plant_align_quaternions(const struct plant *plant, const struct dataset *data,
			     const double *like, double *row);
/* Moves @state inside its bounds. */
void plant_confine(const struct plant *plant, double *state);

#endif /* HRPINN_TRAIN_DATA_H */
