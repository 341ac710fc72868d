// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/pinn/collocation.h"

#define GRID_X 512
#define GRID_T 201
#define EDGE_POINTS 100 /* at the start, and on both ends together */
#define EDGE_WEIGHT 20.0
/* The default recipe starts with a flow no faster than this. */
#define EASY_REYNOLDS 20.0

struct pinn_options burgers_defaults(enum hrpinn_recipe recipe, enum architecture architecture)
{
	struct pinn_options options = { .recipe = recipe, .points = 2500, .iterations = 20000 };

	if (recipe == HRPINN_RECIPE_PAPER) {
		options.shape = architecture == ARCH_MLP ? stack_shape(ARCH_MLP, 2, 64, 3) :
							   paper_shape(architecture, 2);
		return options;
	}
	options.points = 2000;
	options.iterations = 400;
	if (architecture == ARCH_MLP) {
		options.shape = stack_shape(ARCH_MLP, 2, 16, 3);
		return options;
	}
	/* Depth draws a steep front with fewer weights than width or a finer basis does. */
	options.shape = stack_shape(architecture, 2, 5, 4);
	smooth_basis(&options.shape, architecture == ARCH_KAN ? 6 : 10);
	options.shape.order = architecture == ARCH_KAN ? SMOOTH_ORDER : 0;
	return options;
}

struct model *burgers_solve(const struct hrpinn_burgers *b, const struct pinn_options *options,
			    struct pinn_report *report)
{
	/* Lengths are in half domains and speeds in amplitudes, as the paper's already are. */
	double speed = fabs(b->amplitude), half = (b->right - b->left) / 2;
	double reynolds = burgers_reynolds(b);
	struct point conditions[2 * EDGE_POINTS];
	struct equation equation = {
		.coordinates = 2,
		.coordinate = { { "x", b->left, b->right }, { "t", 0, b->duration } },
		.name = "u",
		.scale = speed,
		.uq = 2 * half / (speed * b->duration),
		.uup = 1,
		.upp = -1 / reynolds,
		.condition = conditions,
		.conditions = ARRAY_SIZE(conditions),
		.ease = reynolds / EASY_REYNOLDS,
		.layout = { .gain = 1 },
		.kernel = { 0.4, false },
		.hidden = { 0.4, false },
		.hidden_modes = 7,
	};

	if (!(reynolds > 0 && reynolds <= PINN_MAX_REYNOLDS)) {
		hrpinn_error_set(
			E2BIG,
			"the amplitude times half the domain over the viscosity is %g; expected above 0 and at most %d",
			reynolds, PINN_MAX_REYNOLDS);
		return NULL;
	}
	for (int k = 0; k < EDGE_POINTS; k++) {
		double s = 2.0 * k / (EDGE_POINTS - 1) - 1, weight = EDGE_WEIGHT / EDGE_POINTS;
		double start = -b->amplitude / speed * sin(M_PI * s);

		conditions[k] = (struct point){ POINT_VALUE, { s, -1 }, start, weight };
		conditions[EDGE_POINTS + k] =
			(struct point){ POINT_VALUE, { k % 2 ? 1 : -1, s }, 0, weight };
	}
	return collocate(&equation, options, report);
}

struct samples burgers_grid(const struct hrpinn_burgers *b)
{
	struct samples grid = samples_create((size_t)GRID_X * GRID_T, 2);

#pragma omp parallel for schedule(static, GRID_X)
	for (size_t k = 0; k < grid.rows; k++) {
		size_t column = k % GRID_X, row = k / GRID_X;
		double *at = grid.x + 2 * k;

		at[0] = b->left + (b->right - b->left) * (double)column / (GRID_X - 1);
		at[1] = b->duration * (double)row / (GRID_T - 1);
		grid.y[k] = burgers_exact(b, at[0], at[1]);
	}
	return grid;
}
