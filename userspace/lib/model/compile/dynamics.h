/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lowers a plant's equations and its integrator. */
#ifndef HRPINN_DYNAMICS_H
#define HRPINN_DYNAMICS_H

#include "model/compile/network.h"

/* Adds @entry to @lowering, whose code has the fixed registers. @network may be NULL. */
void dynamics_lower(const struct plant *plant, const struct network *network,
		    enum hrpinn_entry entry, struct lowering *lowering);

/* advance.c: makes the values @next the states. No earlier value holds afterwards. */
void lower_advance(struct lowering *lowering, const int *next, int states);

#endif /* HRPINN_DYNAMICS_H */
