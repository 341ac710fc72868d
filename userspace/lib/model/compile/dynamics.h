/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Puts a plant's program together. */
#ifndef HRPINN_DYNAMICS_H
#define HRPINN_DYNAMICS_H

#include "model/compile/network.h"

/*
 * Sets program->image and cost. @header has what is only shown. @network may be NULL. A plant with
 * no nodes, only inputs, as many features and outputs, gives the network alone.
 */
int dynamics_compile(const struct plant *plant, const struct network *network,
		     struct hrpinn_header header, struct program *program);

#endif /* HRPINN_DYNAMICS_H */
