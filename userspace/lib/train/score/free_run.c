// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "train/identify/origin.h"
#include "train/score/free_run.h"

#define WARM_UP 50 /* measured samples */
#define SPREAD_SAMPLES 256
#define SPREAD_COST 1e-4
/* Squared errors of the warm-up, relative to those of a free estimate, that an assumption may have */
#define REST_RATIO 1.5
#define CARRIED_RATIO 4.0
#define STATED_RATIO 9.0

int scorer_copy_data(const struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		     struct dataset *copy)
{
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	int ret;

	if (!model || !model->model->plant)
		return fail(EINVAL, "%s has no plant to compare with recordings",
			    hrpinn_runner_origin(runner));
	ret = dataset_check(&dataset->data, model->model->plant);
	if (ret)
		return ret;
	dataset_split(&dataset->data, model->model->plant, 0, copy, NULL);
	return copy->trajectories ? 0 : fail(EINVAL, "there are too few samples to score");
}

int scorer_init(struct scorer *scorer, struct hrpinn_runner *runner, struct dataset *data,
		const struct hrpinn_score_options *options, const struct hrpinn_progress *progress)
{
	const struct model *model = hrpinn_runner_model(runner)->model;
	int ret;

	*scorer = (struct scorer){ .runner = runner, .data = data, .progress = progress };
	if (options)
		scorer->options = *options;
	if (scorer->options.warm_up > HRPINN_MAX_WINDOW ||
	    scorer->options.ahead > HRPINN_MAX_WINDOW)
		return fail(EDOM, "expected at most %d samples of warm-up and steps ahead",
			    HRPINN_MAX_WINDOW);
	ret = start_check(model->plant, scorer->options.state);
	if (ret)
		return ret;
	simulator_init(&scorer->simulator, model, NULL, data, NULL);
	scorer->warm_up = MAX(scorer->options.warm_up, 0);
	if (!scorer->options.warm_up)
		scorer->warm_up =
			scorer->simulator.all_measured && dataset_is_clean(data) ?
				1 :
				(size_t)fmin(round(WARM_UP / dataset_coverage(data, false)),
					     HRPINN_MAX_WINDOW);
	scorer->space = NEW(double, start_space(&scorer->simulator, scorer->warm_up + 1));
	return 0;
}

void scorer_release(struct scorer *scorer)
{
	if (scorer->space)
		simulator_release(&scorer->simulator);
	free(scorer->space);
}

/* A way to start, and how well it follows the warm-up. */
struct trial {
	struct assumption assumption;
	double squares, state[PLANT_MAX_STATES];
};

/* Given values always hold, even where a trajectory is resumed. */
static void assume(const struct scorer *scorer, struct take *take, struct assumption assumption)
{
	const struct plant *plant = scorer->simulator.model->plant;
	const double *given = scorer->options.state;

	take->origin = (struct origin){};
	origin_assume_one(scorer->data, take, plant, given, assumption);
	take->origin.given = given;
	for (int i = 0; given && i < plant->states; i++)
		take->origin.fixed |= (uint64_t)!isnan(given[i]) << i;
}

/* Replaces @best if @assumption does better. */
static void attempt(const struct scorer *scorer, struct take *take, const struct window *window,
		    struct assumption assumption, struct trial *best)
{
	const struct simulator *simulator = &scorer->simulator;
	struct start_estimator estimator = start_estimator(simulator, window, 0, scorer->space);
	struct trial trial = { .assumption = assumption };

	estimator.precision = scorer->precision;
	assume(scorer, take, assumption);
	start_guess(simulator->model->plant, take->carried, trial.state);
	if (window->samples || !scorer->options.state)
		start_measure(simulator, &(struct window){ take, 0, MAX(window->samples, 1), 0 },
			      trial.state);
	if (window->samples > 1)
		trial.squares = start_estimate(&estimator, trial.state);
	window_resolve_start(simulator, window, trial.state, estimator.scratch);
	if (trial.squares < best->squares)
		*best = trial;
}

/* The states' spreads are those of a run from the guess. */
static void set_precision(struct scorer *scorer, const struct take *take)
{
	const struct simulator *simulator = &scorer->simulator;
	const struct window window = { take, 0, MIN(take->samples, SPREAD_SAMPLES), 0 };
	double *states __autofree = NEW(double, window.samples * simulator->states + 1);
	double state[PLANT_MAX_STATES];

	memset(scorer->precision, 0, sizeof(scorer->precision));
	start_guess(simulator->model->plant, scorer->options.state, state);
	start_measure(simulator, &window, state);
	if (!simulator->all_measured &&
	    window_predict(simulator, &window, state, NULL, states, scorer->space))
		start_precision(states, window.samples, simulator->states, SPREAD_COST,
				scorer->precision);
	for (int i = 0; i < simulator->states; i++)
		if (simulator->measured >> i & 1)
			scorer->precision[i] = 0;
}

static bool is_stated(const struct scorer *scorer)
{
	const struct plant *plant = scorer->simulator.model->plant;
	bool stated = false;

	for (int i = 0; i < plant->states; i++)
		stated |= plant->state[i].start_declared ||
			  (scorer->options.state && !isnan(scorer->options.state[i]));
	return stated;
}

