// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The recipe. The physics is fitted alone, then with the guide as its residual. The network learns
 * the guide at the anchors, then the data beside them, then the data alone; the last is kept only
 * if it validates clearly better. Fits to data begin on short windows, where the loss has few
 * false minima, and go on to longer ones.
 */
#include <math.h>
#include <string.h>

#include "train/stage.h"

#define FIRST_WINDOW 8 /* steps for each state */
#define LENGTHEN 4
#define UNPREDICTABLE 0.6 /* an error at which longer windows would teach nothing */
#define FAILED 0.9 /* the mean of the measurements would give 1 */
#define MAX_GROWTH 1.1
#define CLEARLY 0.95
#define FAR_BETTER 0.8
#define BUDGET 16384 /* samples, for all but the last stage */
#define LAST_BUDGET 262144
#define NEAR_BUDGET 4096
#define MAX_JACOBIAN (32 << 20) /* doubles, for one window */
#define GUIDE_WEIGHTS 120
#define REACH 1.3 /* of a KAN's bases, where the data's range is 1 */
#define QUIET_OUTPUT 0.01 /* a new network starts with its last layer times this */
#define SKETCH 400
#define NET_STREAM 0x4e7
#define ITERATIONS 60
#define PATIENCE 8
#define DISTIL_ITERATIONS 150
#define DISTIL_WORK 1e5 /* weights times iterations */
#define STARTS 4

struct training {
	struct model *model;
	struct model *described; /* before its parameters were fitted, if it has any */
	const struct dataset *data, *validation;
	const struct train_options *options;
	struct train_report report;
	struct shooting_plan windows;
	size_t first_window, last_window;
	double near_limit;
	double unit[PLANT_MAX_PARAMETERS];
	struct guide *nothing; /* a guide without terms, which leaves the physics alone */
};

static struct stage_plan plan_for(const struct training *t, struct guide *guide)
{
	struct stage_plan plan = {
		.model = t->model,
		.guide = t->model->net ? guide : t->nothing,
		.data = t->data,
		.validation = t->validation,
		.windows = t->windows,
		.near = t->windows,
		.near_limit = guide == t->nothing ? 0 : t->near_limit,
		.unit = t->unit,
		.options = t->options,
		.optimise = t->options->optimise,
	};
	struct optimise_options *optimise = &plan.optimise;

	plan.near.steps = t->first_window;
	plan.near.budget = NEAR_BUDGET;
	if (guide) {
		optimise->optimiser = OPTIMISER_LM;
		optimise->iterations = 0;
	}
	if (optimise->optimiser == OPTIMISER_ADAM) {
		optimise->iterations = optimise->iterations ?: 100;
		optimise->clip = optimise->clip ?: 1;
		plan.windows.overlap = !plan.windows.estimate;
		return plan;
	}
	optimise->iterations = optimise->iterations ?: ITERATIONS;
	optimise->patience = optimise->patience ?: plan.guide ? 2 * PATIENCE : PATIENCE;
	optimise->min_gain = 2e-3;
	optimise->tolerance = 1e-3;
	optimise->damping = 1e-3;
	optimise->sketch = plan.guide ? 0 : SKETCH;
	return plan;
}

static int run(struct training *t, struct stage *stage, const char *what, size_t window,
	       struct stage_result *result)
{
	int ret;

	if (t->options->stage)
		t->options->stage(t->options->optimise.monitor.context, what, window);
	ret = stage_run(stage, result);
	t->report.iterations += result->iterations;
	t->report.stopped |= result->stopped;
	return ret;
}

static int fit(struct training *t, const struct stage_plan *plan, const char *what,
	       struct stage_result *result)
{
	struct stage *stage = stage_create(plan);
	int ret = run(t, stage, what, plan->data ? plan->windows.steps : 0, result);

	stage_free(stage);
	return ret;
}

static struct stage *stage_of(const struct training *t, struct model *model, struct guide *guide)
{
	struct stage_plan plan = plan_for(t, guide);

	plan.model = model;
	plan.windows.overlap = false;
	return stage_create(&plan);
}

static double error_of(const struct training *t, struct model *model, struct guide *guide)
{
	struct stage *stage = stage_of(t, model, guide);
	double error = stage_error(stage);

	stage_free(stage);
	return error;
}

static double training_error_of(const struct training *t, struct model *model)
{
	struct stage *stage = stage_of(t, model, NULL);
	double training, validation;

	stage_errors(stage, &training, &validation);
	stage_free(stage);
	return training;
}

/*
 * On a recording that repeats itself, a residual can gain over long windows by pulling the state
 * onto that one path. It then predicts the next few steps worse than the physics alone does,
 * which shows where there is little noise.
 */
