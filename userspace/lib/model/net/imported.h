/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The activations after ACT_SILU, which only imported networks have. */
#ifndef HRPINN_NET_IMPORTED_H
#define HRPINN_NET_IMPORTED_H

#include "model/net/emitter.h"

#define SELU_ALPHA 1.6732632423543772
#define SELU_SCALE 1.0507009873554805
#define GELU_CUBE 0.044715

struct tangent {
	double y, slope;
};

struct tangent imported_activation(enum activation activation, double alpha, double x);
/* Stores the kinks that activation_breaks() lacks, and gives their number. */
int imported_kinks(enum activation activation, double *points);
/* Applies an activation that no table can hold to the values @y; false for any other. */
bool imported_emit(enum activation activation, struct emitter *to, int *y, int count);

#endif /* HRPINN_NET_IMPORTED_H */
