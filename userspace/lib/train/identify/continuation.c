// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Fits to data. They begin on short windows, where the loss has few false minima, and go on to
 * longer ones.
 */
#include <math.h>
#include <string.h>

#include "train/identify/training.h"

#define MAX_GROWTH 1.1
#define NEAR_BUDGET 4096
#define ITERATIONS 60
#define PATIENCE 8

struct stage_plan training_plan(const struct training *t, struct guide *guide)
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

int training_fit(struct training *t, const struct stage_plan *plan, const char *what,
		 struct stage_result *result)
{
	struct stage *stage = stage_create(plan);
	int ret = run(t, stage, what, plan->data ? plan->windows.steps : 0, result);

	stage_free(stage);
	return ret;
}

struct stage *training_stage(const struct training *t, struct model *model, struct guide *guide)
{
	struct stage_plan plan = training_plan(t, guide);

	plan.model = model;
	plan.windows.overlap = false;
	return stage_create(&plan);
}

double training_held_out_error(const struct training *t, struct model *model, struct guide *guide)
{
	struct stage *stage = training_stage(t, model, guide);
	double error = stage_error(stage);

	stage_free(stage);
	return error;
}

double training_error(const struct training *t, struct model *model)
{
	struct stage *stage = training_stage(t, model, NULL);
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

/* Fits ever longer windows. t->windows.steps is the longest that any model was fitted to. */
int training_climb(struct training *t, struct guide *guide, const char *what)
{
	struct stage_plan plan = training_plan(t, guide);
	struct stage_result result;
	int ret;

	plan.windows.steps = t->first_window;
	ret = training_fit(t, &plan, what, &result);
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
void training_probe(struct training *t, double *parameter, double *residual)
{
	const struct plant *plant = t->model->plant;
	struct guide *constant = guide_create(plant->features, plant->residuals, plant->residuals);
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
	guide_free(constant);
}

void training_replace(struct training *t, struct model *model)
{
	model_free(t->model);
	t->model = model;
}

/* The network and the parameters, on the data alone. */
int training_fit_free(struct training *t)
{
	struct stage_result result;
	struct stage_plan plan;
	int ret = training_climb(t, NULL, t->model->net ? "network" : "physics");

	if (ret || t->report.stopped || dataset_samples(t->data) <= BUDGET)
		return ret;
	plan = training_plan(t, NULL);
	plan.windows.budget = LAST_BUDGET;
	return training_fit(t, &plan, "all data", &result);
}
