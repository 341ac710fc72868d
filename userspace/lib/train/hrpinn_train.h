/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libhrpinn-train: fits a plant's parameters and residual to recordings, and scores the result. */
#ifndef HRPINN_TRAIN_PUBLIC_H
#define HRPINN_TRAIN_PUBLIC_H

#ifdef __cplusplus
extern "C" {
#endif

/* Recordings, bound to the signals and the step of one plant. */
struct hrpinn_dataset;

void hrpinn_dataset_free(struct hrpinn_dataset *dataset);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_TRAIN_PUBLIC_H */
