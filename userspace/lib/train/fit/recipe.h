/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The recipes behind fit(). They get shuffled, normalised samples, and report in those units. */
#ifndef HRPINN_FIT_RECIPE_H
#define HRPINN_FIT_RECIPE_H

#include "train/fit/fit.h"

enum fit_stream {
	STREAM_WEIGHTS = 0xf170,
	STREAM_ROWS,
	STREAM_CURRICULUM,
	STREAM_LAYOUT
};

int fit_paper(struct net *net, const struct samples *samples, const struct fit_options *options,
	      struct fit_report *report);
int fit_evidence(struct net *net, const struct samples *samples, const struct fit_options *options,
		 struct fit_report *report);

#endif /* HRPINN_FIT_RECIPE_H */
