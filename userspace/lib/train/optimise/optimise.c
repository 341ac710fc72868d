// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "train/optimise/search.h"

const char *const optimiser_names[] = { "lm", "adam", NULL };

void search_changed(const struct search *search)
{
	const struct problem *problem = search->problem;

	for (size_t i = 0; problem->low && i < problem->weights; i++)
		problem->weight[i] =
			fmin(fmax(problem->weight[i], problem->low[i]), problem->high[i]);
	if (problem->changed)
		problem->changed(problem->context);
}

bool search_stopped(struct search *search)
{
	search->progress.stopped = watch_stopped(search->problem->watch);
	return search->progress.stopped;
}

bool search_next(struct search *search)
{
	struct progress *progress = &search->progress;
	int patience = search->options->patience;

	if (progress->iteration == progress->iterations || search_stopped(search) ||
	    (patience && progress->iteration - search->last_gain >= patience))
		return false;
	if (search->problem->begin)
		search->problem->begin(search->problem->context, progress->iteration);
	progress->iteration++;
	return true;
}

static bool is_best(struct search *search)
{
	const struct problem *problem = search->problem;
	struct progress *progress = &search->progress;

	if (!problem->validate)
		return true;
	progress->validation = problem->validate(problem->context);
	if (search_stopped(search))
		return false;
	/* Until some weights validate, the latest are the best guess. */
	if (!isfinite(progress->best_validation) ||
	    progress->validation < progress->best_validation - search->options->min_gain)
		search->last_gain = progress->iteration;
	else if (!(progress->validation < progress->best_validation))
		return false;
	progress->best_validation = progress->validation;
	return true;
}

void search_record(struct search *search, double loss)
{
	const struct problem *problem = search->problem;

	search->progress.loss = loss;
	if (isfinite(loss) && is_best(search)) {
		memcpy(search->best, problem->weight, problem->weights * sizeof(double));
		search->progress.best_iteration = search->progress.iteration;
		search->found = true;
		if (problem->keep)
			problem->keep(problem->context);
	}
	if (problem->reached)
		problem->reached(problem->context, loss);
	watch_iteration(problem->watch, search->progress.iteration, search->progress.iterations,
			sqrt(loss), search->progress.best_validation);
}

int optimise(const struct problem *problem, const struct optimise_options *options,
	     struct progress *result)
{
	double *best __autofree = NEW(double, problem->weights);
	struct search search = {
		.problem = problem,
		.options = options,
		.best = best,
		.progress = { .iterations = options->iterations ?: 100,
			      .validation = NAN,
			      .best_validation = NAN },
	};

	if (!problem->items || !problem->rows || !problem->weights)
		return fail(EINVAL, "there is nothing to fit");
	search_changed(&search);
	memcpy(best, problem->weight, problem->weights * sizeof(double));
	search_record(&search, problem_error(problem) + problem_penalty(problem, NULL, NULL));
	if (options->optimiser == OPTIMISER_ADAM)
		adam_run(&search);
	else
		lm_run(&search);
	if (result)
		*result = search.progress;
	if (!search.found && !search.progress.stopped)
		return fail(ERANGE, "the fit failed: its error is not finite");
	memcpy(problem->weight, best, problem->weights * sizeof(double));
	search_changed(&search);
	return 0;
}
