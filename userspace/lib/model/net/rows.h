/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Products with a matrix of weights, whose sums have one order on every machine. */
#ifndef HRPINN_ROWS_H
#define HRPINN_ROWS_H

/* Compiles a function a second time for AVX2. Clang cannot call such clones from other files. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

#define LANES 4

typedef double __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias)) lanes;
/* Lives on tapes, which are arrays of doubles. */
typedef int __attribute__((may_alias)) row_index;

/* @count rows of a matrix w with @width columns: those listed in @row, or else the first ones. */
struct rows {
	int count, width;
	const row_index *row;
};

/* y[j] += sum over r of f[r] w[r][j] */
void rows_combine(const struct rows *rows, const double *w, const double *f, double *y);
/* df[r] = sum over j of w[r][j] dy[j] */
void rows_project(const struct rows *rows, const double *w, const double *dy, double *df);
/* dw[r][j] += f[r] dy[j] */
void rows_accumulate(const struct rows *rows, double *dw, const double *f, const double *dy);

#endif /* HRPINN_ROWS_H */
