// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ER-KAN paper's protocol, its section 3.6 and algorithm 1. */
#include <math.h>
#include <string.h>

#include "train/fit/recipe.h"
#include "train/optimise/erkan_aids.h"

#define BATCH 64
#define PATIENCE 500
#define HELD_OUT 0.2

struct paper {
	struct net *net;
	const struct samples *samples; /* the first @rows train, and the rest are held out */
	const struct fit_options *options;
	size_t rows;
	double *x; /* this epoch's inputs */
	double *entropy, *start, *tape;
	struct rng rng;
};

static void residuals(void *context, size_t item, double *r, double *jacobian, double *tape)
{
	const struct paper *paper = context;

	net_forward(paper->net, paper->x + item * paper->net->in, r, tape);
	*r -= paper->samples->y[item];
	if (jacobian)
		net_backward(paper->net, tape, &(double){ 1 }, NULL, jacobian);
}

static double gradient(void *context, size_t item, double *sum, double *tape)
{
	const struct paper *paper = context;
	double r;

	residuals(context, item, &r, NULL, tape);
	net_backward(paper->net, tape, &r, NULL, sum);
	return r * r;
}

static double penalty(void *context, double *half_gradient, double *curvature)
{
	const struct paper *paper = context;

	(void)curvature;
	return 2 * entropy_penalty(paper->net, paper->entropy, paper->options->entropy / 2,
				   half_gradient);
}

/* The samples are in random order, so the first of them are as good a batch as any. */
static void begin(void *context, int epoch)
{
	struct paper *paper = context;
	const struct fit_options *options = paper->options;
	double sigma = curriculum_sigma(options->curriculum, (epoch + 1.0) / options->iterations);
	size_t count = paper->rows * paper->net->in;

	memcpy(paper->x, paper->samples->x, count * sizeof(double));
	curriculum_perturb(&paper->rng, sigma, paper->x, count);
	if (options->entropy)
		entropy_measure(paper->net, paper->x, MIN(paper->rows, BATCH), paper->entropy);
}

static void restore_widths(void *context)
{
	const struct paper *paper = context;

	for (int l = 0; l < paper->net->layers; l++) {
		const struct layer *layer = &paper->net->layer[l];
		size_t count = layer_log_widths(layer),
		       first = layer->extra + layer->extras - count;

		memcpy(paper->net->weight + first, paper->start + first, count * sizeof(double));
	}
}

static double validate(void *context)
{
	const struct paper *paper = context;
	const struct samples *samples = paper->samples;
	double sum = 0, y;

	for (size_t k = paper->rows; k < samples->rows; k++) {
		if (watch_stopped(paper->options->watch))
			return NAN;
		net_forward(paper->net, samples->x + k * samples->inputs, &y, paper->tape);
		sum += (y - samples->y[k]) * (y - samples->y[k]);
	}
	return sum / (double)(samples->rows - paper->rows);
}

int fit_paper(struct net *net, const struct samples *samples, const struct fit_options *options,
	      struct fit_report *report)
{
	size_t rows = samples->rows - lround(HELD_OUT * (double)samples->rows);
	double *x __autofree = xmemdup(samples->x, rows * net->in * sizeof(double));
	double *start __autofree = xmemdup(net->weight, net->weights * sizeof(double));
	double *entropy __autofree = NEW(double, net->weights);
	double *tape __autofree = NEW(double, net_tape_size(net));
	struct paper paper = { net,   samples, options,
			       rows,  x,       entropy,
			       start, tape,    rng_seed(options->seed, STREAM_CURRICULUM) };
	struct problem problem = {
		.context = &paper,
		.weights = net->weights,
		.weight = net->weight,
		.items = rows,
		.rows = 1,
		.scratch = net_tape_size(net),
		.watch = options->watch,
		.residuals = residuals,
		.gradient = gradient,
		.penalty = options->entropy ? penalty : NULL,
		.begin = begin,
		.changed = options->fixed_widths ? restore_widths : NULL,
		.validate = validate,
	};
	struct optimise_options adam = {
		.optimiser = OPTIMISER_ADAM,
		.iterations = options->iterations,
		.patience = PATIENCE,
		.seed = options->seed,
		.rate = PAPER_RATE,
		.final_rate = PAPER_FINAL_RATE,
		.batch = BATCH,
	};
	struct progress progress = {};
	int ret = optimise(&problem, &adam, &progress);

	report->iterations = progress.iteration;
	report->held_out_rmse = sqrt(progress.best_validation);
	report->stopped = progress.stopped;
	return ret;
}
