// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ER-KAN against the others over scarcity and noise, on samples of the damped oscillator. */
#include <math.h>

#include "studies/commands/fits.h"

/* An error up to this many times the rival's counts as no worse. */
#define MARGIN 1.25

enum {
	ARCH,
	SAMPLES,
	NOISE
};

static int run(void *context, const struct study_job *job, double *measure)
{
	const struct fit_study *study = context;

	return task_measure(study, study->architecture[job->level[ARCH]],
			    task_create(SUITE_OSCILLATOR, study->samples.value[job->level[SAMPLES]],
					study->noise.value[job->level[NOISE]], job->seed),
			    measure);
}

static const char *verdict(struct study_ratio ratio)
{
	if (ratio.high < 1)
		return "superior";
	if (ratio.high < MARGIN)
		return "non-inferior";
	return ratio.low > MARGIN ? "inferior" : "undecided";
}

static json_t *tabulate(const struct study_results *results)
{
	json_t *table = json_array();
	int level[3] = {};

	do {
		int first[] = { 0, level[SAMPLES], level[NOISE] };
		json_t *row = study_row(results, level);
		struct study_ratio ratio;

		row_add_fits(row, results, level);
		ratio = row_add_ratio(row, results, first, level);
		json_object_set_new(row, "first_is",
				    level[ARCH] ? json_string(verdict(ratio)) : json_null());
		json_array_append_new(table, row);
	} while (study_next(results, level));
	return table;
}

static int cmd_sweep(int argc, char **argv)
{
	static const struct study_figure figure = { .title = "Error on clean test points",
						    .x = "samples",
						    .y = "rmse",
						    .series = "arch",
						    .panel = "noise",
						    .log_x = true,
						    .log_y = true };
	struct fit_study s = { .frame = STUDY_DEFAULTS(10),
			       .samples = NUMBERS(25, 50, 100, 200, 500),
			       .noise = NUMBERS(0, 0.01, 0.03, 0.1, 0.2) };
	const struct cli_option options[] = {
		OPT_STRING("arch", &s.architectures, "NAME,...",
			   "the first is compared with the rest (default " STUDY_ARCHITECTURES ")"),
		OPT_NUMBERS("samples", &s.samples, "N,...", "(default 25,50,100,200,500)"),
		OPT_NUMBERS("noise", &s.noise, "SIGMA,...",
			    "on the targets (default 0,0.01,0.03,0.1,0.2)"),
		FIT_STUDY_OPTIONS(&s, "10", "default"),
		{}
	};
	struct study study = {
		.name = "sweep", .measures = fit_measures, .run = run, .context = &s
	};

	cli_parse(argc, argv, "", options);
	study.factor[ARCH] = architecture_factor(&s);
	study.factor[SAMPLES] =
		count_factor("samples", &s.samples, HRPINN_FIT_MIN_ROWS, HRPINN_FIT_MAX_ROWS);
	study.factor[NOISE] = noise_factor(&s.noise);
	return fit_study_command(&study, &s, tabulate, &figure);
}

COMMAND(cmd_sweep, "study sweep", "ER-KAN against the others over sample count and noise");
