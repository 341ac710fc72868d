// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The recipe for a residual. The guide is fitted in its place. The network learns the guide at the
 * anchors, then the data beside them, then the data alone; the last is kept only if it is clearly
 * better.
 */
#include <math.h>

#include "train/identify/training.h"

#define CLEARLY 0.95
#define FAR_BETTER 0.8
#define GUIDE_WEIGHTS 120
#define QUIET_OUTPUT 0.01 /* a new network starts with its last layer times this */
#define DISTIL_ITERATIONS 150
#define DISTIL_WORK 1e5 /* weights times iterations */
#define STARTS 4

/* Maps the range of each feature to [-1, 1]. Gives the features at some samples. */
static double *scale_inputs(struct training *t, struct model *model, struct guide *guide,
			    size_t *count)
{
	struct stage_plan plan = training_plan(t, guide);
	struct stage *stage;
	double *seen;
	int in = model->net->in;

	plan.validation = NULL;
	plan.windows.budget = LAST_BUDGET;
	plan.windows.overlap = false;
	if (guide == t->nothing)
		plan.windows.steps = t->first_window;
	stage = stage_create(&plan);
	seen = stage_features(stage, LAST_BUDGET, count);
	stage_free(stage);
	for (int i = 0; i < in; i++) {
		struct port *port = &model->in[i];

		port->low = INFINITY;
		port->high = -INFINITY;
		for (size_t k = 0; k < *count; k++) {
			port->low = fmin(port->low, seen[k * in + i]);
			port->high = fmax(port->high, seen[k * in + i]);
		}
		port->offset = (port->low + port->high) / 2;
		port->scale = (port->high - port->low) / 2 ?: fabs(port->offset) ?: 1;
	}
	return seen;
}

/* Several random networks take some steps towards the anchors, and the nearest goes on. */
static int distil(struct training *t, const struct net_shape *shape, const struct anchors *anchors)
{
	struct stage_plan plan = training_plan(t, NULL);
	size_t weights = t->model->net->weights;
	int iterations = (int)fmin(fmax(DISTIL_WORK / (double)weights, 40), DISTIL_ITERATIONS);
	int starts = weights < SKETCH && !t->report.stopped ? STARTS : 1, ret = 0;
	struct rng rng = rng_seed(plan.optimise.seed, NET_STREAM + 1);
	struct stage_result result;
	struct net *best = NULL;
	double least = INFINITY;

	plan.data = NULL;
	plan.anchors = anchors;
	plan.optimise = (struct optimise_options){ .iterations = 20,
						   .monitor = plan.optimise.monitor,
						   .tolerance = 1e-2,
						   .sketch = SKETCH };
	/* After Ctrl-C the network still has to take over what the guide has learned. */
	plan.optimise.monitor.stop = NULL;
	for (int k = 0; k < starts && !ret; k++) {
		net_free(t->model->net);
		t->model->net = net_create(shape, &rng);
		ret = training_fit(t, &plan, "anchors", &result);
		if (!ret && !(result.after >= least)) {
			least = result.after;
			net_free(best);
			best = net_copy(t->model->net);
		}
	}
	if (best) {
		net_free(t->model->net);
		t->model->net = best;
	}
	if (ret || t->report.stopped)
		return ret;
	plan.optimise.iterations = iterations;
	plan.optimise.damping = 1e-3;
	plan.optimise.monitor = t->options->optimise.monitor;
	return training_fit(t, &plan, "anchors", &result);
}

/* On a chaotic plant a network loses the trajectory sooner than its guide does. */
static void shorten_windows(struct training *t)
{
	while (!t->options->window && t->windows.steps > t->first_window &&
	       !(training_error(t, t->model) < UNPREDICTABLE))
		t->windows.steps = MAX(t->windows.steps / LENGTHEN, t->first_window);
}

static int fit_anchored(struct training *t, const struct net_shape *shape, struct guide *guide)
{
	struct model *model = model_copy(t->model);
	struct stage_result result;
	struct anchors anchors;
	struct stage_plan plan;
	size_t count;
	double *seen __autofree = scale_inputs(t, model, guide, &count);
	int ret;

	anchors_init(&anchors, model, t->model, guide, seen, count, t->options->optimise.seed);
	training_replace(t, model);
	ret = distil(t, shape, &anchors);
	shorten_windows(t);
	plan = training_plan(t, NULL);
	plan.anchors = &anchors;
	plan.windows.budget = LAST_BUDGET;
	plan.optimise.rate = plan.optimise.rate ?: 1e-3;
	if (!ret && !t->report.stopped)
		ret = training_fit(t, &plan, "anchored", &result);
	anchors_release(&anchors);
	return ret;
}

/*
 * Held-out data may lack what @anchored gets wrong, such as a start from rest. That shows as a
 * gain in training far beyond what so many weights could draw from noise.
 */
