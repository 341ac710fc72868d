// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ER-KAN against variants of itself and against an MLP of equal cost, in five regimes. */
#include <math.h>
#include <string.h>

#include "studies/commands/fits.h"
#include "train/optimise/erkan_aids.h"

/* The matched MLP may take this many times ER-KAN's CPU time. */
#define ALLOWANCE 1.05

enum {
	VARIANT,
	REGIME
};
enum {
	FULL,
	PER_EDGE,
	FIXED_WIDTHS,
	NO_CURRICULUM,
	NO_ENTROPY
};

static const char *const variants[] = { "full", "per-edge", "fixed-widths", "no-curriculum",
					"no-entropy" };
static const char *const rivals[] = { "erkan", "matched-mlp" };
static const int mlp_widths[] = { 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256 };

/* Samples of the damped oscillator, and their noise. The paper does not list its five. */
static const char *const regimes[] = { "25/0.1", "50/0", "50/0.03", "50/0.1", "200/0.1" };

static struct task regime_task(const struct study_job *job)
{
	char *slash;
	double rows = strtod(regimes[job->level[REGIME]], &slash);

	return task_create(SUITE_OSCILLATOR, rows, strtod(slash + 1, NULL), job->seed);
}

static int run_variant(void *context, const struct study_job *job, double *measure)
{
	struct task task = regime_task(job);
	struct fit_options options = task_options(context, ARCH_ERKAN, &task);
	int variant = job->level[VARIANT], ret;

	options.shape.per_edge = variant == PER_EDGE;
	options.fixed_widths = variant == FIXED_WIDTHS;
	options.curriculum = variant == NO_CURRICULUM ? 0 : CURRICULUM_BASE;
	options.entropy = variant == NO_ENTROPY ? 0 : ENTROPY_LAMBDA;
	ret = fit_measure(&task.training, &task.test, &options, measure);
	task_release(&task);
	return ret;
}

/* Replaces ER-KAN's @measure by that of the widest MLP that trains in its time. */
static int match(const struct fit_study *study, const struct task *task, double *measure)
{
	struct fit_options options = task_options(study, ARCH_MLP, task);
	double budget = ALLOWANCE * measure[MEASURE_SECONDS], tried[MEASURE_WEIGHTS + 1];

	for (size_t k = 0; k < ARRAY_SIZE(mlp_widths); k++) {
		int ret;

		options.shape = stack_shape(ARCH_MLP, 1, mlp_widths[k], 2);
		ret = fit_measure(&task->training, &task->test, &options, tried);
		if (ret)
			return ret;
		if (!k || tried[MEASURE_SECONDS] <= budget)
			memcpy(measure, tried, sizeof(tried));
		/* Early stopping scatters the times, so a near miss does not end the search. */
		if (tried[MEASURE_SECONDS] > 1.5 * budget)
			break;
	}
	return 0;
}

static int run_rival(void *context, const struct study_job *job, double *measure)
{
	struct task task = regime_task(job);
	struct fit_options options = task_options(context, ARCH_ERKAN, &task);
	int ret = fit_measure(&task.training, &task.test, &options, measure);

	if (!ret && job->level[VARIANT])
		ret = match(context, &task, measure);
	task_release(&task);
	return ret;
}

/* Each regime and then all together, against the first variant. */
static json_t *tabulate(const struct study_results *results)
{
	const struct study_factor *factor = results->study->factor;
	json_t *table = json_array();

	for (int v = 0; v < factor[VARIANT].count; v++) {
		for (int r = 0; r <= factor[REGIME].count; r++) {
			int level[] = { v, r < factor[REGIME].count ? r : STUDY_ANY };
			int base[] = { 0, level[REGIME] };
			json_t *row = study_row(results, level);
			double weights = study_median(results, level, MEASURE_WEIGHTS);

			if (level[REGIME] == STUDY_ANY)
				json_object_set_new(row, factor[REGIME].name, json_string("all"));
			json_object_set_new(row, "weights", json_integer(lround(weights)));
			row_add_fits(row, results, level);
			row_add_ratio(row, results, level, base);
			json_array_append_new(table, row);
		}
	}
	return table;
}

static int compare(struct study *study, struct fit_study *fits)
{
	static const struct study_figure figure = { .title = "Test MSE against ER-KAN's",
						    .x = "samples/noise",
						    .y = "mse_ratio",
						    .series = "variant",
						    .log_y = true };

	study->factor[REGIME] = (struct study_factor){ .name = figure.x,
						       .count = ARRAY_SIZE(regimes),
						       .names = regimes };
	study->measures = fit_measures;
	study->context = fits;
	return fit_study_command(study, fits, tabulate, &figure);
}

static int cmd_ablation(int argc, char **argv)
{
	struct fit_study s = { .frame = STUDY_DEFAULTS(10), .recipe = HRPINN_RECIPE_PAPER };
	const struct cli_option options[] = { FIT_STUDY_OPTIONS(&s, "10", "paper"), {} };
	struct study study = {
		.name = "ablation",
		.factor = { { .name = "variant",
			      .count = ARRAY_SIZE(variants),
			      .names = variants } },
		.run = run_variant,
	};

	cli_parse(argc, argv, "", options);
	return compare(&study, &s);
}

static int cmd_matched(int argc, char **argv)
{
	struct fit_study s = { .frame = STUDY_DEFAULTS(5) };
	const struct cli_option options[] = { FIT_STUDY_OPTIONS(&s, "5", "default"), {} };
	struct study study = {
		.name = "matched",
		.factor = { { .name = "variant", .count = ARRAY_SIZE(rivals), .names = rivals } },
		.run = run_rival,
	};

	cli_parse(argc, argv, "", options);
	return compare(&study, &s);
}

COMMAND(cmd_ablation, "study ablation", "ER-KAN without each of its parts");
COMMAND(cmd_matched, "study matched", "ER-KAN against the widest MLP that trains as fast");
