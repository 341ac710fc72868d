// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The constants are Matsumoto and Nishimura's. */
#include "model/paper/twister.h"

#define MIDDLE 397

void twister_seed(struct twister *twister, uint32_t seed)
{
	for (uint32_t i = 0; i < TWISTER_WORDS; i++) {
		twister->word[i] = seed;
		seed = 1812433253 * (seed ^ seed >> 30) + i + 1;
	}
	twister->next = 0;
}

static uint32_t draw(struct twister *twister)
{
	int i = twister->next, after = (i + 1) % TWISTER_WORDS;
	uint32_t y = (twister->word[i] & 0x80000000) | (twister->word[after] & 0x7fffffff);

	y = twister->word[(i + MIDDLE) % TWISTER_WORDS] ^ y >> 1 ^ (y & 1 ? 0x9908b0df : 0);
	twister->word[i] = y;
	twister->next = after;

	y ^= y >> 11;
	y ^= y << 7 & 0x9d2c5680;
	y ^= y << 15 & 0xefc60000;
	return y ^ y >> 18;
}

double twister_uniform(struct twister *twister, double low, double high)
{
	uint64_t upper = draw(twister) >> 5, lower = draw(twister) >> 6;

	return low + (high - low) * ((double)(upper << 26 | lower) * 0x1p-53);
}
