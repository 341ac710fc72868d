/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Small programs that between them hold every op. */
#ifndef HRPINN_SAMPLE_H
#define HRPINN_SAMPLE_H

#include "model/compile/compile.h"

enum sample {
	SAMPLE_PHYSICS, /* every scalar op, limits, inputs that interpolate, outputs */
	SAMPLE_CHAIN, /* nine states and two substeps */
	SAMPLE_DENSE, /* with a sparse layer, used by four stages */
	SAMPLE_TANH,
	SAMPLE_PIECES,
	SAMPLE_REGIONS,
	SAMPLE_PATCHES,
	SAMPLE_MAP,
	SAMPLES_OF_PROGRAMS
};

/* The caller frees the image. */
struct hrpinn_header *sample_program(enum sample sample);

#endif /* HRPINN_SAMPLE_H */
