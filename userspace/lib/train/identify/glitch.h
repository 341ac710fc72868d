/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds measurements that leap away from the model and back, and takes them out of the data. */
#ifndef HRPINN_TRAIN_GLITCH_H
#define HRPINN_TRAIN_GLITCH_H

#include "train/identify/shooting.h"

struct glitch {
	struct take *take;
	size_t sample;
	int channel;
	double measured, expected;
};

/* In the order of the data. */
struct glitches {
	struct glitch *glitch;
	size_t count;
};

/*
 * Judges every measurement of @data anew, those in @glitches too, against the simulations of
 * @shooting. Gives whether the list has changed.
 */
bool glitches_update(struct glitches *glitches, struct dataset *data,
		     const struct shooting *shooting);

#endif /* HRPINN_TRAIN_GLITCH_H */
