// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/pinn/collocation.h"

#define GRID_POINTS 2000
/* Of the oscillation, for one hidden unit of a KAN. */
#define UNIT_RADIANS 6.0
/* Of the usual Gaussians, which are too wide to follow many periods. */
#define NARROWING 0.65

/* How much there is to resolve. Heavy damping adds a fast mode, but only at the start. */
static double radians(const struct hrpinn_oscillator *o)
{
	return fmin(o->omega * o->duration * sqrt(fmax(o->zeta, 1)), PINN_MAX_RADIANS);
}

struct pinn_options oscillator_defaults(const struct hrpinn_oscillator *oscillator,
					enum hrpinn_recipe recipe, enum architecture architecture)
{
	int units = 2 + (int)(radians(oscillator) / UNIT_RADIANS);
	struct pinn_options options = { .recipe = recipe, .points = 200, .iterations = 5000 };

	if (recipe == HRPINN_RECIPE_PAPER) {
		options.shape = architecture == ARCH_MLP ? stack_shape(ARCH_MLP, 1, 64, 3) :
							   paper_shape(architecture, 1);
		return options;
	}
	options.points = MAX(options.points, 60 * (size_t)units);
	options.iterations = 200;
	options.shape =
		stack_shape(architecture, 1, architecture == ARCH_MLP ? 7 * units : units, 1);
	if (architecture != ARCH_MLP)
		smooth_basis(&options.shape, 20);
	options.shape.sigma *= NARROWING;
	options.shape.order = architecture == ARCH_KAN ? SMOOTH_ORDER : 0;
	return options;
}

struct model *oscillator_solve(const struct hrpinn_oscillator *o,
			       const struct pinn_options *options, struct pinn_report *report)
{
	double half = o->duration / 2, rate = fmax(o->omega, 1 / o->duration);
	double size = hypot(o->position, o->velocity / (rate * fmax(2 * o->zeta, 1))) ?: 1;
	/* The paper measures time in seconds; the default in radians, whatever the frequency. */
	double second = options->recipe == HRPINN_RECIPE_PAPER ? 1 : 1 / rate, p = second / half;
	bool dense = options->shape.architecture == ARCH_MLP;
	struct point conditions[] = {
		{ POINT_VALUE, { -1, 0 }, o->position / size, 10 },
		{ POINT_SLOPE, { -1, 0 }, o->velocity * half / size, 5 * p * p },
	};
	struct equation equation = {
		.coordinates = 1,
		.coordinate = { { "t", 0, o->duration } },
		.name = "x",
		.scale = size,
		.u = o->omega * second * o->omega * second,
		.up = 2 * o->zeta * o->omega * second * p,
		.upp = p * p,
		.condition = conditions,
		.conditions = ARRAY_SIZE(conditions),
		.layout = { .gain = fmax(1, options->shape.width[1] * (dense ? 0.15 : 0.4)) },
		.kernel = { 0.2, false },
		.hidden = { 0.6, false },
		.hidden_modes = 6,
	};

	if (o->omega * o->duration > PINN_MAX_RADIANS) {
		hrpinn_error_set(E2BIG, "omega times the duration is %g; expected at most %d",
				 o->omega * o->duration, PINN_MAX_RADIANS);
		return NULL;
	}
	return collocate(&equation, options, report);
}

struct samples oscillator_grid(const struct hrpinn_oscillator *oscillator)
{
	struct samples grid = samples_create(GRID_POINTS, 1);

	for (size_t k = 0; k < grid.rows; k++) {
		grid.x[k] = oscillator->duration * (double)k / (GRID_POINTS - 1);
		grid.y[k] = oscillator_exact(oscillator, grid.x[k]);
	}
	return grid;
}
