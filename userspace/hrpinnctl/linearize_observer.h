/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of hrpinnctl linearize that designs an observer of fixed gain, and writes its file. */
#ifndef HRPINN_LINEARIZE_OBSERVER_H
#define HRPINN_LINEARIZE_OBSERVER_H

#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/scenario.h"

/* As the user wrote them. @threshold is NaN if it was not given. */
struct observer_words {
	const char *noise, *process_noise, *data, *path;
	double threshold;
	long persistence;
};

/* Sets *@report, unless there is no gain and the user asked for no more than the matrices. */
int observer_design(const struct hrpinn_runner *runner, const struct hrpinn_linear *linear,
		    const struct observer_words *words, const struct scenario_options *point,
		    bool json, json_t **report);

#endif /* HRPINN_LINEARIZE_OBSERVER_H */
