/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Synthetic recordings, from a model that is taken for the truth. */
#ifndef HRPINN_TRAIN_SIMULATE_H
#define HRPINN_TRAIN_SIMULATE_H

#include "train/data.h"

struct simulation {
	size_t trajectories, samples;
	uint32_t seed;
	const double *state; /* the centre of the starting states; NULL for zeros */
	double spread; /* they are uniform within this distance, drawn as NumPy's legacy seed() does */
	const double *input; /* [samples][inputs]; NULL for random levels within the amplitude */
	double amplitude, level; /* ... of this level, */
	size_t hold; /* each kept for 1 to this many steps */
	double noise; /* standard deviation added to every measurement, in its own units */
};

/* The HRPINN paper's recordings: 8 trajectories of 20 s. Its seeds are 1 to 5. */
#define PAPER_SIMULATION(n) { .trajectories = 8, .samples = 401, .seed = (n), .spread = 2 }

/* The whole of the paper's "duffing" or "vdp", finely integrated; NULL for another name. */
struct model *simulate_truth(const char *system);

/* Fills @data, in which every state and output is measured. Fails if a state blows up. */
int simulate(const struct model *model, const struct simulation *simulation, struct dataset *data);

#endif /* HRPINN_TRAIN_SIMULATE_H */
