// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The noise degradation ratio, on the paper's functions and on a user's table. */
#include <math.h>
#include <string.h>

#include "studies/commands/fits.h"

#define TEST_SHARE 0.2
#define MIN_DATA_ROWS 10
#define DATA_STREAM 0xda7a

/* The study of a table has only the first two. */
enum {
	ARCH,
	NOISE,
	SAMPLES,
	FUNCTION
};

struct noise_study {
	struct fit_study fits;
	int function[SUITE_FUNCTIONS];
	bool by_function;
	struct samples data;
	double deviation; /* of the data's targets */
};

static json_t *tabulate(const struct study_results *results)
{
	const struct noise_study *study = results->study->context;
	int level[] = { [FUNCTION] = study->by_function ? 0 : STUDY_ANY };
	json_t *table = json_array();

	do {
		int clean[] = { level[ARCH], 0, level[SAMPLES], level[FUNCTION] };
		json_t *row = study_row(results, level);

		row_add_fits(row, results, level);
		row_add_ratio(row, results, level, clean);
		json_array_append_new(table, row);
	} while (study_next(results, level));
	return table;
}

static struct study_factor noise_from_zero(const struct numbers *noise)
{
	struct study_factor factor = noise_factor(noise);

	if (factor.values[0] != 0)
		cli_usage_error("--noise: expected 0 among the levels, as the ratio's base");
	return factor;
}

static int run_function(void *context, const struct study_job *job, double *measure)
{
	const struct noise_study *study = context;
	const struct fit_study *fits = &study->fits;

	return task_measure(fits, fits->architecture[job->level[ARCH]],
			    task_create(study->function[job->level[FUNCTION]],
					fits->samples.value[job->level[SAMPLES]],
					fits->noise.value[job->level[NOISE]], job->seed),
			    measure);
}

static int cmd_noise(int argc, char **argv)
{
	struct noise_study s = { .fits = { .frame = STUDY_DEFAULTS(5),
					   .samples = NUMBERS(50, 200, 500),
					   .noise = NUMBERS(0, 0.03, 0.1) } };
	const char *functions = NULL;
	const struct cli_option options[] = {
		OPT_ARCHITECTURES(&s.fits),
		OPT_STRING(
			"functions", &functions, "NAME,...",
			"of sine, runge, abs, envelope, step, wave, quadratic, sincos (default all)"),
		OPT_NUMBERS("samples", &s.fits.samples, "N,...", "(default 50,200,500)"),
		OPT_NUMBERS("noise", &s.fits.noise, "SIGMA,...",
			    "on the targets (default 0,0.03,0.1)"),
		OPT_FLAG("by-function", &s.by_function, "a row for each function"),
		FIT_STUDY_OPTIONS(&s.fits, "5", "default"),
		{}
	};
	struct study study = {
		.name = "noise", .measures = fit_measures, .run = run_function, .context = &s
	};
	struct study_figure figure = { .title = "Error on clean test points",
				       .x = "noise",
				       .y = "rmse",
				       .series = "arch",
				       .panel = "samples",
				       .log_y = true };

	cli_parse(argc, argv, "", options);
	study.factor[ARCH] = architecture_factor(&s.fits);
	study.factor[NOISE] = noise_from_zero(&s.fits.noise);
	study.factor[SAMPLES] =
		count_factor("samples", &s.fits.samples, HRPINN_FIT_MIN_ROWS, HRPINN_FIT_MAX_ROWS);
	study.factor[FUNCTION] =
		study_choose("function", "functions", functions, suite_names, s.function);
	figure.scatter = s.by_function;
	return fit_study_command(&study, &s.fits, tabulate, &figure);
}

/* Each seed holds out other rows, whose targets get no added noise. */
static int run_data(void *context, const struct study_job *job, double *measure)
{
	const struct noise_study *study = context;
	const struct fit_study *fits = &study->fits;
	size_t rows = study->data.rows, held = lround(TEST_SHARE * (double)rows);
	struct rng rng = rng_seed(job->seed, DATA_STREAM);
	size_t *order __autofree = shuffled_rows(rows, &rng);
	struct task task = { samples_pick(&study->data, order + held, rows - held),
			     samples_pick(&study->data, order, held), job->seed };
	struct fit_options options = fit_study_options(fits, fits->architecture[job->level[ARCH]],
						       &task.training, job->seed);
	double noise = fits->noise.value[job->level[NOISE]] * study->deviation;
	int ret;

	for (size_t k = 0; k < task.training.rows; k++)
		task.training.y[k] += noise * rng_normal(&rng);
	ret = fit_measure(&task.training, &task.test, &options, measure);
	task_release(&task);
	return ret;
}

/* Tells one table's stored results from another's. */
static uint64_t fingerprint(const double *value, size_t count, uint64_t hash)
{
	for (size_t k = 0; k < count; k++) {
		struct rng mixer;
		uint64_t bits;

		memcpy(&bits, &value[k], sizeof(bits));
		mixer = rng_seed(hash, bits);
		hash = rng_next(&mixer);
	}
	return hash;
}

static int study_data(struct noise_study *s, struct study *study, const char *path)
{
	static const struct study_figure figure = { .title = "Error on held-out rows",
						    .x = "noise",
						    .y = "rmse",
						    .series = "arch",
						    .log_y = true };
	const struct samples *data = &s->data;
	double mean;

	if (data->rows < MIN_DATA_ROWS)
		return fail(EINVAL, "%s: found %zu rows; expected at least %d", path, data->rows,
			    MIN_DATA_ROWS);
	s->deviation = samples_deviation(data, &mean);
	s->fits.fingerprint = fingerprint(data->x, data->rows * data->inputs,
					  fingerprint(data->y, data->rows, 0));
	return fit_study_command(study, &s->fits, tabulate, &figure);
}

static int cmd_data(int argc, char **argv)
{
	struct noise_study s = { .fits = { .frame = STUDY_DEFAULTS(5),
					   .noise = NUMBERS(0, 0.03, 0.1) } };
	struct column_options columns = {};
	const struct cli_option options[] = {
		COLUMN_OPTIONS(&columns),
		OPT_ARCHITECTURES(&s.fits),
		OPT_NUMBERS("noise", &s.fits.noise, "SHARE,...",
			    "to add, in standard deviations of the target (default 0,0.03,0.1)"),
		FIT_STUDY_OPTIONS(&s.fits, "5", "default"),
		{}
	};
	struct study study = {
		.name = "data", .measures = fit_measures, .run = run_data, .context = &s
	};
	const char *path = cli_parse(argc, argv, "DATA.csv", options).value[0];
	struct table_samples data;
	int ret;

	study.factor[ARCH] = architecture_factor(&s.fits);
	study.factor[NOISE] = noise_from_zero(&s.fits.noise);
	s.fits.frame.input = path;
	ret = table_samples_read(path, &columns, &data);
	s.data = (struct samples){ data.rows, data.inputs, data.x, data.y };
	ret = ret ?: study_data(&s, &study, path);
	table_samples_release(&data);
	return ret;
}

COMMAND(cmd_noise, "study noise", "how noise degrades each architecture on eight functions");
COMMAND(cmd_data, "study data", "how noise degrades each architecture on your own samples");
