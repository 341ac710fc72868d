// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A training from start to end: the physics alone, the residual, and the verdict on both. */
#include <math.h>
#include <string.h>

#include "model/step_check.h"
#include "train/identify/training.h"

#define FAILED 0.9 /* the mean of the measurements would give 1 */
#define REACH 1.3 /* of a KAN's bases, where the data's range is 1 */

static int check_data(const struct dataset *data)
{
	if (!data->trajectories)
		return fail(EINVAL, "there are too few samples to train on");
	for (int c = 0; c < data->channels; c++)
		if (dataset_deviation(data, c) > 0)
			return 0;
	return fail(EINVAL, "no measurement ever changes, so there is nothing to learn from");
}

/* A fit would otherwise bend the parameters to the integrator's error. */
static int check_first_step(const struct training *t)
{
	const struct take *take = t->data->trajectory;
	const struct plant *plant = t->model->plant;
	struct model physics = { .plant = plant_copy(plant) };
	double state[PLANT_MAX_STATES];
	int ret;

	start_guess(plant, t->options->state, state);
	for (int c = 0; c < t->data->channels; c++) {
		int i = plant_signal_state(plant, t->data->signal[c]);

		if (i >= 0 && !isnan(take->measured[c]))
			state[i] = take->measured[c];
	}
	for (int i = 0; take->start && i < plant->states; i++)
		state[i] = isnan(take->start[i]) ? state[i] : take->start[i];
	plant_confine(plant, state);
	if (plant->residuals)
		plant_drop_residual(physics.plant);
	ret = model_check_step(&physics, state, take->input, NULL);
	plant_free(physics.plant);
	return ret;
}

/* Notes where the last window ends, for held-out samples that follow it. Checks the step there. */
static int follow_through(struct training *t, struct stage *stage)
{
	const struct shooting *shooting = stage_windows(stage);
	const struct simulator *simulator = shooting->simulator;
	const struct window *last = &shooting->window[shooting->windows - 1];
	struct take *next = t->validation ? t->validation->trajectory : NULL;
	size_t n = simulator->states, end = last->samples - 1;
	double *states __autofree = NEW(double, last->samples *n + 1), *state = states + end * n;
	double *space __autofree = NEW(double, shooting->space);
	const double *input = window_input(simulator, last, end);
	struct propagator p;

	if (!window_predict(simulator, last, shooting->start + (shooting->windows - 1) * n, NULL,
			    states, space))
		return 0;
	propagator_init(&p, simulator, PROPAGATE_VALUES, state, 0, space);
	p.evaluation.earlier = last->take->earlier + last->first + end;
	if (next && next->follows && last->first + last->samples == last->take->samples &&
	    last->take == &t->data->trajectory[t->data->trajectories - 1] &&
	    propagator_step(&p, EVALUATE_STEP, input, next->input, p.state))
		next->carried = xmemdup(p.state, n * sizeof(double));
	return t->model->net ? 0 : model_check_step(t->model, state, input, NULL);
}

/* @stage holds the finished fit, for Levenberg-Marquardt. */
static int conclude(struct training *t, struct stage *stage)
{
	int ret;

	if (!(t->report.training < FAILED))
		return fail(
			ERANGE,
			"the fit failed: over windows of %zu steps %s; check the columns, their units and the plant's starting values",
			t->report.window,
			t->report.training < 10 ? "it is no better than the measurements' mean" :
						  "the simulation runs away");
	ret = follow_through(t, stage);
	if (ret)
		return fail_in(ret, "with the fitted parameters");
	watch_stage(t->options->watch, "standard errors");
	if (t->parameters && t->options->standard_errors)
		t->report.uncertainty = uncertainty_measure(stage, t->model->plant, t->unit);
	return 0;
}

static int finish_physics(struct training *t, struct stage *stage)
{
	struct train_report *report = &t->report;

	t->windows.steps = t->physics_window;
	report->window = t->physics_window;
	report->training = shooting_error(stage_windows(stage), 0);
	if (t->validation) {
		struct shooting held_out;

		shooting_init(&held_out, stage_windows(stage)->simulator, t->validation,
			      &t->windows);
		report->validation = shooting_error(&held_out, 0);
		shooting_release(&held_out);
	}
	return training_stopped(t) ? 0 : conclude(t, stage);
}

static double verdict(const struct assessment *assessment)
{
	return isnan(assessment->validation) ? assessment->training : assessment->validation;
}

/* The network stays only if it is better than @physics, as the file will hold it. */
static int finish_network(struct training *t, struct model *physics, bool trained)
{
	struct train_report *report = &t->report;
	struct assessment alone, both;
	struct stage_plan plan;
	struct stage *stage;
	int ret;

	watch_stage(t->options->watch, "comparing with the physics alone");
	model_round(t->model);
	alone = training_assess(t, physics, t->nothing);
	both = trained ? training_assess(t, t->model, NULL) : alone;
	report->idle = !trained || both.choice >= alone.choice || verdict(&both) >= verdict(&alone);
	if (report->idle) {
		training_replace(t, model_copy(physics));
		both = alone;
	}
	report->window = t->windows.steps;
	report->training = both.training;
	report->validation = both.validation;
	report->physics = verdict(&alone);
	if (training_stopped(t))
		return 0;
	plan = training_plan(t, report->idle ? t->nothing : NULL);
	plan.optimise.optimiser = OPTIMISER_LM;
	plan.validation = NULL;
	plan.near_limit = 0;
	plan.windows.overlap = false;
	plan.windows.budget = LAST_BUDGET;
	plan.windows.steps = report->idle ? t->physics_window :
					    MIN(plan.windows.steps, training_affordable_window(t));
	stage = stage_create(&plan);
	ret = conclude(t, stage);
	stage_free(stage);
	return ret;
}

