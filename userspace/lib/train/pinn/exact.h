/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two equations that "pinn" solves, and their solutions in closed form. */
#ifndef HRPINN_EXACT_H
#define HRPINN_EXACT_H

/* x'' + 2 zeta omega x' + omega^2 x = 0 from x(0) = @position and x'(0) = @velocity. */
struct oscillator {
	double zeta, omega, position, velocity, duration;
};

/*
 * u_t + u u_x = viscosity u_xx for @left < x < @right, with u = 0 at both ends. At
 * t = 0, u = -amplitude sin(pi s), where s runs from -1 to 1 over the domain.
 */
struct burgers {
	double viscosity, amplitude, left, right, duration;
};

/* As in section 4.3 of the ER-KAN paper. */
extern const struct oscillator paper_oscillator;
extern const struct burgers paper_burgers;

double oscillator_exact(const struct oscillator *oscillator, double t);
double burgers_exact(const struct burgers *burgers, double x, double t);
/* |amplitude| times half the domain over the viscosity: the domain's size in shock widths. */
double burgers_reynolds(const struct burgers *burgers);

#endif /* HRPINN_EXACT_H */
