/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The picture of a filter's run, in memory that does not grow with the run. */
#ifndef HRPINN_ESTIMATE_PLOT_H
#define HRPINN_ESTIMATE_PLOT_H

#include "support/plot/plot.h"
#include "hrpinnctl/common/control.h"

struct estimate_plot;

/* Borrows both. @runner holds the filter that @filter asked for. */
struct estimate_plot *estimate_plot_create(const struct hrpinn_runner *runner,
					   const struct filter_request *filter);
void estimate_plot_free(struct estimate_plot *plot);
/* Takes one row: the filter's outputs, and the measurements that it was given. */
void estimate_plot_add(struct estimate_plot *plot, double time, const double *outputs,
		       const double *measured);
int estimate_plot_write(const struct estimate_plot *plot, const char *path);

#endif /* HRPINN_ESTIMATE_PLOT_H */
