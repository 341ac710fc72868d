// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Fits a polynomial to a network in each cell of a grid, by least squares on
 * far more points than it has terms. A cell keeps its patch only if that is
 * within the tolerance at all of them.
 */
#include <math.h>

#include "model/compile/plane.h"

#define TERMS HRPINN_PATCH_TERMS
#define TOLERANCE 2.5e-5 /* relative to the larger of the output and its floor */
#define REACH 1.15
/* A Fibonacci lattice gives each point a line of its own along both axes. */
#define LATTICE 34
#define LATTICE_STRIDE 21
#define POINTS (LATTICE + 4)
#define TRIALS 64 /* cells that are tried to judge a grid */
#define GOOD_SHARE 0.96 /* of cells with a patch */
#define GOOD_GRIDS 3 /* the last of so many is taken, unless a coarser one lacks no patch */
#define LEAST_SHARE 0.5

struct fitter {
	const struct probes *probes;
	struct hrpinn *layers;
	int outputs;
	struct axis axis[2];
	double place[POINTS][2];
	double basis[TERMS][POINTS]; /* orthonormal over the points */
	double monomials[TERMS][TERMS]; /* of each basis function */
	float *y;
};

/* The corners, and a lattice that crowds towards the edges as Chebyshev points do. */
static void place_points(struct fitter *fitter)
{
	for (int p = 0; p < POINTS; p++) {
		for (int i = 0; i < 2; i++) {
			double t = ((i ? p * LATTICE_STRIDE : p) % LATTICE + 0.5) * 2 / LATTICE - 1;

			if (p >= LATTICE)
				t = (p - LATTICE) >> i & 1 ? 1 : -1;
			fitter->place[p][i] = t * (3 - t * t) / 4;
		}
	}
}

static double dot(const double *a, const double *b)
{
	double even = 0, odd = 0;

	for (int p = 0; p < POINTS; p += 2) {
		even += a[p] * b[p];
		odd += a[p + 1] * b[p + 1];
	}
	return even + odd;
}

static void add_scaled(double *to, double scale, const double *from, int count)
{
	for (int k = 0; k < count; k++)
		to[k] += scale * from[k];
}

/* Gram and Schmidt's process, on the monomial u^@i v^@j. */
static void add_basis(struct fitter *fitter, int term, int i, int j)
{
	double *basis = fitter->basis[term], *monomials = fitter->monomials[term], norm;

	for (int p = 0; p < POINTS; p++) {
		basis[p] = 1;
		for (int k = 0; k < i + j; k++)
			basis[p] *= fitter->place[p][k >= i];
	}
	monomials[term] = 1;
	for (int earlier = 0; earlier < term; earlier++) {
		double share = dot(basis, fitter->basis[earlier]);

		add_scaled(basis, -share, fitter->basis[earlier], POINTS);
		add_scaled(monomials, -share, fitter->monomials[earlier], TERMS);
	}
	norm = sqrt(dot(basis, basis));
	add_scaled(basis, 1 / norm - 1, basis, POINTS);
	add_scaled(monomials, 1 / norm - 1, monomials, TERMS);
}

static bool fit_output(const struct fitter *fitter, int j, struct hrpinn_patch *patch)
{
	double rest[POINTS], c[TERMS] = { 0 }, least = INFINITY;

	for (int p = 0; p < POINTS; p++) {
		rest[p] = fitter->y[p * fitter->outputs + j];
		least = MIN(least, fabs(rest[p]));
	}
	for (int term = 0; term < TERMS; term++) {
		double share = dot(rest, fitter->basis[term]);

		add_scaled(rest, -share, fitter->basis[term], POINTS);
		add_scaled(c, share, fitter->monomials[term], TERMS);
	}
	least = TOLERANCE * MAX(least, probes_floor(fitter->probes, j));
	for (int p = 0; p < POINTS; p++)
		if (!(fabs(rest[p]) <= least))
			return false;
	for (int term = 0; term < TERMS; term++)
		patch->c[term] = float_word(c[term]);
	return true;
}

static bool fit_cell(const struct fitter *fitter, int cell, struct hrpinn_patch *patch)
{
	int place[2] = { cell / fitter->axis->count, cell % fitter->axis->count };
	float x[POINTS][2];

	for (int i = 0; i < 2; i++) {
		double middle = axis_position(&fitter->axis[i], place[i] + 0.5);
		double width = 1.0 / fitter->axis[i].scale;

		for (int p = 0; p < POINTS; p++)
			x[p][i] = (float)(middle + width * fitter->place[p][i]);
	}
	code_evaluate(fitter->layers, x[0], POINTS, fitter->y);
	for (int j = 0; j < fitter->outputs; j++) {
		if (!fit_output(fitter, j, &patch[j])) {
			patch->missing = 1;
			return false;
		}
	}
	return true;
}

static double trial_share(const struct fitter *fitter)
{
	struct hrpinn_patch *patch __autofree = NEW(struct hrpinn_patch, fitter->outputs);
	int cells = fitter->axis->count, fitted = 0;
	struct rng rng = rng_seed(3, cells);

	for (int trial = 0; trial < TRIALS; trial++)
		fitted += fit_cell(fitter,
				   (int)(rng_next(&rng) % cells * cells) + trial * cells / TRIALS,
				   patch);
	return (double)fitted / TRIALS;
}

/* Coarse cells keep a rollout within the cache, and compile sooner. */
static bool choose_grid(struct fitter *fitter, const struct subject *subject, size_t budget,
			struct hrpinn_op *op)
{
	double room = (double)budget / (double)(fitter->outputs * sizeof(struct hrpinn_patch));
	int most = (int)fmin(sqrt(room), HRPINN_MAX_CELLS / 2.0), good = 0;

	for (int cells = MIN(8, most); cells; cells = MIN(cells + cells / 4, most)) {
		double share;

		plane_grid(subject, REACH, cells, fitter->axis, op);
		share = trial_share(fitter);
		good += share >= GOOD_SHARE;
		if (share == 1 || good == GOOD_GRIDS || cells == most)
			return share >= LEAST_SHARE;
	}
	return false;
}

bool patches_build(const struct subject *subject, const struct probes *probes,
		   const struct code *layers, size_t budget, struct node *node)
{
	float *y __autofree = NEW(float, (size_t)POINTS * layers->results);
	struct fitter fitter = { probes, code_open(layers), layers->results, .y = y };
	struct hrpinn_patch *patch = NULL;

	if (!fitter.layers)
		return false;
	place_points(&fitter);
	for (int i = 0, term = 0; i <= HRPINN_PATCH_DEGREE; i++)
		for (int j = 0; i + j <= HRPINN_PATCH_DEGREE; j++)
			add_basis(&fitter, term++, i, j);

	*node = (struct node){ .op.code = HRPINN_OP_PATCHES };
	if (choose_grid(&fitter, subject, budget, &node->op)) {
		size_t cells = (size_t)node->op.count * node->op.count;

		patch = NEW(struct hrpinn_patch, cells * fitter.outputs);
		for (size_t cell = 0; cell < cells; cell++)
			fit_cell(&fitter, (int)cell, patch + cell * fitter.outputs);
		node->op.size = cells * fitter.outputs * sizeof(*patch);
		node->data = patch;
	}
	hrpinn_close(fitter.layers);
	return patch;
}
