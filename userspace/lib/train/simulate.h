/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Synthetic recordings, from a model that is taken for the truth. */
#ifndef HRPINN_TRAIN_SIMULATE_H
#define HRPINN_TRAIN_SIMULATE_H

#include "train/data.h"
#include "train/hrpinn_train.h"

/* The whole of the paper's "duffing" or "vdp", finely integrated; NULL for another name. */
struct model *simulate_truth(const char *system);

/*
 * Fills @data, in which every state and output is measured. Fails if a state blows up. The
 * starts are drawn as NumPy's legacy seed() does, which gives those of the paper.
 */
int simulate(const struct model *model, const struct hrpinn_simulation *simulation,
	     const struct hrpinn_progress *progress, struct dataset *data);

#endif /* HRPINN_TRAIN_SIMULATE_H */
