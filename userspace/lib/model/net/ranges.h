/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ranges that a network's values take, in its own normalised units. */
#ifndef HRPINN_NET_RANGES_H
#define HRPINN_NET_RANGES_H

#include "model/net/net.h"

struct range {
	float low, high;
};

struct calibration {
	uint64_t digest; /* of the net that it describes */
	struct range input; /* shared by all inputs */
	struct {
		struct range base_path, bases, output;
	} layer[NET_MAX_LAYERS];
};

#endif /* HRPINN_NET_RANGES_H */
