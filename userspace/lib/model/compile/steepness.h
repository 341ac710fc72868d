/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Bounds how narrow a network's features are in a box, by interval arithmetic on its formula. */
#ifndef HRPINN_COMPILE_STEEPNESS_H
#define HRPINN_COMPILE_STEEPNESS_H

#include "model/compile/probe.h"

/* Where a value can be in the box, and how much it can change within one of the box's cells. */
struct span {
	double low, high, change;
};

struct steepness;

struct steepness *steepness_create(const struct subject *subject);
void steepness_free(struct steepness *steepness);

/*
 * The most features that any curve of the network can show across one cell, where a feature is
 * the stretch between two of that curve's breaks. Infinite if a kink or a pole may lie in the box.
 */
double steepness_in(struct steepness *steepness, const struct span *input);

#endif /* HRPINN_COMPILE_STEEPNESS_H */
