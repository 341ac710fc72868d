/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two equations that "pinn" solves, and their solutions in closed form. */
#ifndef HRPINN_EXACT_H
#define HRPINN_EXACT_H

#include "train/hrpinn_fit.h"

double oscillator_exact(const struct hrpinn_oscillator *oscillator, double t);
double burgers_exact(const struct hrpinn_burgers *burgers, double x, double t);
/* |amplitude| times half the domain over the viscosity: the domain's size in shock widths. */
double burgers_reynolds(const struct hrpinn_burgers *burgers);

#endif /* HRPINN_EXACT_H */
