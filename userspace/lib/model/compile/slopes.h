/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A network's Jacobian by its inputs, as ops. */
#ifndef HRPINN_COMPILE_SLOPES_H
#define HRPINN_COMPILE_SLOPES_H

#include "model/compile/value.h"

/* Sets the values @y to the outputs of @net for the values @x, and dy[out][in] to dy/dx. */
void lower_with_slopes(const struct net *net, struct lowering *lowering, const int *x, int *y,
		       int *dy);

#endif /* HRPINN_COMPILE_SLOPES_H */
