// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Fits the parameters without a residual. Single shooting over whole trajectories comes first,
 * and ends the search if it leaves only noise. Otherwise horizon continuation and a few random
 * starts compete with it. Likelihood-ratio tests choose what is assumed of the first states.
 */
#include <math.h>
#include <string.h>

#include "train/identify/training.h"

#define GLITCH_ROUNDS 4
#define LOST 100 /* an error from which no gradient leads back */
#define ACCEPTANCE 0.95 /* the ratio of errors by which a later search must win */
#define RESTARTS 4
#define RESTART_WORK 2e6 /* samples times states times unknowns, beyond which none is tried */
#define RESTART_STREAM 0x4e57
#define MISFIT_SLACK 0.05 /* of the squared error, that an assumption may cost an imperfect model */
#define DECLARED_SLACK 3.0 /* the same for the values that the description declares */

/* A fit, with the stage that can go on from it. */
struct candidate {
	struct stage *stage;
	struct assumption assumption;
	size_t steps;
	double error;
	bool white;
};

static void copy_values(struct plant *to, const struct plant *from)
{
	for (int i = 0; i < to->parameters; i++)
		to->parameter[i].value = from->parameter[i].value;
}

static void assume(struct training *t, struct assumption assumption)
{
	t->report.assumption = assumption;
	origin_assume(t->data, t->model->plant, t->options->state, assumption);
}

static void open_stage(struct training *t, struct candidate *c, size_t steps, size_t budget)
{
	struct stage_plan plan = training_plan(t, t->nothing);

	plan.validation = NULL;
	plan.windows.steps = steps;
	plan.windows.budget = budget;
	stage_free(c->stage);
	c->stage = stage_create(&plan);
	c->assumption = t->report.assumption;
	c->steps = steps;
	c->error = shooting_error(stage_windows(c->stage), 0);
	c->white = false;
}

static void improve(struct training *t, struct candidate *c)
{
	struct stage_result result;

	c->error = training_run(t, c->stage, "physics", c->steps, &result) ? INFINITY :
									     result.training;
	c->white = result.white;
}

/* By how large a share chance can raise the squared error, once in 100, under @count constraints. */
static double chance(const struct candidate *c, double count)
{
	double quantile = count ? count + 2.33 * sqrt(2 * count) + 2.5 : 0;

	return quantile / (double)stage_windows(c->stage)->measurements;
}

/* Refits under @assumption. Keeps that if the squared error is below @ratio times the present. */
static bool try_assumption(struct training *t, struct candidate *c, struct assumption assumption,
			   double ratio, double ratio_if_white)
{
	double *saved __autofree = NULL;
	struct candidate other = *c;

	if (training_stopped(t))
		return false;
	saved = stage_save(c->stage);
	other.assumption = assumption;
	assume(t, assumption);
	if (shooting_error(stage_windows(c->stage), 1) < LOST) {
		improve(t, &other);
		if (!training_stopped(t) &&
		    pow(other.error / c->error, 2) < (other.white ? ratio_if_white : ratio)) {
			*c = other;
			return true;
		}
	}
	assume(t, c->assumption);
	stage_restore(c->stage, saved);
	return false;
}

/* How many states of fresh trajectories are open, or else are fixed or declared. */
static double count_states(const struct training *t, bool open)
{
	double count = 0;

	for (size_t k = 0; k < t->data->trajectories; k++) {
		const struct take *take = &t->data->trajectory[k];

		if (!take->resumed)
			count += __builtin_popcountll(
				open ? origin_open_states(take, t->data->states) :
				       take->origin.fixed | take->origin.declared);
	}
	return count;
}

static void try_rest(struct training *t, struct candidate *c)
{
	struct assumption a = c->assumption;
	bool delayed = t->model->plant->memory, inputs = t->data->inputs;
	bool hidden = !stage_windows(c->stage)->simulator->all_measured;
	double open = count_states(t, true), ratio = 1 + chance(c, open);

	/* With a network to come, a misfit is not for the assumption to share. */
	if (!c->white && !t->model->net && open)
		ratio = fmax(ratio, 1 + MISFIT_SLACK);
	if (hidden && open) {
		a.rest = true;
		a.idle = inputs;
		if (try_assumption(t, c, a, ratio, ratio)) {
			if (c->white)
				return;
			ratio = 1;
		}
		a.idle = false;
		if (inputs)
			try_assumption(t, c, a, ratio, ratio);
	}
	a.rest = false;
	a.idle = true;
	if (delayed && !c->assumption.rest)
		try_assumption(t, c, a, 1, 1);
}

static void choose_assumption(struct training *t, struct candidate *c)
{
	double stated = count_states(t, false);
	double slack = t->options->state ? MISFIT_SLACK : DECLARED_SLACK;
	struct assumption estimated = {};

	if (!t->windows.estimate || t->options->start == HRPINN_START_ESTIMATED ||
	    !(c->error < LOST))
		return;
	try_rest(t, c);
	estimated.idle = c->assumption.idle;
	if (stated && try_assumption(t, c, estimated, 1 / (1 + fmax(slack, 2 * chance(c, stated))),
				     1 / (1 + 2 * chance(c, stated))))
		try_rest(t, c);
}

static void begin_search(struct training *t, const struct plant *from, bool stated)
{
	copy_values(t->model->plant, from);
	assume(t, (struct assumption){ .stated = stated });
}

static void shoot_once(struct training *t, struct candidate *c)
{
	open_stage(t, c, t->longest_window, BUDGET);
	if (c->error < LOST)
		improve(t, c);
	if (c->error < UNPREDICTABLE)
		choose_assumption(t, c);
}

