/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Least-squares fits of a patch's polynomial, on fixed points of the cell [-1/2, 1/2]^inputs. */
#ifndef HRPINN_COMPILE_POLYNOMIAL_H
#define HRPINN_COMPILE_POLYNOMIAL_H

#define POLYNOMIAL_MAX_INPUTS 4
#define POLYNOMIAL_MAX_TERMS 70
#define POLYNOMIAL_MAX_POINTS 228

/* Terms are ordered as a patch stores them: by the first input's power, then the second's. */
struct polynomial_basis {
	int inputs, terms, points;
	unsigned char power[POLYNOMIAL_MAX_TERMS][POLYNOMIAL_MAX_INPUTS];
	double place[POLYNOMIAL_MAX_POINTS][POLYNOMIAL_MAX_INPUTS];
	double value[POLYNOMIAL_MAX_TERMS][POLYNOMIAL_MAX_POINTS]; /* orthonormal over the points */
	double monomials[POLYNOMIAL_MAX_TERMS][POLYNOMIAL_MAX_TERMS]; /* of each of those */
};

/* For 2 to 4 inputs. The caller frees it. */
struct polynomial_basis *polynomial_basis_create(int inputs);
/* Sets @c to the coefficients for the values @y at the points, and @y to the residuals. */
void polynomial_fit(const struct polynomial_basis *basis, double *y, double *c);
/* Sets @monomial to each term at @place. */
void polynomial_terms(const struct polynomial_basis *basis, const double *place, double *monomial);

#endif /* HRPINN_COMPILE_POLYNOMIAL_H */
