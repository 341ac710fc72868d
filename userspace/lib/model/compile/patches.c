// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Fits a polynomial to a network in each cell of a grid, by least squares on three times as many
 * points as it has terms. Between those points the error is up to 2.5 times theirs, provided that
 * no feature of the network hides there. So a bound on the network's steepness decides how dense
 * a second set of points must be, and a cell keeps its patch only if it passes at those too.
 */
#include <math.h>

#include "model/compile/plane.h"
#include "model/compile/polynomial.h"
#include "model/compile/steepness.h"

#define AXES POLYNOMIAL_MAX_INPUTS
#define TOLERANCE 2.5e-5 /* relative to the larger of the output and its floor */
#define REACH 1.15 /* of a plane, as a multiple of the trained box */
#define BOX_REACH 1.05 /* with more inputs, where a margin costs more */
#define HELD_REACH 1.001
#define LEAST_CELLS 64
#define TRIALS 64 /* cells that are tried to judge a grid */
#define GOOD_SHARE 0.96 /* of cells with a patch */
#define GOOD_GRIDS 3 /* the last of so many is taken, unless a coarser one lacks no patch */
#define LEAST_SHARE 0.5
#define SAMPLES_IN_FEATURE 1.5
#define MOST_SAMPLES 4096 /* of one cell */
#define SAMPLES_PER_BOUND 600 /* cost about as much as one bound on the steepness */

struct fitter {
	const struct subject *subject;
	struct hrpinn *layers;
	struct polynomial_basis *basis;
	struct steepness *steepness;
	int inputs, outputs;
	double floor[NET_MAX_WIDTH];
	int cells[AXES];
	double low[AXES], width[AXES]; /* of the grid, and of a cell */
	float *x, *y; /* room for MOST_SAMPLES points */
	double *c; /* [outputs][terms]: the last fit */
	uint32_t *table;
};

/* The cells from @first up to @end along each axis. */
struct block {
	int first[AXES], end[AXES];
};

static size_t record_words(const struct fitter *fitter)
{
	return (size_t)fitter->outputs * (1 + fitter->basis->terms);
}

static size_t block_cells(const struct fitter *fitter, const struct block *block)
{
	size_t cells = 1;

	for (int i = 0; i < fitter->inputs; i++)
		cells *= block->end[i] - block->first[i];
	return cells;
}

/* Sets @cell to number @n of @block, and gives its number in the grid. */
static size_t block_cell(const struct fitter *fitter, const struct block *block, size_t n,
			 int *cell)
{
	size_t number = 0;

	for (int i = fitter->inputs; i--; n /= block->end[i] - block->first[i])
		cell[i] = block->first[i] + (int)(n % (block->end[i] - block->first[i]));
	for (int i = 0; i < fitter->inputs; i++)
		number = number * fitter->cells[i] + cell[i];
	return number;
}

static struct block cube(const struct fitter *fitter, int side)
{
	struct block block = {};

	for (int i = 0; i < fitter->inputs; i++)
		block.end[i] = side ?: fitter->cells[i];
	return block;
}

static void set_point(const struct fitter *fitter, const int *cell, size_t p, const double *place)
{
	for (int i = 0; i < fitter->inputs; i++)
		fitter->x[p * fitter->inputs + i] =
			(float)(fitter->low[i] + fitter->width[i] * (cell[i] + 0.5 + place[i]));
}

static bool fit_cell(const struct fitter *fitter, const int *cell)
{
	const struct polynomial_basis *basis = fitter->basis;
	double rest[POLYNOMIAL_MAX_POINTS];
	bool fits = true;

	for (int p = 0; p < basis->points; p++)
		set_point(fitter, cell, p, basis->place[p]);
	code_evaluate(fitter->layers, fitter->x, basis->points, fitter->y);
	for (int j = 0; j < fitter->outputs; j++) {
		double least = INFINITY;

		for (int p = 0; p < basis->points; p++) {
			rest[p] = fitter->y[p * fitter->outputs + j];
			least = MIN(least, fabs(rest[p]));
		}
		polynomial_fit(basis, rest, fitter->c + (size_t)j * basis->terms);
		least = TOLERANCE * MAX(least, fitter->floor[j]);
		for (int p = 0; p < basis->points; p++)
			fits &= fabs(rest[p]) <= least;
	}
	return fits;
}

