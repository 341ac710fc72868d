// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Chooses a filter's noise figures by maximum likelihood. For Gaussian noise, twice the negative
 * logarithm of a recording's likelihood is the sum of e^2 / s + log s over its innovations e, whose
 * variances are s. The filter is compiled once, with the variances as tunable parameters.
 */
#include <string.h>

#include "model/control/filter.h"
#include "support/entry.h"

#define MAX_FIGURES (FILTER_MAX_SENSORS + FILTER_MAX_STATES)
#define MIN_SAMPLES 50 /* of each sensor */
#define SETTLING_SHARE 20 /* the first of so many parts of the rows is not scored */
#define REACH 1e7 /* how far a figure may move from the first guess, either way */
#define LEAST_GAIN 0.05 /* in the sum; a likelihood-ratio test would ask for 4 */
#define MAX_SWEEPS 6 /* for each stride */

struct search {
	struct hrpinn_runner *runner;
	const struct hrpinn_progress *progress;
	const double *samples;
	uint64_t rows;
	int count;
	char label[MAX_FIGURES][HRPINN_SIGNAL_NAME_SIZE];
	double *figure[MAX_FIGURES], guess[MAX_FIGURES];
	double best, done;
};

/* White noise of variance v gives second differences of variance 6 v. */
static int guess_noise(const double *sample, uint64_t rows, size_t width, const char *name,
		       double *noise)
{
	double sum = 0, before[2] = {};
	uint64_t count = 0;

	for (uint64_t row = 0; row < rows; row++, sample += width) {
		if (isnan(*sample))
			continue;
		if (++count > 2)
			sum += pow(*sample - 2 * before[1] + before[0], 2);
		before[0] = before[1];
		before[1] = *sample;
	}
	if (count < MIN_SAMPLES)
		return fail(EINVAL,
			    "found %llu samples of %s; expected at least %d to choose noise by",
			    (unsigned long long)count, name, MIN_SAMPLES);
	if (!isnan(*noise))
		return 0;
	if (sum == 0)
		return fail(EINVAL, "%s shows no noise to measure; give its figure", name);
	*noise = sqrt(sum / 6 / (double)(count - 2));
	return 0;
}

/* Gives the node of the variance. */
static int leave_open(struct search *search, struct assembly *assembly, double *figure)
{
	struct plant_parameter parameter = { .value = *figure * *figure, .high = INFINITY };

	snprintf(parameter.name, sizeof(parameter.name), "variance.%d", search->count);
	memcpy(search->label[search->count], parameter.name, sizeof(parameter.name));
	search->figure[search->count] = figure;
	search->guess[search->count++] = *figure;
	return assembly_tunable(assembly, &parameter);
}

/* A filter whose one output is the sum so far, without the rows in which it settles. */
static struct hrpinn_model *scoring_model(struct search *search, struct filter_design *design,
					  const double *noise, const double *process_noise)
{
	const struct plant *plant = design->model->model->plant;
	struct filter *filter __autofree = NULL;
	int row, sum, total;
	struct graph *graph;
	ASSEMBLY(assembly);

	assembly_init(&assembly, plant->step);
	graph = &assembly.graph;
	filter = filter_create(&assembly, design, false);
	for (int j = 0; j < design->measured.count; j++)
		if (isnan(noise[j]) &&
		    !is_scalar_part(measurable(plant, design->measured.index[j])))
			filter->noise[j] = leave_open(search, &assembly, &design->noise[j]);
	for (int k = 0; k < design->errors; k++) {
		int i = design->error_state[k];

		if (isnan(process_noise[i]) && design->process_noise[i] > 0)
			filter->process_noise[i] =
				leave_open(search, &assembly, &design->process_noise[i]);
	}
	filter_period(filter, false);

	row = assembly_memory(&assembly, 1);
	sum = assembly_memory(&assembly, 0);
	total = graph_add_product(
		graph, sum, graph_above(graph, row, floor((double)search->rows / SETTLING_SHARE)),
		graph_add(graph, filter->nis, filter->variances));
	assembly_next(&assembly, row, graph_add(graph, row, GRAPH_ONE));
	assembly_next(&assembly, sum, total);
	assembly_output(&assembly, "score", "", total, 0);
	return assembly_finish(&assembly, design->model->origin);
}

/* Sets @score, which is infinite if the filter blows up. */
static int try_figures(struct search *search, double *score)
{
	double variance[MAX_FIGURES], state[FILTER_MAX_STATES], row[FILTER_MAX_STATES + 1];
	const char *name[MAX_FIGURES];
	const struct hrpinn_trajectory trajectory = {
		.state = state,
		.steps = search->rows - 1,
		.inputs = search->samples,
		.input_rows = search->rows,
		.every = search->rows - 1,
		.rows = row,
	};
	int ret;

	for (int i = 0; i < FILTER_MAX_STATES; i++)
		state[i] = NAN;
	for (int k = 0; k < search->count; k++) {
		name[k] = search->label[k];
		variance[k] = *search->figure[k] * *search->figure[k];
	}
	ret = progress_report(search->progress, search->done, "choosing the noise figures");
	ret = ret ?: hrpinn_runner_set(search->runner, name, variance, search->count);
	ret = ret ?: hrpinn_runner_start(search->runner, state);
	ret = ret ?: hrpinn_runner_rollout(search->runner, &trajectory, NULL, NULL);
	*score = ret ? INFINITY : row[hrpinn_runner_info(search->runner)->states];
	return ret == -ERANGE ? 0 : ret;
}

