// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The time to train each architecture and to evaluate it, on samples of the damped oscillator. */
#include <math.h>

#include "studies/commands/fits.h"
#include "train/fit/compiled.h"

#define NOISE 0.03

enum {
	ARCH,
	SAMPLES
};
enum {
	WEIGHTS,
	RMSE,
	TRAINING,
	ITERATION,
	FORMULA,
	COMPILED,
	CYCLES
};

static const char *const measures[] = { "weights",
					"rmse",
					"training_s",
					"iteration_ms",
					"formula_ns",
					"compiled_ns",
					"worst_case_cost_cycles",
					NULL };

static int time_model(const struct model *model, const struct samples *test, double *measure)
{
	double start = thread_seconds();
	struct compiled_score score;
	int ret;

	measure[RMSE] = sqrt(samples_error(test, model));
	measure[FORMULA] = 1e9 * (thread_seconds() - start) / (double)test->rows;
	ret = compiled_score(model, test, &score);
	if (ret)
		return ret;
	measure[WEIGHTS] = (double)model->net->weights;
	measure[COMPILED] = score.ns;
	measure[CYCLES] = score.cycles;
	return 0;
}

static int run(void *context, const struct study_job *job, double *measure)
{
	const struct fit_study *study = context;
	struct task task = task_create(SUITE_OSCILLATOR, study->samples.value[job->level[SAMPLES]],
				       NOISE, job->seed);
	struct fit_options options =
		task_options(study, study->architecture[job->level[ARCH]], &task);
	struct fit_report report = {};
	double start = thread_seconds();
	struct model *model = fit(&task.training, &options, &report);
	int ret;

	measure[TRAINING] = thread_seconds() - start;
	measure[ITERATION] = 1e3 * measure[TRAINING] / report.iterations;
	ret = model ? time_model(model, &task.test, measure) : -errno;
	model_free(model);
	task_release(&task);
	return ret;
}

static int cmd_timing(int argc, char **argv)
{
	static const struct study_figure figure = { .title = "CPU time to train",
						    .x = "arch",
						    .y = "training_s",
						    .series = "samples",
						    .log_y = true };
	struct fit_study s = { .frame = STUDY_DEFAULTS(5), .samples = NUMBERS(50, 500) };
	const struct cli_option options[] = { OPT_ARCHITECTURES(&s),
					      OPT_NUMBERS("samples", &s.samples, "N,...",
							  "(default 50,500)"),
					      FIT_STUDY_OPTIONS(&s, "5", "default"),
					      {} };
	struct study study = { .name = "timing", .measures = measures, .run = run, .context = &s };

	cli_parse(argc, argv, "", options);
	study.factor[ARCH] = architecture_factor(&s);
	study.factor[SAMPLES] =
		count_factor("samples", &s.samples, HRPINN_FIT_MIN_ROWS, HRPINN_FIT_MAX_ROWS);
	return fit_study_command(&study, &s, tabulate_medians, &figure);
}

COMMAND(cmd_timing, "study timing", "the time to train and to evaluate each architecture");
