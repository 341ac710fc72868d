// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/autoregression.h"
#include "train/identify/covariance.h"
#include "train/optimise/matrix.h"

#define MAX_WEIGHTS 400 /* more are summed with random signs into this many */
#define SIGN_STREAM 0x519

struct analysis {
	const struct problem *problem;
	const struct shooting *shooting;
	size_t weights, parameters, channels; /* the first after that summing */
	double *jacobian, *scratch;
	double *r; /* [windows][rows], NaN where there is no measurement */
	double *cancel; /* M: [weights][parameters] */
	struct autoregression *process; /* of each channel */
	double *noise; /* the factorised covariance of what drives them */
	double *past; /* [channels][AUTOREGRESSION_MAX_ORDER][parameters], each a ring */
	size_t filtered[DATA_MAX_CHANNELS];
};

/* Sets window @k's errors and a->jacobian[rows][weights + parameters], and gives its rows. */
static size_t linearise(struct analysis *a, size_t k)
{
	const struct simulator *simulator = a->shooting->simulator;
	const struct window *window = &a->shooting->window[k];
	const double *measured = window_measured(simulator, window, window->skip);
	size_t rows = window_rows(simulator, window), n = simulator->unknowns;
	double *r = a->r + k * a->problem->rows, sum[MAX_WEIGHTS];

	memset(a->jacobian, 0, a->problem->rows * n * sizeof(double));
	a->problem->residuals(a->problem->context, k, r, a->jacobian, a->scratch);
	for (size_t row = 0; row < a->problem->rows; row++)
		r[row] = row < rows && !isnan(measured[row]) ? r[row] : NAN;
	for (size_t row = 0; a->weights < simulator->weights && row < rows; row++) {
		const double *from = a->jacobian + row * n;
		double *to = a->jacobian + row * (a->weights + a->parameters);
		struct rng rng = rng_seed(0, SIGN_STREAM);

		memset(sum, 0, sizeof(sum));
		for (size_t i = 0; i < simulator->weights; i++)
			sum[i % MAX_WEIGHTS] += rng_next(&rng) >> 63 ? from[i] : -from[i];
		memmove(to + a->weights, from + simulator->weights, a->parameters * sizeof(double));
		memcpy(to, sum, sizeof(sum));
	}
	return rows;
}

/* M = (Jw'Jw + Lambda)^-1 Jw'Jp */
static bool find_cancellation(struct analysis *a, const double *gram, double lambda)
{
	size_t w = a->weights, p = a->parameters;
	double *factor __autofree = NEW(double, w *w + 1);

	for (size_t i = 0; i < w; i++) {
		memcpy(factor + i * w, gram + i * (w + p), w * sizeof(double));
		factor[i * w + i] += lambda + 1e-11 * factor[i * w + i];
		memcpy(a->cancel + i * p, gram + i * (w + p) + w, p * sizeof(double));
	}
	if (!w)
		return true;
	if (!matrix_cholesky(factor, w, NULL))
		return false;
	matrix_solve_columns(factor, w, a->cancel, p);
	return true;
}

/* Turns a->r into the noises that drive the errors, and gives the errors' variance. */
static double model_errors(struct analysis *a)
{
	size_t n = a->channels, samples = a->problem->items * a->problem->rows / n;
	double *e __autofree = NEW(double, samples), *unit __autofree = NEW(double, samples *n);
	double squares = 0;

	for (size_t c = 0; c < n; c++) {
		size_t count = 0;

		for (size_t t = 0; t < samples; t++)
			if (!isnan(a->r[t * n + c]))
				e[count++] = a->r[t * n + c];
		squares += cblas_ddot((int)count, e, 1, e, 1);
		autoregression_fit(&a->process[c], e, count);
		autoregression_whiten(&a->process[c], e, count);
		for (size_t t = 0, k = 0; t < samples; t++)
			if (!isnan(a->r[t * n + c]))
				unit[t * n + c] = e[k++] / sqrt((double)count);
	}
	matrix_add_gram(a->noise, n, unit, samples, false, NULL);
	for (size_t c = 0; c < n; c++)
		a->noise[c * n + c] = a->noise[c * n + c] * (1 + 1e-9) + 1e-200;
	return matrix_cholesky(a->noise, n, NULL) ? squares / (double)a->shooting->measurements :
						    NAN;
}

/* With e = L noise, G'e is (L'G)' noise; and L' is the autoregression, run backwards in time. */
static void filter_row(struct analysis *a, size_t c, double *g)
{
	const struct autoregression *process = &a->process[c];
	double *ring = a->past + c * AUTOREGRESSION_MAX_ORDER * a->parameters;
	size_t p = a->parameters, now = a->filtered[c]++;

	for (size_t k = 1; k <= MIN((size_t)process->order, now); k++) {
		const double *later = ring + (now - k) % AUTOREGRESSION_MAX_ORDER * p;

		for (size_t i = 0; i < p; i++)
			g[i] += process->a[k] * later[i];
	}
	memcpy(ring + now % AUTOREGRESSION_MAX_ORDER * p, g, p * sizeof(double));
}

