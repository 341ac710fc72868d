/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Rounding in which the weights that are still free make up for those already rounded. */
#ifndef HRPINN_COMPENSATE_H
#define HRPINN_COMPENSATE_H

#include "model/net/packing.h"
#include "model/quant/quantize.h"

/*
 * A copy of @net with weights that @packing can hold, and nearly the same outputs at @points.
 * @damping prices a weight's move by one step, relative to that move's mean effect on the outputs.
 * NULL if @progress cancels it.
 */
struct net *compensate(const struct net *net, const struct packing *packing,
		       const struct points *points, double damping,
		       const struct hrpinn_progress *progress);

#endif /* HRPINN_COMPENSATE_H */