/* The network of a model that goes on keeps its weights, and its parameters with them. */
static int fit_further(struct training *t)
{
	struct model *physics = model_copy(t->model);
	struct net *net = physics->net;
	int ret;

	memset(net->weight, 0, net->weights * sizeof(double));
	for (int j = 0; j < net->out; j++)
		physics->out[j].offset = 0;
	training_replace(t, model_copy(t->described));
	for (int i = 0; i < net->in; i++)
		model_hold_input(t->model, i, -INFINITY, INFINITY);
	t->windows.steps = t->first_window;
	ret = training_fit_free(t, NULL);
	if (!ret)
		training_hold(t, true);
	ret = ret ?: finish_network(t, physics, true);
	model_free(physics);
	return ret;
}

static int fit_network(struct training *t, const struct net_shape *shape)
{
	struct model *physics = training_scale_network(t);
	bool trained = !t->physics_suffices && !training_stopped(t) &&
		       !training_fit_residual(t, shape, physics);
	int ret;

	if (trained)
		training_hold(t, false);
	else if (t->physics_suffices)
		t->windows.steps = t->physics_window;
	ret = finish_network(t, physics, trained);
	model_free(physics);
	return ret;
}

static int fit_all(struct training *t, const struct net_shape *shape)
{
	struct stage *stage = NULL;
	int ret;

	if (!t->parameters && !t->model->net)
		return fail(
			EINVAL,
			"there is nothing to train: the plant has no residual and no trainable parameter");
	ret = check_data(t->data) ?: check_first_step(t) ?: training_prepare(t);
	ret = ret ?: training_fit_physics(t, &stage);
	if (!ret && !t->model->net)
		ret = finish_physics(t, stage);
	stage_free(stage);
	if (ret || !t->model->net)
		return ret;
	return shape ? fit_network(t, shape) : fit_further(t);
}

/* Takes over @model. Its network is new, and of @shape, unless that is NULL. */
static struct model *train(struct model *model, const struct net_shape *shape, struct dataset *data,
			   struct dataset *validation, const struct train_options *options,
			   struct train_report *report)
{
	struct training t = {
		.model = model,
		.described = model_copy(model),
		.data = data,
		.validation = validation && validation->trajectories ? validation : NULL,
		.options = options,
		.report = { .validation = NAN, .physics = NAN },
		.nothing = surrogate_create(model->plant, 0),
	};
	int ret;

	for (int i = 0; i < model->plant->parameters; i++)
		t.parameters += model->plant->parameter[i].trainable;
	ret = fit_all(&t, shape);
	/* A fit that was cut short has not failed. */
	if (training_stopped(&t))
		ret = 0;
	t.report.estimated = t.windows.estimate;
	*report = t.report;
	surrogate_free(t.nothing);
	model_free(t.described);
	if (ret) {
		train_report_release(report);
		training_replace(&t, NULL);
		errno = -ret;
	}
	return t.model;
}

struct model *train_model(const struct plant *plant, const struct net_shape *shape,
			  struct dataset *data, struct dataset *validation,
			  const struct train_options *options, struct train_report *report)
{
	struct net_shape wider[PLANT_MAX_RESIDUALS];
	struct rng rng = rng_seed(options->optimise.seed, NET_STREAM);
	struct net *net = NULL;
	struct plant *copy;
	struct model *model;

	for (int k = 0; shape && k < plant->networks; k++) {
		struct net_shape *s = &wider[k];

		*s = shape[k];
		s->span = s->span ?: s->architecture == ARCH_FASTKAN ? 2 : REACH;
		if (s->architecture == ARCH_ERKAN && !s->sigma)
			s->sigma = 2 * s->span / ((s->grid ?: 8) - 1 ?: 1);
	}
	if (shape) {
		net = networks_create(plant, wider, &rng);
		if (!net)
			return NULL;
	}
	copy = plant_copy(plant);
	if (!shape && copy->residuals)
		plant_drop_residual(copy);
	model = model_create(copy, net);
	return model ? train(model, shape ? wider : NULL, data, validation, options, report) : NULL;
}

struct model *train_further(struct model *start, struct dataset *data, struct dataset *validation,
			    const struct train_options *options, struct train_report *report)
{
	return train(start, NULL, data, validation, options, report);
}

void train_report_release(struct train_report *report)
{
	free(report->glitches[0].glitch);
	free(report->glitches[1].glitch);
	free(report->uncertainty);
	*report = (struct train_report){};
}