static void add_window(struct analysis *a, size_t k, size_t rows, struct covariance *covariance)
{
	size_t w = a->weights, p = a->parameters, n = a->channels;
	double *g __autofree = NEW(double, rows *p + 1);

	for (size_t row = 0; row < rows; row++)
		memcpy(g + row * p, a->jacobian + row * (w + p) + w, p * sizeof(double));
	if (w)
		cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)rows, (int)p, (int)w,
			    -1, a->jacobian, (int)(w + p), a->cancel, (int)p, 1, g, (int)p);
	matrix_add_gram(covariance->information, p, g, rows, false, NULL);
	for (size_t row = rows; row--;)
		if (!isnan(a->r[k * a->problem->rows + row]))
			filter_row(a, row % n, g + row * p);
	/* Each sample's rows times the noises' factor, which is an upper triangle. */
	for (size_t row = 0; row < rows; row++) {
		size_t c = row % n;

		for (size_t i = 0; i < p; i++) {
			g[row * p + i] *= a->noise[c * n + c];
			for (size_t d = c + 1; d < n; d++)
				g[row * p + i] += a->noise[c * n + d] * g[(row + d - c) * p + i];
		}
	}
	matrix_add_gram(covariance->scatter, p, g, rows, false, NULL);
}

static bool analyse(struct analysis *a, struct covariance *covariance)
{
	size_t width = a->weights + a->parameters, windows = a->shooting->windows, rows = 0;
	double *gram __autofree = NEW(double, width *width), lambda;
	struct watch *watch = a->problem->watch;
	size_t p = a->parameters;

	for (size_t k = 0; k < windows && !watch_stopped(watch); k++) {
		rows = linearise(a, k);
		if (a->weights)
			matrix_add_gram(gram, width, a->jacobian, rows, false, watch);
	}
	covariance->variance = model_errors(a);
	lambda = fmax(covariance->variance, 1e-20) * a->shooting->redundancy / WEIGHT_VARIANCE;
	if (watch_stopped(watch) || isnan(covariance->variance) ||
	    !find_cancellation(a, gram, lambda))
		return false;
	for (size_t k = windows; k-- && !watch_stopped(watch);)
		add_window(a, k, k + 1 == windows ? rows : linearise(a, k), covariance);
	matrix_add_gram(covariance->prior, p, a->cancel, a->weights, false, NULL);
	covariance->prior_variance = lambda * WEIGHT_VARIANCE;
	for (size_t i = 0; i < p; i++) {
		covariance->alone[i] = gram[(a->weights + i) * (width + 1)];
		for (size_t j = i; j < p; j++) {
			covariance->prior[i * p + j] *= lambda;
			covariance->information[i * p + j] += covariance->prior[i * p + j];
			covariance->information[j * p + i] = covariance->information[i * p + j];
			covariance->scatter[j * p + i] = covariance->scatter[i * p + j];
			covariance->prior[j * p + i] = covariance->prior[i * p + j];
		}
	}
	return !watch_stopped(watch);
}

bool covariance_measure(struct covariance *covariance, struct stage *stage)
{
	struct shooting *shooting = stage_windows(stage);
	const struct simulator *simulator = shooting->simulator;
	const struct problem *problem = stage_problem(stage);
	size_t p = simulator->parameters, n = simulator->channels;
	struct analysis a = {
		.problem = problem,
		.shooting = shooting,
		.weights = MIN(simulator->weights, MAX_WEIGHTS),
		.parameters = p,
		.channels = n,
		.jacobian = NEW(double, problem->rows * simulator->unknowns),
		.scratch = NEW(double, problem->scratch),
		.r = NEW(double, problem->items * problem->rows),
		.cancel = NEW(double, MAX_WEIGHTS *p),
		.process = NEW(struct autoregression, n),
		.noise = NEW(double, n *n),
		.past = NEW(double, n *AUTOREGRESSION_MAX_ORDER *p),
	};
	size_t starts = shooting->estimate ? shooting->windows * simulator->states : 0;
	bool measured;

	*covariance = (struct covariance){
		.count = p,
		.information = NEW(double, p *p),
		.scatter = NEW(double, p *p),
		.prior = NEW(double, p *p),
		.alone = NEW(double, p),
		.errors = (double)shooting->measurements,
		.starts = (double)starts,
	};
	/* The starts' prior only steadies the search. It is no knowledge of them. */
	memset(shooting->precision, 0, sizeof(shooting->precision));
	stage_prepare(stage);
	measured = analyse(&a, covariance);
	free(a.jacobian);
	free(a.scratch);
	free(a.r);
	free(a.cancel);
	free(a.process);
	free(a.noise);
	free(a.past);
	return measured;
}

void covariance_release(struct covariance *covariance)
{
	free(covariance->information);
	free(covariance->scatter);
	free(covariance->prior);
	free(covariance->alone);
}
