/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds a recording's windows in the log of a meter that has a clock of its own. */
#ifndef HRPINN_ENERGY_ALIGN_H
#define HRPINN_ENERGY_ALIGN_H

#include "energy/recording.h"

/* All zeros says that the two clocks are one. The errors are standard deviations. */
struct alignment {
	double pivot; /* a time in the recording */
	double offset, offset_error; /* what the meter's clock is ahead by, at @pivot */
	double drift, drift_error; /* what it gains in a second */
};

static inline double alignment_apply(const struct alignment *alignment, double time)
{
	return time + alignment->offset + alignment->drift * (time - alignment->pivot);
}

double alignment_error(const struct alignment *alignment, double time);

/* Fails if the meter is too slow for the recording's shortest window. */
int align_check_rate(const struct recording *recording, const struct trace *trace);

/* Fails unless the pattern of load and idle is in @trace, and only once. */
int align_find(struct alignment *alignment, const struct recording *recording,
	       const struct trace *trace);

#endif /* HRPINN_ENERGY_ALIGN_H */
