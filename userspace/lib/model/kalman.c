// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The steady-state Kalman gain. It runs on the board, and so does without LAPACK. */
#include <math.h>

#include "model/linear.h"

#define DOUBLINGS 40 /* the filter's state after 2^40 steps */
#define SETTLED 1e-11
#define UNIT_TOLERANCE 1e-9

#define for_each_entry(m, i, j)            \
	for (int i = 0; i < (m).rows; i++) \
		for (int j = 0; j < (m).columns; j++)

static struct matrix product(struct matrix a, struct matrix b)
{
	struct matrix c = { a.rows, b.columns, {} };

	for_each_entry(c, i, j)
		for (int k = 0; k < a.columns; k++)
			c.at[i][j] += a.at[i][k] * b.at[k][j];
	return c;
}

/* @a + @weight @b */
static struct matrix sum(struct matrix a, double weight, struct matrix b)
{
	for_each_entry(a, i, j)
		a.at[i][j] += weight * b.at[i][j];
	return a;
}

static struct matrix transposed(struct matrix a)
{
	struct matrix t = { a.columns, a.rows, {} };

	for_each_entry(a, i, j)
		t.at[j][i] = a.at[i][j];
	return t;
}

/* The squares of @deviation on a diagonal; the identity for NULL. */
static struct matrix variances(int n, const double *deviation)
{
	struct matrix d = { n, n, {} };

	for (int i = 0; i < n; i++)
		d.at[i][i] = deviation ? deviation[i] * deviation[i] : 1;
	return d;
}

/* The largest entry's size; NaN if any is. */
static double size_of(struct matrix a)
{
	double size = 0;

	for_each_entry(a, i, j)
		if (fabs(a.at[i][j]) > size || isnan(a.at[i][j]))
			size = fabs(a.at[i][j]);
	return size;
}

static void swap_rows(struct matrix *a, int i, int k)
{
	for (int j = 0; j < a->columns; j++) {
		double kept = a->at[i][j];

		a->at[i][j] = a->at[k][j];
		a->at[k][j] = kept;
	}
}

/* a^-1 b, by Gauss-Jordan elimination. A singular @a gives entries that are not finite. */
static struct matrix solution(struct matrix a, struct matrix b)
{
	for (int k = 0; k < a.rows; k++) {
		int pivot = k;

		for (int i = k + 1; i < a.rows; i++)
			if (fabs(a.at[i][k]) > fabs(a.at[pivot][k]))
				pivot = i;
		swap_rows(&a, k, pivot);
		swap_rows(&b, k, pivot);
		for (int i = 0; i < a.rows; i++) {
			double factor = i == k ? 0 : a.at[i][k] / a.at[k][k];

			for (int j = k; j < a.columns; j++)
				a.at[i][j] -= factor * a.at[k][j];
			for (int j = 0; j < b.columns; j++)
				b.at[i][j] -= factor * b.at[k][j];
		}
	}
	for_each_entry(b, i, j)
		b.at[i][j] /= a.at[i][i];
	return b;
}

/* The limit of |a^k|^(1/k), by squaring. */
static double spectral_radius(struct matrix a)
{
	double logarithm = 0;

	for (int k = 0; k < 60; k++) {
		double size = size_of(a);

		if (size == 0)
			return 0;
		logarithm += ldexp(log(size), -k);
		for_each_entry(a, i, j)
			a.at[i][j] /= size;
		a = product(a, a);
	}
	return exp(logarithm);
}

/* K = P C' (C P C' + R)^-1 */
static void gain_for(struct matrix p, struct matrix c, struct matrix r, struct kalman *kalman)
{
	struct matrix cp = product(c, p), s = sum(r, 1, product(cp, transposed(c)));

	kalman->gain = transposed(solution(s, cp));
	for (int j = 0; j < s.rows; j++)
		kalman->spread[j] = sqrt(s.at[j][j]);
}

/* Entry by entry, since states come in any units. */
static bool settled(struct matrix before, struct matrix after)
{
	for_each_entry(after, i, j)
		if (!(fabs(after.at[i][j] - before.at[i][j]) <=
		      SETTLED * fabs(after.at[i][j]) + SETTLED * SETTLED * size_of(after)))
			return false;
	return true;
}

/*
 * P = A P (I + G P)^-1 A' + Q with G = C' R^-1 C, by the doubling algorithm: each pass
 * takes the covariance twice as many steps on. It is the gain that has to settle, since
 * the covariance of a position that nothing measures grows for ever.
 */
int kalman_gain(const struct linear *linear, const double *process, const double *noise,
		struct kalman *kalman)
{
	const struct matrix c = linear->c, r = variances(c.rows, noise);
	const struct matrix identity = variances(c.columns, NULL);
	struct matrix f = transposed(linear->a), g = product(transposed(c), solution(r, c));
	struct matrix p = variances(c.columns, process), before;
	bool done = false;

	gain_for(p, c, r, kalman);
	for (int pass = 0; pass < DOUBLINGS && !done; pass++) {
		struct matrix w = sum(identity, 1, product(g, p)), wf = solution(w, f);

		g = sum(g, 1, product(product(f, solution(w, g)), transposed(f)));
		p = sum(p, 1, product(product(transposed(f), p), wf));
		f = product(f, wf);
		before = kalman->gain;
		gain_for(p, c, r, kalman);
		/* A disturbance may need a step for each state to reach a measurement. */
		done = 1L << pass >= c.columns && settled(before, kalman->gain);
	}

	kalman->decay =
		spectral_radius(product(linear->a, sum(identity, -1, product(kalman->gain, c))));
	if (!(kalman->decay <= 1 + UNIT_TOLERANCE))
		return fail(
			EDOM,
			"no gain keeps the error bounded here: an unstable motion is not measured, or has no process noise");
	if (kalman->decay > 1 - UNIT_TOLERANCE)
		kalman->decay = 1;
	return 0;
}
