/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The coarse part of alignment: slides the recording along the whole trace. */
#ifndef HRPINN_ENERGY_SEARCH_H
#define HRPINN_ENERGY_SEARCH_H

#include "energy/align.h"

#define SEARCH_CANDIDATES 12

struct candidate {
	struct alignment alignment;
	double score; /* twice the log of how much likelier it is than steady power */
};

/* Fills in the best places, best first and @shortest / 2 apart. Gives their number, or fails. */
int search_candidates(struct candidate *candidates, const struct recording *recording,
		      const struct trace *trace, double shortest);

#endif /* HRPINN_ENERGY_SEARCH_H */
