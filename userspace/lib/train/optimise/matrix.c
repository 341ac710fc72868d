// SPDX-License-Identifier: GPL-2.0 OR MIT
/* To BLAS and LAPACK, which go by columns, these matrices are lower triangles. */
#include <cblas.h>
#include <lapacke.h>
#include <math.h>

#include "train/optimise/matrix.h"

#define TILE 256
#define SLICE 8192 /* of a product's depth, between two looks at the watch */

static void __attribute__((constructor)) use_one_blas_thread(void)
{
	openblas_set_num_threads(1);
}

static void add_gram(double *a, size_t lda, size_t n, const double *x, size_t ldx, size_t depth,
		     bool transposed, double alpha)
{
	enum CBLAS_TRANSPOSE left = transposed ? CblasTrans : CblasNoTrans;
	enum CBLAS_TRANSPOSE right = transposed ? CblasNoTrans : CblasTrans;
	size_t tiles = howmany(n, TILE), stride = transposed ? ldx : 1;

#pragma omp parallel for schedule(dynamic) if (tiles > 1)
	for (size_t tile = 0; tile < tiles * tiles; tile++) {
		size_t i = tile % tiles * TILE, j = tile / tiles * TILE;
		int rows = (int)MIN(TILE, n - i), columns = (int)MIN(TILE, n - j);

		if (i == j)
			cblas_dsyrk(CblasColMajor, CblasLower, left, rows, (int)depth, alpha,
				    x + i * stride, (int)ldx, 1, a + j * lda + i, (int)lda);
		else if (i > j)
			cblas_dgemm(CblasColMajor, left, right, rows, columns, (int)depth, alpha,
				    x + i * stride, (int)ldx, x + j * stride, (int)ldx, 1,
				    a + j * lda + i, (int)lda);
	}
}

void matrix_add_gram(double *a, size_t n, const double *x, size_t depth, bool by_rows,
		     struct watch *watch)
{
	size_t slice = n > 4 * TILE ? TILE : SLICE;

	for (size_t k = 0; k < depth && !watch_stopped(watch); k += slice)
		add_gram(a, n, n, x + k * (by_rows ? 1 : n), by_rows ? depth : n,
			 MIN(slice, depth - k), by_rows, 1);
}

bool matrix_cholesky(double *a, size_t n, struct watch *watch)
{
	for (size_t j = 0; j < n; j += TILE) {
		size_t width = MIN(TILE, n - j), below = n - j - width;
		double *corner = a + j * n + j, *panel = corner + width;

		if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)width, corner, (int)n))
			return false;
		if (!below)
			break;
		if (watch_stopped(watch))
			return false;
#pragma omp parallel for if (below > TILE)
		for (size_t i = 0; i < below; i += TILE)
			cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit,
				    (int)MIN(TILE, below - i), (int)width, 1, corner, (int)n,
				    panel + i, (int)n);
		add_gram(panel + width * n, n, below, panel, n, width, false, -1);
	}
	return true;
}

void matrix_solve(const double *factor, size_t n, double *b)
{
	cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, (int)n, factor, (int)n,
		    b, 1);
	cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, (int)n, factor, (int)n, b,
		    1);
}

static void divide_columns(const double *factor, size_t n, enum CBLAS_TRANSPOSE how, double *b,
			   size_t columns)
{
	cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, how, CblasNonUnit, (int)columns, (int)n,
		    1, factor, (int)n, b, (int)columns);
}

void matrix_solve_columns(const double *factor, size_t n, double *b, size_t columns)
{
	divide_columns(factor, n, CblasTrans, b, columns);
	divide_columns(factor, n, CblasNoTrans, b, columns);
}

bool matrix_inverse_diagonal(double *factor, size_t n, double *diagonal)
{
	if (LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'L', 'N', (int)n, factor, (int)n))
		return false;
	for (size_t i = 0; i < n; i++)
		diagonal[i] =
			cblas_ddot((int)(n - i), factor + i * n + i, 1, factor + i * n + i, 1);
	return true;
}

void matrix_inverse_forms(const double *factor, size_t n, const double *x, size_t columns,
			  double *form)
{
	double *y __autofree = xmemdup(x, n * columns * sizeof(double));
	int stride = (int)columns;

	divide_columns(factor, n, CblasTrans, y, columns);
	for (size_t i = 0; i < columns; i++)
		form[i] = cblas_ddot((int)n, y + i, stride, y + i, stride);
}

/* LAPACK prints a line for a bad argument, such as a norm that is NaN. */
bool matrix_eigen(double *a, size_t n, double *value)
{
	size_t doubles = 1 + 6 * n + 2 * n * n, integers = 3 + 5 * n;
	double *work __autofree = NEW(double, doubles);
	int *integer __autofree = NEW(int, integers);

	for (size_t i = 0; i < n; i++)
		for (size_t j = i; j < n; j++)
			if (!isfinite(a[i * n + j]))
				return false;
	return !LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', (int)n, a, (int)n, value, work,
				    (int)doubles, integer, (int)integers);
}
