// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/surrogate.h"
#include "train/optimise/matrix.h"

#define MAX_DEGREE 9
#define FIRST_VARIANCE 10.0
#define DEGREE_FALL 0.5 /* of the first variances, from one degree to the next */
#define MIN_VARIANCE 1e-10
#define THRIFT 3.0 /* a term stays if its square is a few times its variance */
#define ROUNDS 20
#define RIDGE 1e-10
#define MIN_LOSS 1e-14

struct guide *guide_create(int in, int out, size_t budget)
{
	struct guide *guide = NEW(struct guide, 1);
	size_t terms = 0, first = 0, planned = 1;

	if (budget >= (size_t)out)
		*APPEND(guide->term, terms) = (struct guide_term){};
	for (int degree = 1; degree <= MAX_DEGREE; degree++) {
		size_t end = terms;

		planned = planned * (in + degree) / degree;
		if (planned * out > budget)
			break;
		for (; first < end; first++)
			for (int i = guide->term[first].factor; i < in; i++)
				*APPEND(guide->term, terms) =
					(struct guide_term){ (int)first, i, degree };
	}
	guide->in = in;
	guide->out = out;
	guide->terms = (int)terms;
	guide->weight = NEW(double, terms *out + 1);
	guide->variance = NEW(double, terms *out + 1);
	guide->sensitivity = NEW(double, out + 1);
	return guide;
}

void guide_free(struct guide *guide)
{
	if (!guide)
		return;
	free(guide->term);
	free(guide->weight);
	free(guide->variance);
	free(guide->precision);
	free(guide->sensitivity);
	free(guide);
}

/* A tape holds the terms, their adjoints and the inputs. */
size_t guide_tape_size(const struct guide *guide)
{
	return 2 * (size_t)guide->terms + guide->in;
}

void guide_forward(const struct guide *guide, const double *x, double *y, double *tape)
{
	size_t n = guide->terms;

	memcpy(tape + 2 * n, x, guide->in * sizeof(*x));
	for (size_t k = 0; k < n; k++)
		tape[k] = k ? tape[guide->term[k].parent] * x[guide->term[k].factor] : 1;
	for (int j = 0; j < guide->out; j++)
		y[j] = cblas_ddot((int)n, guide->weight + j * n, 1, tape, 1);
}

void guide_backward(const struct guide *guide, double *tape, const double *dy, double *dx,
		    double *dweight)
{
	size_t n = guide->terms;
	double *adjoint = tape + n, *x = adjoint + n;

	memset(adjoint, 0, n * sizeof(*adjoint));
	for (int j = 0; j < guide->out; j++) {
		cblas_daxpy((int)n, dy[j], guide->weight + j * n, 1, adjoint, 1);
		if (dweight)
			cblas_daxpy((int)n, dy[j], tape, 1, dweight + j * n, 1);
	}
	if (!dx)
		return;
	memset(dx, 0, guide->in * sizeof(*dx));
	for (int k = guide->terms - 1; k > 0; k--) {
		const struct guide_term *term = &guide->term[k];

		adjoint[term->parent] += adjoint[k] * x[term->factor];
		dx[term->factor] += adjoint[k] * tape[term->parent];
	}
}

/* Solves for the most probable @step under @noise, the loss per independent residual. */
static bool solve(struct guide *guide, const struct guide_evidence *evidence, double noise,
		  double *step)
{
	size_t n = evidence->unknowns, weights = (size_t)guide->terms * guide->out;
	double *a = guide->precision;

	for (size_t i = 0; i < n * n; i++)
		a[i] = evidence->gram[i] / noise;
	for (size_t i = 0; i < n; i++) {
		double prior = i < weights ? 1 / guide->variance[i] : 1;

		a[i * n + i] = a[i * n + i] * (1 + RIDGE) + prior;
		step[i] = -evidence->gradient[i] / noise;
		if (i < weights)
			step[i] -= prior * guide->weight[i];
	}
	if (!matrix_cholesky(a, n))
		return false;
	matrix_solve(a, n, step);
	return true;
}

static double predicted_loss(const struct guide_evidence *evidence, const double *step)
{
	int n = (int)evidence->unknowns;
	double *pull __autofree = xmemdup(evidence->gradient, n * sizeof(double));

	cblas_dsymv(CblasRowMajor, CblasUpper, n, 1, evidence->gram, n, step, 1, 2, pull, 1);
	return fmax(evidence->loss + cblas_ddot(n, step, 1, pull, 1), MIN_LOSS);
}

void guide_weigh(struct guide *guide, const struct guide_evidence *evidence, double *decay)
{
	size_t n = evidence->unknowns, weights = (size_t)guide->terms * guide->out;
	double *step __autofree = NEW(double, 2 * n + n * n);
	double *doubt = step + n, *copy = doubt + n;
	double noise = fmax(evidence->loss, MIN_LOSS) / evidence->samples;

	free(guide->precision);
	guide->precision = NEW(double, n *n);
	guide->unknowns = n;
	for (size_t i = 0; i < weights; i++)
		guide->variance[i] = FIRST_VARIANCE *
				     pow(DEGREE_FALL, guide->term[i % guide->terms].degree);
	for (int j = 0; j < guide->out; j++)
		guide->sensitivity[j] = evidence->gram[(size_t)j * guide->terms * (n + 1)];

	/* MacKay's updates: a weight's square over the share of it that the data determine. */
	for (int round = 0; solve(guide, evidence, noise, step) && round < ROUNDS; round++) {
		memcpy(copy, guide->precision, n * n * sizeof(double));
		matrix_inverse_diagonal(copy, n, doubt);
		for (size_t i = 0; round >= 2 && i < weights; i++) {
			double w = guide->weight[i] + step[i];
			double share = fmax(1 - doubt[i] / guide->variance[i], 1e-6);

			guide->variance[i] = fmax(w * w / (THRIFT * share), MIN_VARIANCE);
		}
		noise = predicted_loss(evidence, step) / evidence->samples;
	}
	for (size_t i = 0; i < weights; i++)
		decay[i] = noise / guide->variance[i];
}

double guide_doubt(const struct guide *guide, const double *tape, int j)
{
	double *term __autofree = NEW(double, guide->unknowns), doubt;

	memcpy(term + (size_t)j * guide->terms, tape, guide->terms * sizeof(*tape));
	matrix_inverse_forms(guide->precision, guide->unknowns, term, 1, &doubt);
	return doubt;
}
