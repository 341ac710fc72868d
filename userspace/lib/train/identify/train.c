// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A training from start to end: its windows, the physics alone, the residual and the verdict. */
#include <math.h>

#include "train/identify/training.h"

#define FIRST_WINDOW 8 /* steps for each state */
#define FAILED 0.9 /* the mean of the measurements would give 1 */
#define MAX_JACOBIAN (32 << 20) /* doubles, for one window */
#define REACH 1.3 /* of a KAN's bases, where the data's range is 1 */

static int choose_units(struct training *t)
{
	double reach[PLANT_MAX_PARAMETERS], residual[PLANT_MAX_RESIDUALS];
	const struct plant *plant = t->model->plant;
	int count = 0;

	for (int i = 0; i < plant->parameters; i++)
		t->unit[i] = 1;
	training_probe(t, reach, residual);
	for (int i = 0; i < plant->parameters; i++) {
		if (!plant->parameter[i].trainable)
			continue;
		t->unit[count] = fabs(plant->parameter[i].value) ?: 10 * reach[count];
		count++;
	}
	return count;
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
		stage = training_stage(t, physics, t->nothing);
		stage_errors(stage, &report->training, &report->validation);
		report->physics = t->validation ? report->validation : report->training;
		stage_free(stage);
	}
	stage = training_stage(t, t->model, NULL);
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
		return training_fit_free(t);
	if (parameters) {
		t->described = model_copy(t->model);
		ret = training_climb(t, t->nothing, "physics");
	}
	if (!ret)
		training_fit_residual(t, shape, physics);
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
		training_replace(&t, NULL);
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
