// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/optimise/matrix.h"
#include "train/optimise/normal.h"

/* The Jacobian is held a block at a time: this many doubles, but no fewer rows or items. */
#define BLOCK_DOUBLES (128 << 10)
#define BLOCK_ROWS 512
#define BLOCK_ITEMS 16
#define MAX_BLOCK_DOUBLES (32 << 20)
#define MAX_SKETCH_DOUBLES (64 << 20)
#define MERGE_WEIGHTS 48 /* with fewer, J'J costs too little for merging rows to pay */
#define MERGE_ROWS 32 /* at most, into one */
#define PARALLEL 0.97 /* the least squared cosine between rows that are merged */
#define SKETCH_STREAM 0x5ce7c4

/* Successive rows of one series that point the same way. */
struct bundle {
	double *first, *sum;
	double first_squares, squares;
	int rows;
};

struct normal {
	const struct problem *problem;
	size_t n, order; /* weights; the side of the matrix that is factorised */
	size_t block_items;
	bool dual, sketched;
	double *block, *r;
	double *g, *c;
	double *gram; /* J'J / N, or in the dual form K K' */
	double *k; /* dual: J / sqrt(N) or its sketch, with column i times scale[i] */
	double *scale;
	bool uniform; /* dual: c is constant, so that one K K' serves for any damping */
	double *factor, *work;
	double curvature;
	struct rng rng;
	double *spaces;
	struct bundle *bundle; /* one for each series, or NULL */
	size_t kept, taken; /* rows that wait in the block for J'J; rows that K has received */
};

struct normal *normal_create(const struct problem *problem, size_t sketch)
{
	size_t n = problem->weights, residuals = problem->items * problem->rows;
	size_t limit = sketch ? MIN(sketch, NORMAL_MAX_ORDER) : NORMAL_MAX_ORDER;
	size_t items = MAX(MAX(BLOCK_DOUBLES / n, BLOCK_ROWS) / problem->rows, BLOCK_ITEMS);
	struct normal *normal = NEW(struct normal, 1);

	items = MIN(items, MAX(1, MAX_BLOCK_DOUBLES / (problem->rows * n)));
	if (n > limit)
		limit = MIN(limit, MAX(MAX_SKETCH_DOUBLES / n, 1));
	normal->problem = problem;
	normal->n = n;
	normal->order = MIN(MIN(n, residuals), limit);
	normal->dual = normal->order < n;
	normal->sketched = normal->dual && normal->order < residuals;
	normal->block_items = MIN(items, problem->items);
	normal->block = NEW(double, normal->block_items * problem->rows * n);
	normal->r = NEW(double, normal->block_items * problem->rows);
	normal->g = NEW(double, n);
	normal->c = NEW(double, n);
	normal->scale = NEW(double, n);
	normal->work = NEW(double, n);
	normal->gram = NEW(double, normal->order * normal->order);
	normal->factor = NEW(double, normal->order * normal->order);
	normal->k = normal->dual ? NEW(double, normal->order *n) : NULL;
	normal->rng = rng_seed(0, SKETCH_STREAM);
	normal->spaces = thread_spaces(problem->scratch);
	if (problem->series && n >= MERGE_WEIGHTS && residuals > 8 * n) {
		normal->bundle = NEW(struct bundle, problem->series);
		for (size_t s = 0; s < problem->series; s++) {
			normal->bundle[s].first = NEW(double, 2 * n);
			normal->bundle[s].sum = normal->bundle[s].first + n;
		}
	}
	return normal;
}

void normal_free(struct normal *normal)
{
	if (!normal)
		return;
	for (size_t s = 0; normal->bundle && s < normal->problem->series; s++)
		free(normal->bundle[s].first);
	free(normal->bundle);
	free(normal->spaces);
	free(normal->block);
	free(normal->r);
	free(normal->g);
	free(normal->c);
	free(normal->scale);
	free(normal->work);
	free(normal->gram);
	free(normal->factor);
	free(normal->k);
	free(normal);
}

static void fill_block(struct normal *normal, size_t first, size_t count)
{
	const struct problem *problem = normal->problem;
	size_t size = problem->rows * normal->n;

#pragma omp parallel if (count * size > 20000)
	{
		double *scratch = thread_space(normal->spaces, problem->scratch);

#pragma omp for schedule(guided)
		for (size_t k = 0; k < count; k++) {
			if (k % 16 == 15 && watch_stopped(problem->watch))
				continue;
			memset(normal->block + k * size, 0, size * sizeof(double));
			problem->residuals(problem->context, first + k,
					   normal->r + k * problem->rows, normal->block + k * size,
					   scratch);
		}
	}
}

