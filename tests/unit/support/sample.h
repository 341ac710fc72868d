/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Small programs that between them hold every op. */
#ifndef HRPINN_SAMPLE_H
#define HRPINN_SAMPLE_H

#include "model/compile/compile.h"

enum sample {
	SAMPLE_PHYSICS, /* format 1: every scalar op, limits, inputs that interpolate, outputs */
	SAMPLE_CHAIN, /* nine states and two substeps */
	SAMPLE_DENSE, /* with a sparse layer, used by four stages */
	SAMPLE_TANH,
	SAMPLE_PIECES,
	SAMPLE_REGIONS,
	SAMPLE_PATCHES,
	SAMPLE_MAP, /* format 1 */
	SAMPLE_LANGUAGE, /* the ops on doubles, with a tunable parameter */
	SAMPLE_FILTER, /* outputs first, a hidden value, a delay line and an optional input */
	SAMPLE_THREE_INPUTS,
	SAMPLE_FOUR_INPUTS,
	SAMPLES_OF_PROGRAMS
};

/* The caller frees the image. Run from the top of the checkout. */
struct hrpinn_header *sample_program(enum sample sample);
/* Takes over @plant, and gives it a seeded network of @shape, trained on [-1, 1], if it needs one. */
struct hrpinn_header *sample_compile(struct plant *plant, const struct net_shape *shape);

#endif /* HRPINN_SAMPLE_H */
