/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Symmetric matrices, of which the elements a[i * n + j] with j >= i are used. The work is cut
 * into fixed tiles for BLAS on one thread each, because its own threads change the rounding.
 */
#ifndef HRPINN_TRAIN_MATRIX_H
#define HRPINN_TRAIN_MATRIX_H

#include "train/optimise/watch.h"

/* Adds X'X for @x[depth][n] or, if @by_rows, X X' for @x[n][depth]. */
void matrix_add_gram(double *a, size_t n, const double *x, size_t depth, bool by_rows,
		     struct watch *watch);
/* Replaces @a by its Cholesky factor; false if it is not positive definite, or on a stop. */
bool matrix_cholesky(double *a, size_t n, struct watch *watch);
/* Replaces @b by A^-1 b. */
void matrix_solve(const double *factor, size_t n, double *b);
/* The same for each column of @b[n][columns]. */
void matrix_solve_columns(const double *factor, size_t n, double *b, size_t columns);
/* The diagonal of A^-1. Destroys @factor; false if that is singular. */
bool matrix_inverse_diagonal(double *factor, size_t n, double *diagonal);
/* Sets @form[i] to x' A^-1 x for each column x of @x[n][columns]. */
void matrix_inverse_forms(const double *factor, size_t n, const double *x, size_t columns,
			  double *form);
/* Replaces the rows of @a by its eigenvectors, by rising @value; false if they are not found. */
bool matrix_eigen(double *a, size_t n, double *value);

#endif /* HRPINN_TRAIN_MATRIX_H */
