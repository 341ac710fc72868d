// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/fit/fit.h"

struct samples samples_create(size_t rows, int inputs)
{
	return (struct samples){ rows, inputs, NEW(double, rows *inputs), NEW(double, rows) };
}

struct samples samples_pick(const struct samples *samples, const size_t *row, size_t count)
{
	struct samples picked = samples_create(count, samples->inputs);
	size_t inputs = samples->inputs;

	for (size_t k = 0; k < count; k++) {
		memcpy(picked.x + k * inputs, samples->x + row[k] * inputs,
		       inputs * sizeof(double));
		picked.y[k] = samples->y[row[k]];
	}
	return picked;
}

void samples_release(struct samples *samples)
{
	free(samples->x);
	free(samples->y);
	*samples = (struct samples){};
}

size_t *shuffled_rows(size_t count, struct rng *rng)
{
	size_t *row = NEW(size_t, count);

	for (size_t k = 0; k < count; k++)
		row[k] = k;
	rng_shuffle(rng, row, count);
	return row;
}

double samples_deviation(const struct samples *samples, double *mean)
{
	double rows = (double)samples->rows, shift = 0, variance = 0;

	/* Summing differences keeps the mean of equal targets exact. */
	for (size_t k = 0; k < samples->rows; k++)
		shift += (samples->y[k] - samples->y[0]) / rows;
	*mean = samples->y[0] + shift;
	for (size_t k = 0; k < samples->rows; k++)
		variance += (samples->y[k] - *mean) * (samples->y[k] - *mean) / rows;
	return sqrt(variance);
}

double samples_error(const struct samples *samples, const struct model *model)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double sum = 0, y;

	for (size_t k = 0; k < samples->rows; k++) {
		model_network(model, samples->x + k * samples->inputs, &y, tape);
		sum += (y - samples->y[k]) * (y - samples->y[k]);
	}
	return sum / (double)samples->rows;
}
