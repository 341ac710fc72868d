// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Horizon continuation: fits begin on short windows, where the loss has few false minima, and go on
 * to longer ones.
 */
#include <math.h>
#include <string.h>

#include "train/identify/training.h"

#define FIRST_WINDOW 8 /* measured steps for each state */
#define MAX_JACOBIAN (32 << 20) /* doubles, for one window */
#define GRACE 1.0 /* seconds for choosing the best model, after a stop */
#define ROUGH 2e-3 /* a share of the loss */
#define MAX_GROWTH 1.1
#define FIRST_BUDGET 4096
#define NEAR_BUDGET 4096
#define ITERATIONS 60
#define PATIENCE 8

bool training_stopped(struct training *t)
{
	if (!t->report.stopped && watch_stopped(t->options->watch)) {
		t->report.stopped = true;
		watch_resume(t->options->watch, GRACE);
	}
	return t->report.stopped;
}

size_t training_affordable_window(const struct training *t)
{
	size_t unknowns = (t->model->net ? t->model->net->weights : 1) + t->parameters;

	return MAX(MAX_JACOBIAN / (unknowns * t->data->channels), 1);
}

static bool measures_every_state(const struct dataset *data, const struct plant *plant)
{
	uint64_t measured = 0;

	for (int c = 0; c < data->channels; c++) {
		int state = plant_signal_state(plant, data->signal[c]);

		measured |= state < 0 ? 0 : 1ULL << state;
	}
	return __builtin_popcountll(measured) == plant->states && dataset_coverage(data, true) > 0;
}

static int plan_starts(struct training *t)
{
	const struct train_options *options = t->options;
	bool all_measured = measures_every_state(t->data, t->model->plant);
	bool clean = dataset_is_clean(t->data);

	if (!all_measured && (options->start == HRPINN_START_MEASURED || options->window == 1))
		return fail(EINVAL, "%s needs a measurement of every state, at the plant's steps",
			    options->window == 1 ? "teacher forcing" : "a measured start");
	t->windows = (struct shooting_plan){ .noisy = !clean,
					     .budget = BUDGET,
					     .guess = options->state };
	t->windows.estimate = options->start == HRPINN_START_ESTIMATED;
	if (options->start == HRPINN_START_AUTO && options->window != 1)
		t->windows.estimate = !all_measured || !clean;
	/* Without noise a few samples tell the start, and later ones could only bend it to hide errors. */
	t->windows.head = clean ? FIRST_WINDOW * t->data->states + 1 : 0;
	return 0;
}

static int plan_windows(struct training *t)
{
	const struct train_options *options = t->options;
	size_t states = MAX(t->data->states, 1), channels = t->data->channels;
	size_t affordable = training_affordable_window(t);
	size_t shortest =
		(size_t)((double)(FIRST_WINDOW * states) / dataset_coverage(t->data, false));
	/* Every window takes the room of the longest. */
	size_t steps =
		MIN(dataset_steps(t->data), 4 * dataset_samples(t->data) / t->data->trajectories);
	/* Over longer windows the residual would go to cancelling a crude integrator's own error. */
	bool one_step = !t->windows.noisy && !t->windows.estimate &&
			(t->model->plant->integrator == INTEGRATOR_EULER ||
			 t->model->plant->integrator == INTEGRATOR_SEMI_IMPLICIT);

	t->last_window = MIN(options->window ?: one_step ? 1 : HRPINN_MAX_WINDOW, steps);
	t->longest_window =
		MIN(t->last_window, MAX_JACOBIAN / ((t->parameters + states) * channels));
	if (options->optimise.optimiser == OPTIMISER_LM && t->last_window > affordable) {
		if (options->window || affordable < FIRST_WINDOW * states)
			return fail(
				EFBIG,
				"with %zu weights, Levenberg-Marquardt can hold windows of %zu steps; use shorter ones, a smaller network or Adam",
				t->model->net ? t->model->net->weights : (size_t)t->parameters,
				affordable);
		t->last_window = affordable;
	}
	t->first_window = MIN(shortest, t->last_window);
	if (options->window && options->window <= LENGTHEN * t->first_window)
		t->first_window = t->last_window;
	t->windows.steps = t->first_window;
	if (t->windows.estimate && (t->last_window + 1) * channels < 2 * states)
		return fail(
			EINVAL,
			"windows of %zu samples are too short to estimate %zu states; expected at least %zu",
			t->last_window + 1, states, howmany(2 * states, channels));
	return 0;
}

/* A parameter's unit is its value or, for one that starts at zero, comes from its effect. */
static void choose_units(struct training *t)
{
	double reach[PLANT_MAX_PARAMETERS] = {}, residual[PLANT_MAX_RESIDUALS];
	const struct plant *plant = t->model->plant;
	bool zero = false;

	for (int i = 0; i < plant->parameters; i++) {
		t->unit[i] = 1;
		zero |= plant->parameter[i].trainable && !plant->parameter[i].value;
	}
	if (zero)
		training_probe(t, reach, residual);
	for (int i = 0, count = 0; i < plant->parameters; i++) {
		if (!plant->parameter[i].trainable)
			continue;
		t->unit[count] = fabs(plant->parameter[i].value) ?: 10 * reach[count];
		count++;
	}
}

int training_prepare(struct training *t)
{
	int ret = plan_starts(t) ?: plan_windows(t);

	if (!ret)
		choose_units(t);
	return ret;
}

struct stage_plan training_plan(const struct training *t, struct surrogate *surrogate)
{
	struct stage_plan plan = {
		.model = t->model,
		.surrogate = t->model->net ? surrogate : t->nothing,
		.data = t->data,
		.validation = t->validation,
		.windows = t->windows,
		.near = t->windows,
		.near_limit = surrogate == t->nothing ? 0 : t->near_limit,
		.unit = t->unit,
		.options = &t->options->regularisation,
		.watch = t->options->watch,
		.optimise = t->options->optimise,
	};
	struct optimise_options *optimise = &plan.optimise;