/* Point @p of an even grid that reaches the cell's faces, where the tail of a feature is largest. */
static void sample_place(const struct fitter *fitter, int side, size_t p, double *place)
{
	for (int i = 0; i < fitter->inputs; i++, p /= side)
		place[i] = (double)(p % side) / (side - 1) - 0.5;
}

/* Whether the last fit holds at @side points along each axis, which are @points in all. */
static bool holds_between(const struct fitter *fitter, const int *cell, int side, size_t points)
{
	double place[AXES], term[POLYNOMIAL_MAX_TERMS];

	for (size_t p = 0; p < points; p++) {
		sample_place(fitter, side, p, place);
		set_point(fitter, cell, p, place);
	}
	code_evaluate(fitter->layers, fitter->x, points, fitter->y);
	for (size_t p = 0; p < points; p++) {
		const double *c = fitter->c;

		sample_place(fitter, side, p, place);
		polynomial_terms(fitter->basis, place, term);
		for (int j = 0; j < fitter->outputs; j++) {
			double y = fitter->y[p * fitter->outputs + j], error = y;

			for (int k = 0; k < fitter->basis->terms; k++)
				error -= *c++ * term[k];
			if (!(fabs(error) <= 2 * TOLERANCE * MAX(fabs(y), fitter->floor[j])))
				return false;
		}
	}
	return true;
}

static void store_fit(const struct fitter *fitter, uint32_t *record)
{
	const double *c = fitter->c;

	for (int j = 0; j < fitter->outputs; j++) {
		*record++ = 0;
		for (int k = 0; k < fitter->basis->terms; k++)
			*record++ = float_word(*c++);
	}
}

/* How many samples along each axis of a cell of @block leave no feature between them. */
static int samples_needed(const struct fitter *fitter, const struct block *block)
{
	struct span input[AXES];

	for (int i = 0; i < fitter->inputs; i++)
		input[i] = (struct span){ fitter->low[i] + fitter->width[i] * block->first[i],
					  fitter->low[i] + fitter->width[i] * block->end[i],
					  fitter->width[i] };
	return 2 + (int)fmin(SAMPLES_IN_FEATURE * steepness_in(fitter->steepness, input), 255);
}

static int longest_axis(const struct fitter *fitter, const struct block *block)
{
	int axis = 0;

	for (int i = 1; i < fitter->inputs; i++)
		if (block->end[i] - block->first[i] > block->end[axis] - block->first[axis])
			axis = i;
	return axis;
}

/* The bound is tighter on a smaller block, so a block is halved while that may save samples. */
static void fill_block(const struct fitter *fitter, struct block block)
{
	int side = samples_needed(fitter, &block), cell[AXES];
	const struct block samples = cube(fitter, side);
	size_t points = block_cells(fitter, &samples), cells = block_cells(fitter, &block);
	bool covered = 2 * points <= (size_t)fitter->basis->points;

	if (!covered && cells > 1 && points * cells > SAMPLES_PER_BOUND) {
		int axis = longest_axis(fitter, &block);
		struct block rest = block;

		block.end[axis] = rest.first[axis] = (block.first[axis] + block.end[axis]) / 2;
		fill_block(fitter, block);
		fill_block(fitter, rest);
		return;
	}
	for (size_t n = 0; n < cells; n++) {
		uint32_t *record = fitter->table +
				   block_cell(fitter, &block, n, cell) * record_words(fitter);

		if (points <= MOST_SAMPLES && fit_cell(fitter, cell) &&
		    (covered || holds_between(fitter, cell, side, points)))
			store_fit(fitter, record);
		else
			*record = 1;
	}
}