static bool explains_far_more(const struct training *t, struct model *anchored)
{
	double rows = (double)(dataset_samples(t->data) * t->data->channels);
	double by_chance = fmin(2 * (double)anchored->net->weights / rows, 1);

	return training_error(t, t->model) <
	       FAR_BETTER * sqrt(1 - by_chance) * training_error(t, anchored);
}

/*
 * Fits freely from @start, which it takes over, and keeps that if it is clearly better than the
 * model and the guide. Otherwise it has bought its gain with worse guesses away from the data.
 */
static void challenge(struct training *t, struct model *start, double guided)
{
	struct model *anchored = t->model;
	size_t window = t->windows.steps;
	double bar, error;
	int ret;

	t->model = start;
	ret = training_fit_free(t);
	bar = training_held_out_error(t, anchored, NULL);
	if (t->windows.steps == window)
		bar = fmin(bar, guided);
	error = ret ? INFINITY : training_held_out_error(t, t->model, NULL);
	if (error < CLEARLY * bar || (error < bar && explains_far_more(t, anchored)))
		model_free(anchored);
	else
		training_replace(t, anchored);
}

static void scale_network(struct training *t)
{
	double parameter[PLANT_MAX_PARAMETERS], residual[PLANT_MAX_RESIDUALS];
	size_t count;

	free(scale_inputs(t, t->model, t->nothing, &count));
	training_probe(t, parameter, residual);
	for (int j = 0; j < t->model->net->out; j++)
		t->model->out[j].scale = residual[j];
}

/* A guide that failed is NULL. */
static struct guide *fit_guide(struct training *t)
{
	const struct plant *plant = t->model->plant;
	size_t rows = dataset_samples(t->data) * t->data->channels;
	struct guide *guide =
		guide_create(plant->features, plant->residuals, MIN(GUIDE_WEIGHTS, rows / 8));

	if (!training_climb(t, guide, "guide") && guide->precision)
		return guide;
	guide_free(guide);
	return NULL;
}

/* Infinite, and never NaN, for a guide that failed or runs away. */
static double guide_error(const struct training *t, struct model *model, struct guide *guide)
{
	return guide ? fmin(training_held_out_error(t, model, guide), INFINITY) : INFINITY;
}

/*
 * Physics that lacks a large term makes up for it with its parameters, which can end in another
 * valley. So a second guide starts from their described values, and wins if it is clearly better.
 */
static struct guide *fit_best_guide(struct training *t)
{
	size_t before = t->windows.steps, first_window, second_window;
	struct guide *first = fit_guide(t), *second;
	struct model *fitted = t->model;

	if (!t->described || t->report.stopped)
		return first;
	first_window = t->windows.steps;
	t->windows.steps = before;
	t->model = model_copy(t->described);
	scale_network(t);
	second = fit_guide(t);
	second_window = t->windows.steps;
	t->windows.steps = MAX(first_window, second_window);
	if (guide_error(t, t->model, second) < FAR_BETTER * guide_error(t, fitted, first)) {
		t->windows.steps = second_window;
		model_free(fitted);
		guide_free(first);
		return second;
	}
	t->windows.steps = first_window;
	training_replace(t, fitted);
	guide_free(second);
	return first;
}

static int fit_guided(struct training *t, const struct net_shape *shape)
{
	struct model *physics = model_copy(t->model);
	struct guide *guide = fit_best_guide(t);
	double error = guide_error(t, t->model, guide);
	double bar = training_held_out_error(t, physics, t->nothing);
	size_t window = t->windows.steps;
	bool helps = error < bar && !fit_anchored(t, shape, guide);

	guide_free(guide);
	/* Errors over windows of different lengths do not compare. */
	if (helps && t->windows.steps != window) {
		bar = training_held_out_error(t, physics, t->nothing);
		error = INFINITY;
	}
	if (!helps || !(training_held_out_error(t, t->model, NULL) < bar)) {
		training_replace(t, physics);
		return t->report.stopped ? 0 : training_fit_free(t);
	}
	if (!t->report.stopped)
		challenge(t, model_copy(t->model), error);
	model_free(physics);
	return 0;
}

static void turn_down(struct net *net, double factor)
{
	const struct layer *last = &net->layer[net->layers - 1];

	for (size_t k = last->first; k < last->extra; k++)
		net->weight[k] *= factor;
}

/* Sets *@physics to the model with a silent network, which stays if training does not beat it. */
void training_fit_residual(struct training *t, const struct net_shape *shape,
			   struct model **physics)
{
	struct model *model = t->model;
	int ret = 0;

	if (t->windows.head)
		training_limit_near_error(t);
	scale_network(t);
	*physics = model_copy(model);
	turn_down((*physics)->net, 0);
	turn_down(model->net, QUIET_OUTPUT);
	if (!t->report.stopped)
		ret = t->options->no_guide ? training_fit_free(t) : fit_guided(t, shape);
	if (ret || !(training_held_out_error(t, t->model, NULL) <
		     training_held_out_error(t, *physics, t->nothing))) {
		training_replace(t, model_copy(*physics));
		t->report.idle = true;
	}
}
