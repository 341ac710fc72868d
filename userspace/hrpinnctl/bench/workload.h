/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A workload is one way to call one model on one backend, timed in passes over fixed points. */
#ifndef HRPINN_WORKLOAD_H
#define HRPINN_WORKLOAD_H

#include "hrpinnctl/common/source.h"

#define WORKLOAD_POINTS 1024

enum workload_mode {
	WORKLOAD_RESIDUAL, /* the network alone at each point, in one call */
	WORKLOAD_STEP, /* a call for a step from each point */
	WORKLOAD_CLOSED_LOOP, /* one call for steps that each start where the last ended */
	WORKLOAD_CALL, /* as WORKLOAD_STEP, but each call is timed by itself */
	WORKLOAD_MODES
};

/* Ends in NULL. */
extern const char *const workload_mode_names[];

struct workload {
	struct hrpinn_runner *runner;
	enum workload_mode mode;
	double *start; /* of the closed loop */
	double *states, *next_states; /* a row for each point, as are the next two */
	double *inputs, *outputs;
	uint32_t checksum; /* of a pass's results */
	uint64_t passes;
	double *sample; /* nanoseconds for workload_sample_size() evaluations */
	size_t samples;
};

/* Takes over @runner. @state, as in --state, may be NULL. */
void workload_init(struct workload *workload, struct hrpinn_runner *runner, enum workload_mode mode,
		   const char *state);
void workload_release(struct workload *workload);

unsigned int workload_sample_size(const struct workload *workload);
/* Adds a pass's samples. Fails if a result is not finite, or is not that of the first pass. */
int workload_pass(struct workload *workload);
/* Hardware cycles for a step of the closed loop in the kernel; NaN if they cannot be counted. */
double workload_cycles(struct workload *workload);

#endif /* HRPINN_WORKLOAD_H */
