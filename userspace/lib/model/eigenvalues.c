// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Balancing, reduction to Hessenberg form, and the complex QR algorithm with Wilkinson's shift. */
#include <float.h>
#include <math.h>

#include "support/base.h"
#include "model/eigenvalues.h"

#define MAX_BALANCING_ROUNDS 100
#define MAX_ITERATIONS 300 /* for one eigenvalue */

#define A(i, j) (a[(size_t)(i) * n + (j)])

static double size_of(double complex z)
{
	return fabs(creal(z)) + fabs(cimag(z));
}

/* Scales row and column @i to a like size. If either is empty, a(i, i) is an eigenvalue already. */
static bool balance(double complex *a, int n, int i)
{
	double row = 0, column = 0, factor;

	for (int j = 0; j < n; j++) {
		row += j != i ? size_of(A(i, j)) : 0;
		column += j != i ? size_of(A(j, i)) : 0;
	}
	if (row <= 4 * column && column <= 4 * row)
		return false;
	factor = row > 0 && column > 0 ? sqrt(row) / sqrt(column) : 0;
	for (int j = 0; j < n; j++) {
		if (j == i)
			continue;
		A(i, j) = factor > 0 ? A(i, j) / factor : 0;
		A(j, i) *= factor;
	}
	return true;
}

/* The similarity, in rows and columns @i and @i + 1 of the leading block, that takes (x, y) to (r, 0). */
static void rotate(double complex *a, int n, int block, int i, double complex x, double complex y)
{
	double r;

	if (y == 0)
		return;
	r = hypot(cabs(x), cabs(y));
	x /= r;
	y /= r;
	for (int j = 0; j < block; j++) {
		double complex upper = A(i, j), lower = A(i + 1, j);

		A(i, j) = conj(x) * upper + conj(y) * lower;
		A(i + 1, j) = x * lower - y * upper;
	}
	for (int j = 0; j < block; j++) {
		double complex left = A(j, i), right = A(j, i + 1);

		A(j, i) = left * x + right * y;
		A(j, i + 1) = right * conj(x) - left * conj(y);
	}
}

static void clear_below(double complex *a, int n, int block, int i, int j)
{
	rotate(a, n, block, i, A(i, j), A(i + 1, j));
	A(i + 1, j) = 0;
}

/* The eigenvalue of the two by two block that ends at (k, k) which is nearer to that entry. */
static double complex shift(const double complex *a, int n, int k)
{
	double complex half = (A(k - 1, k - 1) - A(k, k)) / 2;
	double complex root = csqrt(half * half + A(k, k - 1) * A(k - 1, k));

	return A(k, k) + (size_of(half + root) < size_of(half - root) ? half + root : half - root);
}

static bool deflate(double complex *a, int n, int last, double negligible)
{
	for (int iteration = 1; iteration <= MAX_ITERATIONS; iteration++) {
		double complex centre;
		int first = last;

		while (first && size_of(A(first, first - 1)) > negligible)
			first--;
		if (first == last)
			return true;
		if (first)
			A(first, first - 1) = 0;
		/* An odd shift now and then breaks a cycle. */
		centre = shift(a, n, last) + (iteration % 10 ? 0 : size_of(A(last, last - 1)));
		rotate(a, n, last + 1, first, A(first, first) - centre, A(first + 1, first));
		for (int i = first + 1; i < last; i++)
			clear_below(a, n, last + 1, i, i - 1);
	}
	return false;
}

bool eigenvalues(const double *matrix, int n, double complex *value)
{
	double complex *a __autofree = NEW(double complex, (size_t)n *n);
	bool changed = true;
	double size = 0;

	for (int k = 0; k < n * n; k++) {
		if (!isfinite(matrix[k]))
			return false;
		a[k] = matrix[k];
	}
	for (int round = 0; changed && round < MAX_BALANCING_ROUNDS; round++) {
		changed = false;
		for (int i = 0; i < n; i++)
			changed |= balance(a, n, i);
	}
	for (int k = 0; k < n * n; k++)
		size = fmax(size, size_of(a[k]));
	for (int j = 0; j < n - 2; j++)
		for (int i = n - 2; i > j; i--)
			clear_below(a, n, n, i, j);
	for (int last = n - 1; last >= 0; last--) {
		if (!deflate(a, n, last, DBL_EPSILON * size))
			return false;
		value[last] = A(last, last);
	}
	return true;
}
