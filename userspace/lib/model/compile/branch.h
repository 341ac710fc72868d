/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Compiles one branch of a network: its layers, and a table in their place if that is accurate. */
#ifndef HRPINN_COMPILE_BRANCH_H
#define HRPINN_COMPILE_BRANCH_H

#include "model/compile/probe.h"
#include "model/compile/value.h"

#define NETWORK_TOLERANCE 1e-4

struct compiled_branch {
	struct net *net; /* a copy without holds */
	struct subject subject;
	struct code code; /* from inputs within their holds to the outputs before their scaling */
	struct code
		slopes; /* likewise to those and then their slopes [out][in] by the net's own inputs */
	double tolerance; /* that its curves were fitted to */
	bool holds_itself; /* @code takes inputs beyond their holds too */
	const char *method;
	struct accuracy accuracy;
};

/* Fills in the rest from the subject. A table may take @budget bytes, which may be 0. */
int branch_compile(struct compiled_branch *branch, size_t budget);
/* Makes that code when it is first needed. It never uses a table in place of the layers. */
const struct code *branch_slopes(struct compiled_branch *branch);

#endif /* HRPINN_COMPILE_BRANCH_H */