static void set_near_limit(struct training *t)
{
	struct stage_plan plan = plan_for(t, t->nothing);
	struct stage *stage;

	plan.windows = plan.near;
	stage = stage_create(&plan);
	t->near_limit = stage_error(stage);
	stage_free(stage);
}

/* Whether errors have stopped growing with the window, which is then as good as a free run. */
static bool is_long_enough(const struct training *t, struct stage_plan plan,
			   const struct stage_result *now)
{
	struct stage *stage;
	double training, validation;

	if (t->options->window || plan.windows.steps < t->windows.steps)
		return false;
	plan.windows.steps = t->last_window;
	plan.near_limit = 0;
	stage = stage_create(&plan);
	stage_errors(stage, &training, &validation);
	stage_free(stage);
	return training < MAX_GROWTH * now->training && !(validation > MAX_GROWTH * now->after);
}

/* Fits ever longer windows. t->windows.steps is the longest that any model was fitted to. */
static int climb(struct training *t, struct guide *guide, const char *what)
{
	struct stage_plan plan = plan_for(t, guide);
	struct stage_result result;
	int ret;

	plan.windows.steps = t->first_window;
	ret = fit(t, &plan, what, &result);
	while (!ret && !t->report.stopped && plan.windows.steps < t->last_window &&
	       !is_long_enough(t, plan, &result)) {
		double training, validation;
		struct stage *stage;
		bool predictable;

		plan.windows.steps = LENGTHEN * plan.windows.steps;
		if (3 * plan.windows.steps > 2 * t->last_window)
			plan.windows.steps = t->last_window;
		stage = stage_create(&plan);
		stage_errors(stage, &training, &validation);
		predictable = t->options->window || training < UNPREDICTABLE;
		if (predictable)
			ret = run(t, stage, what, plan.windows.steps, &result);
		stage_free(stage);
		if (!predictable)
			break;
		t->windows.steps = MAX(t->windows.steps, plan.windows.steps);
	}
	return ret;
}

/* The change of each parameter, and the constant residual, that would each cause all the error. */
static void probe(struct training *t, double *parameter, double *residual)
{
	const struct plant *plant = t->model->plant;
	struct guide *constant = guide_create(plant->features, plant->residuals, plant->residuals);
	struct stage_plan plan = plan_for(t, constant);
	struct stage *stage;
	size_t n;

	plan.validation = NULL;
	plan.windows.steps = t->first_window;
	stage = stage_create(&plan);
	n = stage_problem(stage)->weights;
	if (n) {
		double *reach __autofree = stage_reach(stage);

		memcpy(residual, reach, plant->residuals * sizeof(*reach));
		memcpy(parameter, reach + plant->residuals,
		       (n - plant->residuals) * sizeof(*reach));
	}
	stage_free(stage);
	guide_free(constant);
}

static int choose_units(struct training *t)
{
	double reach[PLANT_MAX_PARAMETERS], residual[PLANT_MAX_RESIDUALS];
	const struct plant *plant = t->model->plant;
	int count = 0;

	for (int i = 0; i < plant->parameters; i++)
		t->unit[i] = 1;
	probe(t, reach, residual);
	for (int i = 0; i < plant->parameters; i++) {
		if (!plant->parameter[i].trainable)
			continue;
		t->unit[count] = fabs(plant->parameter[i].value) ?: 10 * reach[count];
		count++;
	}
	return count;
}

