// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Beyond the data a network is a guess, and may turn a friction into a drive. So each of its
 * inputs is held at the end of the range that the data reach, or a little further out for as long
 * as the network only continues the trend that it has inside.
 */
#include <math.h>
#include <string.h>

#include "train/identify/training.h"

#define PROBES 64
#define BEND 0.6 /* the largest second difference that is a trend, relative to the first */

/* In half ranges. */
static const double margins[] = { 0.05, 0.1, 0.15, 0.2, 0.3 };

double *training_features(const struct training *t, struct surrogate *surrogate,
			  const struct dataset *data, size_t *count, double *low, double *high)
{
	struct stage_plan plan = training_plan(t, surrogate);
	int in = t->model->plant->features;
	struct stage *stage;
	double *seen;

	plan.data = data;
	plan.validation = NULL;
	plan.near_limit = 0;
	plan.windows.budget = LAST_BUDGET;
	plan.windows.overlap = false;
	if (surrogate == t->nothing)
		plan.windows.steps = t->first_window;
	stage = stage_create(&plan);
	seen = shooting_visits(stage_windows(stage), VISIT_FEATURES, LAST_BUDGET, count);
	stage_free(stage);
	for (int i = 0; i < in; i++) {
		low[i] = INFINITY;
		high[i] = -INFINITY;
		for (size_t k = 0; k < *count; k++) {
			low[i] = fmin(low[i], seen[k * in + i]);
			high[i] = fmax(high[i], seen[k * in + i]);
		}
	}
	return seen;
}

/* Whether the network goes on straight for @step beyond @edge of input @i, from the points @seen. */
static bool keeps_trend(const struct model *model, const double *seen, size_t count, int i,
			double edge, double step)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double x[PLANT_MAX_FEATURES], y[3][PLANT_MAX_RESIDUALS], first = 0, second = 0;
	size_t in = model->net->in;

	for (size_t k = 0; k < count; k += howmany(count, PROBES)) {
		memcpy(x, seen + k * in, in * sizeof(double));
		for (int side = 0; side < 3; side++) {
			x[i] = edge + (side - 1) * step;
			model_network(model, x, y[side], tape);
		}
		for (int j = 0; j < model->net->out; j++) {
			first += pow((y[1][j] - y[0][j]) / model->out[j].scale, 2);
			second += pow((y[2][j] - 2 * y[1][j] + y[0][j]) / model->out[j].scale, 2);
		}
	}
	return second < BEND * BEND * first;
}

static double extend(const struct training *t, const double *seen, size_t count, int i, double edge,
		     double half)
{
	size_t k = 0;

	while (k < ARRAY_SIZE(margins) && !watch_stopped(t->options->watch) &&
	       keeps_trend(t->model, seen, count, i, edge, margins[k] * half))
		k++;
	return k ? edge + margins[k - 1] * half : edge;
}

static void hold(struct model *model, const double *low, const double *high)
{
	for (int i = 0; i < model->net->in; i++)
		model_hold_input(model, i, low[i], high[i]);
}

/* Held-out data beyond the range support the network there, if it follows them better unheld. */
static void include_validation(struct training *t, const double *low, const double *high)
{
	double far_low[PLANT_MAX_FEATURES] = {}, far_high[PLANT_MAX_FEATURES] = {}, wide;
	bool beyond = false;
	size_t count;

	free(training_features(t, NULL, t->validation, &count, far_low, far_high));
	for (int i = 0; i < t->model->net->in; i++) {
		beyond |= far_low[i] < low[i] || far_high[i] > high[i];
		far_low[i] = fmin(far_low[i], low[i]);
		far_high[i] = fmax(far_high[i], high[i]);
	}
	hold(t->model, far_low, far_high);
	if (!beyond)
		return;
	wide = training_assess(t, t->model, NULL).validation;
	hold(t->model, low, high);
	if (wide < training_assess(t, t->model, NULL).validation)
		hold(t->model, far_low, far_high);
}

void training_hold(struct training *t, bool keep_range)
{
	double low[PLANT_MAX_FEATURES] = {}, high[PLANT_MAX_FEATURES] = {};
	struct model *model = t->model;
	size_t count = 0;
	double *seen __autofree =
		training_stopped(t) ? NULL : training_features(t, NULL, t->data, &count, low, high);

	for (int i = 0; i < model->net->in; i++) {
		struct port *port = &model->in[i];
		double half;

		if (training_stopped(t) || !(low[i] <= high[i])) {
			low[i] = port->low;
			high[i] = port->high;
			continue;
		}
		keep_range &= isfinite(port->high - port->low);
		port->low = keep_range ? fmin(port->low, low[i]) : low[i];
		port->high = keep_range ? fmax(port->high, high[i]) : high[i];
		half = (port->high - port->low) / 2;
		low[i] = extend(t, seen, count, i, port->low, -half);
		high[i] = extend(t, seen, count, i, port->high, half);
	}
	if (t->validation && !training_stopped(t))
		include_validation(t, low, high);
	else
		hold(model, low, high);
}