/* Passes @factor times the row @j on to K, or to the rows that wait for J'J. */
static void take_row(struct normal *normal, const double *j, double factor)
{
	size_t n = normal->n;

	if (normal->dual) {
		if (normal->sketched && rng_next(&normal->rng) >> 63)
			factor = -factor;
		cblas_daxpy((int)n, factor, j, 1, normal->k + normal->taken++ % normal->order * n,
			    1);
		return;
	}
	for (size_t i = 0; i < n; i++)
		normal->block[normal->kept * n + i] = factor * j[i];
	normal->kept++;
}

static void close_bundle(struct normal *normal, struct bundle *bundle, double share)
{
	if (bundle->rows)
		take_row(normal, bundle->sum,
			 sqrt(share * bundle->squares /
			      cblas_ddot((int)normal->n, bundle->sum, 1, bundle->sum, 1)));
	bundle->rows = 0;
}

/*
 * A signal that is sampled much faster than it moves has rows that are nearly parallel. One row of
 * their direction and their energy does for J'J, whose cost rules the step. The gradient is exact.
 */
static void merge_row(struct normal *normal, struct bundle *bundle, const double *j, double squares,
		      double share)
{
	int n = (int)normal->n;
	double along = bundle->rows ? cblas_ddot(n, bundle->first, 1, j, 1) : 0;

	if (along > 0 && along * along > PARALLEL * bundle->first_squares * squares &&
	    bundle->rows < MERGE_ROWS) {
		cblas_daxpy(n, sqrt(squares), j, 1, bundle->sum, 1);
		bundle->squares += squares;
		bundle->rows++;
		return;
	}
	memcpy(bundle->first, j, n * sizeof(double));
	close_bundle(normal, bundle, share);
	for (int i = 0; i < n; i++)
		bundle->sum[i] = sqrt(squares) * bundle->first[i];
	bundle->first_squares = squares;
	bundle->squares = squares;
	bundle->rows = 1;
}

/* Adds the block's @rows to g and to K or J'J. */
static void absorb_block(struct normal *normal, size_t rows, double share)
{
	size_t n = normal->n, series = normal->problem->series;

	normal->kept = 0;
	for (size_t row = 0; row < rows; row++) {
		const double *j = normal->block + row * n;
		double squares = cblas_ddot((int)n, j, 1, j, 1);

		if (squares == 0)
			continue;
		cblas_daxpy((int)n, share * normal->r[row], j, 1, normal->g, 1);
		normal->curvature += share * squares / (double)n;
		if (normal->bundle)
			merge_row(normal, &normal->bundle[row % series], j, squares, share);
		else
			take_row(normal, j, sqrt(share));
	}
	for (size_t s = 0; normal->bundle && s < series; s++)
		close_bundle(normal, &normal->bundle[s], share);
	matrix_add_gram(normal->gram, n, normal->block, normal->kept, false,
			normal->problem->watch);
}

/* A weight that the gradient presses against its bound stays there, as if it were very stiff. */
static void pin_at_bounds(struct normal *normal)
{
	const struct problem *problem = normal->problem;

	for (size_t i = 0; problem->low && i < normal->n; i++) {
		if (normal->g[i] > 0 ? problem->weight[i] > problem->low[i] :
				       problem->weight[i] < problem->high[i])
			continue;
		normal->g[i] = 0;
		normal->c[i] += 1e12 * normal->curvature;
	}
}

