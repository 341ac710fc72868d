// SPDX-License-Identifier: GPL-2.0 OR MIT
/* SplitMix64 (Steele, Lea and Flood, 2014): a counter passed through a mixing function. */
#include <math.h>

#include "support/base.h"

uint64_t rng_next(struct rng *rng)
{
	uint64_t bits = rng->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

struct rng rng_seed(uint64_t seed, uint64_t stream)
{
	struct rng rng = { seed };

	rng.state = rng_next(&rng) + stream;
	rng.state = rng_next(&rng);
	return rng;
}

double rng_uniform(struct rng *rng, double low, double high)
{
	return low + (high - low) * ((double)(rng_next(rng) >> 11) * 0x1p-53);
}

double rng_normal(struct rng *rng)
{
	double radius = sqrt(-2 * log(1 - rng_uniform(rng, 0, 1)));

	return radius * cos(rng_uniform(rng, 0, 2 * M_PI));
}

void rng_shuffle(struct rng *rng, size_t *items, size_t count)
{
	for (; count > 1; count--) {
		size_t pick = rng_next(rng) % count, item = items[pick];

		items[pick] = items[count - 1];
		items[count - 1] = item;
	}
}
