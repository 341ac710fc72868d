// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/covariance.h"
#include "train/identify/uncertainty.h"
#include "train/optimise/matrix.h"

#define NULL_EIGENVALUE 1e-11 /* of the information, scaled to a diagonal of ones */
#define INVOLVED 1e-6 /* a parameter's squared share in the directions that the data do not see */
#define CORRELATED 0.998
#define ABSORBED 0.5 /* the share of its variance that only the network's prior limits */
#define UNCANCELLED 2e-4 /* or the share of its effect's square that the network cannot cancel */

/* Whole symmetric matrices, but for @scale, by which the information was brought to unit size. */
struct decomposition {
	size_t count;
	double *scale, *inverse;
	double *blind; /* the projector onto the null space, in those scaled units */
};

static bool decompose(struct decomposition *d, const double *information)
{
	size_t p = d->count;
	double *vector __autofree = NEW(double, p *(p + 1)), *value = vector + p * p;

	for (size_t i = 0; i < p; i++)
		d->scale[i] = information[i * p + i] > 0 ? 1 / sqrt(information[i * p + i]) : 1;
	for (size_t i = 0; i < p * p; i++)
		vector[i] = information[i] * d->scale[i / p] * d->scale[i % p];
	if (!matrix_eigen(vector, p, value))
		return false;
	for (size_t k = 0; k < p; k++) {
		bool seen = value[k] > NULL_EIGENVALUE;

		cblas_dger(CblasRowMajor, (int)p, (int)p, seen ? 1 / value[k] : 1, vector + k * p,
			   1, vector + k * p, 1, seen ? d->inverse : d->blind, (int)p);
	}
	for (size_t i = 0; i < p * p; i++)
		d->inverse[i] *= d->scale[i / p] * d->scale[i % p];
	return true;
}

/* Replaces @x by H^+ x H^+, and gives the trace of H^+ x. */
static double sandwich(const struct decomposition *d, double *x)
{
	int p = (int)d->count;
	double *half __autofree = NEW(double, d->count * d->count), trace = 0;

	cblas_dsymm(CblasRowMajor, CblasLeft, CblasUpper, p, p, 1, d->inverse, p, x, p, 0, half, p);
	cblas_dsymm(CblasRowMajor, CblasRight, CblasUpper, p, p, 1, d->inverse, p, half, p, 0, x,
		    p);
	for (int i = 0; i < p; i++)
		trace += half[i * p + i];
	return trace;
}

/*
 * A fit takes part of the errors away, the more so if they are slow, and what is left makes them
 * look both smaller and faster. @taken is that part, as a number of independent errors.
 */
static double small_sample_factor(const struct covariance *c, double taken)
{
	double starts = c->starts *
			(c->starts < 4 * (double)c->count ? taken / (double)c->count : 1);

	return pow(1 - fmin((taken + starts) / c->errors, 0.7), -2);
}

static void join(struct uncertainty *u, size_t count, size_t a, size_t b, enum tie tie)
{
	int from = MAX(u[a].group, u[b].group), to = MIN(u[a].group, u[b].group);

	for (size_t i = 0; i < count; i++) {
		if (u[i].group != from && u[i].group != to)
			continue;
		u[i].group = to;
		u[i].tie = tie;
	}
}

/* Whether the one unseen direction of @group changes each of its members by the same factor. */
static bool scales_together(const struct decomposition *d, const struct uncertainty *u,
			    const double *x, int group)
{
	const double *row = d->blind + group * d->count;
	double first = row[group] * d->scale[group] / x[group], rank = 0;

	for (size_t i = 0; i < d->count; i++) {
		if (u[i].group != group)
			continue;
		rank += d->blind[i * (d->count + 1)];
		if (!(fabs(row[i] * d->scale[i] / x[i] / first - 1) < 0.01))
			return false;
	}
	return rank < 1.5;
}

static void find_ties(struct uncertainty *u, const struct decomposition *d, const double *variance,
		      const double *x)
{
	size_t p = d->count;

	for (size_t i = 0; i < p; i++) {
		for (size_t j = i + 1; j < p; j++) {
			bool blind = isinf(u[i].standard_error);

			if (blind != !!isinf(u[j].standard_error) || u[i].absorbed || u[j].absorbed)
				continue;
			if (blind && fabs(d->blind[i * p + j]) > INVOLVED)
				join(u, p, i, j, TIE_COMBINATION);
			if (!blind &&
			    fabs(variance[i * p + j]) > CORRELATED * sqrt(variance[i * (p + 1)] *
									  variance[j * (p + 1)]))
				join(u, p, i, j, TIE_CORRELATED);
		}
	}
	for (size_t i = 0; i < p; i++)
		if (u[i].tie == TIE_COMBINATION && scales_together(d, u, x, u[i].group))
			u[i].tie = TIE_RATIOS;
}

static void assess(struct uncertainty *u, struct covariance *c, const struct decomposition *d,
		   const struct plant *plant, const double *unit)
{
	size_t p = c->count, k = 0;
	double *x __autofree = NEW(double, p), taken = sandwich(d, c->scatter);
	double factor = small_sample_factor(c, c->variance ? taken / c->variance : 0);

	sandwich(d, c->prior);
	for (size_t i = 0; i < p * p; i++)
		c->scatter[i] = factor * c->scatter[i] + c->prior_variance * c->prior[i];
	for (int i = 0; i < plant->parameters; i++) {
		const struct plant_parameter *parameter = &plant->parameter[i];
		size_t diagonal = k * (p + 1);
		double error;

		if (!parameter->trainable)
			continue;
		error = d->blind[diagonal] > INVOLVED ? INFINITY :
							sqrt(fmax(c->scatter[diagonal], 0));
		x[k] = parameter->value / unit[k];
		u[k] = (struct uncertainty){
			.standard_error = error * unit[k],
			.undetermined = error > fmax(fabs(x[k]), 1),
			.at_bound = parameter->value <= parameter->low ||
				    parameter->value >= parameter->high,
			.absorbed = isfinite(error) &&
				    (c->prior[diagonal] > ABSORBED * d->inverse[diagonal] ||
				     c->information[diagonal] < UNCANCELLED * c->alone[k]),
			.group = (int)k,
		};
		k++;
	}
	find_ties(u, d, c->scatter, x);
}

struct uncertainty *uncertainty_measure(struct stage *stage, const struct plant *plant,
					const double *unit)
{
	size_t p = stage_windows(stage)->simulator->parameters;
	double *space __autofree = NEW(double, p * (2 * p + 1));
	struct decomposition d = { p, space, space + p, space + p * (p + 1) };
	struct uncertainty *u = NULL;
	struct covariance covariance;

	if (covariance_measure(&covariance, stage) && decompose(&d, covariance.information)) {
		u = NEW(struct uncertainty, p);
		assess(u, &covariance, &d, plant, unit);
	}
	covariance_release(&covariance);
	return u;
}
