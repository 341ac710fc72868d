/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compiles a network once, into code that each stage of an integrator includes. */
#ifndef HRPINN_COMPILE_NETWORK_H
#define HRPINN_COMPILE_NETWORK_H

#include "model/compile/compile.h"
#include "model/compile/probe.h"
#include "model/compile/value.h"

#define NETWORK_TOLERANCE 1e-4

struct network {
	const struct model *model;
	bool scaled; /* its inputs and outputs are physical */
	struct code code; /* gives the outputs before their scaling */
	const char *method;
	struct accuracy accuracy;
};

int network_compile(const struct model *model, const struct compile_options *options,
		    struct network *network);
/* Sets the values @y to the outputs for the values @x. */
void network_lower(const struct network *network, struct lowering *lowering, const int *x, int *y);
/* A value that is positive outside the trained range, or -1 if that is not known. */
int network_lower_range(const struct network *network, struct lowering *lowering, const int *x);

#endif /* HRPINN_COMPILE_NETWORK_H */