static double trial_share(const struct fitter *fitter)
{
	int last = fitter->inputs - 1, fitted = 0, cell[AXES];
	struct rng rng = rng_seed(3, fitter->cells[0]);

	for (int trial = 0; trial < TRIALS; trial++) {
		for (int i = 0; i < last; i++)
			cell[i] = (int)(rng_next(&rng) % MAX(fitter->cells[i], 1));
		cell[last] = trial * fitter->cells[last] / TRIALS;
		fitted += fit_cell(fitter, cell);
	}
	return (double)fitted / TRIALS;
}

static void lay_plane(struct fitter *fitter, int cells, struct hrpinn_op *op)
{
	struct axis axis[2];

	plane_grid(fitter->subject, REACH, cells, axis, op);
	for (int i = 0; i < 2; i++) {
		fitter->cells[i] = cells;
		fitter->low[i] = axis_position(&axis[i], 0);
		fitter->width[i] = 1.0 / axis[i].scale;
	}
}

/* Coarse cells keep a rollout within the cache, and compile sooner. */
static bool choose_plane(struct fitter *fitter, double room, struct hrpinn_op *op)
{
	int most = (int)fmin(sqrt(room), HRPINN_MAX_CELLS / 2.0), good = 0;

	for (int cells = MIN(8, most); cells; cells = MIN(cells + cells / 4, most)) {
		double share;

		lay_plane(fitter, cells, op);
		share = trial_share(fitter);
		good += share >= GOOD_SHARE;
		if (share == 1 || good == GOOD_GRIDS || cells == most)
			return share >= LEAST_SHARE;
	}
	return false;
}

/* Cuts the box into @cells, with a margin along an axis that has no hold. */
static void lay_box(struct fitter *fitter, const int *cells)
{
	const struct subject *subject = fitter->subject;

	for (int i = 0; i < fitter->inputs; i++) {
		double half = subject->half[i] * (subject->held[i] ? HELD_REACH : BOX_REACH);

		fitter->cells[i] = cells[i];
		fitter->low[i] = subject->middle[i] - half;
		fitter->width[i] = 2 * half / cells[i];
	}
}

/*
 * Sets @need to how finely each axis should be cut, beside the others. Over a cell, the coefficient
 * of an input's fourth power grows with the fourth power of that cell's width.
 */
static void weigh_axes(struct fitter *fitter, double *need)
{
	const struct polynomial_basis *basis = fitter->basis;
	struct rng rng = rng_seed(4, 0);
	int cell[AXES];

	lay_box(fitter, (const int[AXES]){ 5, 5, 5, 5 });
	for (int trial = 0; trial < TRIALS / 2; trial++) {
		for (int i = 0; i < fitter->inputs; i++)
			cell[i] = (int)(rng_next(&rng) % fitter->cells[i]);
		fit_cell(fitter, cell);
		for (int k = 0; k < fitter->outputs * basis->terms; k++)
			for (int i = 0; i < fitter->inputs; i++)
				if (basis->power[k % basis->terms][i] == HRPINN_PATCH_DEGREE)
					need[i] += fabs(fitter->c[k]) /
						   fitter->floor[k / basis->terms];
	}
	for (int i = 0; i < fitter->inputs; i++)
		need[i] = sqrt(sqrt(need[i]));
}

/* Lays at most @room cells, adding each slice to the axis that needs it most. */
static void lay_finest(struct fitter *fitter, const double *need, double room)
{
	int cells[AXES] = { 1, 1, 1, 1 };

	for (double total = 1;;) {
		int axis = -1;

		for (int i = 0; i < fitter->inputs; i++)
			if (total / cells[i] * (cells[i] + 1) <= room &&
			    cells[i] < HRPINN_MAX_CELLS &&
			    (axis < 0 || need[i] / cells[i] > need[axis] / cells[axis]))
				axis = i;
		if (axis < 0)
			break;
		total = total / cells[axis] * (cells[axis] + 1);
		cells[axis]++;
	}
	lay_box(fitter, cells);
}

