/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The uniform op: the quickest way to apply one curve, if equal cells can follow it. */
#ifndef HRPINN_COMPILE_UNIFORM_H
#define HRPINN_COMPILE_UNIFORM_H

#include "model/compile/value.h"

/*
 * Gives @node its table and code, if one is within @tolerance of @curve everywhere, and then
 * returns the curve's steepest slope, or 1 if that is more. Otherwise returns 0.
 */
double uniform_fit(const struct curves *curve, double tolerance, struct node *node);
/* The table of 1 for a positive number, and 0 for any other. */
void uniform_positive(struct node *node);

#endif /* HRPINN_COMPILE_UNIFORM_H */
