// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "train/pinn/exact.h"

double oscillator_exact(const struct hrpinn_oscillator *o, double t)
{
	double decay = o->zeta * o->omega, excess = o->zeta * o->zeta - 1;
	double rate = o->omega * sqrt(fabs(excess));
	double push = o->velocity + decay * o->position;
	double fast;

	if (rate == 0)
		return exp(-decay * t) * (o->position + push * t);
	if (excess < 0)
		return exp(-decay * t) *
		       (o->position * cos(rate * t) + push * sin(rate * t) / rate);
	/* cosh and sinh with the slow mode taken out, as they would overflow alone. */
	fast = expm1(-2 * rate * t);
	return exp((rate - decay) * t) * (o->position * (1 + fast / 2) - push * fast / (2 * rate));
}

double burgers_reynolds(const struct hrpinn_burgers *b)
{
	return fabs(b->amplitude) * (b->right - b->left) / 2 / b->viscosity;
}

/*
 * Cole-Hopf. With s and eta in half domains, u is the mean of -amplitude sin(pi (s - eta))
 * under the weight exp(-depth cos(pi (s - eta)) - eta^2 / (2 spread^2)). The integrands are
 * analytic and decay fast, so evenly spaced sums converge geometrically.
 */
double burgers_exact(const struct hrpinn_burgers *b, double x, double t)
{
	double half = (b->right - b->left) / 2, s = (x - b->left) / half - 1;
	double depth = b->amplitude * half / (2 * M_PI * b->viscosity);
	double spread = sqrt(2 * b->viscosity * t) / half;
	double step = 0.5 * fmin(spread, 1 / (M_PI * sqrt(fabs(depth) + 4)));
	double peak = -INFINITY, sum = 0, total = 0;
	long steps;

	if (spread == 0)
		return -b->amplitude * sin(M_PI * s);
	steps = lround(spread * sqrt(4 * fabs(depth) + 80) / step);
	for (long k = -steps; k <= steps; k++) {
		double eta = (double)k * step, phase = M_PI * (s - eta);
		double power = -depth * cos(phase) - eta * eta / (2 * spread * spread);

		if (power > peak) {
			sum *= exp(peak - power);
			total *= exp(peak - power);
			peak = power;
		}
		sum += sin(phase) * exp(power - peak);
		total += exp(power - peak);
	}
	return -b->amplitude * sum / total;
}
