// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * With J the derivatives of the network's outputs by a block of weights, and e the outputs' present
 * errors, the block should move by the d that minimises |J d + e|^2 + d' D d. If J'J + D = L L',
 * that is L' d = z with L z = -J'e. Back substitution finds one weight at a time, and rounding each
 * as it is found leaves the later ones to absorb the difference (Babai's nearest plane).
 *
 * J belongs to the whole network's outputs, not to the layer's. A KAN needs that: an error in a
 * hidden value may be harmless, or cross many narrow knot intervals of the next layer.
 */
#include <math.h>
#include <string.h>

#include "model/quant/compensate.h"

#define MIN_BLOCK 8
#define MAX_BLOCK 192
#define GRAM_WORK 4000000000 /* points x weights x block */
#define JACOBIAN_SIZE (16 << 20)

struct column {
	size_t weight;
	float *slope; /* at each point */
	double step, effect; /* of the weight; of that step on the squared error */
};

struct job {
	const struct packing *packing;
	const struct points *points;
	double damping;
	struct net *net;
	double *target, *error; /* of one output at each point, in turn */
	double *tape, *gradient;
	const struct hrpinn_progress *progress;
};

static double output_at(const struct job *job, size_t s)
{
	double y[NET_MAX_WIDTH];

	net_forward(job->net, job->points->x + s * job->net->in, y, job->tape);
	return y[s % job->net->out];
}

static void linearize(struct job *job, struct column *column, size_t count)
{
	for (size_t s = 0; s < job->points->count; s++) {
		double dy[NET_MAX_WIDTH] = {};

		dy[s % job->net->out] = 1;
		job->error[s] = output_at(job, s) - job->target[s];
		for (size_t c = 0; c < count; c++)
			job->gradient[column[c].weight] = 0;
		net_backward(job->net, job->tape, dy, NULL, job->gradient);
		for (size_t c = 0; c < count; c++)
			column[c].slope[s] = (float)job->gradient[column[c].weight];
	}
}

/* Four sums, so that each addition need not wait for the last. */
static double dot(const float *a, const float *b, size_t count)
{
	double sum[4] = {};
	size_t s = 0;

	for (; s + 4 <= count; s += 4)
		for (int lane = 0; lane < 4; lane++)
			sum[lane] += (double)a[s + lane] * b[s + lane];
	for (; s < count; s++)
		sum[0] += (double)a[s] * b[s];
	return sum[0] + sum[1] + sum[2] + sum[3];
}

static int by_effect(const void *a, const void *b)
{
	const struct column *x = a, *y = b;

	if (x->effect != y->effect)
		return x->effect < y->effect ? -1 : 1;
	return x->weight < y->weight ? -1 : 1;
}

/* The last column is rounded first, so it is the coarsest; biases, which stay floats, come first. */
static double sort_columns(struct column *column, int n, size_t points)
{
	double mean = 0;

	for (int c = 0; c < n; c++) {
		column[c].effect = column[c].step * column[c].step *
				   dot(column[c].slope, column[c].slope, points);
		mean += column[c].effect / n;
	}
	qsort(column, n, sizeof(*column), by_effect);
	return mean;
}

/* Sets @factor[n][n] to L, row by row, and @z with it. */
static void factorize(const struct job *job, const struct column *column, int n, double price,
		      double *factor, double *z)
{
	const size_t points = job->points->count;

	for (int r = 0; r < n; r++) {
		double *row = factor + (size_t)r * n, step = column[r].step, sum = 0;

		for (int c = 0; c <= r; c++) {
			double gram = dot(column[r].slope, column[c].slope, points);

			sum = gram;
			for (int k = 0; k < c; k++)
				sum -= row[k] * factor[c * n + k];
			if (c < r)
				row[c] = sum / factor[c * n + c];
			else
				sum = fmax(sum, 0) +
				      (step > 0 ? price / (step * step) : job->damping * gram);
		}
		row[r] = sum > 0 ? sqrt(sum) : 1;
		z[r] = 0;
		for (size_t s = 0; s < points; s++)
			z[r] -= column[r].slope[s] * job->error[s];
		for (int k = 0; k < r; k++)
			z[r] -= row[k] * z[k];
		z[r] /= row[r];
	}
}

static void round_block(struct job *job, struct column *column, int n)
{
	double *factor __autofree = NEW(double, (size_t)n *n);
	double price = job->damping * sort_columns(column, n, job->points->count);
	double z[MAX_BLOCK];

	factorize(job, column, n, price, factor, z);
	for (int r = n - 1; r >= 0; r--) {
		double *weight = &job->net->weight[column[r].weight], before = *weight, move;

		*weight = packing_nearest(job->packing, column[r].weight,
					  before + z[r] / factor[r * n + r]);
		move = *weight - before;
		for (int k = 0; k < r; k++)
			z[k] -= factor[r * n + k] * move;
		for (size_t s = 0; s < job->points->count; s++)
			job->error[s] += column[r].slope[s] * move;
	}
}

/* Output by output, since the weights into one output can best stand in for each other. */
static size_t list_columns(const struct job *job, const struct layer *layer, struct column *column)
{
	size_t count = 0, rows = (size_t)layer->in * layer->terms + layer->has_bias;

	for (int j = 0; j < layer->out; j++) {
		for (size_t r = 0; r < rows; r++) {
			size_t weight = layer->first + r * layer->out + j;

			column[count++] =
				(struct column){ weight, .step = job->packing->scale[weight] };
		}
	}
	return count;
}

static int round_layer(struct job *job, const struct layer *layer)
{
	const size_t points = MAX(job->points->count, 1);
	struct column *column __autofree = NEW(struct column, layer->count);
	size_t count = list_columns(job, layer, column);
	size_t block = MIN(MAX(GRAM_WORK / points / job->net->weights, MIN_BLOCK), MAX_BLOCK);
	size_t batch = MIN(JACOBIAN_SIZE / points, count);
	float *slope __autofree = NEW(float, batch *points);

	for (size_t first = 0; first < count; first += batch) {
		size_t n = MIN(batch, count - first), even = howmany(n, howmany(n, block));

		for (size_t c = 0; c < n; c++)
			column[first + c].slope = slope + c * points;
		linearize(job, column + first, n);
		for (size_t c = 0; c < n; c += even) {
			if (progress_report(job->progress,
					    (double)(layer->first + first + c) /
						    (double)job->net->weights,
					    "rounding to %d bits", job->packing->bits))
				return -EINTR;
			round_block(job, column + first + c, (int)MIN(even, n - c));
		}
	}
	return 0;
}

struct net *compensate(const struct net *net, const struct packing *packing,
		       const struct points *points, double damping,
		       const struct hrpinn_progress *progress)
{
	double *target __autofree = NEW(double, points->count);
	double *error __autofree = NEW(double, points->count);
	double *tape __autofree = NEW(double, net_tape_size(net));
	double *gradient __autofree = NEW(double, net->weights);
	struct job job = { packing, points, damping,  net_copy(net), target,
			   error,   tape,   gradient, progress };

	for (size_t s = 0; s < points->count; s++)
		target[s] = output_at(&job, s);
	for (int l = 0; l < net->layers; l++) {
		if (round_layer(&job, &job.net->layer[l])) {
			net_free(job.net);
			return NULL;
		}
	}
	return job.net;
}