/* Maps the range of each feature to [-1, 1]. Gives the features at some samples. */
static double *scale_inputs(struct training *t, struct model *model, struct guide *guide,
			    size_t *count)
{
	struct stage_plan plan = plan_for(t, guide);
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

static void replace_model(struct training *t, struct model *model)
{
	model_free(t->model);
	t->model = model;
}

/* Several random networks take some steps towards the anchors, and the nearest goes on. */
static int distil(struct training *t, const struct net_shape *shape, const struct anchors *anchors)
{
	struct stage_plan plan = plan_for(t, NULL);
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
		ret = fit(t, &plan, "anchors", &result);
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
	return fit(t, &plan, "anchors", &result);
}

/* On a chaotic plant a network loses the trajectory sooner than its guide does. */
static void shorten_windows(struct training *t)
{
	while (!t->options->window && t->windows.steps > t->first_window &&
	       !(training_error_of(t, t->model) < UNPREDICTABLE))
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
	replace_model(t, model);
	ret = distil(t, shape, &anchors);
	shorten_windows(t);
	plan = plan_for(t, NULL);
	plan.anchors = &anchors;
	plan.windows.budget = LAST_BUDGET;
	plan.optimise.rate = plan.optimise.rate ?: 1e-3;
	if (!ret && !t->report.stopped)
		ret = fit(t, &plan, "anchored", &result);
	anchors_release(&anchors);
	return ret;
}

/* The network and the parameters, on the data alone. */
static int fit_free(struct training *t)
{
	struct stage_result result;
	struct stage_plan plan;
	int ret = climb(t, NULL, t->model->net ? "network" : "physics");

	if (ret || t->report.stopped || dataset_samples(t->data) <= BUDGET)
		return ret;
	plan = plan_for(t, NULL);
	plan.windows.budget = LAST_BUDGET;
	return fit(t, &plan, "all data", &result);
}

/*
 * Held-out data may lack what @anchored gets wrong, such as a start from rest. That shows as a
 * gain in training far beyond what so many weights could draw from noise.
 */
static bool explains_far_more(const struct training *t, struct model *anchored)
{
	double rows = (double)(dataset_samples(t->data) * t->data->channels);
	double by_chance = fmin(2 * (double)anchored->net->weights / rows, 1);

	return training_error_of(t, t->model) <
	       FAR_BETTER * sqrt(1 - by_chance) * training_error_of(t, anchored);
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
	ret = fit_free(t);
	bar = error_of(t, anchored, NULL);
	if (t->windows.steps == window)
		bar = fmin(bar, guided);
	error = ret ? INFINITY : error_of(t, t->model, NULL);
	if (error < CLEARLY * bar || (error < bar && explains_far_more(t, anchored)))
		model_free(anchored);
	else
		replace_model(t, anchored);
}

static void scale_network(struct training *t)
{
	double parameter[PLANT_MAX_PARAMETERS], residual[PLANT_MAX_RESIDUALS];
	size_t count;

	free(scale_inputs(t, t->model, t->nothing, &count));
	probe(t, parameter, residual);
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

	if (!climb(t, guide, "guide") && guide->precision)
		return guide;
	guide_free(guide);
	return NULL;
}

static double guide_error(const struct training *t, struct model *model, struct guide *guide)
{
	return guide ? fmin(error_of(t, model, guide), INFINITY) : INFINITY;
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
	replace_model(t, fitted);
	guide_free(second);
	return first;
}

static int fit_guided(struct training *t, const struct net_shape *shape)
{
	struct model *physics = model_copy(t->model);
	struct guide *guide = fit_best_guide(t);
	double error = guide_error(t, t->model, guide);
	size_t window = t->windows.steps;
	bool helps = error < error_of(t, physics, t->nothing) && !fit_anchored(t, shape, guide) &&
		     error_of(t, t->model, NULL) < error_of(t, physics, t->nothing);

	guide_free(guide);
	if (!helps) {
		replace_model(t, physics);
		return t->report.stopped ? 0 : fit_free(t);
	}
	if (!t->report.stopped)
		challenge(t, model_copy(t->model), t->windows.steps == window ? error : INFINITY);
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
static void fit_residual(struct training *t, const struct net_shape *shape, struct model **physics)
{
	struct model *model = t->model;
	int ret = 0;

	if (t->windows.head)
		set_near_limit(t);
	scale_network(t);
	*physics = model_copy(model);
	turn_down((*physics)->net, 0);
	turn_down(model->net, QUIET_OUTPUT);
	if (!t->report.stopped)
		ret = t->options->no_guide ? fit_free(t) : fit_guided(t, shape);
	if (ret || !(error_of(t, t->model, NULL) < error_of(t, *physics, t->nothing))) {
		replace_model(t, model_copy(*physics));
		t->report.idle = true;
	}
}

static int plan_windows(struct training *t)
{
	const struct train_options *options = t->options;
	size_t steps = dataset_steps(t->data), states = t->model->plant->states;
	size_t weights = t->model->net ? t->model->net->weights : 1;
	size_t affordable = MAX_JACOBIAN / (weights * t->data->channels);
	struct simulator simulator;
	bool clean = dataset_is_clean(t->data), one_step;

	simulator_init(&simulator, t->model, t->nothing, t->data);
	if (!simulator.all_measured && (options->start == START_MEASURED || options->window == 1))
		return fail(EINVAL, "%s needs a measurement of every state",
			    options->window == 1 ? "teacher forcing" : "a measured start");
	t->windows = (struct shooting_plan){ .budget = BUDGET, .guess = options->state };
	t->windows.estimate = options->start == START_ESTIMATED;
	if (options->start == START_AUTO && options->window != 1)
		t->windows.estimate = !simulator.all_measured || !clean;
	/* Over longer windows the residual would go to cancelling a crude integrator's own error. */
	one_step = clean && !t->windows.estimate &&
		   integrator_tableau(t->model->plant->integrator)->stages == 1;
	t->last_window = MIN(options->window ?: one_step ? 1 : TRAIN_MAX_WINDOW, steps);
	if (options->optimise.optimiser == OPTIMISER_LM && t->last_window > affordable) {
		if (options->window || affordable < FIRST_WINDOW * states)
			return fail(
				EFBIG,
				"with %zu weights, Levenberg-Marquardt can hold windows of %zu steps; use shorter ones, a smaller network or Adam",
				weights, affordable);
		t->last_window = affordable;
	}
	t->first_window = MIN(FIRST_WINDOW * states, t->last_window);
	if (options->window && options->window <= LENGTHEN * t->first_window)
		t->first_window = t->last_window;
	/* Without noise a few samples tell the start, and later ones could only bend it to hide errors. */
	t->windows.head = clean ? FIRST_WINDOW * states + 1 : 0;
	t->windows.steps = t->first_window;
	if (t->windows.estimate && (t->last_window + 1) * t->data->channels < 2 * states)
		return fail(
			EINVAL,
			"windows of %zu samples are too short to estimate %zu states; expected at least %zu",
			t->last_window + 1, states, howmany(2 * states, t->data->channels));
	return 0;
}

static int judge(struct training *t, struct model *physics)
{
	struct train_report *report = &t->report;
	struct stage *stage;

	model_round(t->model);
	report->window = t->windows.steps;
	report->physics = NAN;
	if (physics) {
		stage = stage_of(t, physics, t->nothing);
		stage_errors(stage, &report->training, &report->validation);
		report->physics = t->validation ? report->validation : report->training;
		stage_free(stage);
	}
	stage = stage_of(t, t->model, NULL);
	stage_errors(stage, &report->training, &report->validation);
	stage_free(stage);
	if (!(report->training < FAILED) && !report->stopped)
		return fail(
			ERANGE,
			"the fit failed: over windows of %zu steps %s; check the columns, their units and the plant's starting values",
			report->window,
			report->training < 10 ? "it is no better than the measurements' mean" :
						"the simulation runs away");
	return 0;
}

static int fit_all(struct training *t, const struct net_shape *shape, struct model **physics)
{
	int parameters = choose_units(t), ret = 0;

	if (!parameters && !t->model->net)
		return fail(
			EINVAL,
			"there is nothing to train: the plant has no residual and no trainable parameter");
	if (!shape)
		return fit_free(t);
	if (parameters) {
		t->described = model_copy(t->model);
		ret = climb(t, t->nothing, "physics");
	}
	if (!ret)
		fit_residual(t, shape, physics);
	return ret;
}

static int check_data(const struct dataset *data)
{
	if (!data->trajectories)
		return fail(EINVAL, "there are too few samples to train on");
	for (int c = 0; c < data->channels; c++)
		if (dataset_deviation(data, c) > 0)
			return 0;
	return fail(EINVAL, "no measurement ever changes, so there is nothing to learn from");
}

/* Takes over @model. Its network is new, and of @shape, unless that is NULL. */
static struct model *train(struct model *model, const struct net_shape *shape,
			   const struct dataset *data, const struct dataset *validation,
			   const struct train_options *options, struct train_report *report)
{
	struct training t = {
		.model = model,
		.data = data,
		.validation = validation && validation->trajectories ? validation : NULL,
		.options = options,
		.nothing = guide_create(model->plant->features, model->plant->residuals, 0),
	};
	struct model *physics = NULL;
	int ret = check_data(data)		       ?:
			  plan_windows(&t)	       ?:
			  fit_all(&t, shape, &physics) ?:
							 judge(&t, physics);

	if (report)
		*report = t.report;
	guide_free(t.nothing);
	model_free(t.described);
	model_free(physics);
	if (ret) {
		replace_model(&t, NULL);
		errno = -ret;
	}
	return t.model;
}

struct model *train_model(const struct plant *plant, const struct net_shape *shape,
			  const struct dataset *data, const struct dataset *validation,
			  const struct train_options *options, struct train_report *report)
{
	struct rng rng = rng_seed(options->optimise.seed, NET_STREAM);
	struct net_shape wider = shape ? *shape : (struct net_shape){};
	struct net *net = NULL;
	struct plant *copy;
	struct model *model;

	wider.span = wider.span ?: wider.architecture == ARCH_FASTKAN ? 2 : REACH;
	if (wider.architecture == ARCH_ERKAN && !wider.sigma)
		wider.sigma = 2 * wider.span / ((wider.grid ?: 8) - 1 ?: 1);
	if (shape) {
		net = net_create(&wider, &rng);
		if (!net)
			return NULL;
	}
	copy = plant_copy(plant);
	if (!shape && copy->residuals)
		plant_drop_residual(copy);
	model = model_create(copy, net);
	return model ? train(model, shape ? &wider : NULL, data, validation, options, report) :
		       NULL;
}

struct model *train_further(const struct model *start, const struct dataset *data,
			    const struct dataset *validation, const struct train_options *options,
			    struct train_report *report)
{
	return train(model_copy(start), NULL, data, validation, options, report);
}