	plan.near.steps = t->first_window;
	plan.near.budget = NEAR_BUDGET;
	if (plan.surrogate) {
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
	optimise->patience = optimise->patience ?: plan.surrogate ? 2 * PATIENCE : PATIENCE;
	optimise->min_gain = 2e-3;
	optimise->tolerance = 1e-3;
	optimise->damping = 1e-3;
	optimise->sketch = plan.surrogate || !t->model->net || t->model->net->weights < 2 * SKETCH ?
				   0 :
				   SKETCH;
	/* Parameters are found to a small part of their standard errors. */
	if (plan.surrogate == t->nothing) {
		optimise->patience = 0;
		optimise->resolution = 0.01 /
				       (double)(dataset_samples(t->data) * t->data->channels);
		optimise->tolerance = fmin(optimise->tolerance, 100 * optimise->resolution);
	}
	return plan;
}

int training_run(struct training *t, struct stage *stage, const char *what, size_t window,
		 struct stage_result *result)
{
	int ret;

	watch_stage(t->options->watch, window ? "%s, windows of %zu" : "%s", what, window);
	*result = (struct stage_result){ .after = NAN, .training = NAN };
	ret = training_stopped(t) ? 0 : stage_run(stage, result);
	t->report.iterations += result->iterations;
	return training_stopped(t) ? 0 : ret;
}

int training_fit(struct training *t, const struct stage_plan *plan, const char *what,
		 struct stage_result *result)
{
	struct stage *stage = stage_create(plan);
	int ret = training_run(t, stage, what, plan->data ? plan->windows.steps : 0, result);

	stage_free(stage);
	return ret;
}

static struct assessment assess(const struct training *t, struct model *model,
				struct surrogate *surrogate)
{
	struct stage_plan plan = training_plan(t, surrogate);
	struct assessment assessment;
	struct stage *stage;

	plan.model = model;
	plan.windows.overlap = false;
	stage = stage_create(&plan);
	assessment.choice = stage_error(stage);
	stage_errors(stage, &assessment.training, &assessment.validation);
	assessment.white = stage_windows(stage)->white;
	stage_free(stage);
	return assessment;
}

struct assessment training_assess(struct training *t, struct model *model,
				  struct surrogate *surrogate)
{
	bool stopped = training_stopped(t);
	struct assessment assessment = assess(t, model, surrogate);

	return !stopped && training_stopped(t) ? assess(t, model, surrogate) : assessment;
}

/*
 * On a recording that repeats itself, a residual can gain over long windows by pulling the state
 * onto that one path. It then predicts the next few steps worse than the physics alone does,
 * which shows where there is little noise.
 */
void training_limit_near_error(struct training *t)
{
	struct stage_plan plan = training_plan(t, t->nothing);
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

int training_begin(struct training *t, struct surrogate *surrogate, const char *what,
		   struct stage_result *result)
{
	struct stage_plan plan = training_plan(t, surrogate);

	/* Where longer windows are sure to follow, these need only find the valley. */
	if (plan.windows.steps > t->first_window && t->windows.noisy)
		plan.windows.budget = FIRST_BUDGET;
	plan.windows.steps = t->first_window;
	return training_fit(t, &plan, what, result);
}

int training_lengthen(struct training *t, struct surrogate *surrogate, const char *what,
		      struct stage_result result)
{
	struct stage_plan plan = training_plan(t, surrogate);
	int ret = 0;

	/* These fits only lead the way to the physics' last one. */
	if (surrogate == t->nothing)
		plan.optimise.resolution = ROUGH;
	plan.windows.steps = t->first_window;
	while (!ret && !training_stopped(t) && plan.windows.steps < t->last_window &&
	       !is_long_enough(t, plan, &result)) {
		double training, validation;
		struct stage *stage;
		bool predictable;

		plan.windows.steps *= LENGTHEN;
		if (3 * plan.windows.steps > 2 * t->last_window)
			plan.windows.steps = t->last_window;
		stage = stage_create(&plan);
		stage_errors(stage, &training, &validation);
		predictable = t->options->window || training < UNPREDICTABLE;
		if (predictable)
			ret = training_run(t, stage, what, plan.windows.steps, &result);
		stage_free(stage);
		if (!predictable)
			break;
		t->windows.steps = MAX(t->windows.steps, plan.windows.steps);
	}
	return ret;
}

int training_continue(struct training *t, struct surrogate *surrogate, const char *what)
{
	struct stage_result result;

	return training_begin(t, surrogate, what, &result) ?:
		       training_lengthen(t, surrogate, what, result);
}

/* The change of each parameter, and the constant residual, that would each cause all the error. */
void training_probe(struct training *t, double *parameter, double *residual)
{
	const struct plant *plant = t->model->plant;
	struct surrogate *constant = surrogate_create(plant, plant->residuals);
	struct stage_plan plan = training_plan(t, constant);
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
	surrogate_free(constant);
}

void training_replace(struct training *t, struct model *model)
{
	model_free(t->model);
	t->model = model;
}

int training_fit_free(struct training *t, const struct stage_result *begun)
{
	struct stage_result result;
	struct stage_plan plan;
	int ret = begun ? training_lengthen(t, NULL, "network", *begun) :
			  training_continue(t, NULL, "network");

	if (ret || training_stopped(t) || dataset_samples(t->data) <= BUDGET)
		return ret;
	plan = training_plan(t, NULL);
	plan.windows.budget = LAST_BUDGET;
	return training_fit(t, &plan, "all data", &result);
}
