/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compares a network's code, as the engine runs it, with the reference evaluator. */
#ifndef HRPINN_PROBE_H
#define HRPINN_PROBE_H

#include "runtime/hrpinn.h"
#include "model/compile/code.h"
#include "model/model.h"

/* The network from the code's inputs, which are offset + scale * its own, to its own outputs. */
struct subject {
	const struct net *net;
	double offset[NET_MAX_WIDTH], scale[NET_MAX_WIDTH];
	double middle[NET_MAX_WIDTH], half[NET_MAX_WIDTH]; /* the box that it was trained on */
	bool held[NET_MAX_WIDTH]; /* the input never leaves the box */
	double unit[NET_MAX_WIDTH]; /* of each output: errors below it count as absolute */
};

/*
 * A point within @reach times the box or, for 0, where the network's own inputs are
 * within 1. The first few lie on the faces. Held inputs stay in the box.
 */
void subject_point(const struct subject *subject, struct rng *rng, int number, double reach,
		   double *x);

#define PROBES_LEAST_SIZE 1e-20 /* stands for that of an output that is zero */

struct probes;

struct accuracy {
	double error; /* relative to the larger of the output and its usual size */
	double strict; /* near the box, relative to the larger of the output and its floor */
};

struct probes *probes_create(const struct subject *subject);
void probes_free(struct probes *probes);
/* The lesser of output @j's unit and its usual size in the box. */
double probes_floor(const struct probes *probes, int j);
int probes_measure(struct probes *probes, const struct code *code, struct accuracy *accuracy);

/* A handle that runs @code in this process; NULL and a message if it is no valid program. */
struct hrpinn *code_open(const struct code *code);
/* The outputs at @count points; NaN where they are not finite. */
void code_evaluate(struct hrpinn *program, const float *x, size_t count, float *y);

#endif /* HRPINN_PROBE_H */
