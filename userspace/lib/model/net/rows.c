// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stddef.h>

#include "model/net/rows.h"

#define INLINE static inline __attribute__((always_inline))

INLINE size_t row_start(const struct rows *rows, int r)
{
	return (size_t)(rows->row ? rows->row[r] : r) * rows->width;
}

/* Four partial sums, because a compiler may not split one sum by itself. */
INLINE double dot(const double *a, const double *b, int count)
{
	lanes partial = {};
	double sum;
	int k;

	for (k = 0; k + LANES <= count; k += LANES)
		partial += *(const lanes *)(a + k) * *(const lanes *)(b + k);
	sum = (partial[0] + partial[2]) + (partial[1] + partial[3]);
	for (; k < count; k++)
		sum += a[k] * b[k];
	return sum;
}

INLINE void add_multiple(double *restrict y, const double *restrict x, double factor, int count)
{
	int k;

	for (k = 0; k + LANES <= count; k += LANES)
		*(lanes *)(y + k) += factor * *(const lanes *)(x + k);
	for (; k < count; k++)
		y[k] += factor * x[k];
}

/* Keeps @vectors vectors of sums in registers while the rows go by. */
INLINE void combine_block(const struct rows *rows, const double *w, const double *f, double *y,
			  int vectors)
{
	lanes sum[4];

	for (int v = 0; v < vectors; v++)
		sum[v] = ((lanes *)y)[v];
	for (int r = 0; r < rows->count; r++) {
		const lanes *row = (const lanes *)(w + row_start(rows, r));

		for (int v = 0; v < vectors; v++)
			sum[v] += f[r] * row[v];
	}
	for (int v = 0; v < vectors; v++)
		((lanes *)y)[v] = sum[v];
}

/* Two chains of additions hide half their latency. */
INLINE double combine_column(const struct rows *rows, const double *w, const double *f)
{
	double even = 0, odd = 0;
	int r;

	if (rows->width == 1 && !rows->row)
		return dot(w, f, rows->count);
	for (r = 0; r + 1 < rows->count; r += 2) {
		even += f[r] * w[row_start(rows, r)];
		odd += f[r + 1] * w[row_start(rows, r + 1)];
	}
	if (r < rows->count)
		even += f[r] * w[row_start(rows, r)];
	return even + odd;
}

VECTORIZED void rows_combine(const struct rows *given, const double *w, const double *f, double *y)
{
	const struct rows rows = *given;
	int j = 0;

	for (; j + 4 * LANES <= rows.width; j += 4 * LANES)
		combine_block(&rows, w + j, f, y + j, 4);
	for (; j + 2 * LANES <= rows.width; j += 2 * LANES)
		combine_block(&rows, w + j, f, y + j, 2);
	for (; j + LANES <= rows.width; j += LANES)
		combine_block(&rows, w + j, f, y + j, 1);
	for (; j < rows.width; j++)
		y[j] += combine_column(&rows, w + j, f);
}

VECTORIZED void rows_project(const struct rows *given, const double *w, const double *dy,
			     double *restrict df)
{
	const struct rows rows = *given;

	if (rows.width == 1) {
		for (int r = 0; r < rows.count; r++)
			df[r] = w[row_start(&rows, r)] * dy[0];
		return;
	}
	for (int r = 0; r < rows.count; r++)
		df[r] = dot(w + row_start(&rows, r), dy, rows.width);
}

VECTORIZED void rows_accumulate(const struct rows *given, double *dw, const double *f,
				const double *dy)
{
	const struct rows rows = *given;

	if (rows.width == 1 && !rows.row) {
		add_multiple(dw, f, dy[0], rows.count);
	} else if (rows.width == 1) {
		for (int r = 0; r < rows.count; r++)
			dw[rows.row[r]] += f[r] * dy[0];
	} else {
		for (int r = 0; r < rows.count; r++)
			add_multiple(dw + row_start(&rows, r), dy, f[r], rows.width);
	}
}