double normal_build(struct normal *normal)
{
	const struct problem *problem = normal->problem;
	double share = 1 / (double)(problem->items * problem->rows), squares = 0, loss;
	size_t n = normal->n;

	memset(normal->g, 0, n * sizeof(double));
	memset(normal->c, 0, n * sizeof(double));
	memset(normal->gram, 0, normal->order * normal->order * sizeof(double));
	if (normal->dual)
		memset(normal->k, 0, normal->order * n * sizeof(double));
	normal->curvature = 0;
	normal->taken = 0;
	for (size_t first = 0; first < problem->items; first += normal->block_items) {
		size_t count = MIN(normal->block_items, problem->items - first);

		fill_block(normal, first, count);
		if (watch_stopped(problem->watch))
			return NAN;
		for (size_t row = 0; row < count * problem->rows; row++)
			squares += normal->r[row] * normal->r[row];
		absorb_block(normal, count * problem->rows, share);
	}
	loss = share * squares + problem_penalty(problem, normal->g, normal->c);
	pin_at_bounds(normal);

	normal->uniform = true;
	for (size_t i = 0; i < n; i++) {
		normal->scale[i] = 1;
		normal->uniform &= normal->c[i] == normal->c[0];
	}
	if (normal->dual && normal->uniform)
		matrix_add_gram(normal->gram, normal->order, normal->k, n, true, problem->watch);
	return loss;
}

const double *normal_gradient(const struct normal *normal)
{
	return normal->g;
}

const double *normal_gram(const struct normal *normal)
{
	return normal->dual ? NULL : normal->gram;
}

double normal_curvature(const struct normal *normal)
{
	return normal->curvature;
}

static void rescale_dual(struct normal *normal, double damping)
{
	size_t n = normal->n, m = normal->order;

	for (size_t i = 0; i < n; i++) {
		double scale = 1 / sqrt(normal->c[i] + damping);

		normal->work[i] = scale / normal->scale[i];
		normal->scale[i] = scale;
	}
	for (size_t row = 0; row < m; row++)
		for (size_t i = 0; i < n; i++)
			normal->k[row * n + i] *= normal->work[i];
	memset(normal->gram, 0, m * m * sizeof(double));
	matrix_add_gram(normal->gram, m, normal->k, n, true, normal->problem->watch);
}

/* What is added to element @i of the Gram matrix's diagonal. */
static double shift(const struct normal *normal, size_t i, double damping)
{
	return normal->dual && !normal->uniform ? 1 : normal->c[i] + damping;
}

static bool factorise(struct normal *normal, double damping)
{
	size_t m = normal->order;

	if (normal->dual && !normal->uniform)
		rescale_dual(normal, damping);
	memcpy(normal->factor, normal->gram, m * m * sizeof(double));
	for (size_t i = 0; i < m; i++)
		normal->factor[i * m + i] += shift(normal, i, damping);
	return matrix_cholesky(normal->factor, m, normal->problem->watch);
}

double normal_solve(struct normal *normal, double damping, double *step)
{
	int n = (int)normal->n, m = (int)normal->order;
	double gain = 0;

	if (!factorise(normal, damping))
		return NAN;
	for (int i = 0; i < n; i++)
		step[i] = -normal->g[i] * normal->scale[i];
	if (normal->dual) {
		/* Woodbury: (s + K'K)^-1 = (1 - K'(s + K K')^-1 K) / s */
		cblas_dgemv(CblasRowMajor, CblasNoTrans, m, n, 1, normal->k, n, step, 1, 0,
			    normal->work, 1);
		matrix_solve(normal->factor, m, normal->work);
		cblas_dgemv(CblasRowMajor, CblasTrans, m, n, -1, normal->k, n, normal->work, 1, 1,
			    step, 1);
		for (int i = 0; i < n; i++)
			step[i] *= normal->scale[i] / shift(normal, i, damping);
	} else {
		matrix_solve(normal->factor, n, step);
	}
	for (int i = 0; i < n; i++)
		gain += step[i] * (damping * step[i] - normal->g[i]);
	return gain;
}

double normal_shares(struct normal *normal, double damping, double *share, double *log_det)
{
	size_t m = normal->order, n = normal->n;
	double freedom = 0, sum = 0;

	if (!factorise(normal, damping))
		return NAN;
	for (size_t i = 0; i < m; i++)
		sum += 2 * log(normal->factor[i * m + i]) - log(shift(normal, i, damping));
	if (log_det)
		*log_det = sum;
	if (normal->dual)
		matrix_inverse_forms(normal->factor, m, normal->k, n, share);
	else if (!matrix_inverse_diagonal(normal->factor, n, share))
		return NAN;
	for (size_t i = 0; i < n; i++) {
		if (!normal->dual)
			share[i] = 1 - shift(normal, i, damping) * share[i];
		freedom += share[i];
	}
	return freedom;
}

double normal_freedom(struct normal *normal, double damping, double *log_det)
{
	return normal_shares(normal, damping, normal->work, log_det);
}
