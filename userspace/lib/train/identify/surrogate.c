// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/surrogate.h"
#include "train/optimise/evidence.h"
#include "train/optimise/matrix.h"

#define MAX_DEGREE 9
#define FIRST_VARIANCE 10.0
#define DEGREE_FALL 0.5 /* of the first variances, from one degree to the next */
#define MIN_VARIANCE 1e-10
#define PRUNING 3.0 /* a term stays if its square is about this many times its variance */
#define ROUNDS 20
#define RIDGE 1e-10
#define MIN_LOSS 1e-14

static void add_line(struct surrogate *s, const struct plant_network *line, size_t most_terms)
{
	size_t begin = s->terms, parent = begin, planned = 1;
	int in = line->features;

	if (most_terms)
		*APPEND(s->term, s->terms) = (struct monomial){ .factor = line->first_feature };
	for (int degree = 1; degree <= MAX_DEGREE; degree++) {
		planned = planned * (in + degree) / degree;
		if (planned > most_terms)
			break;
		for (size_t end = s->terms; parent < end; parent++)
			for (int i = s->term[parent].factor; i < line->first_feature + in; i++)
				*APPEND(s->term, s->terms) =
					(struct monomial){ (int)parent, i, degree };
	}
	for (int j = 0; j < line->residuals; j++) {
		s->output[line->first_residual + j] =
			(struct polynomial){ begin, s->terms - begin, s->weights };
		s->weights += s->terms - begin;
	}
}

struct surrogate *surrogate_create(const struct plant *plant, size_t budget)
{
	struct surrogate *surrogate = NEW(struct surrogate, 1);

	surrogate->in = plant->features;
	surrogate->out = plant->residuals;
	for (int k = 0; plant->residuals && k < plant->networks; k++)
		add_line(surrogate, &plant->network[k], budget / plant->residuals);
	surrogate->weight = NEW(double, surrogate->weights + 1);
	surrogate->variance = NEW(double, surrogate->weights + 1);
	return surrogate;
}

void surrogate_free(struct surrogate *surrogate)
{
	if (!surrogate)
		return;
	free(surrogate->term);
	free(surrogate->weight);
	free(surrogate->variance);
	free(surrogate->precision);
	free(surrogate);
}

/* A tape holds the terms, their adjoints and the inputs. */
size_t surrogate_tape_size(const struct surrogate *surrogate)
{
	return 2 * surrogate->terms + surrogate->in;
}

void surrogate_forward(const struct surrogate *surrogate, const double *x, double *y, double *tape)
{
	memcpy(tape + 2 * surrogate->terms, x, surrogate->in * sizeof(*x));
	for (size_t k = 0; k < surrogate->terms; k++) {
		const struct monomial *term = &surrogate->term[k];

		tape[k] = term->degree ? tape[term->parent] * x[term->factor] : 1;
	}
	for (int j = 0; j < surrogate->out; j++) {
		const struct polynomial *p = &surrogate->output[j];

		y[j] = cblas_ddot((int)p->terms, surrogate->weight + p->first_weight, 1,
				  tape + p->first_term, 1);
	}
}

void surrogate_backward(const struct surrogate *surrogate, double *tape, const double *dy,
			double *dx, double *dweight)
{
	double *adjoint = tape + surrogate->terms, *x = adjoint + surrogate->terms;

	memset(adjoint, 0, surrogate->terms * sizeof(*adjoint));
	for (int j = 0; j < surrogate->out; j++) {
		const struct polynomial *p = &surrogate->output[j];

		cblas_daxpy((int)p->terms, dy[j], surrogate->weight + p->first_weight, 1,
			    adjoint + p->first_term, 1);
		if (dweight)
			cblas_daxpy((int)p->terms, dy[j], tape + p->first_term, 1,
				    dweight + p->first_weight, 1);
	}
	if (!dx)
		return;
	memset(dx, 0, surrogate->in * sizeof(*dx));
	for (size_t k = surrogate->terms; k--;) {
		const struct monomial *term = &surrogate->term[k];

		if (!term->degree)
			continue;
		adjoint[term->parent] += adjoint[k] * x[term->factor];
		dx[term->factor] += adjoint[k] * tape[term->parent];
	}
}

