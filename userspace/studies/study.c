// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs a study's jobs. A seed's file is JSON, {settings: {levels: {measure: value}}},
 * and is rewritten whole after each job. Results for other settings or levels stay in it.
 */
#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/hrpinn.h"
#include "studies/study.h"

#define MAX_FILE_SIZE (256 << 20)

struct store {
	char *path;
	json_t *root;
	json_t *jobs; /* the part of @root for these settings */
};

struct runner {
	const struct study_plan *plan;
	struct study_results *results;
	struct store *store; /* one for each seed */
	size_t done;
	int error;
	char *message;
};

static int store_open(struct store *store, const struct study *study, const char *directory,
		      long seed)
{
	const char *settings = study->settings ?: "";
	char *text __autofree = NULL;
	json_error_t error;
	size_t size;

	store->path = xasprintf("%s/%s-seed-%ld.json", directory, study->name, seed);
	if (access(store->path, F_OK)) {
		store->root = json_object();
	} else {
		text = file_read(store->path, MAX_FILE_SIZE, &size);
		if (!text)
			return -errno;
		store->root = json_loadb(text, size, 0, &error);
		if (!store->root)
			return fail(EINVAL, "%s:%d: %s; expected a study's results", store->path,
				    error.line, error.text);
	}
	if (!json_object_get(store->root, settings))
		json_object_set_new(store->root, settings, json_object());
	store->jobs = json_object_get(store->root, settings);
	if (!json_is_object(store->jobs))
		return fail(EINVAL, "%s: found other JSON; expected a study's results",
			    store->path);
	return 0;
}

/* Such as "arch=kan samples=50". */
static char *job_key(const struct study_results *results, const struct study_job *job)
{
	char *key = xstrdup("");

	for (int f = 0; f < results->factors; f++) {
		const struct study_factor *factor = &results->study->factor[f];
		char *start __autofree = xasprintf("%s%s%s=", key, f ? " " : "", factor->name);

		free(key);
		key = factor->names ? xasprintf("%s%s", start, factor->names[job->level[f]]) :
				      xasprintf("%s%.15g", start, factor->values[job->level[f]]);
	}
	return key;
}

static bool job_recall(struct runner *runner, size_t index)
{
	const struct study_results *results = runner->results;
	struct study_job job = study_job(results, index);
	char *key __autofree = job_key(results, &job);
	json_t *stored = json_object_get(runner->store[job.seed - results->first_seed].jobs, key);

	for (int m = 0; m < results->measures; m++) {
		json_t *value = json_object_get(stored, results->study->measures[m]);

		if (!json_is_number(value) && !json_is_null(value))
			return false;
		results->value[index * results->measures + m] =
			json_is_null(value) ? NAN : json_number_value(value);
	}
	return true;
}

static int job_store(struct runner *runner, const struct study_job *job, const double *measure)
{
	const struct study_results *results = runner->results;
	struct store *store = &runner->store[job->seed - results->first_seed];
	char *key __autofree = job_key(results, job);
	json_t *stored = json_object();
	char *text __autofree = NULL;

	for (int m = 0; m < results->measures; m++)
		json_object_set_new(stored, results->study->measures[m],
				    json_real(measure[m]) ?: json_null());
	json_object_set_new(store->jobs, key, stored);
	text = json_dumps(store->root, JSON_INDENT(1) | JSON_SORT_KEYS);
	if (!text)
		return fail(ENOMEM, "%s: %m", store->path);
	return file_write(store->path, text, strlen(text));
}

static int job_finish(struct runner *runner, const struct study_job *job, const double *measure,
		      int ret)
{
	const struct study_results *results = runner->results;
	char *key __autofree = job_key(results, job);

	if (ret)
		return fail_in(ret, "%s seed=%ld", key, job->seed);
	ret = job_store(runner, job, measure);
	if (ret)
		return ret;
	runner->done++;
	if (runner->plan->progress &&
	    !runner->plan->progress(results->study, runner->done, results->jobs))
		return fail(EINTR, "interrupted; the same command resumes from the results in %s",
			    runner->plan->directory);
	return 0;
}

static void job_run(struct runner *runner, size_t index)
{
	const struct study_results *results = runner->results;
	double *measure = &results->value[index * results->measures];
	struct study_job job = study_job(results, index);
	int ret;

#pragma omp critical(study)
	ret = runner->error;
	if (ret)
		return;

	for (int m = 0; m < results->measures; m++)
		measure[m] = NAN;
	omp_set_num_threads(1);
	ret = results->study->run(results->study->context, &job, measure);

#pragma omp critical(study)
	{
		ret = job_finish(runner, &job, measure, ret);
		if (ret && !runner->error) {
			runner->error = ret;
			runner->message = xstrdup(hrpinn_error());
		}
	}
}

static int run_missing(struct runner *runner)
{
	struct study_results *results = runner->results;
	size_t *missing __autofree = NEW(size_t, results->jobs);
	size_t count = 0;

	for (size_t index = 0; index < results->jobs; index++)
		if (!job_recall(runner, index))
			missing[count++] = index;
	results->resumed = results->jobs - count;
	runner->done = results->resumed;

	openblas_set_num_threads(1);
#pragma omp parallel for schedule(dynamic) \
	num_threads(runner->plan->threads ?: omp_get_max_threads())
	for (size_t k = 0; k < count; k++)
		job_run(runner, missing[k]);

	return runner->error ? fail(-runner->error, "%s", runner->message) : 0;
}

static int results_init(struct study_results *results, const struct study *study,
			const struct study_plan *plan)
{
	double jobs = (double)plan->seeds;

	*results = (struct study_results){ .study = study,
					   .first_seed = plan->first_seed,
					   .seeds = plan->seeds };
	while (results->factors < STUDY_MAX_FACTORS && study->factor[results->factors].name)
		jobs *= study->factor[results->factors++].count;
	while (study->measures[results->measures])
		results->measures++;
	if (jobs < 1 || jobs > STUDY_MAX_JOBS)
		return fail(E2BIG, "the study has %.0f jobs; expected 1 to %d", jobs,
			    STUDY_MAX_JOBS);
	results->jobs = (size_t)jobs;
	results->value = NEW(double, results->jobs * results->measures);
	return 0;
}

int study_run(const struct study *study, const struct study_plan *plan,
	      struct study_results *results)
{
	struct store *store __autofree = NEW(struct store, plan->seeds);
	struct runner runner = { .plan = plan, .results = results, .store = store };
	int ret = results_init(results, study, plan);

	if (!ret && mkdir(plan->directory, 0777) && errno != EEXIST)
		ret = fail(errno, "%s: cannot make the directory: %m", plan->directory);
	for (long s = 0; !ret && s < plan->seeds; s++)
		ret = store_open(&store[s], study, plan->directory, plan->first_seed + s);
	if (!ret)
		ret = run_missing(&runner);

	for (long s = 0; s < plan->seeds; s++) {
		json_decref(store[s].root);
		free(store[s].path);
	}
	free(runner.message);
	if (ret)
		study_release(results);
	return ret;
}

void study_release(struct study_results *results)
{
	free(results->value);
	results->value = NULL;
}
