// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The default recipe. Each group of modes has a Gaussian prior. Levenberg-Marquardt finds the
 * most probable amplitudes, and between its steps the priors' variances and the noise move to
 * where the samples are most probable (MacKay's evidence framework). No sample is held out.
 * Several starts run for a while, and the one with the best evidence goes on.
 */
#include <math.h>
#include <string.h>

#include "train/fit/recipe.h"
#include "train/optimise/erkan_aids.h"
#include "train/fit/screen.h"
#include "train/optimise/evidence.h"
#include "train/optimise/normal.h"

#define STARTS 4
#define ROUND_STEPS 3
#define SCREENING_ROUNDS 5
#define SCREENING_ROWS 1000
#define ROW_GROWTH 6
#define GROWTH_ROUNDS 3
#define HIDDEN_MODES 8
#define HIDDEN_BUDGET 1200 /* amplitudes, shared by the first layer's edges */
#define ENTROPY_ROWS 256
#define SETTLED 0.2 /* a change in -2 log(evidence) that is not worth another round */

struct trial {
	const struct fit_options *options;
	const struct samples *samples;
	struct modes modes;
	struct problem problem;
	double *x; /* the inputs, with the curriculum's noise */
	double *decay, *entropy, *work;
	double noise, expected[MODE_GROUPS];
	double *variance; /* of each amplitude's prior */
	double damping;
	int steps;
	struct rng rng;
	bool settled;

	/* The best round so far */
	double cost, best_noise, freedom;
	double *best;
};

static void residuals(void *context, size_t item, double *r, double *jacobian, double *scratch)
{
	const struct trial *trial = context;
	const struct net *net = trial->modes.net;
	double *tape = scratch + net->weights;

	net_forward(net, trial->x + item * net->in, r, tape);
	*r -= trial->samples->y[item];
	if (!jacobian)
		return;
	memset(scratch, 0, net->weights * sizeof(double));
	net_backward(net, tape, &(double){ 1 }, NULL, scratch);
	modes_project(&trial->modes, scratch, jacobian);
}

static void changed(void *context)
{
	modes_apply(&((struct trial *)context)->modes);
}

/* The penalty is piecewise linear, so it has a gradient and leaves the curvature to the damping. */
static double penalty(void *context, double *half_gradient, double *curvature)
{
	const struct trial *trial = context;
	const struct net *net = trial->modes.net;
	double half;

	(void)curvature;
	memset(trial->work, 0, net->weights * sizeof(double));
	half = entropy_penalty(net, trial->entropy, trial->options->entropy / 2, trial->work);
	if (half_gradient)
		modes_project(&trial->modes, trial->work, half_gradient);
	return 2 * half;
}

static int trial_init(struct trial *trial, const struct net *fresh, const struct start *start,
		      const struct samples *samples, const struct fit_options *options)
{
	struct net *net = start_net(fresh, &start->layout, options->seed);
	int limit = MIN(HIDDEN_MODES, 1 + HIDDEN_BUDGET / (fresh->in * fresh->layer->out));
	double gain = start->layout.gain * start->layout.gain / fresh->in;
	struct modes modes;

	if (!net || modes_init(&modes, net, start->kernel, (struct kernel){ 0.6, false }, limit,
			       options->fixed_widths)) {
		net_free(net);
		return -ERANGE;
	}
	*trial = (struct trial){
		.options = options,
		.samples = samples,
		.modes = modes,
		.x = xmemdup(samples->x, samples->rows * net->in * sizeof(double)),
		.entropy = NEW(double, net->weights),
		.work = NEW(double, net->weights),
		.noise = start->noise,
		.expected = { [GROUP_OUTPUT_LINES] = start->signal,
			      [GROUP_OUTPUT_CURVES] = start->signal,
			      [GROUP_OUTPUT_BIAS] = 1 + start->signal,
			      [GROUP_HIDDEN_LINES] = 0.03,
			      [GROUP_HIDDEN_CURVES] = 0.003,
			      [GROUP_BASES] = 1e-4,
			      [GROUP_INPUT_LINES] = 0.1 * gain,
			      [GROUP_INPUT_CURVES] = 0.003 * gain },
		.damping = 1e-6,
		.rng = rng_seed(options->seed, STREAM_CURRICULUM),
		.cost = INFINITY,
	};
	trial->decay = NEW(double, trial->modes.count);
	trial->variance = NEW(double, trial->modes.count);
	for (size_t k = 0; k < trial->modes.count; k++)
		trial->variance[k] = trial->expected[trial->modes.place[k].group];
	trial->best = NEW(double, trial->modes.count);
	trial->problem = (struct problem){
		.context = trial,
		.weights = trial->modes.count,
		.weight = trial->modes.amplitude,
		.decay = trial->decay,
		.items = MIN(samples->rows, SCREENING_ROWS),
		.rows = 1,
		.scratch = net->weights + net_tape_size(net),
		.residuals = residuals,
		.penalty = options->entropy ? penalty : NULL,
		.changed = changed,
		.watch = options->watch,
	};
	return 0;
}

static void trial_release(struct trial *trial)
{
	modes_release(&trial->modes);
	net_free(trial->modes.net);
	free(trial->x);
	free(trial->decay);
	free(trial->variance);
	free(trial->entropy);
	free(trial->work);
	free(trial->best);
}

/*
 * A variance becomes the summed squares over the number of amplitudes that the samples determine:
 * first for a whole group, then for the part that leaves one input, so that an idle input fades.
 */
static void update_variances(struct trial *trial, const double *share)
{
	const struct modes *modes = &trial->modes;
	struct prior_group whole[MODE_GROUPS] = {}, part[MODE_GROUPS][NET_MAX_WIDTH + 1] = {};

	for (size_t k = 0; k < modes->count; k++) {
		struct mode_place at = modes->place[k];

		prior_group_add(&whole[at.group], modes->amplitude[k], share[k]);
		prior_group_add(&part[at.group][at.input], modes->amplitude[k], share[k]);
	}
	for (size_t k = 0; k < modes->count; k++) {
		struct mode_place at = modes->place[k];
		double usual = prior_group_variance(&whole[at.group], trial->expected[at.group], 1);

		trial->variance[k] = prior_group_variance(&part[at.group][at.input], usual, 0.3);
	}
}

/* Scores the present amplitudes by Laplace's approximation, then updates the priors. */
static void weigh(struct trial *trial)
{
	const struct problem *problem = &trial->problem;
	struct normal *normal = normal_create(problem, 0);
	double *share __autofree = NEW(double, problem->weights);
	double rows = (double)problem->items, loss = normal_build(normal), log_det = NAN;
	double freedom = normal_shares(normal, 0, share, &log_det);
	double error = loss - problem_penalty(problem, NULL, NULL);
	double cost;

	/* The entropy penalty is no prior: counted here, it would favour a large noise. */
	if (problem->penalty)
		loss -= penalty(trial, NULL, NULL);
	cost = rows * (log(trial->noise) + loss / trial->noise) + log_det;
	normal_free(normal);
	if (!isfinite(cost)) {
		/* Rounding has made the matrix singular: the noise was put too low. */
		trial->noise *= 10;
		return;
	}
	trial->settled = fabs(cost - trial->cost) < fmax(SETTLED, 1e-3 * rows);
	if (cost < trial->cost) {
		trial->cost = cost;
		trial->best_noise = trial->noise;
		trial->freedom = freedom;
		memcpy(trial->best, problem->weight, problem->weights * sizeof(double));
	}
	update_variances(trial, share);
	trial->noise = fmax(rows * error / fmax(rows - freedom, 1), NOISE_FLOOR);
}

/* Levenberg-Marquardt needs few steps, so the curriculum has run out when the starts compete. */
static void apply_aids(struct trial *trial)
{
	const struct fit_options *options = trial->options;
	size_t rows = trial->problem.items, count = rows * trial->samples->inputs;
	double progress = (double)(trial->steps + ROUND_STEPS) /
			  MIN(SCREENING_ROUNDS * ROUND_STEPS, options->iterations);

	memcpy(trial->x, trial->samples->x, count * sizeof(double));
	curriculum_perturb(&trial->rng, curriculum_sigma(options->curriculum, progress), trial->x,
			   count);
	if (options->entropy)
		entropy_measure(trial->modes.net, trial->x, MIN(rows, ENTROPY_ROWS),
				trial->entropy);
}

static int run_round(struct trial *trial, struct fit_report *report)
{
	const struct problem *problem = &trial->problem;
	struct optimise_options lm = {
		.iterations = MIN(ROUND_STEPS, trial->options->iterations - trial->steps),
		.damping = trial->damping,
	};
	struct progress progress;
	int ret;

	for (size_t k = 0; k < problem->weights; k++)
		trial->decay[k] = trial->noise / (double)problem->items / trial->variance[k];
	apply_aids(trial);
	ret = optimise(problem, &lm, &progress);
	if (ret)
		return ret;
	trial->damping = fmin(progress.damping, 1);
	trial->steps += lm.iterations;
	weigh(trial);

	report->iterations += progress.iteration;
	report->stopped = watch_stopped(problem->watch);
	watch_stage(problem->watch, "fit, step %d of at most %d", trial->steps,
		    trial->options->iterations);
	return 0;
}

static int run_until(struct trial *trial, int steps, struct fit_report *report)
{
	int ret = 0;

	steps = MIN(steps, trial->options->iterations);
	while (!ret && trial->steps < steps && !trial->settled && !report->stopped)
		ret = run_round(trial, report);
	return ret;
}

static int finish(struct trial *trial, struct net *net, struct fit_report *report)
{
	int ret = run_until(trial, trial->options->iterations, report);

	/* A large table is taken in by degrees, and each larger part needs only a few steps more. */
	while (!ret && !report->stopped && trial->problem.items < trial->samples->rows) {
		trial->problem.items = MIN(ROW_GROWTH * trial->problem.items, trial->samples->rows);
		trial->steps = MAX(trial->options->iterations - GROWTH_ROUNDS * ROUND_STEPS, 0);
		trial->cost = INFINITY;
		trial->settled = false;
		ret = run_until(trial, trial->options->iterations, report);
	}
	if (ret)
		return ret;
	if (isfinite(trial->cost))
		memcpy(trial->modes.amplitude, trial->best, trial->modes.count * sizeof(double));
	else if (!report->stopped)
		return fail(ERANGE, "the fit failed: its evidence is not finite");
	modes_apply(&trial->modes);
	memcpy(net->weight, trial->modes.net->weight, net->weights * sizeof(double));
	report->noise = sqrt(trial->best_noise);
	report->freedom = trial->freedom;
	return 0;
}

int fit_evidence(struct net *net, const struct samples *samples, const struct fit_options *options,
		 struct fit_report *report)
{
	struct samples part = { MIN(samples->rows, SCREENING_ROWS), samples->inputs, samples->x,
				samples->y };
	size_t count, made = 0;
	struct crowd crowd[NET_MAX_WIDTH];
	struct start *start __autofree = screen(net, &part, options, crowd, &count);
	struct trial trial[STARTS], *winner = trial;
	int ret;

	if (!start)
		return -errno;
	do {
		ret = trial_init(&trial[made], net, &start[made], samples, options);
		if (ret)
			break;
		ret = run_until(&trial[made], SCREENING_ROUNDS * ROUND_STEPS, report);
		if (trial[made].cost < winner->cost)
			winner = &trial[made];
	} while (++made < MIN(count, STARTS) && !ret && !report->stopped);
	if (!ret)
		ret = finish(winner, net, report);
	while (made--)
		trial_release(&trial[made]);
	return ret;
}