/* From the finest grid that fits, goes on to coarser ones while every trial has a patch. */
static bool choose_box(struct fitter *fitter, double room)
{
	double need[AXES] = { 0 }, share;

	weigh_axes(fitter, need);
	lay_finest(fitter, need, room);
	share = room < 1 ? 0 : trial_share(fitter);
	for (bool spare = share == 1; spare && room > LEAST_CELLS;) {
		lay_finest(fitter, need, room / 3);
		spare = trial_share(fitter) == 1;
		room /= spare ? 2 : 1;
	}
	lay_finest(fitter, need, room);
	return share >= LEAST_SHARE;
}

/* The cells move to where the engine finds them, with its scales and offsets in floats. */
static void describe_box(struct fitter *fitter, struct hrpinn_hypergrid *grid)
{
	size_t stride = record_words(fitter);

	for (int i = fitter->inputs; i--; stride *= fitter->cells[i]) {
		float scale = (float)(1 / fitter->width[i]);
		float offset = (float)(-0.5 - fitter->low[i] * scale);

		grid->scale[i] = float_word(scale);
		grid->offset[i] = float_word(offset);
		grid->cells[i] = fitter->cells[i];
		grid->stride[i] = stride;
		fitter->width[i] = 1.0 / scale;
		fitter->low[i] = (-0.5 - offset) / scale;
	}
}

static void fill_table(struct fitter *fitter, struct node *node)
{
	const struct block all = cube(fitter, 0);
	size_t head = fitter->inputs > 2 ? sizeof(struct hrpinn_hypergrid) : 0;

	node->op.size = head + block_cells(fitter, &all) * record_words(fitter) * sizeof(uint32_t);
	node->data = xcalloc(1, node->op.size);
	fitter->table = (uint32_t *)((char *)node->data + head);
	if (head)
		describe_box(fitter, node->data);
	fitter->steepness = steepness_create(fitter->subject);
	fill_block(fitter, all);
	steepness_free(fitter->steepness);
}

bool patches_build(const struct subject *subject, const struct probes *probes,
		   const struct code *layers, size_t budget, struct node *node)
{
	int inputs = subject->net->in, outputs = layers->results;
	struct polynomial_basis *basis __autofree = polynomial_basis_create(inputs);
	float *x __autofree = NEW(float, (size_t)MOST_SAMPLES *inputs);
	float *y __autofree = NEW(float, (size_t)MOST_SAMPLES *outputs);
	double *c __autofree = NEW(double, (size_t)outputs * basis->terms);
	struct fitter fitter = {
		subject, .basis = basis, .inputs = inputs, .outputs = outputs, .x = x,
		.y = y,	 .c = c
	};
	double room = (double)budget / (double)(record_words(&fitter) * sizeof(uint32_t));

	/* Small layers with many outputs take less time than their polynomials. */
	if (inputs > 2 && 2 * subject->net->weights < record_words(&fitter))
		return false;
	fitter.layers = code_open(layers);
	if (!fitter.layers)
		return false;
	for (int j = 0; j < outputs; j++)
		fitter.floor[j] = probes_floor(probes, j);
	*node = (struct node){ .op = { .code = inputs > 2 ? HRPINN_OP_HYPERPATCHES :
							    HRPINN_OP_PATCHES,
				       .inputs = inputs,
				       .outputs = outputs } };
	if (inputs > 2 ? choose_box(&fitter, room) : choose_plane(&fitter, room, &node->op))
		fill_table(&fitter, node);
	hrpinn_close(fitter.layers);
	return node->data;
}
