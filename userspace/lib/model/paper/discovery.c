// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/reference.h"
#include "model/paper/discovery.h"

#define GRID 50
#define REACH 2.0

static double duffing(void *context __attribute__((unused)), double x,
		      double v __attribute__((unused)))
{
	return -0.3 * x * x * x;
}

static double vdp(void *context __attribute__((unused)), double x, double v)
{
	return (1 - x * x) * v;
}

/* The known acceleration is -x - damping v. */
static const struct system {
	const char *name;
	double damping;
	residual_fn *truth;
} systems[] = { { "duffing", 0.2, duffing }, { "vdp", 0, vdp } };

residual_fn *discovery_truth(const char *system)
{
	for (size_t i = 0; i < ARRAY_SIZE(systems); i++)
		if (!strcmp(system, systems[i].name))
			return systems[i].truth;
	return NULL;
}

struct learned {
	const struct model *model;
	double *tape;
};

static double network_at(void *context, double x, double v)
{
	const struct learned *learned = context;
	double y;

	model_network(learned->model, (double[]){ x, v }, &y, learned->tape);
	return y;
}

static bool has_physics(const struct model *model, const struct system *system)
{
	static const double probe[][2] = { { 0.3, -1.1 }, { -1.7, 0.6 }, { 1.2, 1.9 } };
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	struct reference *reference = reference_create(model);
	struct learned learned = { model, tape };
	bool same = true;

	for (size_t i = 0; i < ARRAY_SIZE(probe); i++) {
		double x = probe[i][0], v = probe[i][1], r = network_at(&learned, x, v), slope[2];

		reference_derivative(reference, probe[i], NULL, slope);
		same &= fabs(slope[0] - v) < 1e-6 &&
			fabs(slope[1] - r + x + system->damping * v) < 1e-6;
	}
	reference_free(reference);
	return same;
}

const char *discovery_system(const struct model *model)
{
	const struct plant *plant = model->plant;

	if (!plant || !model->net || plant->states != 2 || plant->inputs || plant->features != 2 ||
	    plant->residuals != 1)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(systems); i++)
		if (has_physics(model, &systems[i]))
			return systems[i].name;
	return NULL;
}

double discovery_r2(residual_fn *truth, residual_fn *learned, void *context)
{
	double sum = 0, squares = 0, errors = 0;

	for (int i = 0; i < GRID; i++) {
		for (int j = 0; j < GRID; j++) {
			double x = REACH * (2.0 * i / (GRID - 1) - 1);
			double v = REACH * (2.0 * j / (GRID - 1) - 1);
			double y = truth(NULL, x, v), error = y - learned(context, x, v);

			sum += y;
			squares += y * y;
			errors += error * error;
		}
	}
	return 1 - errors / (squares - sum * sum / (GRID * GRID));
}

double discovery_model_r2(residual_fn *truth, const struct model *model)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));

	return discovery_r2(truth, network_at, &(struct learned){ model, tape });
}
