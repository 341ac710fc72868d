/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Seeded descriptions that draw on the whole language, for tests of properties that all must have. */
#ifndef HRPINN_RANDOM_PLANT_H
#define HRPINN_RANDOM_PLANT_H

#include "model/model.h"

/* It has networks, which are of @family, unless that is negative. Its ports are unscaled. */
struct model *random_model(struct rng *rng, int family);
/* A state within the plant's limits. */
void random_state(const struct plant *plant, struct rng *rng, double *state);

#endif /* HRPINN_RANDOM_PLANT_H */
