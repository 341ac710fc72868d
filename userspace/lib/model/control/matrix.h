/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Small dense matrices for design. Design runs on the board, and so does without LAPACK. */
#ifndef HRPINN_CONTROL_MATRIX_H
#define HRPINN_CONTROL_MATRIX_H

#include "support/base.h"

/* Owns the entries of matrices, so that a formula can be written as one expression. */
struct arena {
	void **block;
	size_t blocks;
};

void arena_release(struct arena *arena);

#define ARENA(name) struct arena name __attribute__((cleanup(arena_release))) = {}

/* A result lives in the arena of the first operand. */
struct matrix {
	struct arena *arena;
	int rows, columns;
	double *entry; /* by rows */
};

#define AT(m, i, j) ((m).entry[(size_t)(i) * (m).columns + (j)])

#define for_each_entry(m, i, j)            \
	for (int i = 0; i < (m).rows; i++) \
		for (int j = 0; j < (m).columns; j++)

/* A copy of @entries, or zeros for NULL. */
struct matrix matrix_of(struct arena *arena, int rows, int columns, const double *entries);
/* @a, with its results in @arena. */
struct matrix matrix_in(struct arena *arena, struct matrix a);
/* Overwrites @to, which has the same shape. */
void matrix_assign(struct matrix to, struct matrix from);
/* Writes @part into @to, with its first entry at (@row, @column). */
void matrix_place(struct matrix to, int row, int column, struct matrix part);
struct matrix matrix_identity(struct arena *arena, int n);
struct matrix matrix_diagonal(struct arena *arena, int n, const double *diagonal);
struct matrix matrix_transposed(struct matrix a);
/* @a + @weight @b */
struct matrix matrix_sum(struct matrix a, double weight, struct matrix b);
struct matrix matrix_times(struct matrix a, struct matrix b);
/* a^-1 b. A singular @a gives entries that are not finite. */
struct matrix matrix_solution(struct matrix a, struct matrix b);
/* The largest entry's size; NaN if any is. */
double matrix_size(struct matrix a);
/* The spectral radius. @row, if not NULL, gets the row in which the slowest mode is largest. */
double matrix_radius(struct matrix a, int *row);

#endif /* HRPINN_CONTROL_MATRIX_H */
