/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A network's shape from the public options. */
#ifndef HRPINN_TRAIN_SHAPE_H
#define HRPINN_TRAIN_SHAPE_H

#include "model/net/net.h"
#include "train/hrpinn_train.h"

/* The architecture that @options name, or else @usual; or an error. */
int shape_architecture(const struct hrpinn_network_options *options, enum architecture usual);
/* Changes what @options name of @shape, which is the usual one of that architecture. */
int shape_apply(struct net_shape *shape, const struct hrpinn_network_options *options);

#endif /* HRPINN_TRAIN_SHAPE_H */
