/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The compiler: from a model to a program image that is checked against the reference. */
#ifndef HRPINN_COMPILE_H
#define HRPINN_COMPILE_H

#include "model/model.h"

#define COMPILE_DEFAULT_BUDGET (512 << 10)

enum compile_target {
	COMPILE_MODEL, /* the plant's step and outputs; without a plant, as COMPILE_NETWORK */
	COMPILE_NETWORK, /* the network alone, in physical units */
	COMPILE_NORMALIZED, /* the network alone, without its ports' scaling */
};

/* All zeros are the defaults. */
struct compile_options {
	enum compile_target target;
	bool layers_only; /* never replace a network of two inputs by a table of the plane */
	size_t budget; /* bytes for such a table */
};

struct program {
	struct hrpinn_header *image; /* verified; image->size bytes */
	const char *method; /* of the network: "none", "layers", "regions" or "patches" */
	double error; /* the worst found, relative to the output's size */
	double tolerance; /* that it had to meet */
	unsigned int cost; /* worst-case U74 cycles for a step, estimated */
};

/* @options may be NULL. Safe to call from several threads. */
int compile(const struct model *model, const struct compile_options *options,
	    struct program *program);
void program_release(struct program *program);

#endif /* HRPINN_COMPILE_H */
