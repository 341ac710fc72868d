/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* MT19937 as NumPy's legacy seed() and uniform() use it, to repeat the HRPINN paper's draws. */
#ifndef HRPINN_PAPER_TWISTER_H
#define HRPINN_PAPER_TWISTER_H

#include <stdint.h>

#define TWISTER_WORDS 624

struct twister {
	uint32_t word[TWISTER_WORDS];
	int next;
};

void twister_seed(struct twister *twister, uint32_t seed);
double twister_uniform(struct twister *twister, double low, double high);

#endif /* HRPINN_PAPER_TWISTER_H */
