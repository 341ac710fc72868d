// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fixed-step integrators, in double precision. */
#include <math.h>

#include "model/plant/plant.h"

const char *const integrator_names[] = {
	"rk4", "heun", "euler", "semi-implicit", "implicit", NULL
};
const char *const input_mode_names[] = { "held", "interpolated", NULL };

const struct tableau *integrator_tableau(enum integrator integrator)
{
	static const struct tableau tableaus[] = {
		[INTEGRATOR_RK4] = { 4, { 0, 0.5, 0.5, 1 }, { 1. / 6, 1. / 3, 1. / 3, 1. / 6 } },
		[INTEGRATOR_HEUN] = { 2, { 0, 1 }, { 0.5, 0.5 } },
		[INTEGRATOR_EULER] = { 1, { 0 }, { 1 } },
		[INTEGRATOR_SEMI_IMPLICIT] = { 1, { 0 }, { 1 } },
		[INTEGRATOR_IMPLICIT] = { 1, { 0 }, { 1 } },
	};

	return &tableaus[integrator];
}

struct step {
	const struct plant *plant;
	const struct plant_system *system;
	const double *input, *next_input;
	size_t length; /* of a vector */
	double h; /* of a substep, in seconds */
};

/* The derivative after @substeps substeps, whole or not. */
static void rate_at(const struct step *step, double substeps, const double *vector, double *rate)
{
	const struct plant *plant = step->plant;
	const double *input = step->input;
	double moved[PLANT_MAX_INPUTS];

	if (plant->interpolate && step->next_input) {
		for (int i = 0; i < plant->inputs; i++)
			moved[i] = input[i] +
				   (step->next_input[i] - input[i]) * substeps / plant->substeps;
		input = moved;
	}
	step->system->derivative(step->system->context, vector, input, rate);
}

/* A state that is not finite stays so, for the caller to report. */
static void clamp(const struct step *step, double *vector)
{
	const struct plant *plant = step->plant;

	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];

		if (state->limit != LIMIT_BOUNDS || !isfinite(vector[i]) ||
		    (vector[i] >= state->low && vector[i] <= state->high))
			continue;
		vector[i] = vector[i] < state->low ? state->low : state->high;
		for (size_t k = i + plant->states; k < step->length; k += plant->states)
			vector[k] = 0;
	}
}

static void wrap(const struct plant *plant, double *vector)
{
	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];
		double period = state->high - state->low;

		if (state->limit != LIMIT_WRAP)
			continue;
		vector[i] -= period * floor((vector[i] - state->low) / period);
		if (vector[i] >= state->high || vector[i] < state->low)
			vector[i] = state->low;
	}
}

static void runge_kutta(const struct step *step, int substep, double *vector)
{
	const struct tableau *tableau = integrator_tableau(step->plant->integrator);
	double *rate = step->system->scratch;
	double *stage = rate + step->length, *mean = stage + step->length;

	rate_at(step, substep, vector, rate);
	for (size_t i = 0; i < step->length; i++)
		mean[i] = tableau->weight[0] * rate[i];
	for (int k = 1; k < tableau->stages; k++) {
		for (size_t i = 0; i < step->length; i++)
			stage[i] = vector[i] + tableau->at[k] * step->h * rate[i];
		clamp(step, stage);
		rate_at(step, substep + tableau->at[k], stage, rate);
		for (size_t i = 0; i < step->length; i++)
			mean[i] += tableau->weight[k] * rate[i];
	}
	for (size_t i = 0; i < step->length; i++)
		vector[i] += step->h * mean[i];
	clamp(step, vector);
}

static void semi_implicit_half(const struct step *step, int substep, bool positions, double *vector)
{
	const struct plant *plant = step->plant;
	double *rate = step->system->scratch;

	rate_at(step, substep, vector, rate);
	for (int i = 0; i < plant->states; i++)
		if (plant_is_position(plant, i) == positions)
			for (size_t k = i; k < step->length; k += plant->states)
				vector[k] += step->h * rate[k];
	clamp(step, vector);
}

void plant_integrate(const struct plant *plant, const struct plant_system *system, double *vector,
		     const double *input, const double *next_input)
{
	const struct step step = {
		.plant = plant,
		.system = system,
		.input = input,
		.next_input = next_input,
		.length = (size_t)system->blocks * plant->states,
		.h = plant->step / plant->substeps,
	};

	for (int substep = 0; substep < plant->substeps; substep++) {
		if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT) {
			semi_implicit_half(&step, substep, false, vector);
			semi_implicit_half(&step, substep, true, vector);
		} else {
			runge_kutta(&step, substep, vector);
		}
		wrap(plant, vector);
	}
}