/* Multiplies figure @k by @factor for as long as that helps. Gives 1 if it did, 0, or an error. */
static int walk(struct search *search, int k, double factor)
{
	double *figure = search->figure[k], score;

	for (int moved = 0;; moved = 1) {
		double before = *figure, ratio = before * factor / search->guess[k];
		int ret;

		if (ratio > REACH || ratio < 1 / REACH)
			return moved;
		*figure *= factor;
		ret = try_figures(search, &score);
		if (ret || !(score < search->best - LEAST_GAIN)) {
			*figure = before;
			return ret ?: moved;
		}
		search->best = score;
	}
}

/* Coordinate descent on the logarithms, in ever shorter strides. */
static int descend(struct search *search)
{
	static const double stride[] = { 10, 3, 1.7, 1.3, 1.1, 1.03 };
	const size_t strides = ARRAY_SIZE(stride);
	int ret = try_figures(search, &search->best);

	for (size_t s = 0; s < strides && ret >= 0; s++) {
		bool moved = true;

		search->done = (double)s / (double)strides;
		for (int sweep = 0; sweep < MAX_SWEEPS && moved && ret >= 0; sweep++) {
			moved = false;
			for (int k = search->count; k-- && ret >= 0;) {
				ret = walk(search, k, 1 / stride[s]) ?: walk(search, k, stride[s]);
				moved |= ret > 0;
			}
		}
	}
	if (ret >= 0 && isinf(search->best))
		return fail(ERANGE,
			    "the filter blew up with all the noise figures that were tried");
	return MIN(ret, 0);
}

/* The design at the first guess. Discrete states and parameters are taken to be undisturbed. */
static int first_design(struct filter_design *design, const struct hrpinn_model *model,
			const struct hrpinn_filter_options *options, const struct search *search,
			const double *noise, const double *process_noise)
{
	double guess[FILTER_MAX_SENSORS], disturbance[FILTER_MAX_STATES], least = INFINITY;
	struct hrpinn_filter_options first = *options;
	const struct plant *plant = model->model->plant;
	struct selection measured, estimated;
	int ret = need_described_plant(model);

	ret = ret ?: select_names(plant, HRPINN_SELECT_MEASURED, options->measure, &measured);
	ret = ret ?: select_names(plant, HRPINN_SELECT_PARAMETERS, options->estimate, &estimated);
	for (int j = 0; !ret && j < measured.count; j++) {
		guess[j] = noise[j];
		ret = guess_noise(search->samples + plant->inputs + j, search->rows,
				  plant->inputs + measured.count,
				  measurable(plant, measured.index[j])->name, &guess[j]);
		least = fmin(least, guess[j]);
	}
	for (int i = 0; !ret && i < MIN(plant->states + estimated.count, FILTER_MAX_STATES); i++)
		disturbance[i] =
			figure_or(process_noise, i,
				  i < plant->states && !plant->state[i].discrete ? least : 0);
	first.noise = guess;
	first.process_noise = disturbance;
	return ret ?: filter_design(design, model, &first);
}

int hrpinn_filter_tune(const struct hrpinn_model *model,
		       const struct hrpinn_filter_options *options, const double *samples,
		       uint64_t rows, double *noise, double *process_noise,
		       const struct hrpinn_progress *progress)
{
	const struct hrpinn_runner_options here = { .backend = HRPINN_RUN_USER };
	struct filter_design *design __autofree = NULL;
	struct search *search __autofree = NULL;
	struct hrpinn_model *scoring;
	int ret;

	LIBRARY_ENTRY(-ENOMEM);
	design = NEW(struct filter_design, 1);
	search = NEW(struct search, 1);
	search->progress = progress;
	search->samples = samples;
	search->rows = rows;
	ret = first_design(design, model, options, search, noise, process_noise);
	if (ret)
		return ret;
	scoring = scoring_model(search, design, noise, process_noise);
	search->runner = scoring ? hrpinn_runner_create(scoring, &here) : NULL;
	ret = search->runner ? descend(search) : -errno;
	hrpinn_runner_close(search->runner);
	hrpinn_model_free(scoring);
	if (ret)
		return ret;
	memcpy(noise, design->noise, design->measured.count * sizeof(*noise));
	memcpy(process_noise, design->process_noise, design->states * sizeof(*process_noise));
	return 0;
}
