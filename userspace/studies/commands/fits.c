// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>

#include "studies/commands/fits.h"
#include "train/fit/compiled.h"

/* The release in which the fits last changed. Results of any later one are reused. */
#define METHOD_VERSION "0.1.0"
#define MAX_NOISE 100

const char *const fit_measures[] = { "mse", "seconds", "weights", NULL };

struct study_factor architecture_factor(struct fit_study *study)
{
	return study_choose("arch", "arch", study->architectures ?: STUDY_ARCHITECTURES,
			    architecture_names, study->architecture);
}

static struct study_factor rising_factor(const char *name, const struct numbers *list, double least,
					 double most)
{
	sort_doubles(list->value, list->count);
	for (int k = 0; k < list->count; k++) {
		if (list->value[k] < least || list->value[k] > most)
			cli_usage_error("--%s: found %g; expected %g to %g", name, list->value[k],
					least, most);
		if (k && list->value[k] == list->value[k - 1])
			cli_usage_error("--%s: found %g twice; expected each value once", name,
					list->value[k]);
	}
	return (struct study_factor){ .name = name, .count = list->count, .values = list->value };
}

struct study_factor count_factor(const char *name, const struct numbers *counts, double least,
				 double most)
{
	for (int k = 0; k < counts->count; k++)
		if (counts->value[k] != floor(counts->value[k]))
			cli_usage_error("--%s: found %g; expected a whole number", name,
					counts->value[k]);
	return rising_factor(name, counts, least, most);
}

struct study_factor noise_factor(const struct numbers *noise)
{
	return rising_factor("noise", noise, 0, MAX_NOISE);
}

int fit_study_command(const struct study *study, const struct fit_study *fits,
		      study_table_fn *tabulate, const struct study_figure *figure)
{
	char *settings __autofree =
		xasprintf("version=" METHOD_VERSION " recipe=%s iterations=%ld data=%" PRIx64,
			  recipe_names[fits->recipe], fits->iterations, fits->fingerprint);
	struct study settled = *study;

	settled.settings = settings;
	return study_command(&settled, &fits->frame, tabulate, figure);
}

struct fit_options fit_study_options(const struct fit_study *study, enum architecture architecture,
				     const struct samples *training, long seed)
{
	struct fit_options options =
		fit_defaults(study->recipe, architecture, training->inputs, training->rows);

	options.iterations = (int)study->iterations ?: options.iterations;
	options.seed = seed;
	return options;
}

int fit_measure(const struct samples *training, const struct samples *test,
		const struct fit_options *options, double *measure)
{
	double start = thread_seconds();
	struct fit_report report;
	struct model *model = fit(training, options, &report);

	if (!model)
		return -errno;
	measure[MEASURE_SECONDS] = thread_seconds() - start;
	measure[MEASURE_MSE] = samples_error(test, model);
	measure[MEASURE_WEIGHTS] = (double)model->net->weights;
	model_free(model);
	return 0;
}

struct task task_create(int function, double rows, double noise, long seed)
{
	return (struct task){ suite_training(function, (size_t)rows, noise, seed),
			      suite_test(function), seed };
}

void task_release(struct task *task)
{
	samples_release(&task->training);
	samples_release(&task->test);
}

struct fit_options task_options(const struct fit_study *study, enum architecture architecture,
				const struct task *task)
{
	struct fit_options options =
		fit_study_options(study, architecture, &task->training, task->seed);

	options.unscaled = study->recipe == HRPINN_RECIPE_PAPER;
	return options;
}

int task_measure(const struct fit_study *study, enum architecture architecture, struct task task,
		 double *measure)
{
	struct fit_options options = task_options(study, architecture, &task);
	int ret = fit_measure(&task.training, &task.test, &options, measure);

	task_release(&task);
	return ret;
}

void row_add(json_t *row, const char *name, double value)
{
	char *text __autofree = xasprintf("%.4g", value);

	json_object_set_new(row, name, report_number(strtod(text, NULL)));
}

void row_add_fits(json_t *row, const struct study_results *results, const int *level)
{
	row_add(row, "rmse", sqrt(study_geomean(results, level, MEASURE_MSE)));
	row_add(row, "seconds", study_geomean(results, level, MEASURE_SECONDS));
}

struct study_ratio row_add_ratio(json_t *row, const struct study_results *results, const int *level,
				 const int *base)
{
	struct study_ratio ratio = study_ratio(results, level, base, MEASURE_MSE);

	row_add(row, "mse_ratio", ratio.mean);
	row_add(row, "ratio_low", ratio.low);
	row_add(row, "ratio_high", ratio.high);
	return ratio;
}

json_t *tabulate_medians(const struct study_results *results)
{
	int level[STUDY_MAX_FACTORS] = {};
	json_t *table = json_array();

	do {
		json_t *row = study_row(results, level);

		for (int m = 0; m < results->measures; m++)
			row_add(row, results->study->measures[m], study_median(results, level, m));
		json_array_append_new(table, row);
	} while (study_next(results, level));
	return table;
}
