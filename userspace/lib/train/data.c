// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/data.h"
#include "train/hrpinn_train.h"

#define COMPLETE 0.9 /* of the samples */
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

		free(take->input - take->earlier * data->inputs);
		free(take->carried);
		free(take->midway);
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

static void *copy_rows(const void *rows, size_t first, size_t count, size_t size)
{
	return rows ? xmemdup((const char *)rows + first * size, count * size) : NULL;
}

static size_t longest_history(const struct plant *plant)
{
	int steps = 0;

	for (int i = 0; i < plant->inputs; i++)
		steps = MAX(steps, plant_history(plant, i));
	return steps;
}

/* One sample alone holds no step, and a part without a measurement teaches nothing. */
static void copy_part(struct dataset *to, const struct plant *plant, const struct take *from,
		      size_t first, size_t count)
{
	size_t earlier = longest_history(plant) + 1, inputs = to->inputs, width = to->channels;
	bool measured = false;
	struct take *take;

	for (size_t k = 0; k < count * width && !measured; k++)
		measured = !isnan(from->measured[first * width + k]);
	if (count < 2 || !measured)
		return;
	take = APPEND(to->trajectory, to->trajectories);
	*take = (struct take){
		.samples = count,
		.input = NEW(double, (earlier + count) * inputs + 1) + earlier * inputs,
		.midway = copy_rows(from->midway, first, count, inputs * sizeof(double)),
		.measured = copy_rows(from->measured, first, count, width * sizeof(double)),
		.late = copy_rows(from->late, first, count, width * sizeof(double)),
		.start = first ? NULL : copy_rows(from->start, 0, plant->states, sizeof(double)),
		.line = copy_rows(from->line, first, count, sizeof(size_t)),
		.source = from->source ? xstrdup(from->source) : NULL,
		.time = from->time + (double)first * plant->step,
		.resumed = from->resumed || first,
		.earlier = earlier,
		.follows = first,
	};
	/* After a gap, what the delays hold is not known. */
	if (from->resumed && !first && 8 * earlier < count)
		for (size_t k = 0; k < (earlier - 1) * width; k++)
			take->measured[k] = NAN;
	memcpy(take->input, from->input + first * inputs, count * inputs * sizeof(double));
	for (size_t k = 1; k <= earlier; k++)
		memcpy(take->input - k * inputs, from->input + (first - MIN(k, first)) * inputs,
		       inputs * sizeof(double));
	for (size_t t = 1, last = 0; t < count; t++)
		if (plant_align_quaternions(plant, to, take->measured + last * width,
					    take->measured + t * width))
			last = t;
}

void dataset_split(const struct dataset *data, const struct plant *plant, double share,
		   struct dataset *head, struct dataset *tail)
{
	size_t left = share ? (size_t)((1 - share) * (double)dataset_samples(data)) : SIZE_MAX;

	*head = *data;
	head->trajectories = 0;
	head->trajectory = NULL;
	if (tail)
		*tail = *head;
	for (size_t k = 0; k < data->trajectories; k++) {
		const struct take *from = &data->trajectory[k];
		size_t stay = MIN(left, from->samples);

		copy_part(head, plant, from, 0, stay);
		if (tail)
			copy_part(tail, plant, from, stay, from->samples - stay);
		left -= stay;
	}
}

bool dataset_swap_inputs(struct dataset *data)
{
	bool any = false;

	for (size_t k = 0; k < data->trajectories; k++) {
		struct take *take = &data->trajectory[k];

		for (size_t i = 0; take->midway && i < take->samples * data->inputs; i++) {
			double held = take->input[i];

			take->input[i] = take->midway[i];
			take->midway[i] = held;
			any = true;
		}
	}
	return any;
}

double dataset_coverage(const struct dataset *data, bool all)
{
	size_t covered = 0, width = data->channels;

	for (size_t k = 0; k < data->trajectories; k++) {
		const struct take *take = &data->trajectory[k];

		for (size_t t = 0; t < take->samples; t++) {
			size_t present = 0;

			for (size_t i = t * width; i < (t + 1) * width; i++)
				present += !isnan(take->measured[i]) &&
					   !(all && take->late && take->late[i]);
			covered += all ? present == width : present > 0;
		}
	}
	return (double)covered / (double)dataset_samples(data);
}

int dataset_check(const struct dataset *data, const struct plant *plant)
{
	bool fits = data->states == plant->states && data->inputs == plant->inputs;

	for (int c = 0; c < data->channels; c++)
		fits &= data->signal[c] < plant->states + plant->outputs;
	return fits ? 0 : fail(EINVAL, "the recordings were read for a plant with other signals");
}

double dataset_deviation(const struct dataset *data, int channel)
{
	double mean = 0, squares = 0, count = 0;

	for (size_t k = 0; k < data->trajectories; k++) {
		for (size_t t = 0; t < data->trajectory[k].samples; t++) {
			double value = data->trajectory[k].measured[t * data->channels + channel];
			double change = value - mean;

			if (isnan(value))
				continue;
			mean += change / ++count;
			squares += change * (value - mean);
		}
	}
	return count ? sqrt(squares / count) : 0;
}

/* A smooth signal has next to no fourth difference; white noise has 70 times its variance there. */
static double roughness(const struct dataset *data, int channel)
{
	double *fourth __autofree = NEW(double, dataset_samples(data) + 1), changes = 0;
	size_t count = 0, n = data->channels;

	for (size_t k = 0; k < data->trajectories; k++) {
		for (size_t t = 0; t + 4 < data->trajectory[k].samples; t++) {
			const double *y = data->trajectory[k].measured + t * n + channel;

			fourth[count] =
				fabs(y[0] - 4 * y[n] + 6 * y[2 * n] - 4 * y[3 * n] + y[4 * n]);
			if (isnan(fourth[count]))
				continue;
			changes += (y[n] - y[0]) * (y[n] - y[0]);
			count++;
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
	if (dataset_coverage(data, true) < COMPLETE)
		return false;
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

	return i < 0 ? value - measured : plant_difference(&plant->state[i], value, measured);
}

bool plant_align_quaternions(const struct plant *plant, const struct dataset *data,
			     const double *like, double *row)
{
	bool present = false;

	for (int w = 0; w < plant->states; w++) {
		int channel[DATA_MAX_CHANNELS], count = 0;
		double dot = 0;

		for (int c = 0; plant->state[w].quaternion == 1 && c < data->channels; c++) {
			int i = plant_signal_state(plant, data->signal[c]);

			if (i < w || i >= w + 4 || isnan(row[c]))
				continue;
			dot += like[c] * row[c];
			channel[count++] = c;
			present = true;
		}
		while (dot < 0 && count--)
			row[channel[count]] *= -1;
	}
	return present;
}

void plant_confine(const struct plant *plant, double *state)
{
	for (int i = 0; i < plant->states; i++)
		if (plant->state[i].limit == LIMIT_BOUNDS)
			state[i] = fmin(fmax(state[i], plant->state[i].low), plant->state[i].high);
}
