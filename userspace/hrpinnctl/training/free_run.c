// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/scenario.h"
#include "hrpinnctl/training/free_run.h"
#include "train/identify/start.h"

struct runner *free_run_open(const char *path, const struct runner_options *options)
{
	struct model *model = model_read(path);
	struct runner *runner = model ? runner_create(model, path, options) : NULL;

	if (runner && runner_need_states(runner)) {
		runner_close(runner);
		return NULL;
	}
	if (runner && model->plant->untrained)
		cli_note("%s has no trained network, so its residual is taken as zero", path);
	return runner;
}

void free_run_guess(const struct plant *plant, const char *text, double *state)
{
	double given[HRPINN_MAX_STATES];

	scenario_parse_list("--state", plant->state, plant->states, text, given);
	start_guess(plant, NULL, state);
	for (int i = 0; i < plant->states; i++)
		state[i] = isnan(given[i]) ? state[i] : given[i];
}

/* Gives the number of samples that it took. */
static size_t find_start(const struct model *model, const struct dataset *data,
			 const struct take *take, const struct free_run_options *options,
			 double *state)
{
	struct window window = { take->input, take->measured, options->warm_up, 0, true };
	double *space __autofree = NULL;
	struct simulator simulator;
	struct starter starter;

	simulator_init(&simulator, model, NULL, data);
	if (options->warm_up < 0)
		window.samples = simulator.all_measured && dataset_is_clean(data) ?
					 1 :
					 MIN(FREE_RUN_WARM_UP, take->samples / 2);
	free_run_guess(model->plant, options->state, state);
	if (window.samples >= take->samples || (!window.samples && options->state))
		return window.samples;
	start_measure(&simulator, &window, state);
	if (window.samples > 1) {
		space = NEW(double, starter_space(&simulator, window.samples));
		starter = starter_attach(&simulator, &window, 0, space);
		start_estimate(&starter, state);
	}
	return window.samples;
}

int free_run(struct runner *runner, const struct dataset *data, const struct take *take,
	     const struct free_run_options *options, struct free_run *run)
{
	size_t width = runner->info.states + runner->info.outputs, n = take->samples;
	float *inputs __autofree = NEW(float, n * data->inputs + 1);
	float *rows __autofree = NEW(float, n *width);
	double state[HRPINN_MAX_STATES];
	struct hrpinn_rollout rollout = { state, n - 1, inputs, n, rows, 1, HRPINN_FIRST_ROW };
	struct hrpinn_result result;
	int ret;

	run->warm_up = find_start(runner->model, data, take, options, state);
	if (run->warm_up >= n)
		return fail(EINVAL,
			    "a trajectory has %zu samples; expected more than the %zu of --warm-up",
			    n, run->warm_up);
	for (size_t k = 0; k < n * data->inputs; k++)
		inputs[k] = (float)take->input[k];
	ret = runner_rollout(runner, &rollout, &result);
	if (ret && ret != -ERANGE)
		return ret;
	run->predicted = NEW(double, n * data->channels);
	for (size_t t = 0; t < n; t++)
		for (int c = 0; c < data->channels; c++)
			run->predicted[t * data->channels + c] =
				t < result.rows ? rows[t * width + data->signal[c]] : NAN;
	return 0;
}

struct errors {
	double squares[DATA_MAX_CHANNELS], worst[DATA_MAX_CHANNELS];
	size_t samples;
};

static int add_errors(struct errors *errors, const struct plant *plant, const struct dataset *data,
		      size_t k, const struct free_run *run)
{
	const struct take *take = &data->trajectory[k];

	for (size_t t = run->warm_up; t < take->samples; t++, errors->samples++) {
		for (int c = 0; c < data->channels; c++) {
			size_t i = t * data->channels + c;
			double error = plant_signal_error(plant, data->signal[c], run->predicted[i],
							  take->measured[i]);

			if (isnan(error))
				return fail(
					ERANGE,
					"running free, the model leaves the finite numbers by sample %zu of trajectory %zu",
					t, k);
			errors->squares[c] += error * error;
			errors->worst[c] = fmax(errors->worst[c], fabs(error));
		}
	}
	return 0;
}

int free_run_report(json_t *report, const char *key, struct runner *runner,
		    const struct dataset *data, const struct free_run_options *options)
{
	const struct plant *plant = runner->model->plant;
	struct errors errors = {};
	json_t *table;

	for (size_t k = 0; k < data->trajectories; k++) {
		struct free_run run = {};
		int ret = free_run(runner, data, &data->trajectory[k], options, &run) ?:
				  add_errors(&errors, plant, data, k, &run);

		free(run.predicted);
		if (ret)
			return ret;
	}
	table = json_array();
	for (int c = 0; c < data->channels; c++) {
		double rmse = sqrt(errors.squares[c] / (double)errors.samples);

		json_array_append_new(table,
				      json_pack("{ss sI sososo}", "signal",
						plant_signal(plant, data->signal[c])->name,
						"samples", (json_int_t)errors.samples, "rmse",
						report_number(rmse), "relative",
						report_number(rmse / dataset_deviation(data, c)),
						"worst", report_number(errors.worst[c])));
	}
	json_object_set_new(report, key, table);
	return 0;
}
