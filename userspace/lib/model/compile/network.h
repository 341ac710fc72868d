/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compiles a network once, into code that each stage of an integrator includes. */
#ifndef HRPINN_COMPILE_NETWORK_H
#define HRPINN_COMPILE_NETWORK_H

#include "model/compile/branch.h"
#include "model/compile/compile.h"

struct network {
	const struct model *model;
	bool scaled; /* its inputs and outputs are physical */
	struct compiled_branch *branch; /* one for each of the net's */
	const char *method; /* "layers" only if no branch has a table */
	struct accuracy accuracy; /* the worst branch's */
};

int network_compile(const struct model *model, const struct compile_options *options,
		    struct network *network);
/* Also takes a network that is all zeros. Code that included it must be released first. */
void network_release(struct network *network);
/* What is subtracted from input @i before anything else; best done before it becomes a float. */
double network_origin(const struct network *network, int i);
/* Sets the values @y to the outputs for the values @x. */
void network_lower(const struct network *network, struct lowering *lowering, const int *x, int *y);
/* The same, and dy[out][in] to the derivatives. Those of an input beyond its hold are zero. */
void network_lower_jacobian(const struct network *network, struct lowering *lowering, const int *x,
			    int *y, int *dy);
/* A value that is positive outside the trained range, or -1 if that is not known. */
int network_lower_range(const struct network *network, struct lowering *lowering, const int *x);

#endif /* HRPINN_COMPILE_NETWORK_H */
