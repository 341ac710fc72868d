// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/control/matrix.h"

#define SQUARINGS 60

void arena_release(struct arena *arena)
{
	while (arena->blocks)
		free(arena->block[--arena->blocks]);
	free(arena->block);
	arena->block = NULL;
}

struct matrix matrix_of(struct arena *arena, int rows, int columns, const double *entries)
{
	size_t count = (size_t)rows * columns;
	struct matrix a = { arena, rows, columns, NEW(double, count + 1) };

	*APPEND(arena->block, arena->blocks) = a.entry;
	if (entries)
		memcpy(a.entry, entries, count * sizeof(*entries));
	return a;
}

struct matrix matrix_in(struct arena *arena, struct matrix a)
{
	a.arena = arena;
	return a;
}

static struct matrix copy_of(struct matrix a)
{
	return matrix_of(a.arena, a.rows, a.columns, a.entry);
}

void matrix_place(struct matrix to, int row, int column, struct matrix part)
{
	for_each_entry(part, i, j)
		AT(to, row + i, column + j) = AT(part, i, j);
}

void matrix_assign(struct matrix to, struct matrix from)
{
	matrix_place(to, 0, 0, from);
}

struct matrix matrix_diagonal(struct arena *arena, int n, const double *diagonal)
{
	struct matrix d = matrix_of(arena, n, n, NULL);

	for (int i = 0; i < n; i++)
		AT(d, i, i) = diagonal ? diagonal[i] : 1;
	return d;
}

struct matrix matrix_identity(struct arena *arena, int n)
{
	return matrix_diagonal(arena, n, NULL);
}

struct matrix matrix_transposed(struct matrix a)
{
	struct matrix t = matrix_of(a.arena, a.columns, a.rows, NULL);

	for_each_entry(a, i, j)
		AT(t, j, i) = AT(a, i, j);
	return t;
}

struct matrix matrix_sum(struct matrix a, double weight, struct matrix b)
{
	struct matrix c = copy_of(a);

	for_each_entry(c, i, j)
		AT(c, i, j) += weight * AT(b, i, j);
	return c;
}

struct matrix matrix_times(struct matrix a, struct matrix b)
{
	struct matrix c = matrix_of(a.arena, a.rows, b.columns, NULL);

	for_each_entry(a, i, k)
		for (int j = 0; j < b.columns; j++)
			AT(c, i, j) += AT(a, i, k) * AT(b, k, j);
	return c;
}

double matrix_size(struct matrix a)
{
	double size = 0;

	for_each_entry(a, i, j)
		if (fabs(AT(a, i, j)) > size || isnan(AT(a, i, j)))
			size = fabs(AT(a, i, j));
	return size;
}

static void swap_rows(struct matrix a, int i, int k)
{
	for (int j = 0; j < a.columns; j++) {
		double kept = AT(a, i, j);

		AT(a, i, j) = AT(a, k, j);
		AT(a, k, j) = kept;
	}
}

/* Gauss-Jordan elimination with partial pivoting. */
struct matrix matrix_solution(struct matrix a, struct matrix b)
{
	b = copy_of(matrix_in(a.arena, b));
	a = copy_of(a);
	for (int k = 0; k < a.rows; k++) {
		int pivot = k;

		for (int i = k + 1; i < a.rows; i++)
			if (fabs(AT(a, i, k)) > fabs(AT(a, pivot, k)))
				pivot = i;
		swap_rows(a, k, pivot);
		swap_rows(b, k, pivot);
		for (int i = 0; i < a.rows; i++) {
			double factor = AT(a, i, k) / AT(a, k, k);

			if (i == k || factor == 0)
				continue;
			for (int j = k; j < a.columns; j++)
				AT(a, i, j) -= factor * AT(a, k, j);
			for (int j = 0; j < b.columns; j++)
				AT(b, i, j) -= factor * AT(b, k, j);
		}
	}
	for_each_entry(b, i, j)
		AT(b, i, j) /= AT(a, i, i);
	return b;
}

/* Gelfand's formula: the limit of |a^k|^(1/k), by squaring. */
double matrix_radius(struct matrix a, int *row)
{
	double logarithm = 0;

	a = copy_of(a);
	for (int k = 0; k < SQUARINGS; k++) {
		double size = matrix_size(a);
		ARENA(pass);

		if (size == 0)
			return 0;
		logarithm += ldexp(log(size), -k);
		for_each_entry(a, i, j) {
			if (row && fabs(AT(a, i, j)) == size)
				*row = i;
			AT(a, i, j) /= size;
		}
		matrix_assign(a, matrix_times(matrix_in(&pass, a), a));
	}
	return exp(logarithm);
}
