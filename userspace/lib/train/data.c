// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/data.h"
#include "train/hrpinn_train.h"

#define CLEAN 0.005 /* noise over the change in one step */

struct take *dataset_add(struct dataset *data, size_t samples)
{
	struct take *trajectory = APPEND(data->trajectory, data->trajectories);

	*trajectory = (struct take){ .samples = samples };
	trajectory->input = NEW(double, samples * data->inputs + 1);
	trajectory->measured = NEW(double, samples * data->channels + 1);
	return trajectory;
}

static void drop_from(struct dataset *data, size_t first)
{
	for (size_t k = first; k < data->trajectories; k++) {
		struct take *take = &data->trajectory[k];

		free(take->input);
		free(take->measured);
		free(take->late);
		free(take->start);
		free(take->line);
		free(take->source);
	}
	data->trajectories = first;
}

void dataset_release(struct dataset *data)
{
	drop_from(data, 0);
	free(data->trajectory);
	data->trajectory = NULL;
}

void hrpinn_dataset_free(struct hrpinn_dataset *dataset)
{
	if (dataset)
		dataset_release(&dataset->data);
	free(dataset);
}

size_t dataset_samples(const struct dataset *data)
{
	size_t samples = 0;

	for (size_t k = 0; k < data->trajectories; k++)
		samples += data->trajectory[k].samples;
	return samples;
}

void dataset_split(struct dataset *data, double share, struct dataset *tail)
{
	size_t left = (size_t)((1 - share) * (double)dataset_samples(data)), kept = 0;

	*tail = *data;
	tail->trajectories = 0;
	tail->trajectory = NULL;
	for (size_t k = 0; k < data->trajectories; k++) {
		struct take *from = &data->trajectory[k];
		size_t stay = MIN(left, from->samples), go = from->samples - stay;

		/* One sample alone holds no step. */
		if (go > 1) {
			struct take *to = dataset_add(tail, go);

			memcpy(to->input, from->input + stay * data->inputs,
			       go * data->inputs * sizeof(double));
			memcpy(to->measured, from->measured + stay * data->channels,
			       go * data->channels * sizeof(double));
		}
		left -= stay;
		from->samples = stay;
		kept += stay > 1;
	}
	drop_from(data, kept);
}

double dataset_deviation(const struct dataset *data, int channel)
{
	double mean = 0, squares = 0, count = 0;

	for (size_t k = 0; k < data->trajectories; k++) {
		for (size_t t = 0; t < data->trajectory[k].samples; t++) {
			double value = data->trajectory[k].measured[t * data->channels + channel];
			double change = value - mean;

			mean += change / ++count;
			squares += change * (value - mean);
		}
	}
	return sqrt(squares / count);
}

/* A smooth signal has next to no fourth difference; white noise has 70 times its variance there. */
static double roughness(const struct dataset *data, int channel)
{
	double *fourth __autofree = NEW(double, dataset_samples(data) + 1), changes = 0;
	size_t count = 0, n = data->channels;

	for (size_t k = 0; k < data->trajectories; k++) {
		for (size_t t = 0; t + 4 < data->trajectory[k].samples; t++) {
			const double *y = data->trajectory[k].measured + t * n + channel;

			fourth[count++] =
				fabs(y[0] - 4 * y[n] + 6 * y[2 * n] - 4 * y[3 * n] + y[4 * n]);
			changes += (y[n] - y[0]) * (y[n] - y[0]);
		}
	}
	if (!changes)
		return 0;
	sort_doubles(fourth, count);
	/* Three in four normal values lie within 1.15 deviations. */
	return sorted_quantile(fourth, count, 0.75) / 1.15 / sqrt(70 * changes / (double)count);
}

bool dataset_is_clean(const struct dataset *data)
{
	for (int c = 0; c < data->channels; c++)
		if (roughness(data, c) > CLEAN)
			return false;
	return true;
}

size_t dataset_steps(const struct dataset *data)
{
	size_t steps = 0;

	for (size_t k = 0; k < data->trajectories; k++)
		steps = MAX(steps, data->trajectory[k].samples - 1);
	return steps;
}

const struct plant_signal *plant_signal(const struct plant *plant, int signal)
{
	return signal < plant->states ? &plant->state[signal] :
					&plant->output[signal - plant->states];
}

int plant_signal_state(const struct plant *plant, int signal)
{
	const struct expr *node = &plant->node[plant_signal(plant, signal)->node];

	if (signal < plant->states)
		return signal;
	return node->kind == EXPR_STATE ? node->a : -1;
}

double plant_signal_error(const struct plant *plant, int signal, double value, double measured)
{
	int i = plant_signal_state(plant, signal);

	if (i < 0 || plant->state[i].limit != LIMIT_WRAP)
		return value - measured;
	return remainder(value - measured, plant->state[i].high - plant->state[i].low);
}

void plant_confine(const struct plant *plant, double *state)
{
	for (int i = 0; i < plant->states; i++)
		if (plant->state[i].limit == LIMIT_BOUNDS)
			state[i] = fmin(fmax(state[i], plant->state[i].low), plant->state[i].high);
}
