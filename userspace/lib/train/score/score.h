/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of a score that training reports too. */
#ifndef HRPINN_TRAIN_SCORE_H
#define HRPINN_TRAIN_SCORE_H

#include "train/report.h"
#include "train/score/free_run.h"

/* A row for each channel of @data, with its errors over all trajectories; or NULL. */
json_t *score_free_run(struct hrpinn_runner *runner, struct dataset *data,
		       const struct hrpinn_progress *progress);

#endif /* HRPINN_TRAIN_SCORE_H */
