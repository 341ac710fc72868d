// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/code.h"
#include "model/compile/polynomial.h"

#define DEGREE HRPINN_PATCH_DEGREE

/*
 * Korobov lattices of about three points for each term, by the number of inputs: point p is
 * p (1, a, a^2, a^3) modulo their number. Each point has a line of its own along every axis.
 */
static const struct {
	int points, a;
} lattices[POLYNOMIAL_MAX_INPUTS + 1] = { [2] = { 34, 21 }, { 112, 25 }, { 212, 35 } };

/* The lattice, crowded towards the faces as Chebyshev points are, and then the corners. */
static void place_points(struct polynomial_basis *basis)
{
	int count = lattices[basis->inputs].points;

	basis->points = count + (1 << basis->inputs);
	for (int p = 0; p < basis->points; p++) {
		for (int i = 0, line = p; i < basis->inputs; i++) {
			double t = (line + 0.5) * 2 / count - 1;

			if (p >= count)
				t = (p - count) >> i & 1 ? 1 : -1;
			basis->place[p][i] = t * (3 - t * t) / 4;
			line = line * lattices[basis->inputs].a % count;
		}
	}
}

static void list_terms(struct polynomial_basis *basis)
{
	int combinations = 1;

	for (int i = 0; i < basis->inputs; i++)
		combinations *= DEGREE + 1;
	for (int n = 0; n < combinations; n++) {
		unsigned char power[POLYNOMIAL_MAX_INPUTS] = { 0 };
		int degree = 0;

		for (int i = basis->inputs, rest = n; i--; rest /= DEGREE + 1)
			degree += power[i] = rest % (DEGREE + 1);
		if (degree <= DEGREE)
			memcpy(basis->power[basis->terms++], power, sizeof(power));
	}
}

/* @count is even. */
static double dot(const double *a, const double *b, int count)
{
	double even = 0, odd = 0;

	for (int p = 0; p < count; p += 2) {
		even += a[p] * b[p];
		odd += a[p + 1] * b[p + 1];
	}
	return even + odd;
}

static void add_scaled(double *to, double scale, const double *from, int count)
{
	for (int k = 0; k < count; k++)
		to[k] += scale * from[k];
}

/* Takes from @y its shares of the first @terms functions, and adds @sign times those to @c. */
static void project(const struct polynomial_basis *basis, int terms, double *y, double sign,
		    double *c)
{
	for (int term = 0; term < terms; term++) {
		double share = dot(y, basis->value[term], basis->points);

		add_scaled(y, -share, basis->value[term], basis->points);
		add_scaled(c, sign * share, basis->monomials[term], term + 1);
	}
}

void polynomial_terms(const struct polynomial_basis *basis, const double *place, double *monomial)
{
	double power[POLYNOMIAL_MAX_INPUTS][DEGREE + 1];

	for (int i = 0; i < basis->inputs; i++)
		for (int k = 0; k <= DEGREE; k++)
			power[i][k] = k ? power[i][k - 1] * place[i] : 1;
	for (int term = 0; term < basis->terms; term++) {
		monomial[term] = 1;
		for (int i = 0; i < basis->inputs; i++)
			monomial[term] *= power[i][basis->power[term][i]];
	}
}

/* By the modified Gram-Schmidt process. */
struct polynomial_basis *polynomial_basis_create(int inputs)
{
	struct polynomial_basis *basis = NEW(struct polynomial_basis, 1);
	double monomial[POLYNOMIAL_MAX_TERMS];

	basis->inputs = inputs;
	place_points(basis);
	list_terms(basis);
	for (int p = 0; p < basis->points; p++) {
		polynomial_terms(basis, basis->place[p], monomial);
		for (int term = 0; term < basis->terms; term++)
			basis->value[term][p] = monomial[term];
	}
	for (int term = 0; term < basis->terms; term++) {
		double *value = basis->value[term], *monomials = basis->monomials[term], norm;

		monomials[term] = 1;
		project(basis, term, value, -1, monomials);
		norm = sqrt(dot(value, value, basis->points));
		add_scaled(value, 1 / norm - 1, value, basis->points);
		add_scaled(monomials, 1 / norm - 1, monomials, term + 1);
	}
	return basis;
}

void polynomial_fit(const struct polynomial_basis *basis, double *y, double *c)
{
	memset(c, 0, basis->terms * sizeof(*c));
	project(basis, basis->terms, y, 1, c);
}
