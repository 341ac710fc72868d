// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The recipe for a residual. A polynomial surrogate is fitted in the network's place. The network
 * learns it from pseudo-observations, and then the data beside those. A network that has seen the
 * data alone takes its place if that validates better by an acceptance ratio. On noisy data the two
 * first race on short windows, so that a residual that is no polynomial wastes little time on one.
 */
#include <math.h>

#include "train/identify/training.h"

#define ACCEPTANCE 0.95 /* ratios of errors, by which a model replaces one that is preferred */
#define RACE_ACCEPTANCE 0.9
#define STRICT_ACCEPTANCE 0.8
#define UNCORRELATED 1.15 /* a redundancy */
#define SURROGATE_WEIGHTS 120
#define QUIET_OUTPUT 0.01 /* a new network starts with its last layer times this */
#define DISTIL_ITERATIONS 150
#define DISTIL_WORK 1e5 /* weights times iterations */
#define STARTS 4

struct net *networks_create(const struct plant *plant, const struct net_shape *shape,
			    struct rng *rng)
{
	struct net *part[PLANT_MAX_RESIDUALS] = {}, *net = NULL;
	int made = 0;

	if (plant->networks == 1)
		return net_create(shape, rng);
	while (made < plant->networks && (part[made] = net_create(&shape[made], rng)))
		made++;
	if (made == plant->networks)
		net = net_join((const struct net *const *)part, made);
	while (made--)
		net_free(part[made]);
	return net;
}

/* Maps the range of each feature to [-1, 1]. Gives the features at some samples. */
static double *scale_inputs(struct training *t, struct model *model, struct surrogate *surrogate,
			    size_t *count)
{
	double low[PLANT_MAX_FEATURES], high[PLANT_MAX_FEATURES];
	double *seen = training_features(t, surrogate, t->data, count, low, high);

	for (int i = 0; i < model->net->in; i++) {
		struct port *port = &model->in[i];

		if (!isfinite(high[i] - low[i]))
			continue;
		port->low = low[i];
		port->high = high[i];
		port->offset = (port->low + port->high) / 2;
		port->scale = (port->high - port->low) / 2 ?: fabs(port->offset) ?: 1;
	}
	return seen;
}