/*
 * A short warm-up tells little of a slow state, and would bend it to hide the model's errors. So
 * what is declared, rest, or the end of the samples before is preferred while it fits about as well.
 */
static const char *find_start(const struct scorer *scorer, struct take *take, size_t warm_up,
			      double *state)
{
	const struct simulator *simulator = &scorer->simulator;
	const struct window window = { take, 0, warm_up, 0 };
	bool fits = warm_up > 1, fresh = !take->resumed, hidden = !simulator->all_measured;
	bool stated = is_stated(scorer) || take->start;
	int histories = fresh && fits && simulator->data->inputs ? 2 : 1;
	struct trial free = { .squares = INFINITY }, declared = free, resting = free, *best = &free;

	for (int idle = 0; idle < histories; idle++) {
		bool matters = !idle || simulator->model->plant->memory;

		if (matters)
			attempt(scorer, take, &window, (struct assumption){ !fits, false, idle },
				&free);
		if (fresh && fits && stated && matters)
			attempt(scorer, take, &window, (struct assumption){ true, false, idle },
				&declared);
		if (fresh && fits && hidden)
			attempt(scorer, take, &window, (struct assumption){ true, true, idle },
				&resting);
	}
	if (declared.squares < STATED_RATIO * free.squares)
		best = &declared;
	if (resting.squares < (stated ? STATED_RATIO : REST_RATIO) * free.squares)
		best = &resting;
	assume(scorer, take, best->assumption);
	memcpy(state, best->state, simulator->states * sizeof(double));
	if (take->carried && fits && hidden &&
	    window_run(simulator, &window, take->carried, 0, &(struct window_result){},
		       scorer->space) < CARRIED_RATIO * free.squares) {
		memcpy(state, take->carried, simulator->states * sizeof(double));
		return "carried on";
	}
	return origin_describe(take, simulator->states, fits);
}

static int roll_out(const struct scorer *scorer, const struct take *take, double *state,
		    struct free_run *run)
{
	const struct plant *plant = scorer->simulator.model->plant;
	size_t width = plant->states + plant->outputs;
	double discarded[PLANT_MAX_STATES];
	struct hrpinn_trajectory trajectory = {
		.state = state,
		.steps = take->samples - 1,
		.inputs = take->input,
		.input_rows = take->samples,
		.every = 1,
		.rows = run->rows,
		.flags = HRPINN_FIRST_ROW | HRPINN_CHECK_RANGE,
	};
	struct hrpinn_result result = {};
	int ret = 0;

	/* The delays take in the earlier inputs one step at a time, with the state put back. */
	for (size_t row = plant->memory ? take->earlier : 0; row && !ret; row--) {
		memcpy(discarded, state, plant->states * sizeof(double));
		ret = hrpinn_runner_rollout(scorer->runner,
					    &(struct hrpinn_trajectory){
						    discarded, 1, take->input - row * plant->inputs,
						    2,
						    .flags = trajectory.flags & HRPINN_CONTINUE },
					    NULL, NULL);
		trajectory.flags |= HRPINN_CONTINUE;
	}
	ret = ret ?: hrpinn_runner_rollout(scorer->runner, &trajectory, scorer->progress, &result);
	run->out_of_range = result.out_of_range;
	for (size_t k = result.rows * width; k < take->samples * width; k++)
		run->rows[k] = NAN;
	return ret == -ERANGE ? 0 : ret;
}

/* A measurement between two steps is compared with a part of a step from the backend's state. */
static void pick_channels(const struct scorer *scorer, const struct take *take,
			  struct free_run *run)
{
	const struct simulator *simulator = &scorer->simulator;
	const struct plant *plant = simulator->model->plant;
	size_t channels = simulator->channels, width = plant->states + plant->outputs;

	for (size_t t = 0; t < take->samples; t++) {
		double *predicted = run->predicted + t * channels, *row = run->rows + t * width;
		bool late = false;

		for (size_t c = 0; c < channels; c++) {
			predicted[c] = row[scorer->data->signal[c]];
			late |= take->late && take->late[t * channels + c];
		}
		if (late)
			window_predict(simulator, &(struct window){ take, t, 1, 0 }, row, predicted,
				       NULL, scorer->space);
		else if (simulator->has_quaternions)
			plant_align_quaternions(plant, scorer->data, take->measured + t * channels,
						predicted);
	}
}

int free_run(struct scorer *scorer, struct take *take, struct free_run *run)
{
	const struct plant *plant = scorer->simulator.model->plant;
	double state[PLANT_MAX_STATES];
	int ret;

	*run = (struct free_run){ .warm_up = scorer->warm_up };
	if (!scorer->options.warm_up)
		run->warm_up = MIN(run->warm_up, take->samples / 2);
	if (run->warm_up >= take->samples)
		return fail(
			EINVAL,
			"a trajectory has %zu samples; expected more than the %zu of the warm-up",
			take->samples, run->warm_up);
	set_precision(scorer, take);
	run->start = find_start(scorer, take, run->warm_up, state);
	run->rows = NEW(double, take->samples *(plant->states + plant->outputs));
	run->predicted = NEW(double, take->samples * scorer->data->channels);
	ret = roll_out(scorer, take, state, run);
	if (!ret)
		pick_channels(scorer, take, run);
	return ret;
}

void free_run_release(struct free_run *run)
{
	free(run->rows);
	free(run->predicted);
}
