/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Seeded networks of every kind, for tests of properties that all must have. */
#ifndef HRPINN_RANDOM_NET_H
#define HRPINN_RANDOM_NET_H

#include "model/net/net.h"

/* Five MLPs, then each KAN and its variants. */
#define RANDOM_NET_FAMILIES 13

struct net *random_net(int family, int in, int out, struct rng *rng);
/* Uneven knots within [-2.5, 2.5], some of them repeated. */
void random_knots(double *knot, int count, struct rng *rng);

#endif /* HRPINN_RANDOM_NET_H */
