// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/control/riccati.h"

#define DOUBLINGS 40 /* the recursion after 2^40 steps */
#define SETTLED 1e-11
#define CANCELLED 1e-9 /* a sum this much smaller than its terms is rounding error */
#define ONE_TOLERANCE 1e-14

static void set_gain(struct riccati *result, struct matrix x, struct matrix b, struct matrix r)
{
	struct matrix bx = matrix_times(matrix_transposed(matrix_in(x.arena, b)), x);
	struct matrix s = matrix_sum(matrix_times(bx, b), 1, r);

	matrix_assign(result->weight, s);
	matrix_assign(result->gain, matrix_solution(s, bx));
}

/* Entry by entry, since states come in any units. */
static bool settled(struct matrix before, struct matrix after)
{
	double floor = SETTLED * SETTLED * matrix_size(after);

	for_each_entry(after, i, j)
		if (!(fabs(AT(after, i, j) - AT(before, i, j)) <=
		      SETTLED * fabs(AT(after, i, j)) + floor))
			return false;
	return true;
}

/* With W = I + GX: G += F W^-1 G F', X += F' X W^-1 F and F = F W^-1 F. */
static void double_horizon(struct matrix f, struct matrix g, struct matrix x)
{
	struct matrix w = matrix_sum(matrix_identity(f.arena, f.rows), 1, matrix_times(g, x));
	struct matrix wf = matrix_solution(w, f), wg = matrix_solution(w, g);
	struct matrix ft = matrix_transposed(f);

	matrix_assign(g, matrix_sum(g, 1, matrix_times(matrix_times(f, wg), ft)));
	matrix_assign(x, matrix_sum(x, 1, matrix_times(matrix_times(ft, x), wf)));
	matrix_assign(f, matrix_times(f, wf));
}

/*
 * The structure-preserving doubling algorithm, from F = A, G = B R^-1 B' and X = Q. It is the
 * gain that has to settle, since the covariance of a position that nothing measures grows for ever.
 */
struct riccati riccati_solve(struct matrix a, struct matrix b, struct matrix q, struct matrix r)
{
	struct arena *arena = a.arena;
	int n = a.rows, m = b.columns;
	struct riccati result = { .weight = matrix_of(arena, m, m, NULL),
				  .gain = matrix_of(arena, m, n, NULL) };
	struct matrix f = matrix_of(arena, n, n, a.entry), x = matrix_of(arena, n, n, q.entry);
	struct matrix g = matrix_times(b, matrix_solution(r, matrix_transposed(b)));
	bool done = false;

	set_gain(&result, x, b, r);
	for (int k = 0; k < DOUBLINGS && !done; k++) {
		ARENA(pass);
		struct matrix before = matrix_of(&pass, m, n, result.gain.entry);

		double_horizon(matrix_in(&pass, f), matrix_in(&pass, g), matrix_in(&pass, x));
		set_gain(&result, matrix_in(&pass, x), b, r);
		/* A weight may need a step for each state to reach an input. */
		done = 1L << k >= n && settled(before, result.gain);
	}

	f = matrix_sum(a, -1, matrix_times(b, matrix_times(result.gain, a)));
	result.radius = matrix_radius(f, &result.slowest);
	if (fabs(result.radius - 1) < UNIT_TOLERANCE)
		result.radius = 1;
	return result;
}

/* A subspace, as rows in echelon form: each is 1 at its pivot and 0 at the pivots before it. */
struct span {
	struct matrix basis;
	int *pivot, rank;
};

/*
 * Takes the span's part out of @v. Entries are judged against @size, the sums of the sizes of
 * their terms, so that the rank does not depend on the states' units.
 */
static void reduce(const struct span *span, double *v, double *size)
{
	int n = span->basis.columns;

	for (int k = 0; k < span->rank; k++) {
		int p = span->pivot[k];
		double factor = fabs(v[p]) > CANCELLED * size[p] ? v[p] : 0;

		for (int i = 0; i < n; i++) {
			v[i] -= factor * AT(span->basis, k, i);
			size[i] += fabs(factor * AT(span->basis, k, i));
		}
		v[p] = 0;
	}
	for (int i = 0; i < n; i++)
		if (!(fabs(v[i]) > CANCELLED * size[i]))
			v[i] = 0;
}

static void extend(struct span *span, double *v, double *size)
{
	int n = span->basis.columns, pivot = 0;

	reduce(span, v, size);
	for (int i = 0; i < n; i++)
		if (fabs(v[i]) > fabs(v[pivot]))
			pivot = i;
	if (v[pivot] == 0)
		return;
	for (int i = 0; i < n; i++)
		AT(span->basis, span->rank, i) = v[i] / v[pivot];
	span->pivot[span->rank++] = pivot;
}

/* (A - I) x spans what A x does, and a short step does not hide it behind x. */
static void change_of(struct matrix a, const double *x, double *v, double *size)
{
	for (int i = 0; i < a.rows; i++) {
		v[i] = 0;
		size[i] = 0;
		for (int j = 0; j < a.columns; j++) {
			double entry = AT(a, i, j) - (i == j);

			if (i == j && fabs(entry) < ONE_TOLERANCE)
				continue;
			v[i] += entry * x[j];
			size[i] += fabs(entry * x[j]);
		}
	}
}

/* The spectral radius of what @a does outside the span, and the state that shows it most. */
static double radius_outside(const struct span *span, struct matrix a, int *state)
{
	int n = a.rows, rest = 0, row = 0;
	struct matrix work = matrix_of(a.arena, 3, n, NULL), quotient;
	double *unit = work.entry, *v = unit + n, *size = v + n;
	int *outside __autofree = NEW(int, n);

	for (int k = 0; k < span->rank; k++)
		unit[span->pivot[k]] = 1;
	for (int i = 0; i < n; i++) {
		if (unit[i] == 0)
			outside[rest++] = i;
		unit[i] = 0;
	}
	quotient = matrix_identity(a.arena, rest);
	for (int j = 0; j < rest; j++) {
		unit[outside[j]] = 1;
		change_of(a, unit, v, size);
		unit[outside[j]] = 0;
		reduce(span, v, size);
		for (int i = 0; i < rest; i++)
			AT(quotient, i, j) += v[outside[i]];
	}
	v[0] = matrix_radius(quotient, &row);
	*state = outside[row];
	return v[0];
}

/* The reachable subspace is the smallest that holds every B and that every A maps into itself. */
int unreachable_state(const struct matrix *a, const struct matrix *b, int count)
{
	int n = a->rows, state = -1;
	int *pivot __autofree = NEW(int, n + 1);
	double *v __autofree = NEW(double, 2 * (size_t)n + 1), *size = v + n;
	struct span span = { matrix_of(a->arena, n, n, NULL), pivot, 0 };

	for (int p = 0; p < count; p++) {
		for (int j = 0; j < b[p].columns && span.rank < n; j++) {
			for (int i = 0; i < n; i++) {
				v[i] = AT(b[p], i, j);
				size[i] = fabs(v[i]);
			}
			extend(&span, v, size);
		}
	}
	for (int k = 0; k < span.rank; k++) {
		for (int p = 0; p < count && span.rank < n; p++) {
			change_of(a[p], &AT(span.basis, k, 0), v, size);
			extend(&span, v, size);
		}
	}
	if (span.rank == n || radius_outside(&span, *a, &state) < 1 - UNIT_TOLERANCE)
		return -1;
	return state;
}
