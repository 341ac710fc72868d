/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The HRPINN paper's protocol: how long a quantised model follows its own unquantised rollouts. */
#ifndef HRPINN_DIVERGENCE_H
#define HRPINN_DIVERGENCE_H

#include "model/quant/emulation.h"

#define DIVERGENCE_MAX_VALUES (1 << 25) /* starts x steps x states */

/* The HRPINN paper's values. Its starts are uniform, drawn by NumPy's legacy generator. */
#define PAPER_STARTS 20
#define PAPER_START_SEED 7
#define PAPER_START_REACH 1.5
#define PAPER_STEPS 2000
#define PAPER_THRESHOLD 0.1

struct protocol {
	const double *start; /* [starts][states] */
	size_t starts, steps;
	const double *inputs; /* [input_rows][inputs]; the last row is held */
	size_t input_rows;
	double threshold; /* of the Euclidean distance in normalised state */

	/* protocol_prepare() sets these. */
	double *truth; /* [starts][steps + 1][states]; the caller frees it */
	double unit[HRPINN_MAX_STATES];
};

/* Medians are over the starts. */
struct divergence {
	double share; /* of the starts that diverged */
	double step; /* the first beyond the threshold; steps + 1 for never */
	double mean_square, peak; /* of the distance */
};

/* Rolls out the unquantised @model. Fails if that does not stay finite. */
int protocol_prepare(struct protocol *protocol, const struct model *model);
struct divergence protocol_measure(const struct protocol *protocol, struct emulation *emulation);

#endif /* HRPINN_DIVERGENCE_H */