static void continue_horizon(struct training *t, struct candidate *c)
{
	if (t->parameters)
		training_continue(t, t->nothing, "physics");
	open_stage(t, c, t->longest_window, BUDGET);
	if (!(c->error < UNPREDICTABLE) && !t->options->window)
		open_stage(t, c, t->windows.steps, BUDGET);
	improve(t, c);
	choose_assumption(t, c);
}

/*
 * Runs @search from the values in @from. Its fit replaces @best, and stays in the model, if its
 * error is below @ratio times that one's.
 */
static void compete(struct training *t, struct candidate *best, const struct plant *from,
		    void (*search)(struct training *t, struct candidate *c), double ratio)
{
	double *saved __autofree = stage_save(best->stage);
	struct candidate other = {};

	begin_search(t, from, best->assumption.stated);
	search(t, &other);
	/* Errors over windows of different lengths do not compare. */
	if (!training_stopped(t) &&
	    (other.steps == best->steps ? other.error < ratio * best->error :
					  !(best->error < UNPREDICTABLE))) {
		stage_free(best->stage);
		*best = other;
		return;
	}
	stage_free(other.stage);
	assume(t, best->assumption);
	stage_restore(best->stage, saved);
}

/* Anywhere between a parameter's bounds, or else within a factor of ten. */
static void scatter(struct plant *plant, struct rng *rng)
{
	for (int i = 0; i < plant->parameters; i++) {
		struct plant_parameter *p = &plant->parameter[i];
		double near = p->value * pow(10, rng_uniform(rng, -1, 1));

		if (p->trainable && !p->in_table)
			p->value = isfinite(p->high - p->low) && (!near || near > p->high) ?
					   rng_uniform(rng, p->low, p->high) :
					   fmin(fmax(near, p->low), p->high);
	}
}

static void restart(struct training *t, struct candidate *best)
{
	struct rng rng = rng_seed(t->options->optimise.seed, RESTART_STREAM);
	const struct plant *described = t->described->plant;
	double work = (double)MIN(dataset_samples(t->data), BUDGET) * described->states *
		      (described->states + t->parameters);

	for (int k = 0; k < RESTARTS && work < RESTART_WORK && !best->white; k++) {
		struct plant *from;

		if (best->steps < t->longest_window || training_stopped(t))
			return;
		from = plant_copy(described);
		scatter(from, &rng);
		compete(t, best, from, shoot_once, ACCEPTANCE);
		plant_free(from);
	}
}

/* Rows at uneven times say that an input has changed, but not when. The better fit decides. */
static void try_midway_inputs(struct training *t, struct candidate *c)
{
	double ratio = 1 / (1 + chance(c, 1));

	if (!dataset_swap_inputs(t->data))
		return;
	if (try_assumption(t, c, c->assumption, ratio, ratio)) {
		t->report.midway = !t->report.midway;
		if (t->validation)
			dataset_swap_inputs(t->validation);
		return;
	}
	dataset_swap_inputs(t->data);
	assume(t, c->assumption);
}

static void search(struct training *t, struct candidate *best)
{
	bool stated = t->options->start != HRPINN_START_ESTIMATED;

	begin_search(t, t->described->plant, stated);
	shoot_once(t, best);
	if (!best->white && !training_stopped(t) &&
	    (t->parameters || !(best->error < UNPREDICTABLE)) &&
	    t->first_window < t->longest_window)
		compete(t, best, t->described->plant, continue_horizon,
			t->model->net ? 1 / ACCEPTANCE : ACCEPTANCE);
	if (!best->white && best->error < UNPREDICTABLE)
		try_midway_inputs(t, best);
	if (t->parameters && !t->model->net)
		restart(t, best);
	/* Starting values that proved wrong may have led the parameters astray. */
	if (stated && !best->assumption.stated)
		compete(t, best, t->described->plant, shoot_once, 1 / ACCEPTANCE);
	if (dataset_samples(t->data) > BUDGET && !training_stopped(t)) {
		open_stage(t, best, best->steps, 0);
		improve(t, best);
	}
}

/* Held-out data are cleaned as the others are, and begin where the samples before them ended. */
static void prepare_validation(struct training *t, const struct candidate *fit)
{
	struct shooting_plan plan = t->windows;
	const struct simulator *simulator = stage_windows(fit->stage)->simulator;
	bool changed = true;

	origin_assume(t->validation, t->model->plant, NULL,
		      (struct assumption){ .idle = fit->assumption.idle });
	plan.steps = fit->steps;
	plan.budget = 0;
	for (int round = 0; round < GLITCH_ROUNDS && changed && !training_stopped(t); round++) {
		struct shooting shooting;

		shooting_init(&shooting, simulator, t->validation, &plan);
		changed = glitches_update(&t->report.glitches[1], t->validation, &shooting);
		shooting_release(&shooting);
	}
}

int training_fit_physics(struct training *t, struct stage **stage)
{
	struct candidate fit = {};
	int ret = 0;

	for (int round = 1; !ret; round++) {
		search(t, &fit);
		if (round == GLITCH_ROUNDS || training_stopped(t) ||
		    !glitches_update(&t->report.glitches[0], t->data, stage_windows(fit.stage)))
			break;
		copy_values(t->model->plant, t->described->plant);
		ret = training_prepare(t);
	}
	if (!ret && t->validation)
		prepare_validation(t, &fit);
	t->physics_suffices = fit.white;
	t->physics_window = fit.steps;
	*stage = fit.stage;
	return ret;
}
