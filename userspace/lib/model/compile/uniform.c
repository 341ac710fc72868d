// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cells meet at zero, where most activations have their one seam. The outer two hold the curve's
 * asymptotes. A table is judged by running the op itself, so its rounding counts too.
 */
#include <float.h>
#include <math.h>

#include "model/compile/cubics.h"
#include "model/compile/uniform.h"
#include "module/engine/values/elements.h"

#define ROUNDING 0x1p-22 /* of the value: what its own multiply-adds may cost */
#define CHECKS 8 /* in a cell */
#define SHARP 0x1p100 /* a scale at which only the sign chooses between two cells */

static const struct grid {
	int cells;
	double scale; /* cells in a unit */
} grids[] = { { 2, SHARP }, { 128, 8 }, { 256, 16 }, { 128, 4 },
	      { 256, 8 },   { 256, 6 }, { 512, 12 }, { 512, 32 } };

static double value_at(const struct curves *curve, double x)
{
	double y;

	curve->evaluate(curve->context, 0, x, &y);
	return y;
}

/* The cubic through four points, as Newton's divided differences and then in powers of x. */
static void fit_cell(const struct curves *curve, double middle, double half, float *cell)
{
	static const double node[] = { -CHEBYSHEV_FAR, -CHEBYSHEV_NEAR, CHEBYSHEV_NEAR,
				       CHEBYSHEV_FAR };
	double x[4], c[4];

	for (int k = 0; k < 4; k++) {
		x[k] = middle + half * node[k];
		c[k] = value_at(curve, x[k]);
	}
	for (int order = 1; order < 4; order++)
		for (int k = 3; k >= order; k--)
			c[k] = (c[k] - c[k - 1]) / (x[k] - x[k - order]);
	for (int order = 2; order >= 0; order--)
		for (int k = order; k < 3; k++)
			c[k] -= x[order] * c[k + 1];
	for (int k = 0; k < 4; k++)
		cell[k] = bits_float(float_word(c[k]));
}

static void fit_asymptote(const struct curves *curve, double far, float *cell)
{
	double near = value_at(curve, far), slope = (value_at(curve, 2 * far) - near) / far;

	cell[0] = bits_float(float_word(near - slope * far));
	cell[1] = bits_float(float_word(slope));
}

struct table {
	const struct curves *curve;
	struct shape op;
	float *cell;
	double tolerance;
};

static bool holds_at(const struct table *table, double point)
{
	double expected = value_at(table->curve, (float)point);
	float x = (float)point, y;

	value_uniform(&y, &x, table->cell, &table->op);
	return fabs(y - expected) <= table->tolerance + ROUNDING * fabs(expected);
}

/* The last point of each cell is one that rounding moves into the next. */
static bool holds(const struct table *table, const struct grid *grid)
{
	double point[CURVES_MAX_BREAKS];
	int count = table->curve->breaks(table->curve->context, 0, point);

	for (int k = 0; k < count; k++)
		if (!holds_at(table, point[k]) || !holds_at(table, point[k] - 1e-3) ||
		    !holds_at(table, point[k] + 1e-3))
			return false;
	for (int power = -8; power < 24; power++)
		if (!holds_at(table, ldexp(1, power)) || !holds_at(table, -ldexp(1.5, power)))
			return false;
	for (int n = 0; grid->scale != SHARP && n < grid->cells; n++)
		for (int k = 0; k <= CHECKS; k++)
			if (!holds_at(table, (n - grid->cells / 2.0 +
					      MIN((double)k / CHECKS, 1 - 0x1.ep-14)) /
						     grid->scale))
				return false;
	return true;
}

static void set_table(struct node *node, const struct shape *op, float *cell)
{
	node->op.code = HRPINN_OP_UNIFORM;
	node->op.count = op->count;
	node->op.size = 4 * sizeof(*cell) * op->count;
	node->op.value[0] = float_word(op->value[0]);
	node->op.value[1] = float_word(op->value[1]);
	node->data = cell;
}

double uniform_fit(const struct curves *curve, double tolerance, struct node *node)
{
	for (const struct grid *grid = grids; grid < grids + ARRAY_SIZE(grids); grid++) {
		const size_t cells = grid->cells;
		struct table table = {
			curve,
			{ 1, 1, cells,
			  .value = { (float)grid->scale, UNIFORM_FIRST + (float)cells / 2 } },
			NEW(float, 4 * cells),
			tolerance,
		};
		double steepest = 1;

		fit_asymptote(curve, -1024, table.cell);
		fit_asymptote(curve, 1024, table.cell + 4 * (cells - 1));
		for (size_t n = 1; n + 1 < cells; n++) {
			double start = ((double)n - (double)cells / 2) / grid->scale,
			       width = 1 / grid->scale;

			fit_cell(curve, start + width / 2, width / 2, table.cell + 4 * n);
			steepest = fmax(steepest, fabs(value_at(curve, start + width) -
						       value_at(curve, start)) /
							  width);
		}
		if (holds(&table, grid)) {
			set_table(node, &table.op, table.cell);
			return steepest;
		}
		free(table.cell);
	}
	return 0;
}

void uniform_positive(struct node *node)
{
	float *cell = NEW(float, 8);

	cell[4] = 1;
	set_table(node, &(struct shape){ .count = 2, .value = { SHARP, UNIFORM_FIRST } }, cell);
}
