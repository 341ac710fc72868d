/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What is known of a trajectory's first state. A start z that is being estimated passes through a
 * map x = c(z, unknowns) onto the states that agree with that, so what is known cannot drift.
 */
#ifndef HRPINN_TRAIN_ORIGIN_H
#define HRPINN_TRAIN_ORIGIN_H

#include "train/identify/simulator.h"

/* A hypothesis about how the trajectories that are not resumed begin. */
struct assumption {
	bool stated; /* at the given values, and then at the declared ones */
	bool rest; /* the other states are at an equilibrium */
	bool idle; /* before the start, inputs that are ever near zero were zero */
};

/*
 * Sets the origins, and the earlier inputs, of @data, which dataset_split() made. @given is NULL,
 * or a state with NaN for what is not given. A measurement overrules a declared value.
 */
void origin_assume(struct dataset *data, const struct plant *plant, const double *given,
		   struct assumption assumption);
/* The same for one of its trajectories. */
void origin_assume_one(const struct dataset *data, struct take *take, const struct plant *plant,
		       const double *given, struct assumption assumption);
/* Such as "declared, the others at rest". The open states are @estimated, or else measured. */
const char *origin_describe(const struct take *take, int states, bool estimated);
/* The states that @take's start leaves to be estimated, or to rest, as bits. */
uint64_t origin_open_states(const struct take *take, int states);

/* Applies c to p->state and its S. Without a @take it only gives quaternions their norm. */
void origin_apply(struct propagator *p, const struct take *take);

#endif /* HRPINN_TRAIN_ORIGIN_H */