/* Solves for the most probable @step under @noise, the loss per independent residual. */
static bool solve(struct surrogate *surrogate, const struct quadratic_loss *model, double noise,
		  double *step)
{
	size_t n = model->unknowns;
	double *a = surrogate->precision;

	for (size_t i = 0; i < n * n; i++)
		a[i] = model->gram[i] / noise;
	for (size_t i = 0; i < n; i++) {
		double prior = i < surrogate->weights ? 1 / surrogate->variance[i] : 1;

		a[i * n + i] = a[i * n + i] * (1 + RIDGE) + prior;
		step[i] = -model->gradient[i] / noise;
		if (i < surrogate->weights)
			step[i] -= prior * surrogate->weight[i];
	}
	if (!matrix_cholesky(a, n, NULL))
		return false;
	matrix_solve(a, n, step);
	return true;
}

static double predicted_loss(const struct quadratic_loss *model, const double *step)
{
	int n = (int)model->unknowns;
	double *pull __autofree = xmemdup(model->gradient, n * sizeof(double));

	cblas_dsymv(CblasRowMajor, CblasUpper, n, 1, model->gram, n, step, 1, 2, pull, 1);
	return fmax(model->loss + cblas_ddot(n, step, 1, pull, 1), MIN_LOSS);
}

static void reset_prior(struct surrogate *surrogate, const struct quadratic_loss *model)
{
	for (int j = 0; j < surrogate->out; j++) {
		const struct polynomial *p = &surrogate->output[j];

		for (size_t k = 0; k < p->terms; k++)
			surrogate->variance[p->first_weight + k] =
				FIRST_VARIANCE *
				pow(DEGREE_FALL, surrogate->term[p->first_term + k].degree);
		surrogate->sensitivity[j] = model->gram[p->first_weight * (model->unknowns + 1)];
	}
}

void surrogate_update_prior(struct surrogate *surrogate, const struct quadratic_loss *model,
			    double *decay)
{
	size_t n = model->unknowns;
	double *step __autofree = NEW(double, 2 * n + n * n);
	double *posterior = step + n, *copy = posterior + n, *prior = surrogate->variance;
	double noise = fmax(model->loss, MIN_LOSS) / model->samples;

	free(surrogate->precision);
	surrogate->precision = NEW(double, n *n);
	surrogate->unknowns = n;
	reset_prior(surrogate, model);
	for (int round = 0; solve(surrogate, model, noise, step) && round < ROUNDS; round++) {
		memcpy(copy, surrogate->precision, n * n * sizeof(double));
		if (!matrix_inverse_diagonal(copy, n, posterior))
			break;
		/* The first rounds only settle the noise. */
		for (size_t i = 0; round >= 2 && i < surrogate->weights; i++) {
			struct prior_group own = {};

			prior_group_add(&own, surrogate->weight[i] + step[i],
					1 - posterior[i] / prior[i]);
			prior[i] =
				fmax(prior_group_variance(&own, 0, 1e-6) / PRUNING, MIN_VARIANCE);
		}
		noise = predicted_loss(model, step) / model->samples;
	}
	for (size_t i = 0; i < surrogate->weights; i++)
		decay[i] = noise / prior[i];
}

double surrogate_variance(const struct surrogate *surrogate, const double *tape, int j)
{
	const struct polynomial *p = &surrogate->output[j];
	double *term __autofree = NEW(double, surrogate->unknowns), variance;

	memcpy(term + p->first_weight, tape + p->first_term, p->terms * sizeof(*tape));
	matrix_inverse_forms(surrogate->precision, surrogate->unknowns, term, 1, &variance);
	return variance;
}
