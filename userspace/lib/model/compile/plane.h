/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tables over the plane, which take the place of a network of two inputs. */
#ifndef HRPINN_COMPILE_PLANE_H
#define HRPINN_COMPILE_PLANE_H

#include "model/compile/axis.h"
#include "model/compile/probe.h"

/* A grid of @cells by @cells over @reach times the trained box. */
static inline void plane_grid(const struct subject *subject, double reach, int cells,
			      struct axis *axis, struct hrpinn_op *op)
{
	for (size_t i = 0; i < 2; i++) {
		axis[i] = axis_over(subject->middle[i] - reach * subject->half[i],
				    subject->middle[i] + reach * subject->half[i], cells);
		op->value[2 * i] = float_word(axis[i].scale);
		op->value[2 * i + 1] = float_word(axis[i].offset);
	}
	op->inputs = 2;
	op->outputs = subject->net->out;
	op->count = cells;
}

/* Each makes @node's op and data, in at most @budget bytes, or returns false. */
bool regions_build(const struct subject *subject, size_t budget, struct node *node);
/* The patches stand in for @layers, which must be smooth. */
bool patches_build(const struct subject *subject, const struct probes *probes,
		   const struct code *layers, size_t budget, struct node *node);

#endif /* HRPINN_COMPILE_PLANE_H */
