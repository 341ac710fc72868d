// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "support/entry.h"
#include "model/paper/discovery.h"
#include "train/score/score.h"

#define AHEAD 10
/* Samples that are simulated for the short predictions, not counting the search for their starts */
#define AHEAD_BUDGET 30000

struct errors {
	double squares[DATA_MAX_CHANNELS], worst[DATA_MAX_CHANNELS];
	size_t count[DATA_MAX_CHANNELS];
};

/* What a score gathers over the trajectories. Any but @free may be NULL. */
struct tally {
	struct errors *free, *ahead;
	json_t *starts;
	bool out_of_range;
};

/* False if a prediction is not finite. */
static bool add_errors(struct errors *errors, const struct scorer *scorer, const double *predicted,
		       const double *measured)
{
	for (int c = 0; c < scorer->data->channels; c++) {
		double error = plant_signal_error(scorer->simulator.model->plant,
						  scorer->data->signal[c], predicted[c],
						  measured[c]);

		if (isnan(measured[c]))
			continue;
		if (isnan(error))
			return false;
		errors->squares[c] += error * error;
		errors->worst[c] = fmax(errors->worst[c], fabs(error));
		errors->count[c]++;
	}
	return true;
}

static json_t *root_mean_square(const struct errors *errors, int c)
{
	return json_finite(sqrt(errors->squares[c] / (double)errors->count[c]));
}

static bool has_measurement(const struct scorer *scorer, const struct take *take, size_t t)
{
	for (int c = 0; c < scorer->data->channels; c++)
		if (!isnan(take->measured[t * scorer->data->channels + c]))
			return true;
	return false;
}

/* Predicts evenly chosen samples, each from a state that a moving horizon before it estimates. */
static int predict_ahead(struct errors *errors, const struct scorer *scorer,
			 const struct take *take, const struct free_run *run)
{
	const struct simulator *simulator = &scorer->simulator;
	const struct plant *plant = simulator->model->plant;
	size_t ahead = scorer->options.ahead ?: AHEAD, horizon = MAX(run->warm_up, 1);
	size_t length = horizon + ahead, channels = simulator->channels;
	size_t stride = howmany(dataset_samples(scorer->data) * length, AHEAD_BUDGET);
	double *predicted __autofree = NEW(double, length *channels), state[PLANT_MAX_STATES];
	int ret = 0;

	for (size_t first = 0; first + length <= take->samples && !ret; first++) {
		struct window past = { take, first, horizon, 0 },
			      whole = { take, first, length, 0 };
		struct start_estimator estimator =
			start_estimator(simulator, &past, 0, scorer->space);
		size_t last = first + length - 1;

		if (!has_measurement(scorer, take, last))
			continue;
		start_guess(plant, run->rows + first * (plant->states + plant->outputs), state);
		start_measure(simulator, &past, state);
		estimator.precision = scorer->precision;
		if (horizon > 1)
			start_estimate(&estimator, state);
		if (!window_predict(simulator, &whole, state, predicted, NULL, estimator.scratch) ||
		    !add_errors(errors, scorer, predicted + (length - 1) * channels,
				take->measured + last * channels))
			for (size_t c = 0; c < channels; c++)
				errors->squares[c] = INFINITY;
		ret = progress_report(scorer->progress, -1, "predicting %zu steps ahead", ahead);
		first += stride - 1;
	}
	return ret;
}

static json_t *describe_start(const struct plant *plant, const struct take *take,
			      const struct free_run *run)
{
	json_t *state = json_array();

	for (int i = 0; i < plant->states; i++)
		json_array_append_new(state, json_finite(run->rows[i]));
	return json_pack("{soso ss so}", "file", json_name(take->source), "t",
			 json_finite(take->time), "found", run->start, "state", state);
}

static int add_trajectory(struct tally *tally, struct scorer *scorer, size_t k)
{
	struct take *take = &scorer->data->trajectory[k];
	size_t channels = scorer->data->channels;
	struct free_run run;
	int ret = free_run(scorer, take, &run);

	for (size_t t = run.warm_up; !ret && t < take->samples; t++)
		if (!add_errors(tally->free, scorer, run.predicted + t * channels,
				take->measured + t * channels))
			ret = fail(
				ERANGE,
				"running free, the model leaves the finite numbers by sample %zu of trajectory %zu",
				t, k);
	if (!ret && tally->ahead)
		ret = predict_ahead(tally->ahead, scorer, take, &run);
	if (!ret && tally->starts)
		json_array_append_new(tally->starts,
				      describe_start(scorer->simulator.model->plant, take, &run));
	tally->out_of_range |= run.out_of_range;
	free_run_release(&run);
	return ret;
}

static int gather(struct tally *tally, struct hrpinn_runner *runner, struct dataset *data,
		  const struct hrpinn_score_options *options,
		  const struct hrpinn_progress *progress)
{
	struct scorer scorer;
	int ret = scorer_init(&scorer, runner, data, options, progress);

	for (size_t k = 0; k < data->trajectories && !ret; k++)
		ret = add_trajectory(tally, &scorer, k) ?:
			      progress_report(progress, (double)k / (double)data->trajectories,
					      "running free");
	scorer_release(&scorer);
	return ret;
}

