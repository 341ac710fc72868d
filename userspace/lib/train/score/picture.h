/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The views of hrpinn_plot(). Each gives NULL and a message if it cannot be drawn. */
#ifndef HRPINN_TRAIN_PICTURE_H
#define HRPINN_TRAIN_PICTURE_H

#include "support/plot/plot.h"
#include "train/score/free_run.h"

struct plot *picture_trajectories(struct scorer *scorer, const char *title);
/* @seen[@count][features] are where the data lay. */
struct plot *picture_residual(const struct model *model, const double *seen, size_t count,
			      const char *title, const struct hrpinn_progress *progress);
struct plot *picture_edges(const struct model *model, const char *title,
			   const struct hrpinn_progress *progress);

#endif /* HRPINN_TRAIN_PICTURE_H */
