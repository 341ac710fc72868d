/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lowers a graph of a plant's operations to ops on doubles, and its calls to a network's ops. */
#ifndef HRPINN_PHYSICS_H
#define HRPINN_PHYSICS_H

#include "model/compile/form.h"
#include "model/compile/network.h"
#include "model/plant/graph.h"

/* A ring in the program's history. */
struct delay_line {
	uint32_t first, count;
};

/**
 * struct physics - what all entries of a plant's program are lowered from
 * @graph: their operations
 * @network: runs the graph's calls; NULL if there are none
 * @header: has the numbers of signals and hidden values
 * @signal: the program's
 * @tunable: for each of the plant's parameters that is tunable, its number among those
 * @line: for each delay line
 * @constants: so far
 */
struct physics {
	const struct graph *graph;
	const struct network *network;
	const struct hrpinn_header *header;
	const struct hrpinn_signal *signal;
	const int *tunable;
	const struct delay_line *line;
	struct constants constants;
};

/* The forms of a call's outputs and, if they were asked for, of their partial derivatives. */
struct call_results {
	struct form *output, *partial;
};

/* Adds to @routine what the nodes @root are computed from, and sets @form to their values. */
void physics_lower(const struct physics *physics, struct routine *routine, const int *root,
		   int roots, struct form *form);

/* call.c: the caller frees both arrays. */
struct call_results physics_call(const struct physics *physics, struct routine *routine,
				 const struct form *argument, bool partials);

/* update.c: adds the last ops of a step, which make @next the states and hidden values. */
void physics_update(const struct physics *physics, struct routine *routine,
		    const struct form *next);

#endif /* HRPINN_PHYSICS_H */
