/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What depends on what in a plant's equations. */
#ifndef HRPINN_PLANT_STRUCTURE_H
#define HRPINN_PLANT_STRUCTURE_H

#include "model/plant/plant.h"

/* Removes the nodes that nothing needs. A residual among them is left with node -1. */
void plant_prune(struct plant *plant);
void plant_find_positions(struct plant *plant);
/* Sets the index of each EXPR_PIVOT to whether a change of its sign means a singular matrix. */
void plant_find_smooth_pivots(struct plant *plant);

/* For each of @nodes, how many calls of the network must come before it. The caller frees it. */
int *plant_levels(const struct plant *plant, const struct expr *node, int nodes);

/*
 * delay.c. Sets the delay lines and gives -1, or else an EXPR_DELAY whose time, which lies between
 * *@least and *@most seconds, may be negative or too long.
 */
int plant_find_lines(struct plant *plant, double *least, double *most);
/* The delay line of @input, or -1. */
int plant_input_line(const struct plant *plant, int input);

#endif /* HRPINN_PLANT_STRUCTURE_H */