/* Several random networks take some steps towards the pseudo-observations, and the nearest goes on. */
static int distil(struct training *t, const struct net_shape *shape,
		  const struct pseudo_observations *pseudo)
{
	struct stage_plan plan = training_plan(t, NULL);
	size_t weights = t->model->net->weights;
	int iterations = (int)fmin(fmax(DISTIL_WORK / (double)weights, 40), DISTIL_ITERATIONS);
	int starts = weights < SKETCH ? STARTS : 1, ret = 0;
	struct rng rng = rng_seed(plan.optimise.seed, NET_STREAM + 1);
	struct stage_result result;
	struct net *best = NULL;
	double least = INFINITY;

	plan.data = NULL;
	plan.pseudo = pseudo;
	plan.optimise =
		(struct optimise_options){ .iterations = 20, .tolerance = 1e-2, .sketch = SKETCH };
	for (int k = 0; k < starts && !ret && !training_stopped(t); k++) {
		net_free(t->model->net);
		t->model->net = networks_create(t->model->plant, shape, &rng);
		ret = training_fit(t, &plan, "distilling", &result);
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
	if (ret || training_stopped(t))
		return ret;
	plan.optimise.iterations = iterations;
	plan.optimise.damping = 1e-3;
	return training_fit(t, &plan, "distilling", &result);
}

/* On a chaotic plant a network loses the trajectory sooner than its surrogate does. */
static void shorten_windows(struct training *t)
{
	while (!t->options->window && t->windows.steps > t->first_window &&
	       training_assess(t, t->model, NULL).training >= UNPREDICTABLE)
		t->windows.steps = MAX(t->windows.steps / LENGTHEN, t->first_window);
}

static int fit_distilled(struct training *t, const struct net_shape *shape,
			 struct surrogate *surrogate)
{
	struct model *model = model_copy(t->model);
	struct stage_result result;
	struct pseudo_observations pseudo;
	struct stage_plan plan;
	size_t count;
	double *seen __autofree = scale_inputs(t, model, surrogate, &count);
	int ret;

	pseudo_init(&pseudo, model, t->model, surrogate, seen, count, t->options->optimise.seed);
	training_replace(t, model);
	ret = distil(t, shape, &pseudo);
	shorten_windows(t);
	plan = training_plan(t, NULL);
	plan.pseudo = &pseudo;
	plan.windows.budget = LAST_BUDGET;
	plan.optimise.rate = plan.optimise.rate ?: 1e-3;
	if (!ret && !training_stopped(t))
		ret = training_fit(t, &plan, "network beside the polynomial", &result);
	pseudo_release(&pseudo);
	return ret;
}

/*
 * Held-out data may lack what @distilled gets wrong, such as a start from rest. That shows as a
 * gain in training far beyond what so many weights could draw from noise.
 */
static bool explains_far_more(const struct training *t, double before, double after)
{
	double rows = (double)(dataset_samples(t->data) * t->data->channels);
	double by_chance = fmin(2 * (double)t->model->net->weights / rows, 1);

	return after < STRICT_ACCEPTANCE * sqrt(1 - by_chance) * before;
}

/*
 * Fits freely from @start, which it takes over, and keeps that if it is clearly better than the
 * model and the surrogate. Otherwise it has bought its gain with worse guesses away from the data.
 */
static bool challenge(struct training *t, struct model *start, const struct stage_result *begun,
		      double surrogate_error)
{
	struct model *holder = t->model;
	size_t window = t->windows.steps;
	struct assessment old, new;
	double bar;
	int ret;

	t->model = start;
	ret = training_fit_free(t, begun);
	old = training_assess(t, holder, NULL);
	new = training_assess(t, t->model, NULL);
	bar = t->windows.steps == window ? fmin(old.choice, surrogate_error) : old.choice;
	/* A long search from random weights can suit a few held-out windows by luck. */
	if (begun && !(new.training < ACCEPTANCE *old.training))
		bar = 0;
	if (!ret && (new.choice < ACCEPTANCE *bar ||
		     (new.choice < bar && ((new.white && !old.white) ||
					   explains_far_more(t, old.training, new.training))))) {
		model_free(holder);
		return true;
	}
	training_replace(t, holder);
	return false;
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

static struct surrogate *new_surrogate(const struct training *t)
{
	double rows = (double)(dataset_samples(t->data) * t->data->channels) *
		      dataset_coverage(t->data, false);

	return surrogate_create(t->model->plant, MIN(SURROGATE_WEIGHTS, (size_t)rows / 8));
}

/* Gives @surrogate, or frees it and gives NULL if @ret says that its fit failed. */
static struct surrogate *if_fitted(struct surrogate *surrogate, int ret)
{
	if (!ret && surrogate->precision)
		return surrogate;
	surrogate_free(surrogate);
	return NULL;
}

/* Infinite, and never NaN, for a surrogate that failed or runs away. */
static double surrogate_error(struct training *t, struct model *model, struct surrogate *surrogate)
{
	return surrogate ? fmin(training_assess(t, model, surrogate).choice, INFINITY) : INFINITY;
}

/*
 * Physics that lacks a large term makes up for it with its parameters, which can end in another
 * valley. So a second surrogate starts from their described values, and wins if it is clearly better.
 */
static struct surrogate *fit_best_surrogate(struct training *t, struct surrogate *first,
					    const struct stage_result *begun)
{
	size_t before = t->windows.steps, first_window, second_window;
	struct model *fitted = t->model;
	struct surrogate *second;

	first = if_fitted(first, training_lengthen(t, first, "polynomial", *begun));
	if (!t->parameters || training_stopped(t))
		return first;
	first_window = t->windows.steps;
	t->windows.steps = before;
	t->model = model_copy(t->described);
	scale_network(t);
	second = new_surrogate(t);
	second = if_fitted(second, training_continue(t, second, "polynomial"));
	second_window = t->windows.steps;
	t->windows.steps = MAX(first_window, second_window);
	if (surrogate_error(t, t->model, second) <
	    STRICT_ACCEPTANCE * surrogate_error(t, fitted, first)) {
		t->windows.steps = second_window;
		model_free(fitted);
		surrogate_free(first);
		return second;
	}
	t->windows.steps = first_window;
	training_replace(t, fitted);
	surrogate_free(second);
	return first;
}

/* Whether the network that learns @surrogate beats @silent. Sets *@error to the surrogate's. */
static bool follow_surrogate(struct training *t, const struct net_shape *shape,
			     struct surrogate *surrogate, struct model *silent, double *error)
{
	double bar = training_assess(t, silent, t->nothing).choice;
	size_t window = t->windows.steps;

	*error = surrogate_error(t, t->model, surrogate);
	if (!(*error < bar) || training_stopped(t) || fit_distilled(t, shape, surrogate))
		return false;
	/* Errors over windows of different lengths do not compare. */
	if (t->windows.steps != window) {
		bar = training_assess(t, silent, t->nothing).choice;
		*error = INFINITY;
	}
	return training_assess(t, t->model, NULL).choice < bar;
}

/* The network that sees only the data, and its fit to the shortest windows once it has one. */
struct rival {
	struct model *model;
	struct stage_result result, *begun;
};

static bool wins_race(struct training *t, struct rival *rival,
		      const struct stage_result *polynomial)
{
	struct model *other = t->model;
	const struct stage_result *own = &rival->result;

	if (!t->windows.noisy || polynomial->white || training_stopped(t))
		return false;
	t->model = rival->model;
	if (!training_begin(t, NULL, "network", &rival->result))
		rival->begun = &rival->result;
	t->model = other;
	if (!rival->begun || training_stopped(t))
		return rival->begun;
	/* Windows that are too short to prove errors white still show them uncorrelated. */
	return own->redundancy < UNCORRELATED &&
	       own->after < (own->white ? 1 : RACE_ACCEPTANCE) * polynomial->after;
}

static int fit_with_surrogate(struct training *t, const struct net_shape *shape,
			      struct model *silent)
{
	struct rival rival = { .model = model_copy(t->model) };
	struct surrogate *surrogate = new_surrogate(t);
	struct stage_result begun;
	double error;
	bool helps = !training_begin(t, surrogate, "polynomial", &begun) &&
		     !wins_race(t, &rival, &begun);

	if (helps) {
		surrogate = fit_best_surrogate(t, surrogate, &begun);
		helps = follow_surrogate(t, shape, surrogate, silent, &error);
	}
	surrogate_free(surrogate);
	if (!helps) {
		training_replace(t, rival.model);
		return training_fit_free(t, rival.begun);
	}
	/* A polynomial that has proved a poor fit may also have led into a poor minimum. */
	if (!training_stopped(t) &&
	    (challenge(t, model_copy(t->model), NULL, error) || rival.begun) &&
	    !training_stopped(t) && !training_assess(t, t->model, NULL).white)
		challenge(t, rival.model, rival.begun, error);
	else
		model_free(rival.model);
	return 0;
}

struct model *training_scale_network(struct training *t)
{
	struct model *silent;

	if (t->windows.head)
		training_limit_near_error(t);
	scale_network(t);
	silent = model_copy(t->model);
	net_scale_outputs(silent->net, 0);
	net_scale_outputs(t->model->net, QUIET_OUTPUT);
	return silent;
}

int training_fit_residual(struct training *t, const struct net_shape *shape, struct model *physics)
{
	return t->options->no_surrogate ? training_fit_free(t, NULL) :
					  fit_with_surrogate(t, shape, physics);
}
