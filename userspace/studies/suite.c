// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/pinn/exact.h"
#include "studies/suite.h"

static const struct hrpinn_oscillator oscillator = HRPINN_PAPER_OSCILLATOR;

#define SUITE_STREAM 0x5017e0

enum {
	SINE,
	RUNGE,
	ABS,
	ENVELOPE,
	STEP,
	WAVE,
	QUADRATIC,
	SINCOS
};

const char *const suite_names[] = { "sine", "runge",	 "abs",	   "envelope", "step",
				    "wave", "quadratic", "sincos", NULL };

static int inputs_of(int function)
{
	return function == QUADRATIC || function == SINCOS ? 2 : 1;
}

static double value(int function, const double *x)
{
	switch (function) {
	case SINE:
		return sin(M_PI * x[0]);
	case RUNGE:
		return 1 / (1 + 25 * x[0] * x[0]);
	case ABS:
		return fabs(x[0]);
	case ENVELOPE:
		return x[0] * exp(-3 * x[0]);
	case STEP:
		return x[0] > 0;
	case WAVE:
		return x[0] * exp(-3 * x[0]) * sin(3 * x[0]);
	case QUADRATIC:
		return x[0] * x[0] + x[1] * x[1];
	case SINCOS:
		return sin(M_PI * x[0]) * cos(M_PI * x[1]);
	default:
		return oscillator_exact(&oscillator, (x[0] + 1) / 2 * oscillator.duration);
	}
}

struct samples suite_training(int function, size_t rows, double noise, uint64_t seed)
{
	struct samples samples = samples_create(rows, inputs_of(function));
	struct rng rng = rng_seed(seed, SUITE_STREAM + function);

	for (size_t k = 0; k < rows; k++) {
		double *x = samples.x + k * samples.inputs;

		for (int i = 0; i < samples.inputs; i++)
			x[i] = rng_uniform(&rng, -1, 1);
		samples.y[k] = value(function, x) + noise * rng_normal(&rng);
	}
	return samples;
}

struct samples suite_test(int function)
{
	int inputs = inputs_of(function);
	size_t side = inputs == 1 ? 2000 : 45;
	struct samples samples = samples_create(inputs == 1 ? side : side * side, inputs);

	for (size_t k = 0; k < samples.rows; k++) {
		double *x = samples.x + k * inputs;
		size_t rest = k;

		for (int i = 0; i < inputs; i++, rest /= side)
			x[i] = 2.0 * (double)(rest % side) / (double)(side - 1) - 1;
		samples.y[k] = value(function, x);
	}
	return samples;
}