static json_t *tabulate(const struct plant *plant, const struct dataset *data,
			const struct errors *errors)
{
	json_t *table = json_array();

	for (int c = 0; c < data->channels; c++) {
		double rmse = sqrt(errors->squares[c] / (double)errors->count[c]);

		json_array_append_new(
			table, json_pack("{ss sI sososo}", "signal",
					 plant_signal(plant, data->signal[c])->name, "samples",
					 (json_int_t)errors->count[c], "rmse", json_finite(rmse),
					 "relative", json_finite(rmse / dataset_deviation(data, c)),
					 "worst", json_finite(errors->worst[c])));
	}
	return table;
}

json_t *score_free_run(struct hrpinn_runner *runner, struct dataset *data,
		       const struct hrpinn_progress *progress)
{
	struct errors errors = {};
	struct tally tally = { .free = &errors };

	if (gather(&tally, runner, data, NULL, progress))
		return NULL;
	return tabulate(hrpinn_runner_model(runner)->model->plant, data, &errors);
}

/* The same parameters with every residual zero. Physics that runs away has no errors to give. */
static int add_physics(json_t *table, const struct hrpinn_runner *runner, struct dataset *data,
		       const struct hrpinn_score_options *options,
		       const struct hrpinn_progress *progress)
{
	const struct hrpinn_runner_options how = { .backend = hrpinn_runner_backend(runner) };
	struct model physics = { .plant = plant_copy(hrpinn_runner_model(runner)->model->plant) };
	struct hrpinn_runner *alone;
	struct errors errors = {};
	int ret;

	plant_drop_residual(physics.plant);
	alone = hrpinn_runner_create(&(struct hrpinn_model){ &physics, "the physics alone" }, &how);
	ret = alone ? gather(&(struct tally){ .free = &errors }, alone, data, options, progress) :
		      -errno;
	for (int c = 0; c < data->channels; c++)
		json_object_set_new(json_array_get(table, c), "physics_alone",
				    ret ? json_null() : root_mean_square(&errors, c));
	hrpinn_runner_close(alone);
	plant_free(physics.plant);
	return ret == -ERANGE ? 0 : ret;
}

static void add_signals(json_t *report, const struct plant *plant, const struct dataset *data)
{
	json_t *states = json_array(), *missing = json_array();

	for (int signal = 0; signal < plant->states + plant->outputs; signal++) {
		const char *name = plant_signal(plant, signal)->name;
		int state = plant_signal_state(plant, signal);
		bool found = false;

		for (int c = 0; c < data->channels; c++)
			found |=
				data->signal[c] == signal ||
				(state >= 0 && plant_signal_state(plant, data->signal[c]) == state);
		if (!found)
			json_array_append_new(missing, json_string(name));
		if (signal < plant->states)
			json_array_append_new(states, json_string(name));
	}
	json_object_set_new(report, "without_a_column", missing);
	json_object_set_new(report, "states", states);
}

static int add_recordings(json_t *report, struct hrpinn_runner *runner, struct dataset *data,
			  const struct hrpinn_score_options *options,
			  const struct hrpinn_progress *progress)
{
	const struct model *model = hrpinn_runner_model(runner)->model;
	struct errors free = {}, ahead = {};
	json_auto_t *starts = json_array();
	struct tally tally = { &free, &ahead, starts, false };
	int ret = gather(&tally, runner, data, options, progress);
	json_t *table;

	if (ret)
		return ret;
	if (tally.out_of_range)
		progress_note(progress, "the run left the range that the network was trained on");
	table = tabulate(model->plant, data, &free);
	for (int c = 0; c < data->channels; c++)
		json_object_set_new(json_array_get(table, c), "ahead", root_mean_square(&ahead, c));
	add_signals(report, model->plant, data);
	json_object_set(report, "start", starts);
	json_object_set_new(report, "steps_ahead",
			    json_integer(options && options->ahead ? options->ahead : AHEAD));
	json_object_set_new(report, "free_run", table);
	return model->net ? add_physics(table, runner, data, options, progress) : 0;
}

char *hrpinn_score(struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		   const struct hrpinn_score_options *options,
		   const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	const char *system = model ? discovery_system(model->model) : NULL;
	json_auto_t *report = json_object();
	struct dataset data = {};
	int ret = 0;

	if (system) {
		json_object_set_new(report, "system", json_string(system));
		json_object_set_new(report, "discovery_r2",
				    json_finite(discovery_model_r2(discovery_truth(system),
								   model->model)));
	}
	if (dataset)
		ret = scorer_copy_data(runner, dataset, &data) ?:
			      add_recordings(report, runner, &data, options, progress);
	else if (!system)
		ret = fail(
			EINVAL,
			"%s: discovery R^2 is known only for a network in the HRPINN paper's two plants; give a data file to score against",
			hrpinn_runner_origin(runner));
	dataset_release(&data);
	return ret ? NULL : json_finish(json_incref(report));
}
