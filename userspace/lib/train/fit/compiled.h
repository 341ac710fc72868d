/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Scores a bare network as it will be deployed: compiled, and run by the engine in floats. */
#ifndef HRPINN_FIT_COMPILED_H
#define HRPINN_FIT_COMPILED_H

#include "train/fit/fit.h"

struct compiled_score {
	double mse, relative, worst; /* the second is the errors' norm over the targets' */
	double ns; /* of this thread's CPU time, for one sample */
	unsigned int cycles; /* on a U74 at worst, estimated */
};

int compiled_score(const struct model *model, const struct samples *samples,
		   struct compiled_score *score);

/* The CPU time that the calling thread has used. */
double thread_seconds(void);

#endif /* HRPINN_FIT_COMPILED_H */
