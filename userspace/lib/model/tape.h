/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Part of a graph as a list of operations on an array of doubles, its slots. */
#ifndef HRPINN_TAPE_H
#define HRPINN_TAPE_H

#include "model/plant/plant.h"

#define NO_SLOT (-1)

struct tape_op {
	int y, a, b, c;
};

/* So many operations in a row have one kind. */
struct tape_run {
	int kind, count;
};

/* A call of the network. Its slots are the arguments, the results and their Jacobian. */
struct tape_call {
	int node;
	int feature, residual, jacobian;
	bool needs_jacobian; /* for a value on the tape, and not just for the caller */
};

struct tape {
	struct tape_op *op;
	struct tape_run *run;
	struct tape_call *call;
	int runs, calls;
	int slots; /* all are below this */
};

/*
 * Makes a tape for the nodes @root. @slot tells where each node's value is, or NO_SLOT; all leaves
 * must have one. The tape's own are entered there, and begin at @first. A call has @results.
 */
void tape_build(struct tape *tape, const struct graph *graph, const int *root, int roots,
		int results, int *slot, int first);
void tape_release(struct tape *tape);

/* What a tape reads that is not in its slots. */
struct tape_host {
	const struct graph_array *array;
	const struct plant_parameter *parameter;
	void (*call)(void *context, int number, const struct tape_call *call);
	double (*past)(void *context, int line, size_t lag, double now);
	void *context;
};

void tape_play(const struct tape *tape, double *slot, const struct tape_host *host);

#endif /* HRPINN_TAPE_H */
